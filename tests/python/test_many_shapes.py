"""However many shapes a model meets, it takes about the memory of the largest."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose

import abele

WIDTH = 1024
LAYERS = 6

GROWTH = """
import pathlib, sys
import abele, abele.backend, numpy as np, onnx

def peaks():
    status = pathlib.Path("/proc/self/status").read_text()
    return np.array([int(status.split(name)[1].split()[1]) / 1024 for name in ("VmHWM", "VmPeak")])

path, use = sys.argv[1:]
if use == "backend":
    runner = abele.backend.prepare(onnx.load(path))
else:
    trainer = abele.Trainer(path, loss="mse", optimizer="sgd", threads=1)

def take(length):
    x = np.ones((1, length, 1024), np.float32)
    if use == "backend":
        runner.run([x])
    elif use == "predict":
        trainer.predict(x)
    else:
        getattr(trainer, use)(x, x)

take(24)
before = peaks()
for length in np.random.default_rng(0).permutation(np.arange(1, 24)):
    take(length)
print(*(peaks() - before))
"""


def stack(stored):
    """Products by weights that are 24 MB as floats, and then by one that can be trained."""
    conversion = {
        np.float32: "Identity(w{i})",
        np.float16: "Cast<to = 1>(w{i})",
        np.int8: "DequantizeLinear(w{i}, scale)",
    }[stored]
    layers = " ".join(
        f"v{i} = {conversion.format(i=i)} h{i + 1} = MatMul(h{i}, v{i})" for i in range(LAYERS)
    )
    graph = f"(float[N, T, {WIDTH}] h0) => (float[N, T, {WIDTH}] y)"
    values = np.random.default_rng(0).normal(size=(LAYERS, WIDTH, WIDTH))
    values *= 30 if stored is np.int8 else 0.03
    weights = {f"w{i}": value.astype(stored) for i, value in enumerate(values)}
    nodes = f"{{ {layers} y = Mul(h{LAYERS}, gain) }}"
    return parse(graph + nodes, scale=np.float32(0.001), gain=normal(WIDTH), **weights)


def growth(path, use):
    """Of the peaks of resident and of mapped memory in MB, after the longest input."""
    done = subprocess.run([sys.executable, "-c", GROWTH, path, use], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [float(figure) for figure in done.stdout.split()]


@pytest.mark.parametrize(
    ("use", "stored"),
    [
        ("predict", np.float32),
        ("predict", np.int8),
        ("evaluate", np.float16),
        ("train_batch", np.float32),
        ("gradients", np.int8),
        ("backend", np.int8),
    ],
)
def test_further_lengths_take_no_copy_of_the_weights(use, stored, tmp_path):
    onnx.save(stack(stored), tmp_path / "model.onnx")
    assert max(growth(tmp_path / "model.onnx", use)) < 20


def test_constants_that_follow_the_length_do_not_pile_up(tmp_path):
    """Each of 23 lengths folds and packs a table of 16 MB in all. A few steps are always kept."""
    nodes = """{
        length = Shape<start = 1, end = 2>(x)
        real = Cast<to = 1>(length)
        table = Add(column, row)
        scaled = Mul(table, real)
        hidden = MatMul(x, first)
        y = MatMul(hidden, scaled)
    }"""
    graph = f"(float[N, T, {WIDTH}] x) => (float[N, T, {WIDTH}] y)"
    weights = {"column": normal(2048, 1), "row": normal(WIDTH), "first": normal(WIDTH, 2048)}
    onnx.save(parse(graph + nodes, **weights), tmp_path / "model.onnx")
    assert max(growth(tmp_path / "model.onnx", "predict")) < 160


def test_the_packed_copies_of_such_constants_count_too(tmp_path):
    """Each length folds one column of 0.5 MB, which is packed as wide as a whole panel."""
    nodes = """{
        length = Shape<start = 1, end = 2>(x)
        real = Cast<to = 1>(length)
        scaled = Mul(column, real)
        longer = Tile(x, repeats)
        score = MatMul(longer, scaled)
        y = Add(x, score)
    }"""
    graph = f"(float[N, T, {WIDTH}] x) => (float[N, T, {WIDTH}] y)"
    weights = {"column": normal(128 * WIDTH, 1), "repeats": np.int64([1, 1, 128])}
    onnx.save(parse(graph + nodes, **weights), tmp_path / "model.onnx")
    assert max(growth(tmp_path / "model.onnx", "predict")) < 180


def test_conversions_of_one_weight_are_told_apart():
    """They differ in an attribute, in a small operand, and in the length that they are made for."""
    nodes = """{
        length = Shape<start = 1, end = 2>(x)
        real = Cast<to = 1>(length)
        a = LeakyRelu<alpha = 0.25>(w)
        b = LeakyRelu<alpha = 0.5>(w)
        c = Mul(w, real)
        xa = MatMul(x, a)
        xb = MatMul(x, b)
        xc = MatMul(x, c)
        y = Sum(xa, xb, xc)
    }"""
    w = normal(64, 64)
    trainer = abele.Trainer(parse("(float[N, T, 64] x) => (float[N, T, 64] y)" + nodes, w=w))
    for weight in (w, -2 * w):
        trainer.set_weights({"w": weight})
        for length in (3, 5, 3, 1):
            x = normal(2, length, 64)
            total = np.where(weight > 0, 2, 0.75) * weight + length * weight
            assert_allclose(trainer.predict(x)["y"], x @ total, atol=1e-3)


def test_a_step_that_was_dropped_compiles_again_to_the_same():
    model = parse("(float[N, T, 4] x) => (float[N, T, 3] y) { y = MatMul(x, w) }", w=normal(4, 3))
    trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.01)
    w = normal(4, 3).astype(np.float64)
    for length in [*range(1, 270), 1, 2, 269]:
        x = normal(1, length, 4)
        trainer.train_batch(x, np.zeros((1, length, 3)))
        w -= 0.01 * x[0].T @ x[0] @ w * 2 / (length * 3)
    assert_allclose(trainer.weights()["w"], w, atol=1e-4)
