"""Untrained models from `abele new`."""

import numpy as np
import onnx
import pytest
from command import abele, normal, onnx_runtime, refusal, run, save_data
from numpy.testing import assert_allclose

OUT = ["--out", "model.onnx"]


def shapes():
    weights = onnx.load("model.onnx").graph.initializer
    return [list(each.dims) for each in weights if each.name.endswith("weight")]


@pytest.mark.parametrize(
    ("words", "sample", "expected"),
    [
        ("mlp --input 5 --hidden 7,6", [5], [[7, 5], [6, 7], [3, 6]]),
        ("mlp --input 2x4", [2, 4], [[128, 8], [3, 128]]),
        ("convnet --input 9x8", [1, 9, 8], [[32, 1, 3, 3], [64, 32, 3, 3], [128, 256], [3, 128]]),
        (
            "convnet --input 3x2x8 --channels 4,5 --hidden 6",
            [3, 2, 8],
            [[4, 3, 3, 3], [5, 4, 3, 3], [6, 10], [3, 6]],
        ),
    ],
)
def test_the_model_has_the_given_size_and_runs_in_onnx_runtime(words, sample, expected):
    abele("new", *words.split(), "--outputs", 3, *OUT)
    assert shapes() == expected
    x = normal(4, *sample)
    np.save("data.npy", x)
    name = "image" if "convnet" in words else "features"
    (reference,) = onnx_runtime("model.onnx", **{name: x})
    assert_allclose(run(data="data.npy")["output"], reference, atol=1e-5)


def test_arrays_give_the_name_and_the_sizes():
    save_data()
    assert "x [batch, 4] -> output [batch, 3]" in abele("new", "mlp", "--data", "data.npz", *OUT)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mlp --input 5", "--outputs"),
        ("tree --input 5 --outputs 2", "'tree' is not one of"),
        ("mlp --input 5 --outputs 0", "at least 1"),
        ("mlp --input 5;6 --outputs 2", "not a list of numbers"),
        ("mlp --input 5 --outputs 2 --channels 4", "only a convolutional net"),
        ("convnet --input 5 --outputs 2", "the height and the width"),
        ("mlp --input 100000000 --outputs 2 --hidden 1000000", "this machine's memory"),
    ],
)
def test_impossible_sizes_are_refused(words, message):
    assert message in refusal("new", *words.split(), *OUT)
