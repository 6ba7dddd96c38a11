"""Each mistake gets one clear line and a non-zero status, and leaves the old output as it was."""

from pathlib import Path

import numpy as np
import pytest
from command import (
    EVAL,
    TRAIN,
    B,
    W,
    abele,
    normal,
    refusal,
    save_model,
    train,
)

X, LABELS = normal(10, 4), np.arange(10) % 3
# With this many epochs, an error that waits for the end of training never comes.
FOR_EVER = ["--epochs", 10**9]


@pytest.fixture(autouse=True)
def _earlier_result(_good_files):
    Path("trained.onnx").write_text("an earlier result")


@pytest.mark.parametrize("name", ["model.onnx", "data.npz"])
def test_a_missing_file(name):
    Path(name).unlink()
    assert f"'{name}': No such file" in refusal(*TRAIN)


@pytest.mark.parametrize("name", ["model.onnx", "data.npz"])
@pytest.mark.parametrize("length", [0, 100])
def test_a_truncated_file(name, length):
    Path(name).write_bytes(Path(name).read_bytes()[:length])
    assert f"'{name}'" in refusal(*TRAIN)


def test_a_leading_zero_does_not_make_a_number_octal():
    assert "epoch 10/10" in abele(*TRAIN, "--epochs", "010", "--seed", "09", "--batch", "08")


def test_a_changed_byte_in_the_data():
    data = Path("data.npz").read_bytes()
    Path("data.npz").write_bytes(data.replace(X.tobytes()[:4], bytes(4)))
    assert "'x' in 'data.npz': it is damaged" in refusal(*TRAIN)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": X, "labels": LABELS}, "no array named 'x', which is an input of the model; it has"),
        ({"x": X, "y": LABELS}, "no array named 'labels'"),
        ({"x": X[:, :3], "labels": LABELS}, "shape [10, 3], but the model's input is [N, 4]"),
        ({"x": X[0], "labels": LABELS}, "shape [4], but the model's input is [N, 4]"),
        ({"x": X[:0], "labels": LABELS[:0]}, "no samples"),
        ({"x": X, "labels": LABELS[:9]}, "shape [9], but for these 10 samples"),
        ({"x": X, "labels": np.eye(4)[LABELS]}, "which needs [10]"),
        ({"x": X, "labels": LABELS + 1}, "label 3 for sample 2, but the model has 3 classes"),
        ({"x": X, "labels": LABELS - 1}, "label -1 for sample 0"),
        ({"x": X, "labels": LABELS / 2}, "cannot hold its element 1, 0.5"),
        ({"x": X.astype(float) * 1e300, "labels": LABELS}, "must convert to FLOAT"),
        ({"x": X.astype(str), "labels": LABELS}, "'x' in 'data.npz': it holds strings"),
        ({"x": X.astype(object), "labels": LABELS}, "it holds Python objects"),
    ],
)
def test_wrong_data(arrays, message):
    np.savez("data.npz", **arrays)
    assert message in refusal(*TRAIN)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--momentum 0.9", "momentum applies only to the optimizer sgd"),
        ("--optimizer lion", "lion"),
        ("--lr 0", "learning rate"),
        ("--lr nan", "learning rate"),
        ("--weight-decay -1", "weight decay"),
        ("--batch 0", "batch size"),
        ("--epochs 0", "epochs"),
        ("--threads 0", "threads"),
        ("--seed -1", "--seed"),
        (
            "--loss hinge",
            "the loss 'hinge' is not cross-entropy, binary-cross-entropy, mse, l1, huber or",
        ),
        ("--loss y", "a loss must be one number"),
        ("--loss mse", "which needs [10, 3]"),
        ("--select z", "no tensor named 'z'"),
        ("--class-axis 2", "the class axis cannot be 2"),
        ("--val nowhere.npz", "nowhere.npz"),
        ("--unheard-of", "--unheard-of"),
    ],
)
def test_wrong_flags(flags, message):
    assert message in refusal(*TRAIN, *flags.split())


@pytest.mark.parametrize("out", ["nowhere/trained.onnx", ".", "data.npz"])
def test_a_bad_output_path_is_refused_before_training(out):
    assert f"'{out}'" in refusal(*TRAIN[:-1], out, *FOR_EVER)


@pytest.mark.parametrize(
    ("outputs", "nodes", "message"),
    [
        ("float[N, 3] y", "s = MatMul(x, w) y = Frobnicate(s)", "Frobnicate"),
        ("float[N, 4] y", "y = Relu(x)", "nothing to train"),
        ("float[N, 3] y, float[N, 3] z", "y = MatMul(x, w) z = Relu(y)", "select one"),
        ("float[4, 3] y", "s = MatMul(x, w) y = Gemm<transA = 1>(x, s)", "none of its axes"),
    ],
)
def test_an_unsuitable_model(outputs, nodes, message):
    save_model(f"(float[N, 4] x) => ({outputs}) {{ {nodes} }}", w=W)
    assert message in refusal(*TRAIN)


def test_inputs_of_different_lengths():
    save_model(
        "(float[N, 4] x, float[N, 3] z) => (float[N, 3] y) { s = MatMul(x, w) y = Add(s, z) }", w=W
    )
    np.savez("data.npz", x=X, z=normal(5, 3), labels=LABELS)
    assert "'N' is 10 in 'x' but 5 in 'z'" in refusal(*TRAIN)


def test_an_open_class_axis_must_be_given():
    save_model("(float[N, 3, 4] x) => (float[N, 3, 3] y) { y = MatMul(x, w) }", w=W)
    np.savez("data.npz", x=normal(5, 3, 4), labels=np.zeros((5, 3)))
    assert "axis 1 or 2" in refusal(*TRAIN)
    assert "accuracy" in train("--class-axis", -1)


@pytest.mark.parametrize(
    ("last", "loss", "message"),
    [
        ("y = ReduceSum(s)", "y", "its own loss"),
        (
            "y, m, v = BatchNormalization<training_mode = 1>(s, b, b, mean, var)",
            "mse",
            "batch norm",
        ),
    ],
)
def test_padding_that_would_change_the_result(last, loss, message):
    save_model(
        f"(float[4, 4] x) => (float[] y) {{ rows = Reshape(x, shape) s = MatMul(rows, w) {last} }}",
        shape=[4, 4],
        w=W,
        **dict.fromkeys(["b", "mean", "var"], abs(B)),
    )
    assert message in refusal(*TRAIN, "--loss", loss)


def test_a_loss_that_is_not_finite_stops_the_run():
    x = X.copy()
    x[7, 1] = 1e30
    np.savez("data.npz", x=x, labels=normal(10, 3))
    assert "the loss is infinite" in refusal(*TRAIN, *FOR_EVER, "--loss", "mse")


def test_weights_that_overflow_in_the_last_step_are_not_saved():
    np.savez("data.npz", x=1e6 * X, labels=normal(10, 3))
    assert "diverged" in refusal(*TRAIN, "--loss", "mse", "--optimizer", "sgd", "--lr", 1e30)


def test_eval_fails_below_the_least_accuracy():
    scores = X @ W + B
    np.savez("data.npz", x=X, labels=[*scores[:7].argmax(axis=1), *scores[7:].argmin(axis=1)])
    assert "accuracy 70.00%" in abele(*EVAL, "--min-accuracy", 70)
    assert "below 70.1%" in refusal(*EVAL, "--min-accuracy", 70.1)
