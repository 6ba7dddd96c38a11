"""A NaN or an infinity in an array is named, unless the model is made for it."""

import csv
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from command import EVAL, TRAIN, W, attempt, normal, refusal, save_model, train, weights

from abele import Dataset, Divergence, Error, Trainer

pytestmark = pytest.mark.usefixtures("_good_files")

LABELS = np.arange(10) % 3


def with_value(value, array=None):
    array = normal(10, 4) if array is None else array
    array[7, 1] = value
    return array


def save_with(nodes, inputs="", **stored):
    save_model(f"(float[N, 4] x {inputs}) => (float[N, 3] y) {{ {nodes} }}", w=W, **stored)


@pytest.mark.parametrize(("value", "name"), [(np.nan, "a NaN"), (-np.inf, "an infinity")])
@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8"])
def test_an_input_is_named_before_the_first_step(value, name, dtype):
    np.savez("bad.npz", x=with_value(value).astype(dtype), labels=LABELS)
    bad = [*TRAIN[:3], "bad.npz", *TRAIN[4:]]
    for words in (bad, [*bad, "--val-split", 0.5], [*TRAIN, "--val", "bad.npz"]):
        said = refusal(*words, "--batch", 1, "--log", "log")
        assert f"'x' in 'bad.npz' has {name} in sample 7" in said


def test_other_files_of_arrays():
    np.save("x.npy", with_value(np.nan))
    np.save("labels.npy", LABELS)
    assert "'x.npy' has a NaN in sample 7" in refusal(*EVAL[:3], "x.npy", "--labels", "labels.npy")
    safetensors.numpy.save_file({"x": with_value(np.nan), "labels": LABELS}, "a.safetensors")
    assert "has a NaN in sample 7" in refusal(*EVAL[:3], "a.safetensors")


def test_a_huge_array_is_checked_as_it_is_read():
    save_model("(float[N, K] x) => (float[N, 1] y) { y = ReduceMean<axes = [1]>(x) }")
    huge = np.lib.format.open_memmap("x.npy", "w+", "f4", (5000, 1 << 16))
    huge[70, 9] = np.nan
    huge.flush()
    np.save("labels.npy", np.zeros(5000))
    with pytest.raises(Error, match="has a NaN in sample 70"):
        Trainer("model.onnx", loss="mse").evaluate(Dataset.load("x.npy", labels="labels.npy"))


def test_labels_are_named():
    np.savez("data.npz", x=normal(10, 4), labels=with_value(np.nan, normal(10, 3)))
    for words in (TRAIN, EVAL, ["new", "mlp", "--data", "data.npz", "--out", "new.onnx"]):
        assert "'labels' in 'data.npz' has a NaN in sample 7" in refusal(*words, "--loss", "mse")


def test_a_batch_is_named():
    batches = [(normal(10, 4), LABELS), (with_value(np.inf), LABELS)]
    with pytest.raises(Error, match="batch 2 of the data has an infinity in sample 7") as caught:
        Trainer("model.onnx").train(batches)
    assert isinstance(caught.value, Divergence)
    assert "diverged" not in str(caught.value)


def test_an_infinity_that_leaves_the_loss_finite_would_still_spoil_a_gradient():
    save_with("h = MatMul(x, w) y = Tanh(h)")
    np.savez("data.npz", x=with_value(np.inf), labels=LABELS)
    assert "an infinity in sample 7" in refusal(*TRAIN)


@pytest.mark.parametrize("words", [TRAIN, EVAL])
def test_where_the_graph_leaves_it_open_the_loss_tells(words):
    save_with("picked = Gather<axis = 1>(x, at) y = MatMul(picked, w)", at=[0, 0, 2, 3])
    np.savez("data.npz", x=with_value(np.nan), labels=LABELS)
    assert attempt(*words).returncode == 0
    save_with("picked = Gather<axis = 1>(x, at) y = MatMul(picked, w)", at=[0, 1, 2, 3])
    said = attempt(*words, "--batch", 4).stderr
    assert "'x' in 'data.npz' has a NaN in sample 7" in said
    assert "diverged" not in said


def test_a_model_that_fills_in_its_gaps_trains():
    save_with("gap = IsNaN(x) full = Where(gap, zero, x) y = MatMul(full, w)", zero=np.float32(0))
    found = []
    for value in (np.nan, 0):
        np.savez("data.npz", x=with_value(value), labels=LABELS)
        train()
        found.append(weights()["w"])
    np.testing.assert_array_equal(*found)


def test_an_additive_mask_may_hold_infinities_and_no_nan():
    nodes = "h = MatMul(x, w) s = Add(h, mask) p = Softmax(s) y = MatMul(p, v)"
    save_with(nodes, ", float[N, 3] mask", v=normal(3, 3))
    mask = with_value(-np.inf, np.zeros((10, 3)))
    np.savez("data.npz", x=normal(10, 4), mask=mask, labels=LABELS)
    train()
    assert "diverged" in attempt(*TRAIN, "--optimizer", "sgd", "--lr", 3e38, "--epochs", 9).stderr
    mask[8, 0] = np.nan
    np.savez("data.npz", x=normal(10, 4), mask=mask, labels=LABELS)
    assert "'mask' in 'data.npz' has a NaN in sample 8" in attempt(*TRAIN).stderr


def test_run_warns_and_predicts_the_other_samples():
    np.savez("data.npz", x=normal(10, 4), labels=np.array(["a", "b", "c"])[LABELS])
    train()
    np.savez("data.npz", x=with_value(np.nan))
    done = attempt("run", "trained.onnx", "--data", "data.npz", "--out", "out.csv")
    assert "warning: 'x' in 'data.npz' has a NaN in sample 7" in done.stderr
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [row["sample"] for row in rows if not row["predicted"]] == ["7"]
