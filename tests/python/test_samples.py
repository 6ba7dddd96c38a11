"""Which axis holds the samples, and what happens when samples depend on each other."""

import numpy as np
import pytest
from graphs import normal, onnx_runtime, parse
from numpy.testing import assert_allclose

import abele

W = normal(4, 4)
RECURRENCE = "all = RNN<hidden_size = 4>({}, w, r) {} = Squeeze(all, one)"
CELL = {"w": W[None], "r": W.T[None].copy() / 2, "one": [1]}


def assert_predicts_as_onnx_runtime(model, inputs, **options):
    expected = onnx_runtime(model.SerializeToString(), **inputs)
    assert_allclose(abele.Trainer(model, **options).predict(inputs)["y"], expected, atol=1e-5)


def trained(model, data, loss="mse", **options):
    """The last loss and all the weights, after plain steps."""
    trainer = abele.Trainer(model, loss=loss, optimizer="sgd", lr=0.1, **options)
    last = trainer.train(data, epochs=2)[-1].training.loss
    return np.concatenate([[last], *(weight.ravel() for weight in trainer.weights().values())])


def time_major(axes):
    nodes = RECURRENCE.format("x", "y")
    return parse(f"(float[{axes}, 4] x) => (float[{axes}, 4] y) {{ {nodes} }}", **CELL)


@pytest.mark.parametrize("axes", ["time, batch", "s0, s1", "70, 3", "70, 1"])
def test_a_time_major_input_is_cut_along_its_second_axis(axes):
    x = normal(70, 10, 4)
    expected = onnx_runtime(time_major("T, N").SerializeToString(), x=x)
    assert_allclose(abele.Trainer(time_major(axes), batch=4).predict(x)["y"], expected, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"accumulate": 3}, {"replicas": 2}], ids=str)
@pytest.mark.parametrize("loss", ["mse", "cross-entropy"])
def test_a_time_major_model_trains_as_its_batch_first_twin(loss, options):
    swap = "Transpose<perm = [1, 0, 2]>"
    nodes = f"t = {swap}(x) {RECURRENCE.format('t', 'h')} y = {swap}(h)"
    twin = parse(f"(float[N, T, 4] x) => (float[N, T, 4] y) {{ {nodes} }}", **CELL)
    x = normal(5, 10, 4)
    labels = np.tanh(x) if loss == "mse" else x.argmax(-1)
    swapped = {"x": x.swapaxes(0, 1), "labels": labels.swapaxes(0, 1)}
    got = trained(time_major("s0, s1"), {"x": x, "labels": labels}, loss, batch=4, **options)
    assert_allclose(got, trained(twin, swapped, loss, batch=4), atol=1e-5)


def test_an_output_may_have_its_steps_and_samples_on_one_axis():
    nodes = RECURRENCE.format("x", "h") + " y = Reshape(h, rows)"
    model = parse(f"(float[T, B, 4] x) => (float[M, 4] y) {{ {nodes} }}", rows=[-1, 4], **CELL)
    x = normal(5, 10, 4)
    assert_predicts_as_onnx_runtime(model, {"x": x}, batch=4)
    got = trained(model, {"x": x, "labels": x.reshape(-1, 4)}, batch=4)
    assert_allclose(got, trained(time_major("T, B"), {"x": x, "labels": x}, batch=4), atol=1e-5)


@pytest.mark.parametrize(("first", "second"), [("batch", "batch"), ("a", "b2"), (4, 4)])
def test_a_state_has_its_samples_on_its_second_axis(first, second):
    def model(first, second):
        graph = f"""(float[{first}, 4] x, float[2, {second}, 4] state) => (float[{first}, 4] y) {{
            s = ReduceMax<axes = [0], keepdims = 0>(state) h = Add(x, s) y = MatMul(h, w)
        }}"""
        return parse(graph, w=W)

    inputs = {"x": normal(12, 4), "state": normal(2, 12, 4)}
    predicted = abele.Trainer(model(first, second), batch=4).predict(inputs)["y"]
    assert_allclose(predicted, (inputs["x"] + inputs["state"].max(0)) @ W, atol=1e-5)


ATTENTION = parse(
    """(float[keys, 4] memory, float[queries, 4] x) => (float[queries, 4] y) {
        q = MatMul(x, w) s = Gemm<transB = 1>(q, memory) p = Softmax(s) y = MatMul(p, memory)
    }""",
    w=W,
)


@pytest.mark.parametrize("keys", [3, 7, 12, 24])
def test_an_input_without_samples_stays_whole(keys):
    inputs = {"x": normal(12, 4), "memory": normal(keys, 4) / 2}
    assert_predicts_as_onnx_runtime(ATTENTION, inputs, batch=5)
    data = inputs | {"labels": inputs["x"]}
    assert_allclose(trained(ATTENTION, data, accumulate=3), trained(ATTENTION, data), atol=1e-5)


@pytest.mark.parametrize("edges", [70, 20])
def test_a_graph_is_one_sample(edges):
    graph = """(float[nodes, 4] x, int64[2, edges] index) => (float[nodes, 4] y) {
        h = MatMul(x, w) from = Gather(index, zero) to = Gather(index, one)
        messages = Gather(h, from) places = Unsqueeze(to, last)
        y = ScatterND<reduction = "add">(h, places, messages)
    }"""
    model = parse(graph, w=W, zero=0, one=1, last=[1])
    inputs = {"x": normal(70, 4), "index": np.random.default_rng(0).integers(70, size=(2, edges))}
    assert_predicts_as_onnx_runtime(model, inputs)
    expected = np.square(onnx_runtime(model.SerializeToString(), **inputs)).mean()
    data = inputs | {"labels": np.zeros((70, 4))}
    (epoch,) = abele.Trainer(model, loss="mse").train(data)
    assert (epoch.step, epoch.training.loss) == (1, pytest.approx(expected, rel=1e-5))
    with pytest.raises(abele.Error, match="--sample-axis"):
        abele.Trainer(model, loss="mse", batch=8).train(data)


def test_the_option_settles_what_the_graph_leaves_open():
    model = parse("(float[p, q, 4] x) => (float[p, q, 4] y) { y = MatMul(x, w) }", w=W)
    x = normal(6, 10, 4)
    trainer = abele.Trainer(model, loss="mse", batch=2, sample_axis="x=1")
    assert trainer.train(x, x)[0].step == 5
    for text, message in [("x", "NAME=AXIS"), ("z=0", "not an input"), ("x=3", "no axis 3")]:
        with pytest.raises(abele.Error, match=message):
            abele.Trainer(model, sample_axis=text).predict(x)


CENTRED = "h = MatMul(x, w) m = ReduceMean<axes = [0]>(h) y = Sub(h, m)"


def test_samples_that_meet_are_predicted_together():
    model = parse(f"(float[N, 4] x) => (float[N, 4] y) {{ {CENTRED} }}", w=W)
    assert_predicts_as_onnx_runtime(model, {"x": normal(70, 4)})


def test_samples_meet_only_in_groups_of_the_declared_size():
    model = parse(f"(float[1, 4] x) => (float[1, 4] y) {{ {CENTRED} }}", w=W)
    assert not abele.Trainer(model).predict(normal(6, 4))["y"].any()


def test_samples_that_meet_are_not_padded():
    nodes = CENTRED.replace("h = MatMul(x, w)", "r = Reshape(x, shape) h = MatMul(r, w)")
    model = parse(f"(float[3, 4] x) => (float[3, 4] y) {{ {nodes} }}", w=W, shape=[3, 4])
    with pytest.raises(abele.Error, match="other samples' results"):
        abele.Trainer(model).predict(normal(7, 4))


MEAN = "y = ReduceMean<keepdims = 0>"
# Each makes the loss y from the scores h and the classes c, with whether it is a plain mean.
OWN_LOSSES = {
    "mean": (f"s = Mul(h, h) {MEAN}(s)", True),
    "cross-entropy": ("y = SoftmaxCrossEntropyLoss(h, c)", True),
    "with a penalty": ("a = ReduceMean(h) b = ReduceL2(w) y = Add(a, b)", True),
    "own rows": (
        "n = Size(c) i = Range(zero, n, one) k = Mul(i, four) at = Add(k, c)"
        f" f = Reshape(h, flat) s = Gather(f, at) {MEAN}(s)",
        True,
    ),
    "other rows": (f"s = Gather(h, c) t = Mul(s, h) {MEAN}(t)", False),
    "sum": ("y = ReduceSum(h)", False),
    "root of a mean": ("s = Mul(h, h) m = ReduceMean(s) y = Sqrt(m)", False),
    "ignored": ("y = SoftmaxCrossEntropyLoss<ignore_index = 1>(h, c)", False),
    "weighted": (
        "k = Constant<value = float[4] {1, 2, 3, 4}>() y = SoftmaxCrossEntropyLoss(h, c, k)",
        False,
    ),
    "contrastive": (
        f"s = Gemm<transB = 1>(h, x) t = ReduceLogSumExp<axes = [1]>(s) {MEAN}(t)",
        False,
    ),
}


@pytest.mark.parametrize("options", [{"accumulate": 4}, {"replicas": 2}], ids=str)
@pytest.mark.parametrize(("nodes", "is_mean"), OWN_LOSSES.values(), ids=OWN_LOSSES)
def test_dividing_a_batch_does_not_change_the_loss(nodes, is_mean, options, capfd):
    graph = f"(float[N, 4] x, int64[N] c) => (float y) {{ h = MatMul(x, w) {nodes} }}"
    model = parse(graph, w=W, zero=0, one=1, four=4, flat=[-1])
    data = {"x": normal(8, 4), "c": np.array([0, 1, 1, 1, 2, 3, 0, 2])}
    assert_allclose(trained(model, data, "y", **options), trained(model, data, "y"), atol=1e-5)
    assert ("runs whole" not in capfd.readouterr().err) == is_mean


def test_gradients_follow_a_scalar_input():
    graph = (
        "(float[N, 4] x, float t) => (float y) { h = MatMul(x, w) s = Mul(h, t) y = ReduceSum(s) }"
    )
    trainer, x = abele.Trainer(parse(graph, w=W), loss="y"), normal(3, 4)
    for t in [1, 2, 1]:
        gradient = trainer.gradients({"x": x, "t": np.array(t, np.float32)})["w"]
        assert_allclose(gradient, t * x.T @ np.ones((3, 4)), atol=1e-5)


@pytest.mark.parametrize(
    "ending",
    [
        "m = ReduceMean<keepdims = 0>(e) share = Div(penalty, n) loss = Add(m, share)",
        "s = ReduceSum<keepdims = 0>(e) both = Add(s, penalty) loss = Div(both, n)",
        "places = Range(zero, n, one) t = Transpose(e) p = Mul(t, places) "
        "loss = ReduceMean<keepdims = 0>(p)",
    ],
)
def test_a_loss_that_reads_the_size_of_the_batch_is_not_divided(ending):
    graph = f"""(float[N, 4] x) => (float loss) {{
        h = MatMul(x, w) e = Abs(h) v = Abs(w) penalty = ReduceSum<keepdims = 0>(v)
        shape = Shape(x) count = Gather(shape, first) n = Cast<to = 1>(count) {ending}
    }}"""
    model = parse(graph, w=W, first=0, zero=np.float32(0), one=np.float32(1))
    whole = trained(model, normal(8, 4), "loss")
    assert_allclose(trained(model, normal(8, 4), "loss", accumulate=2), whole, atol=1e-5)


def test_labels_that_name_other_samples_stay_right():
    graph = """(float[4, 4] x) => (float[4, 4] y) {
        h = MatMul(x, w) pairs = Gemm<transB = 1>(h, x) y = Reshape(pairs, square)
    }"""
    x, labels = normal(8, 4), np.arange(8) % 4
    scores = np.vstack([part @ W @ part.T for part in np.split(x, 2)])
    expected = np.mean(np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(8), labels])
    epochs = abele.Trainer(parse(graph, w=W, square=[4, 4]), lr=1e-12).train(x, labels, epochs=3)
    assert [each.training.loss for each in epochs] == pytest.approx([expected] * 3, rel=1e-5)


def test_a_mask_as_long_as_a_fixed_batch_is_not_shuffled():
    graph = """(float[4, 4] x, float[4, 4] k) => (float[4, 4] y) {
        h = MatMul(x, w) y = MatMul(h, k)
    }"""
    data = {"x": normal(4, 4, 1)[..., 0], "k": W.T.copy(), "labels": np.eye(4, dtype="f")}
    stated = trained(parse(graph, w=W), data, sample_axis=["k=none"])
    assert_allclose(trained(parse(graph, w=W), data), stated, atol=1e-6)


def test_dynamic_quantisation_runs_a_bounded_number_of_samples():
    graph = """(float[N, 4] x) => (float[N, 4] y) {
        q, scale, zero = DynamicQuantizeLinear(x) y = DequantizeLinear(q, scale, zero)
    }"""
    model, x = parse(graph), normal(300, 4)
    x[-1] *= 100
    first = onnx_runtime(model.SerializeToString(), x=x[:256])
    assert_allclose(abele.Trainer(model).predict(x)["y"][:256], first, atol=1e-5)
