"""With no option, an export trains the tensors that its framework did, tied as they were there."""

import numpy as np
import onnx
import pytest
from exports import dynamo, traced
from graphs import changed, normal, onnx_runtime, parse
from numpy.testing import assert_allclose, assert_array_equal

import abele

SIGNATURE = "(float[N, 3] x) => (float[N, 3] y)"
X, Y, W = normal(6, 3), normal(3, 6).T.copy(), normal(3, 3)
V, TENTHS = W[::-1] * 0.7, np.full(3, 0.1, "f")
IDS = np.arange(8).reshape(4, 2) % 5


def sgd(model, **options):
    return abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.5, **options)


def described(model, **options):
    return {each.name: each for each in abele.inspect(model, **options).weights}


def assert_steps_as(model, function, weights, x=X):
    """After one step the saved model is `function` of `weights`, moved by finite differences."""
    weights = [np.array(each, float) for each in weights]
    start = function(x, *weights)
    assert_allclose(sgd(model).predict(x)["y"], start, atol=1e-5)
    y = normal(*start.shape, 1)[..., 0]
    gradients = [np.zeros_like(each) for each in weights]
    for weight, gradient in zip(weights, gradients, strict=True):
        for i in np.ndindex(weight.shape):
            weight[i] += 1e-7
            gradient[i] = np.mean((function(x, *weights) - y) ** 2 - (start - y) ** 2) / 1e-7
            weight[i] -= 1e-7
    expected = function(x, *(w - 0.5 * g for w, g in zip(weights, gradients, strict=True)))
    trainer = sgd(model)
    trainer.train_batch(x, y)
    saved = onnx.load_from_string(trainer.model())
    del saved.graph.value_info[:]  # The entries that hold only metadata have no type.
    assert_allclose(onnx_runtime(saved.SerializeToString(), x=x), expected, rtol=1e-3, atol=1e-3)


def test_the_record_tells_parameters_from_buffers_and_constants():
    model = dynamo(
        SIGNATURE + "{ a = MatMul(x, filter) b = Div(a, heat) c = Mul(b, eye) y = Add(c, view) }",
        ["heat", "eye"],
        ["mm(%x, %b_filter)", "div(%a, %p_heat)", "mul(%b, %p_eye)", "add(%c, %view)"],
        buffers=["filter"],
        folded={"view": ["linspace"]},
        filter=W,
        heat=np.float32(2),
        eye=np.float32([[0, 1, 1]]),
        view=normal(3),
    )
    assert changed(sgd(model), X, Y) == {"heat", "eye"}
    weights = described(model)
    assert (weights["filter"].reason, weights["view"].reason) == ("a buffer", "a constant")
    assert {each.evidence for each in weights.values()} == {"the exporter's record"}
    assert described(model, train="filter")["filter"].evidence == "the options"


def test_a_new_head_trains_in_the_place_of_a_buffer():
    graph = f"{SIGNATURE} {{ y = MatMul(x, classes) }}"
    model = dynamo(graph, [], ["mm(%x, %b_classes)"], buffers=["classes"], classes=W)
    assert described(model, classes=5)["classes"].trained


def two_layers(export):
    graph = (
        SIGNATURE
        + """{
        %s p = MatMul(x, val_0) h = Add(p, b) q = MatMul(h, val_1) y = Add(q, %s)
    }"""
    )
    weights = {"val_0": W, "val_1": V, "b": TENTHS}
    if export == "traced":
        nodes = ["Identity_0", "/net/q_proj/MatMul", "/net/q_proj/Add", "/out/MatMul", "/out/Add"]
        return traced(graph % ("c = Identity(b)", "c"), nodes, **weights)
    if export == "plain":
        return parse(graph % ("", "b"), **weights)
    first, second = "linear(%x, %p_net_q_proj_weight, %p_b)", "linear(%h, %p_out_weight, %p_c)"
    return dynamo(
        graph % ("", "b"),
        ["net.q_proj.weight", "b", "out.weight", "c"],
        [first, first, second, second],
        folded={"val_0": ["net.q_proj.weight"], "val_1": ["out.weight"]},
        **weights,
    )


@pytest.mark.parametrize("export", ["dynamo", "traced", "plain"])
def test_biases_that_only_start_equal_part(export):
    model = two_layers(export)
    assert_steps_as(model, lambda x, w, b, v, c: (x @ w + b) @ v + c, [W, TENTHS, V, TENTHS])
    assert ("b.1" if export == "plain" else "c") in sgd(model, untie="*").weights()


@pytest.mark.parametrize("export", ["dynamo", "traced"])
def test_a_pattern_finds_a_weight_by_its_name_in_pytorch(export):
    assert changed(sgd(two_layers(export), train="net.q_proj.weight"), X, Y) == {"val_0"}


def test_a_layer_that_is_called_twice_keeps_its_fresh_bias():
    graph = f"{SIGNATURE} {{ p = MatMul(x, w) h = Add(p, b) q = MatMul(h, w) y = Add(q, b) }}"
    assert_steps_as(parse(graph, w=W, b=TENTHS), lambda x, w, b: (x @ w + b) @ w + b, [W, TENTHS])


@pytest.mark.parametrize(
    ("modules", "is_one"), [(["fc", "fc_1"], True), (["layers.0", "layers.1"], False)]
)
def test_equal_matrices_are_one_in_two_calls_and_two_in_copied_layers(modules, is_one):
    graph = f"{SIGNATURE} {{ val_2 = Identity(val_1) h = MatMul(x, val_1) y = MatMul(h, val_2) }}"
    model = traced(graph, ["Identity_0", *(f"/{each}/MatMul" for each in modules)], val_1=W)
    assert_steps_as(model, lambda x, *w: x @ w[0] @ w[-1], [W] if is_one else [W, W])


def test_a_number_that_equals_a_parameter_stays():
    model = dynamo(
        f"{SIGNATURE} {{ h = Mul(x, gate) y = Add(h, gate) }}",
        ["gate"],
        ["mul(%x, %p_gate)", "add(%h, 0.5)"],
        gate=np.float32(0.5),
    )
    assert_steps_as(model, lambda x, gate: x * gate + 0.5, [0.5])


LANGUAGE_MODEL = "(int64[N, 2] x) => (float[N, 2, 5] y) { h = Gather(e, x) y = MatMul(h, val_7) }"


def test_an_embedding_that_is_stored_twice_is_one():
    table = normal(5, 3)
    model = parse(LANGUAGE_MODEL, val_7=table.T, e=table)
    assert_steps_as(model, lambda x, e: e[x] @ e.T, [table], IDS)
    trainer = sgd(model)
    trainer.set_weights({"e": 2 * table, "val_7": 2 * table.T})
    assert_allclose(trainer.predict(IDS)["y"], 4 * table[IDS] @ table.T, rtol=1e-5)
    with pytest.raises(abele.Error, match="'val_7' is computed from the weight 'e'"):
        trainer.set_weights({"val_7": table.T})


@pytest.mark.parametrize("source", ["e", "head.weight"])
def test_the_record_says_whether_an_embedding_is_tied(source):
    table = normal(5, 3)
    model = dynamo(
        LANGUAGE_MODEL,
        ["e", "head.weight", "embed.e"],
        ["embed: embedding(%p_e, %x)", f"linear(%h, %p_{source.replace('.', '_')})"],
        folded={"val_7": [source]},
        e=table,
        val_7=table.T,
    )
    assert_steps_as(model, lambda x, *e: e[0][x] @ e[-1].T, [table] * (1 + (source != "e")), IDS)
    assert "embed.e" in described(model)["e"].aliases


def test_a_tie_that_the_file_cannot_prove_is_reported():
    model = parse(f"{SIGNATURE} {{ h = MatMul(x, w) y = MatMul(h, v) }}", w=W, v=W)
    assert "--untie" in described(model)["w"].doubt
    assert_steps_as(model, lambda x, w: x @ w @ w, [W])
    assert len(changed(sgd(model, untie="w"), X, Y)) == 2


@pytest.mark.parametrize("is_recorded", [True, False])
def test_the_padding_row_of_an_embedding_stays(is_recorded):
    table, graph = normal(5, 3), "(int64[N, 2] x) => (float[N, 2, 3] y) { y = Gather(e, x) }"
    if is_recorded:
        model = dynamo(graph, ["e"], ["embedding(%p_e, %x, 2)"], e=table)
    else:
        table[2] = 0
        model = parse(graph, e=table)
    trainer = sgd(model)
    trainer.train_batch(IDS, normal(4, 2, 3))
    assert_array_equal((trainer.weights()["e"] != table).any(axis=1), [1, 1, 0, 1, 1])


def test_no_gradient_passes_where_the_framework_detached():
    model = dynamo(
        f"{SIGNATURE} {{ a = MatMul(x, w) b = MatMul(x, v) y = Mul(a, b) }}",
        ["w", "v"],
        ["mm(%x, %p_w)", "mm(%x, %p_v)", "mul(%a, %detach)"],
        w=W,
        v=V,
    )
    assert_steps_as(model, lambda x, w: (x @ w) * (x @ V), [W])


def test_a_layer_on_a_detached_input_trains():
    layer = "linear(%detach, %p_v)"
    model = dynamo(
        f"{SIGNATURE} {{ h = MatMul(x, w) t = Transpose(v) y = MatMul(h, t) }}",
        ["w", "v"],
        ["mm(%x, %p_w)", layer, layer],
        w=W,
        v=V,
    )
    assert_steps_as(model, lambda x, v: x @ W @ v.T, [V])


def test_a_padding_row_is_remembered_once_a_tied_layer_has_moved_it():
    table, y = normal(5, 3), normal(4, 2, 5)
    table[2] = 0
    whole = sgd(parse(LANGUAGE_MODEL, e=table, val_7=table.T))
    whole.train_batch(IDS, y)
    again = sgd(whole.model())
    for trainer in (whole, again):
        trainer.train_batch(IDS, y)
    assert_allclose(again.weights()["e"], whole.weights()["e"], atol=1e-6)


def test_a_norm_trains_if_its_call_did():
    model = dynamo(
        f"{SIGNATURE} {{ y = BatchNormalization(x, g, s, mean, var) }}",
        ["g", "s"],
        ["_native_batch_norm_legit_functional(%x, %p_g, %p_s, %b_mean, %b_var, True, 0.1, 1e-05)"],
        buffers=["mean", "var"],
        **{"g": normal(3), "s": TENTHS, "mean": np.zeros(3, "f"), "var": np.ones(3, "f")},
    )
    trainer = sgd(model)
    loss = trainer.train_batch(X, Y).loss
    normalised = (X - X.mean(axis=0)) / np.sqrt(X.var(axis=0) + 1e-5)
    assert loss == pytest.approx(np.mean((normalised * normal(3) + 0.1 - Y) ** 2), rel=1e-5)
    assert_allclose(trainer.weights()["mean"], 0.1 * X.mean(axis=0), atol=1e-6)


def test_matrices_that_may_be_copies_in_two_towers_are_reported():
    graph = f"{SIGNATURE} {{ val_2 = Identity(val_1) h = MatMul(x, val_1) y = MatMul(h, val_2) }}"
    for other, is_in_doubt in [("left_1", False), ("right", True)]:
        model = traced(graph, ["Identity_0", "/left/MatMul", f"/{other}/MatMul"], val_1=W)
        assert bool(described(model)["val_1"].doubt) == is_in_doubt


def test_a_folded_temperature_trains_as_its_logarithm():
    model = dynamo(
        f"{SIGNATURE} {{ y = Mul(x, exp) }}",
        ["scale"],
        ["mul(%x, %exp)"],
        folded={"exp": ["scale"]},
        exp=np.float32(1.5),
    )
    assert_steps_as(model, lambda x, scale: x * np.exp(scale), [np.log(1.5)])


@pytest.mark.parametrize("token", [normal(1, 1, 3), np.zeros((1, 1, 3), "f")])
def test_a_class_token_that_is_stored_for_each_sample_is_one(token):
    graph = "(float[4, 2, 3] x) => (float[4, 3, 3] y) { y = Concat<axis = 1>(expand, x) }"
    repeated = token.repeat(4, 0)
    model = parse(graph, expand=repeated)
    if not token.any():
        call, folded = "cat([%expand, %x], 1)", {"expand": ["token", "val_3"]}
        model = dynamo(graph, ["token"], [call], folded=folded, expand=repeated)
    assert_steps_as(model, lambda x, t: np.hstack([t.repeat(4, 0), x]), [token], normal(4, 2, 3))


@pytest.mark.parametrize("other", ["v", "w"])
def test_weights_in_the_branches_of_an_if_train(other):
    model = parse(f"""{SIGNATURE} {{
        total = ReduceSum<keepdims = 0>(x)
        zero = Constant<value_float = 0.0>()
        is_positive = Greater(total, zero)
        y = If(is_positive) <then_branch = a () => (float[N, 3] p) {{ p = MatMul(x, w) }},
                             else_branch = b () => (float[N, 3] q) {{ q = MatMul(x, {other}) }}>
    }}""")
    for branch, name, value in zip(
        model.graph.node[3].attribute, ["w", other], [W, V], strict=True
    ):
        branch.g.initializer.append(onnx.numpy_helper.from_array(value, name))
    for x in (abs(X), -abs(X)):
        assert_steps_as(model, lambda x, w, v: x @ (w if x.sum() > 0 else v), [W, V], x)


def test_what_the_specification_calls_no_weight_stays():
    model = parse(
        """(float[2, 4, 3] x, int64[4] target) => (float loss) {
            all, h = RNN<hidden_size = 3>(x, w, r, , , state)
            axes = Constant<value_ints = [0]>()
            scores = Squeeze(h, axes)
            loss = SoftmaxCrossEntropyLoss(scores, target, balance)
        }""",
        w=W[None],
        r=V[None],
        state=np.zeros((1, 4, 3), "f"),
        balance=np.float32([0.5, 1, 3]),
    )
    weights = described(model)
    assert {name for name, each in weights.items() if each.trained} == {"w", "r"}
    assert weights["state"].evidence == weights["balance"].evidence == "ONNX's specification"


GRID = np.stack(np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 4))).astype("f")
BLUR = np.tile(np.outer([1, 2, 1], [1, 2, 1]).astype("f") / 16, (4, 1, 1, 1))


@pytest.mark.parametrize(
    ("name", "operator", "value", "is_trained", "is_in_doubt"),
    [
        ("temperature", "Div", np.float32(0.07), True, True),
        ("eps", "Add", np.float32(1e-5), False, False),
        ("val_3", "Mul", np.float32(0.07), False, False),
        ("val_3", "Add", GRID, False, False),
        ("features", "MatMul", normal(4, 4), True, True),
        ("filt", "Conv", BLUR, False, True),
        ("weight", "Conv", BLUR, True, False),
    ],
)
def test_names_and_values_decide_in_an_older_export(name, operator, value, is_trained, is_in_doubt):
    graph = f"(float[N, 1, 4, 4] x) => (float[N, C, H, W] y) {{ y = {operator}(x, {name}) }}"
    weight = described(traced(graph, **{name: value}))[name]
    assert (weight.trained, bool(weight.doubt)) == (is_trained, is_in_doubt)


def test_inspect_says_what_exporting_has_destroyed():
    graph = "(float[N, 3] x) => (float[N, 3] y) { h = Gemm(x, w, b) y = Gemm(h, v) }"
    calls = ["_native_batch_norm_legit(%x, %p_g, %p_s)", "linear(%clone, %p_v, %p_c)"]
    model = dynamo(graph, ["w", "b", "g", "s", "v", "c"], calls, w=W, b=TENTHS, v=V)
    norm, bias, dropout = abele.inspect(model).losses
    assert "('H') had a batch norm" in norm
    assert "('c') had a bias of zeros" in bias
    assert "dropout" in dropout

    graph = "(float[N, 1, 3] x) => (float[N, 1, 3] y) { y = Conv(x, w, b) }"
    model = traced(graph, w=normal(1, 1, 1), b=normal(1))
    model.graph.node[0].input[2] = model.graph.initializer[1].name = "onnx::Conv_9"
    assert "do_constant_folding=False" in abele.inspect(model).losses[0]
    assert abele.inspect(parse(graph, w=normal(1, 1, 1), b=normal(1))).losses == []


def test_the_steps_that_prepare_data_for_scikit_learn_stay():
    graph = (
        SIGNATURE
        + """{
        a = MatMul(x, transform_matrix) b = MatMul(a, coefficient) y = Add(b, intercepts)
    }"""
    )
    model = parse(graph, transform_matrix=W, coefficient=V, intercepts=TENTHS)
    model.producer_name = "skl2onnx"
    assert changed(sgd(model), X, Y) == {"coefficient", "intercepts"}
