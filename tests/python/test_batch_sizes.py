"""Which numbers of samples a model runs on is read from its graph."""

import numpy as np
import onnx
import pytest
from graphs import normal, onnx_runtime, parse
from numpy.testing import assert_allclose

import abele

X = normal(12, 2, 4)
STORED = {
    "w": normal(4, 4),
    "each": normal(3, 2, 4),
    "one": normal(1, 2, 4),
    "square": normal(3, 3),
    "cell": normal(1, 4, 4),
    "state": normal(1, 3, 4),
    "zero": [0],
    "three": [3, 8],
    "open": [3, -1],
    "rows": [-1, 8],
    "whole": [3, 2, 4],
    "parts": [1, 2],
    "lengths": [2, 1, 2],
    "pairs": [-1, 2, 8],
    "groups": [4, -1, 8],
    "cube": normal(3, 4, 4),
    "places": np.zeros((3, 1, 4), np.int64),
}
# Each makes y from h, with the batch size that it is fixed at.
FIXED = {
    "reshape": ("y = Reshape(h, three)", 3),
    "reshape of the rest": ("r = Reshape(h, open) s = Flatten(each) y = Mul(r, s)", 3),
    "broadcast": ("y = Add(h, each)", 3),
    "expand": ("y = Expand(h, whole)", 3),
    "token": ("y = Concat<axis = 1>(one, h)", 1),
    "tokens": ("y = Concat<axis = 1>(each, h)", 3),
    "squeeze": ("s = Squeeze(h, zero) y = Unsqueeze(s, zero)", 1),
    "split": ("a, b = Split(h, parts) y = Concat<axis = 0>(b, a)", 3),
    "adjacency": ("f = Flatten(h) y = MatMul(square, f)", 3),
    "einsum": ('y = Einsum<equation = "bti,bij->btj">(h, cube)', 3),
    "lengths": ("y = ReverseSequence<batch_axis = 0, time_axis = 1>(h, lengths)", 3),
    "branch": (
        "c = Constant<value = bool {1}>() y = If(c) <"
        " then_branch = a () => (float[3, 8] p) { p = Reshape(h, three) },"
        " else_branch = b () => (float[3, 8] q) { q = Reshape(h, three) }>",
        3,
    ),
    "state": (
        "t = Transpose<perm = [1, 0, 2]>(h)"
        " all, last = RNN<hidden_size = 4>(t, cell, cell, , , state)"
        " y = Transpose<perm = [1, 0, 2]>(last)",
        3,
    ),
}
FREE = [
    "y = Reshape(h, rows)",
    "y = Add(h, one)",
    "s = Shape(h) t = Expand(one, s) y = Concat<axis = 1>(t, h)",
    "t = Transpose<perm = [1, 0, 2]>(h) u = MatMul(t, w) y = Transpose<perm = [1, 0, 2]>(u)",
    "y = Gather<axis = 1>(h, zero)",
    "a, b = Split<axis = 2>(h) y = Mul(a, b)",
]


def model(nodes, batch):
    graph = f"(float[{batch}, 2, 4] x) => (float y) {{ h = MatMul(x, w) {nodes} }}"
    parsed = parse(graph, **STORED)
    parsed.graph.output[0].type.tensor_type.ClearField("shape")
    return onnx.shape_inference.infer_shapes(parsed, data_prop=True)


def steps_of_an_epoch(parsed):
    """With no batch size given, a model that is fixed at one gets its own."""
    trainer = abele.Trainer(parsed, loss="mse")
    return trainer.train(X, trainer.predict(X)["y"])[0].step


@pytest.mark.parametrize("declares", [True, False], ids=["declared", "symbolic"])
@pytest.mark.parametrize(("nodes", "size"), FIXED.values(), ids=FIXED)
def test_a_size_that_an_op_fixes_is_found(nodes, size, declares):
    parsed = model(nodes, size if declares else "N")
    exact = model(nodes, size).SerializeToString()
    expected = [onnx_runtime(exact, x=part) for part in np.split(X, 12 // size)]
    assert_allclose(abele.Trainer(parsed).predict(X)["y"], np.concatenate(expected), atol=1e-5)
    assert steps_of_an_epoch(parsed) == 12 // size


@pytest.mark.parametrize("batch", [1, 3, "N"])
@pytest.mark.parametrize("nodes", FREE)
def test_a_model_that_works_at_any_size_runs_at_any(nodes, batch):
    assert steps_of_an_epoch(model(nodes, batch)) == 1


@pytest.mark.parametrize("shape", ["pairs", "groups"])
def test_a_model_that_takes_multiples_of_a_size_runs_at_the_one_that_is_asked_for(shape):
    nodes = f"g = Reshape(h, {shape}) s = Softmax<axis = 0>(g) y = Reshape(s, rows)"
    parsed = model(nodes, "N")
    expected = onnx_runtime(parsed.SerializeToString(), x=X)
    assert_allclose(abele.Trainer(parsed, batch=12).predict(X)["y"], expected, atol=1e-5)


def test_a_batch_norm_sees_the_whole_batch_of_a_model_that_declares_one_sample():
    def loss(batch):
        graph = f"""(float[{batch}, 2, 4] x) => (float[{batch}, 2, 4] y) {{
            h, m, v = BatchNormalization<training_mode = 1>(x, scale, bias, mean, variance)
            y = Einsum<equation = "bci,ij->bcj">(h, w)
        }}"""
        norm = {name: np.ones(2, np.float32) for name in ["scale", "bias", "mean", "variance"]}
        trainer = abele.Trainer(parse(graph, w=STORED["w"], **norm), loss="mse", batch=12)
        return trainer.train(X, X)[0].training.loss

    assert loss(1) == pytest.approx(loss("N"))


def test_an_op_that_may_be_fixed_keeps_the_declared_size():
    assert steps_of_an_epoch(model("y = GatherElements<axis = 1>(h, places)", 3)) == 4


def test_a_last_batch_of_one_is_padded_for_a_squeeze():
    graph = """(float[N, 1, 4] x) => (float[N, 4] y) {
        s = Squeeze(x)
        y = Gemm<transA = 0>(s, w)
    }"""
    x = normal(5, 1, 4)
    predicted = abele.Trainer(parse(graph, w=STORED["w"]), batch=4).predict(x)["y"]
    assert_allclose(predicted, x[:, 0] @ STORED["w"], atol=1e-5)
