"""What exporters do that a hand-made model would not."""

import numpy as np
import onnx
import pytest
from graphs import changed, normal, onnx_runtime, parse
from models import device
from numpy.testing import assert_allclose, assert_array_equal

import abele
import popart

X, Y, W = normal(10, 4), normal(10, 3), normal(4, 3)
SIGNATURE = "(float[N, 4] x) => (float[N, 3] y)"
ZEROS, ONES = np.zeros(3, np.float32), np.ones(3, np.float32)


def sgd(model, **options):
    return abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.5, **options)


def stepped(w, x=X, y=Y):
    """The weight of x @ w after one step of `sgd`."""
    return w - x.T @ (x @ w - y) / y.size


def reasons(model, **options):
    return {each.name: each.reason for each in abele.inspect(model, **options).weights}


def test_a_weight_that_is_also_an_input_needs_no_feed_and_trains():
    graph = "(float[N, 4] x, float[4, 3] w, float[3] b) => (float[N, 3] y) { y = Gemm(x, w, b) }"
    trainer = sgd(parse(graph, w=W, b=ZEROS), freeze="b")
    trainer.train(X, Y)
    assert_allclose(onnx_runtime(trainer.model(), x=X), X @ stepped(W), atol=1e-5)


def test_nodes_that_are_out_of_order_are_sorted():
    nodes = """{
        y = If(yes) <
            then_branch = a () => (float[N, 3] u) { u = Neg(t) t = Neg(h) },
            else_branch = b () => (float[N, 3] v) { v = Abs(h) }>
        yes = Constant<value = bool {1}>()
        h = MatMul(copy, w)
        copy = Identity(x)
    }"""
    trainer = sgd(parse(SIGNATURE + nodes, w=W))
    trainer.train(X, Y)
    onnx.checker.check_model(trainer.model())
    assert_allclose(onnx_runtime(trainer.model(), x=X), X @ stepped(W), atol=1e-5)


def in_constant_nodes(model):
    nodes = [
        onnx.helper.make_node("Constant", [], [each.name], value=each)
        for each in model.graph.initializer
    ]
    for node in nodes:
        model.graph.node.insert(0, node)
    del model.graph.initializer[:]
    return model


@pytest.mark.parametrize("choice", [{"train_constants": True}, {"train": "w"}])
def test_weights_in_constant_nodes_train_if_asked(choice):
    graph = SIGNATURE + "{ h = MatMul(x, w) y = Mul(h, one) }"
    model = in_constant_nodes(parse(graph, w=W, one=np.float32(1)))
    assert_allclose(sgd(model).predict(X)["y"], X @ W, atol=1e-5)
    with pytest.raises(abele.Error, match=r"nothing to train.*--train-constants"):
        sgd(model).train(X, Y)
    trainer = sgd(model, **choice)
    trainer.train(X, Y)
    assert_allclose(onnx_runtime(trainer.model(), x=X), X @ stepped(W), atol=1e-5)


@pytest.mark.parametrize(
    ("alias", "second"),
    [("c = Identity(b)", "c"), ("a = Identity(b) c = Identity(a)", "c"), ("", "b")],
)
def test_a_tie_is_reported_and_can_be_undone(alias, second):
    graph = f"{SIGNATURE} {{ {alias} h = Gemm(x, w, b) y = Gemm(h, v, {second}) }}"
    v = normal(3, 3)
    b = normal(3)
    model = parse(graph, w=W, v=v, b=b)
    (tie,) = (each for each in abele.inspect(model).weights if each.tied)
    assert (tie.name, sorted(tie.users)) == ("b", ["H", "Y"])
    outer = -((X @ W + b) @ v + b - Y).sum(axis=0) / Y.size
    inner = v @ outer

    tied, untied = sgd(model), sgd(model, untie="b")
    tied.train(X, Y)
    untied.train(X, Y)
    assert_allclose(tied.weights()["b"], b + inner + outer, atol=1e-5)
    assert_allclose(untied.weights()["b"], b + inner, atol=1e-5)
    assert_allclose(untied.weights()["c" if alias else "b.1"], b + outer, atol=1e-5)
    assert_allclose(onnx_runtime(untied.model(), x=X), untied.predict(X)["y"], atol=1e-4)
    assert not any(each.tied for each in abele.inspect(untied.model()).weights)
    with pytest.raises(abele.Error, match="'u' matches no weight to untie"):
        sgd(model, untie="u")


def test_integer_and_unused_initializers_are_skipped():
    graph = SIGNATURE + "{ s = Shape(like) r = Reshape(w, s) f = Reshape(x, flat) y = MatMul(f, r)}"
    model = parse(graph, w=W.ravel(), like=W, flat=[-1, 4], spare=ONES)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array(["a"], object), "text"))
    assert reasons(model) == {
        "w": "",
        "like": "unused",
        "spare": "unused",
        "flat": "not floating point",
        "text": "of a type that Abele lacks",
    }
    assert changed(abele.Trainer(model, loss="mse", optimizer="adamw"), X, Y) == {"w"}


def test_a_weight_that_no_gradient_reaches_is_nothing_to_train():
    graph = "(float[N, 4] x) => (float[N, 4] y) { over = Less(t, x) y = Where(over, x, x) }"
    with pytest.raises(abele.Error, match=r"nothing to train.*without a gradient: 1"):
        sgd(parse(graph, t=normal(4))).train(X, X)


@pytest.mark.parametrize(
    ("declared", "shape"), [(1, [1, 4]), ("N", [1, 4]), (1, [1, -1]), (3, [3, -1]), ("N", [3, 4])]
)
@pytest.mark.parametrize("options", [{}, {"replicas": 2}])
def test_a_fixed_batch_trains_at_any_size(declared, shape, options):
    graph = f"""(float[{declared}, 2, 2] x) => (float[{declared}, 3] y) {{
        flat = Reshape(x, shape)
        y = MatMul(flat, w)
    }}"""
    trainer = sgd(parse(graph, w=W, shape=shape), batch=10, **options)
    trainer.train(X.reshape(-1, 2, 2), Y)
    assert_allclose(trainer.weights()["w"], stepped(W), atol=1e-5)
    assert_allclose(trainer.predict(X.reshape(-1, 2, 2))["y"], X @ stepped(W), atol=1e-5)


def test_an_empty_name_keeps_later_inputs_in_place():
    model = parse(SIGNATURE + '{ h = MatMul(x, w) y = Clip(h, "", top) }', w=W, top=np.float32(0))
    trainer = sgd(model)
    assert_allclose(trainer.predict(X)["y"], np.minimum(X @ W, 0), atol=1e-5)
    expected = X.T @ ((X @ W - Y) * (X @ W < 0)) * 2 / Y.size
    assert_allclose(trainer.gradients(X, Y)["w"], expected, atol=1e-5)


def test_tensors_of_no_size_flow_through():
    nodes = """{
        none = Slice(x, zero, zero, one)
        nothing = MatMul(none, empty)
        wide = Concat<axis = 1>(none, x, none)
        h = MatMul(wide, w)
        y = Add(h, nothing)
    }"""
    empty = np.zeros((0, 3), np.float32)
    trainer = sgd(parse(SIGNATURE + nodes, w=W, empty=empty, zero=[0], one=[1]))
    trainer.train(X, Y)
    assert_allclose(trainer.weights()["w"], stepped(W), atol=1e-5)


def test_an_empty_cache_of_keys_can_be_fed():
    graph = """(float[N, 2, 2] x, float[N, P, 2] past) => (float[N, S, 2] y) {
        y = Concat<axis = 1>(past, x)
    }"""
    x = X.reshape(-1, 2, 2)
    assert_array_equal(sgd(parse(graph)).predict({"x": x, "past": x[:, :0]})["y"], x)


@pytest.mark.parametrize(
    ("operator", "indices"), [("Gather", "N"), ("GatherElements", "N"), ("GatherND", "N, 1")]
)
def test_repeated_indices_add_their_gradients(operator, indices):
    graph = f"""(int64[{indices}] i) => (float total) {{
        picked = {operator}(w, i)
        total = ReduceSum<keepdims = 0>(picked)
    }}"""
    trainer = abele.Trainer(parse(graph, w=normal(3)), loss="total")
    assert_array_equal(trainer.gradients(np.zeros((2, 1), np.int64))["w"], [2, 0, 0])


NORM = "y, m, v = BatchNormalization<training_mode = 1, momentum = 0.9>(h, scale, bias, mean, var)"
AROUND_FIVE = np.float32([[4, 4, 4], [6, 6, 6]])


def batch_norm(stored):
    """A new layer, whose mean equals its bias and whose variance equals its scale."""
    aliases = "mean = Identity(bias) var = Identity(scale)" if stored == "aliases" else ""
    norm = NORM.replace("mean, var", "bias, scale") if stored == "shared" else NORM
    graph = f"(float[2, 3] h) => (float[2, 3] y) {{ {aliases} {norm} }}"
    if stored in ("aliases", "shared"):
        return parse(graph, scale=ONES, bias=ZEROS)
    model = parse(graph, mean=ZEROS, var=ONES)
    if stored == "constants":
        in_constant_nodes(model)
    model.graph.initializer.extend(parse(graph, scale=ONES, bias=ZEROS).graph.initializer)
    return model


@pytest.mark.parametrize("stored", ["initializers", "constants", "aliases", "shared"])
def test_batch_norm_updates_its_statistics_and_then_uses_them(stored):
    trainer = sgd(batch_norm(stored))
    trainer.train(AROUND_FIVE, Y[:2])
    weights = trainer.weights()
    assert_allclose(weights["bias.1" if stored == "shared" else "mean"], 0.5, atol=1e-6)
    assert_allclose(weights["bias"], Y[:2].sum(axis=0) / 6, atol=1e-6)
    expected = (AROUND_FIVE - 0.5) / np.sqrt(0.9 + 0.1 * 2) * weights["scale"] + weights["bias"]
    assert_allclose(trainer.predict(AROUND_FIVE)["y"], expected, atol=1e-4)
    assert_allclose(onnx_runtime(trainer.model(), h=AROUND_FIVE), expected, atol=1e-4)


def test_a_popart_session_updates_tied_statistics(tmp_path):
    model = batch_norm("aliases")
    model.graph.node.append(onnx.helper.make_node("ReduceSum", ["y"], ["loss"], keepdims=0))
    flow = popart.DataFlow(1, ["y"])
    session = popart.TrainingSession(
        model.SerializeToString(), flow, "loss", popart.ConstSGD(1), device()
    )
    session.prepareDevice()
    session.weightsFromHost()
    session.run(popart.PyStepIO({"h": AROUND_FIVE}, session.initAnchorArrays()))
    session.modelToHost(str(tmp_path / "model.onnx"))
    weights = abele.Trainer(tmp_path / "model.onnx").weights()
    assert_allclose([weights["mean"], weights["bias"]], [ONES / 2, ONES * -2], atol=1e-6)


@pytest.mark.parametrize(
    ("opset", "dropout"), [(10, "Dropout<ratio = 0.5>(h)"), (17, "Dropout(h, ratio, on)")]
)
def test_only_training_drops_out(opset, dropout):
    graph = f"{SIGNATURE} {{ h = MatMul(x, w) y = {dropout} }}"
    trainer = sgd(parse(graph, opset, w=W, ratio=np.float32(0.5), on=True))
    assert trainer.evaluate(X, X @ W).loss < 1e-10
    assert trainer.train_batch(X, X @ W).loss > 0.1
    expected = X @ trainer.weights()["w"]
    assert_allclose(trainer.predict(X)["y"], expected, atol=1e-5)
    assert_allclose(onnx_runtime(trainer.model(), x=X), expected, atol=1e-5)


def test_an_inference_export_trains_and_keeps_its_statistics():
    nodes = """{
        mean = Identity(bias)
        h = MatMul(x, w)
        y = BatchNormalization(h, scale, bias, mean, var)
    }"""
    trainer = sgd(parse(SIGNATURE + nodes, w=W, scale=ONES, bias=ZEROS, var=ONES))
    assert changed(trainer, X, Y) == {"w", "scale", "bias"}
    assert_array_equal(trainer.weights()["mean"], ZEROS)


ANGLES = np.arange(6)[:, None] / 100 ** (np.arange(4) / 4)
CAUSAL = np.tril(np.ones((6, 8)))


@pytest.mark.parametrize(
    ("operator", "value", "reason"),
    [
        ("Mul", CAUSAL, "a mask"),
        ("Add", (1 - CAUSAL) * -1e4, "a mask"),
        ("Add", np.hstack([np.sin(ANGLES), np.cos(ANGLES)]), "a position table"),
        ("Add", np.dstack([np.sin(ANGLES), np.cos(ANGLES)]).reshape(1, 6, 8), "a position table"),
        ("Mul", np.cos(np.hstack([ANGLES, ANGLES])), "a position table"),
        ("Mul", 1 / 100 ** (np.arange(8) / 8), "a position table"),
        ("Mul", 1 / 100 ** (np.arange(8) / 8) / 8, "a position table"),
        ("Mul", 1 / 100 ** (np.arange(8) / 8) / [1, 1, 1, 1, 1, 3, 8, 8], "a position table"),
        ("Mul", 0.125, "a single number"),
        ("Pow", [2], "a single number"),
        ("Div", 1 + normal(8) ** 2, "a mean or a divisor"),
        ("Add", normal(6, 8), ""),
        ("Add", normal(6, 8) / 1000, ""),
        ("Add", np.zeros((6, 8)), ""),
        ("Mul", np.ones(8), ""),
        ("Add", [0.5], ""),
    ],
)
def test_constants_are_told_from_weights(operator, value, reason):
    graph = f"(float[N, 6, 8] x) => (float[N, 6, 8] y) {{ h = Mul(x, w) y = {operator}(h, c) }}"
    model = parse(graph, w=normal(8), c=np.float32(value))
    assert reasons(model) == {"w": "", "c": reason}
    data = normal(2, 6, 8), np.zeros((2, 6, 8))
    assert changed(sgd(model, train="*"), *data) == ({"w"} if reason else {"w", "c"})
    assert reasons(model, train="c") == {"w": "frozen", "c": ""}


@pytest.mark.parametrize(
    ("scale", "bias", "start", "reason"),
    [
        ("val_23", "val_26", 1, "a placeholder in a norm"),
        ("val_23", "val_26", 2, ""),
        ("scale_1", "bias_1", 1, ""),
    ],
)
def test_a_norm_that_had_no_weights_gets_none(scale, bias, start, reason):
    nodes = f"{{ h = Mul(x, w) y = InstanceNormalization(h, {scale}, {bias}) }}"
    stored = {scale: np.full(6, start, np.float32), bias: np.full(6, start - 1, np.float32)}
    model = parse("(float[N, 6, 8] x) => (float[N, 6, 8] y)" + nodes, w=normal(8), **stored)
    assert reasons(model) == {"w": "", scale: reason, bias: reason}


def test_fake_quantization_passes_gradients_where_it_does_not_saturate():
    nodes = """{
        q = QuantizeLinear(w, scale, zero)
        same = Cast<to = 3>(q)
        rounded = DequantizeLinear(same, scale, zero)
        y = MatMul(x, rounded)
    }"""
    model = parse(SIGNATURE + nodes, w=W, scale=np.float32(1 / 128), zero=np.int8(5))
    codes = np.round(W * 128) + 5
    clipped = np.clip(codes, -128, 127)
    assert 0 < (codes == clipped).sum() < W.size
    rounded = (clipped - 5) / 128
    expected = (rounded - stepped(rounded)) * 2 * (codes == clipped)
    assert_allclose(sgd(model).gradients(X, Y)["w"], expected, atol=1e-5)


@pytest.mark.parametrize(
    "layer",
    [
        "q, s, z = DynamicQuantizeLinear(h) i = MatMulInteger(q, codes, z) f = Cast<to = 1>(i)"
        " both = Mul(s, scale) y = Mul(f, both)",
        "q = QuantizeLinear(h, step, zero)"
        " r = QLinearMatMul(q, step, zero, codes, scale, zero, step, zero)"
        " y = DequantizeLinear(r, step, zero)",
    ],
)
def test_an_integer_product_passes_gradients_to_its_input(layer):
    codes, scale = np.int8(W * 30), np.float32(1 / 30)
    stored = {"codes": codes, "scale": scale, "step": np.float32(0.125), "zero": np.int8(0)}
    model = parse(f"{SIGNATURE} {{ h = Add(x, b) {layer} }}", b=np.zeros(4, np.float32), **stored)
    dy = (onnx_runtime(model.SerializeToString(), x=X) - Y) * 2 / Y.size
    assert_allclose(sgd(model).gradients(X, Y)["b"], (dy @ codes.T * scale).sum(0), atol=1e-4)


def test_a_loss_that_no_weight_can_move_is_an_error():
    nodes = "{ h = MatMul(x, w) whole = Cast<to = 6>(h) y = Cast<to = 1>(whole) }"
    trainer = sgd(parse(SIGNATURE + nodes, w=W))
    with pytest.raises(abele.Error, match="no gradient"):
        trainer.gradients(X, Y)
    with pytest.raises(abele.Error, match="nothing to train"):
        trainer.train(X, Y)


def test_a_gradient_that_is_not_finite_leaves_the_others():
    nodes = "{ h = Gemm(x, w, b) root = Sqrt(a) y = Add(h, root) }"
    trainer = sgd(parse(SIGNATURE + nodes, w=W, a=ZEROS, b=ZEROS))
    gradients = trainer.gradients(X, Y)
    assert np.isinf(gradients["a"]).all()
    assert_allclose(gradients["w"], (W - stepped(W)) * 2, atol=1e-5)


def test_the_scales_of_dynamic_quantization_are_not_trained():
    nodes = """{
        q, q_scale, q_zero = DynamicQuantizeLinear(x)
        whole = MatMulInteger(q, w, q_zero, w_zero_point)
        real = Cast<to = 1>(whole)
        scales = Mul(q_scale, w_scale)
        scaled = Mul(real, scales)
        y = Add(scaled, b)
    }"""
    stored = {"w": np.int8(W * 9), "w_scale": ONES / 9, "w_zero_point": np.int8(ZEROS)}
    assert changed(sgd(parse(SIGNATURE + nodes, b=ZEROS, **stored)), X, Y) == {"b"}


@pytest.mark.parametrize("precision", ["f16", "bf16"])
@pytest.mark.parametrize(
    "attention",
    [
        "b = Where(keep, zero, low) m = Add(s, b) p = Softmax(m) y = MatMul(p, q)",
        "m = Where(keep, s, low) p = Softmax(m) y = MatMul(p, q)",
        "k = Not(keep) f = Cast<to = 1>(k) b = Mul(f, low) m = Add(s, b) p = Softmax(m)"
        " y = MatMul(p, q)",
        "m = Add(s, stored) p = Softmax(m) y = MatMul(p, q)",
        "m = Add(s, fed) p = Softmax(m) y = MatMul(p, q)",
        "b = Unsqueeze(fed, one) y = Attention<q_num_heads = 1, kv_num_heads = 1>(q, q, q, b)",
    ],
)
def test_a_very_low_mask_gives_no_nan_in_16_bits(attention, precision):
    graph = f"""(float[N, 3, 4] x, bool[N, 3, 3] keep, float[N, 3, 3] fed) => (float[N, 3, 4] y) {{
        q = MatMul(x, w)
        t = Transpose<perm = [0, 2, 1]>(q)
        s = MatMul(q, t)
        {attention}
    }}"""
    keep = np.tril(np.ones((2, 3, 3), bool), -1)  # The first row is all masked.
    low = np.float32(-3.4e38)
    fed = np.where(keep, np.float32(0), low)
    model = parse(graph, 23, w=normal(4, 4) / 2, zero=low * 0, low=low, stored=fed[0], one=[1])
    batch = {"x": normal(2, 3, 4), "keep": keep, "fed": fed}, normal(2, 3, 4)
    wide, narrow = sgd(model), sgd(model, precision=precision)
    assert narrow.train_batch(batch).loss == pytest.approx(wide.train_batch(batch).loss, rel=0.03)
    assert_allclose(narrow.weights()["w"], wide.weights()["w"], atol=0.03)


def test_saving_keeps_unknown_fields_and_spares_external_data(tmp_path):
    model = parse(SIGNATURE + "{ y = MatMul(x, w) }", w=W)
    unknown = b"\xc2\x3e\x03new"  # Field 1000.
    for message in (model, model.graph, model.graph.node[0], model.graph.initializer[0]):
        message.MergeFromString(unknown)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="w.bin", size_threshold=0)
    trainer = sgd(path)
    trainer.train(X, Y)
    assert trainer.model().count(unknown) == 4
    with pytest.raises(abele.Error, match="external data was read from it"):
        trainer.save(tmp_path / "w.bin")
    assert (tmp_path / "w.bin").read_bytes() == W.tobytes()
