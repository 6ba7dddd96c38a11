import itertools
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import (
    EVAL,
    B,
    W,
    abele,
    cross_entropy,
    figure,
    normal,
    onnx_runtime,
    run,
    save_data,
    save_linear,
    save_model,
    squared_error,
    train,
    weights,
)
from numpy.testing import assert_allclose

DIGITS = Path(__file__).parents[2] / "examples/digits"


def sgd_step(x, labels, loss, w=W, b=B, rate=0.5):
    value, gradient = loss(x @ w + b, labels)
    return value, w - rate * x.T @ gradient, b - rate * gradient.sum(axis=0)


def test_the_demo_learns_and_its_model_agrees_with_onnx_runtime():
    subprocess.run([DIGITS / "train.sh", "."], check=True)
    given, trained = onnx.load("digits.onnx"), onnx.load("digits.trained.onnx")
    for model in given, trained:
        for weight in model.graph.initializer:
            weight.ClearField("raw_data")
    for field in "input", "output", "node", "initializer":
        assert getattr(trained.graph, field) == getattr(given.graph, field)

    with np.load(DIGITS / "test.npz") as data:
        [expected] = onnx_runtime("digits.trained.onnx", image=data["image"])
        assert (expected.argmax(axis=1) == data["labels"]).mean() >= 0.97
    logits = run(model="digits.trained.onnx", data=DIGITS / "test.npz")["output"]
    assert_allclose(logits, expected, atol=1e-3)


@pytest.mark.parametrize("batch", ["N", 1, 8, "rigid"])
@pytest.mark.parametrize("loss", ["cross-entropy", "mse"])
def test_a_short_last_batch_counts_exactly(batch, loss):
    save_linear(batch)
    x = normal(5, 4)
    labels = normal(5, 3) if loss == "mse" else np.arange(5) % 3
    np.savez("data.npz", x=x, labels=labels)
    text = train("--loss", loss, "--optimizer", "sgd", "--lr", 0.5, "--batch", 3)

    # However the samples were shuffled, just one way to split them gives these weights.
    function = squared_error if loss == "mse" else cross_entropy
    epoch_losses = []
    for chosen in itertools.combinations(range(5), 3):
        first = np.isin(range(5), chosen)
        full, w, b = sgd_step(x[first], labels[first], function)
        short, w, b = sgd_step(x[~first], labels[~first], function, w, b)
        if np.allclose(weights()["w"], w, atol=1e-5) and np.allclose(weights()["b"], b, atol=1e-5):
            epoch_losses.append((3 * full + 2 * short) / 5)
    assert epoch_losses == [pytest.approx(figure("loss", text), abs=1e-4)]


@pytest.mark.parametrize(
    ("flags", "momentum", "coupled", "decoupled"),
    [
        ("sgd --momentum 0.9 --weight-decay 0.1", 0.9, 0.1, 0),
        ("adam", None, 0, 0),
        ("adam --weight-decay 0.1", None, 0.1, 0),
        ("adamw", None, 0, 0.01),
    ],
)
def test_optimizers_follow_pytorchs_formulas(flags, momentum, coupled, decoupled):
    save_model("(float[N, 4] x) => (float[N, 3] y) { y = MatMul(x, w) }", w=W)
    x, labels = save_data()
    x[:, 0] *= 1e-7  # Gradients this small show which epsilon Adam has.
    np.savez("data.npz", x=x, labels=labels)
    train("--lr", 0.1, "--epochs", 4, "--optimizer", *flags.split())

    w, m, v = W.astype(np.float64), 0, 0
    for t in range(1, 5):
        g = x.T @ cross_entropy(x @ w, labels)[1] + coupled * w
        if momentum:
            update = m = momentum * m + g
        else:
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            update = m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8)
        w -= 0.1 * (update + decoupled * w)
    assert_allclose(weights()["w"], w, atol=2e-5)


@pytest.mark.parametrize("batch", ["N", 8, "rigid"])
@pytest.mark.parametrize("size", [3, 64])
def test_eval_and_run_cover_every_sample(batch, size):
    save_linear(batch)
    x, labels = save_data(11)
    scores = x @ W + B
    text = abele(*EVAL, "--batch", size)
    assert figure("loss", text) == pytest.approx(cross_entropy(scores, labels)[0], abs=1e-4)
    accuracy = 100 * (scores.argmax(axis=1) == labels).mean()
    assert figure("accuracy", text) == pytest.approx(accuracy, abs=0.01)
    assert_allclose(run("--batch", size)["y"], scores, atol=1e-5)


def test_a_reshape_that_would_mix_samples_keeps_the_batch_fixed():
    save_model(
        """(float[2, 4] x) => (float[2, 4] y) {
            rows = Reshape(x, two_rows)
            shares = Softmax(rows)
            y = Reshape(shares, four_columns)
        }""",
        two_rows=[2, -1],
        four_columns=[-1, 4],
    )
    x, _ = save_data(7)
    expected = np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)
    assert_allclose(run("--batch", 4)["y"], expected, atol=1e-6)


@pytest.mark.parametrize("last", ["Softmax", "LogSoftmax"])
def test_a_final_softmax_is_not_applied_twice(last):
    nodes = f"s = Gemm(x, w, b) p = {last}(s) y = Identity(p)"
    save_model(f"(float[N, 4] x) => (float[N, 3] y) {{ {nodes} }}", w=W, b=B)
    x, labels = save_data()
    train("--optimizer", "sgd", "--lr", 0.5)
    assert_allclose(weights()["w"], sgd_step(x, labels, cross_entropy)[1], atol=1e-5)
    assert onnx.load("trained.onnx").graph.node[1].op_type == last


@pytest.mark.parametrize(
    ("output", "last", "label_shape"),
    [
        ("N, 5, 3", "Identity(s)", (6, 5)),
        ("N, 3, 5", "Transpose<perm = [0, 2, 1]>(s)", (6, 5)),
        ("M, 3", "Flatten<axis = 2>(s)", (6, 5)),
        ("M, 3", "Flatten<axis = 2>(s)", (30,)),
    ],
)
def test_cross_entropy_over_sequences(output, last, label_shape):
    save_model(f"(float[N, 5, 4] x) => (float[{output}] y) {{ s = MatMul(x, w) y = {last} }}", w=W)
    x, labels = normal(6, 5, 4), np.arange(30) % 3
    np.savez("data.npz", x=x, labels=labels.reshape(label_shape))
    expected, _ = cross_entropy(x.reshape(30, 4) @ W, labels)
    assert figure("loss", abele(*EVAL, "--batch", 4)) == pytest.approx(expected, abs=1e-4)


def test_a_model_may_compute_its_own_loss():
    save_model(
        """(float[8, 4] x, int64[8] target) => (float cost, float[8, 3] y) {
            y = Gemm(x, w, b)
            cost = SoftmaxCrossEntropyLoss(y, target)
        }""",
        w=W,
        b=B,
    )
    x, labels = normal(10, 4), np.arange(10) % 3
    np.savez("data.npz", x=x, target=labels[:, np.newaxis])
    assert "accuracy" not in train("--loss", "cost", "--optimizer", "sgd", "--lr", 0.5)
    _, w, b = sgd_step(x, labels, cross_entropy)
    assert_allclose(weights()["w"], w, atol=1e-5)

    np.savez("data.npz", x=x)
    assert_allclose(run("--select", "y", model="trained.onnx")["y"], x @ w + b, atol=1e-5)


def test_validation_and_the_saved_model_are_in_inference_mode():
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            normal, new_mean, new_var = BatchNormalization<training_mode = 1>(x, s, t, mean, var)
            kept = Dropout(normal, ratio, training)
            y = MatMul(kept, w)
        }""",
        **dict.fromkeys(["s", "var"], np.ones(4, np.float32)),
        **dict.fromkeys(["t", "mean"], np.zeros(4, np.float32)),
        ratio=np.float32(0.5),
        training=True,
        w=W,
    )
    x, labels = save_data()
    text = train("--val", "data.npz")
    trained = weights()
    assert_allclose(trained["mean"], 0.1 * x.mean(axis=0), atol=1e-6)
    normalised = (x - trained["mean"]) / np.sqrt(trained["var"] + 1e-5)
    expected = (normalised * trained["s"] + trained["t"]) @ trained["w"]
    assert_allclose(onnx_runtime("trained.onnx", x=x)[0], expected, atol=1e-5)
    assert figure("val", text) == pytest.approx(cross_entropy(expected, labels)[0], abs=1e-4)


@pytest.mark.parametrize(("ratio", "samples"), [(0, 50), (0.5, 1)])
def test_the_seed_alone_decides_shuffling_and_dropout(ratio, samples):
    nodes = "s = MatMul(x, w) y = Dropout(s, ratio, training)"
    save_model(
        f"(float[N, 4] x) => (float[N, 3] y) {{ {nodes} }}",
        w=W,
        ratio=np.float32(ratio),
        training=True,
    )
    save_data(samples)

    def trained_with(*flags):
        train("--batch", 8, "--epochs", 5, "--threads", 2, *flags)
        return Path("trained.onnx").read_bytes()

    first = trained_with("--seed", 1)
    assert trained_with("--seed", 1, "--val", "data.npz") == first
    assert trained_with("--seed", 2) != first


def test_a_large_mean_costs_batch_norm_no_accuracy():
    channel = np.ones(2, np.float32)
    save_model(
        """(float[N, 2, 64] x) => (float[N, 2, 64] y) {
            y, m, v = BatchNormalization<training_mode = 1, momentum = 0.0>(x, g, b, mean, variance)
        }""",
        g=channel,
        b=2 * channel,
        mean=3 * channel,
        variance=4 * channel,
    )
    x = normal(8, 2, 64) + np.float32(10_000)
    np.savez("data.npz", x=x, labels=normal(8, 2, 64))
    train("--loss", "mse", "--batch", 8)
    np.testing.assert_allclose(
        weights()["variance"], x.astype(float).var(axis=(0, 2), ddof=1), rtol=1e-4
    )
