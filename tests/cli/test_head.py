"""--classes gives a model a new head."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from command import (
    TRAIN,
    abele,
    cross_entropy,
    figure,
    normal,
    onnx_runtime,
    refusal,
    train,
    weights,
)
from command import save_model as save_plain
from numpy.testing import assert_allclose, assert_array_equal

OLD, NEW = 6, 3
# The batch and the features have the old number of classes too, and must keep it.
X, LABELS = normal(OLD, 4), np.arange(OLD) % NEW
STORED = {
    "body": normal(4, OLD),
    "w": normal(OLD, OLD),
    "b": normal(OLD),
    "kernel": normal(OLD, OLD, 1, 1),
    "image": [OLD, OLD, 1, 1],
    "rows": [OLD, OLD],
    "count": [OLD],
}
STILL = ["--classes", NEW, "--lr", 1e-20]


def save_model(head, outputs=f"float[{OLD}, {OLD}] y"):
    """With the shape of every tensor stated, as exporters do."""
    graph = f"(float[{OLD}, 4] x) => ({outputs}) {{ h = MatMul(x, body) {head} }}"
    words = set(graph.replace("(", " ").replace(")", " ").replace(",", " ").split())
    save_plain(graph, **{name: value for name, value in STORED.items() if name in words})
    onnx.shape_inference.infer_shapes_path("model.onnx")
    np.savez("data.npz", x=X, labels=LABELS)


CONV = "i = Reshape(h, image) s = Conv(i, kernel, b)"


@pytest.mark.parametrize(
    "head",
    [
        "y = Gemm(h, w, b)",
        "y = Gemm<transB = 1>(h, w, b)",
        "y = MatMul(h, w)",
        "t = Transpose(w) s = MatMul(h, t) y = Add(b, s)",
        "s = MatMul(h, w) t = Add(s, b) u = Softmax(t) y = Reshape(u, rows)",
        "s = Gemm(h, w) n = Shape<end = 1>(s) m = Concat<axis = 0>(n, count) y = Reshape(s, m)",
        f"{CONV} y = Flatten(s)",
        f"{CONV} t = Reshape(s, image) p = GlobalAveragePool(t) y = Reshape(p, rows)",
    ],
)
def test_the_new_head_trains_and_runs_elsewhere(head):
    save_model(head)
    first = figure("loss", train(*STILL))
    [y] = onnx_runtime("trained.onnx", x=X)
    assert y.shape == (OLD, NEW)
    loss, _ = cross_entropy(np.log(y) if "Softmax" in head else y, LABELS)
    assert first == pytest.approx(loss, abs=1e-4)
    assert_allclose(weights()["body"], STORED["body"])
    assert figure("loss", train("--classes", NEW, "--lr", 0.05, "--epochs", 20)) < first / 2


def test_its_weights_are_drawn_from_the_seed_as_pytorch_draws_them():
    save_model("y = Gemm<transB = 1>(h, w, b)")
    files = []
    for seed in (1, 2, 1):
        train("--classes", 500, "--lr", 1e-20, "--seed", seed)
        files.append(Path("trained.onnx").read_bytes())
    assert files[0] == files[2] != files[1]
    w, b = weights()["w"], weights()["b"]
    assert (w.shape, b.shape) == ((500, OLD), (500,))
    assert_allclose(np.percentile(w * OLD**0.5, [0, 25, 50, 100]), [-1, -0.5, 0, 1], atol=0.06)


def test_a_tied_weight_stays_for_its_other_reader():
    save_model("g = Gemm(h, w, b) y = Gemm(g, w, b)")
    train(*STILL)
    assert_allclose(weights()["w"], STORED["w"])
    assert onnx_runtime("trained.onnx", x=X)[0].shape == (OLD, NEW)


def test_all_outputs_behind_the_head_change():
    square = f"float[{OLD}, {OLD}]"
    save_model("y = Gemm(h, w, b) p = Softmax(y)", f"{square} h, {square} y, {square} p")
    assert "select one" in refusal(*TRAIN, *STILL)
    assert f"[{OLD}, {NEW}]" in abele("inspect", "model.onnx", "--classes", NEW, "--select", "y")
    train(*STILL, "--select", "y")
    assert [each.shape[1] for each in onnx_runtime("trained.onnx", x=X)] == [OLD, NEW, NEW]


def test_it_is_trained_whatever_else_is():
    save_model("g = Add(h, b) y = Gemm(g, w)")
    train(*STILL)
    before = weights()
    train("--classes", NEW, "--train", "b")
    assert_array_equal(weights()["body"], STORED["body"])
    assert abs(weights()["w"] - before["w"]).min() > 1e-4


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("s = Gemm(h, w) y = Mul(s, s)", "'y' comes from the Mul node 'y'"),
        ("y = MatMul(w, h)", "'h', which is not a stored weight"),
        ("y = Gemm(h, w, h)", "'h' is added to the scores"),
    ],
)
def test_a_head_that_cannot_be_found(head, message):
    save_model(head)
    assert message in refusal(*TRAIN, *STILL)
