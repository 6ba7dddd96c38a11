"""Models in the forms that skl2onnx writes, against NumPy and ONNX Runtime."""

import csv
from pathlib import Path

import numpy as np
import onnx
import pytest
from command import EVAL, abele, cross_entropy, figure, normal, refusal, run, save_model, train
from command import onnx_runtime as checked_run
from numpy.testing import assert_allclose

X, W, B = normal(12, 4), normal(4, 3), normal(3)
OUTPUTS = "(int64[?] label, seq(map(int64, float)) chances)"
STEP = ["--optimizer", "sgd", "--lr", 0.5, "--epochs", 1]


def save(body, outputs=OUTPUTS, **weights):
    save_model(f"(float[?, 4] X) => {outputs} {{ {body} }}", **weights)
    model = onnx.load("model.onnx")
    model.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 1))
    onnx.save(model, "model.onnx")


def save_classifier(w, b, classes, transform):
    save(f"""
        label, p = ai.onnx.ml.LinearClassifier<
            classlabels_ints = {classes}, post_transform = "{transform}",
            coefficients = {w.T.ravel().tolist()}, intercepts = {b.tolist()}>(X)
        shares = ai.onnx.ml.Normalizer<norm = "L1">(p)
        chances = ai.onnx.ml.ZipMap<classlabels_int64s = {classes}>(shares)""")


def chances_from(path):
    return np.array([list(row.values()) for row in checked_run(path, X=X)[1]])


def softmax(scores):
    return np.exp(scores) / np.exp(scores).sum(1, keepdims=True)


@pytest.mark.parametrize("classes", [[0, 1, 2], [-1, 1, 7]])
def test_logistic_regression_runs_and_trains(classes):
    save_classifier(W, B, classes, "SOFTMAX")
    positions = np.arange(12) % 3
    np.savez("data.npz", X=X, labels=np.take(classes, positions))
    outputs = run()
    assert_allclose(outputs["chances"], chances_from("model.onnx"), atol=1e-6)
    assert list(outputs["label"]) == list(checked_run("model.onnx", X=X)[0])

    w, b, sizes = W, B, set()
    for _ in range(2):
        loss, gradient = cross_entropy(X @ w + b, positions)
        assert figure("loss", abele(*EVAL)) == pytest.approx(loss, rel=1e-3)
        train(*STEP)
        w, b = w - 0.5 * X.T @ gradient, b - 0.5 * gradient.sum(0)
        assert_allclose(chances_from("trained.onnx"), softmax(X @ w + b), atol=1e-5)
        sizes.add(len(onnx.load("trained.onnx").graph.node))
        Path("trained.onnx").replace("model.onnx")
    assert len(sizes) == 1


@pytest.mark.parametrize("form", ["linear", "perceptron"])
def test_two_classes_have_one_score(form):
    w, b, labels = W[:, :1], B[:1], np.arange(12) % 2
    if form == "linear":
        save_classifier(np.hstack([-w, w]), np.hstack([-b, b]), [0, 1], "LOGISTIC")
    else:
        body = """
            scores = Gemm(X, w, b)
            yes = Sigmoid(scores)
            no = Sub(unity, yes)
            both = Concat<axis = 1>(no, yes)
            label = ArgMax<axis = 1, keepdims = 0>(both)
            chances = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(both)"""
        save(body, w=w, b=b, unity=np.float32(1))
    np.savez("data.npz", X=X, labels=labels)
    train(*STEP)
    errors = (1 / (1 + np.exp(-X @ w - b)) - labels[:, None]) / 12
    scores = X @ (w - 0.5 * X.T @ errors) + b - 0.5 * errors.sum()
    assert_allclose(chances_from("trained.onnx"), softmax(scores * [0, 1]), atol=1e-5)
    assert "use the loss cross-entropy" in refusal(*EVAL, "--loss", "binary-cross-entropy")


def test_a_table_is_matched_with_the_models_own_classes():
    save_classifier(W, B, [1, 2, 3], "SOFTMAX")
    labels = 2 + np.arange(12) % 2
    table = np.column_stack([X, labels])
    np.savetxt("data.csv", table, "%.9g", ",", header="a,b,c,d,kind", comments="")
    printed = abele("eval", "model.onnx", "--data", "data.csv", "--target", "kind")
    assert figure("loss", printed) == pytest.approx(cross_entropy(X @ W + B, labels - 1)[0], 1e-3)

    np.savez("data.npz", X=X, labels=labels - 2)
    assert "the label 0, and the model's classes are" in refusal(*EVAL)
    abele("run", "model.onnx", "--data", "data.npz", "--out", "predictions.csv")
    rows = list(csv.DictReader(Path("predictions.csv").read_text().splitlines()))
    assert_allclose(
        [float(row["probability of 3"]) for row in rows], softmax(X @ W + B)[:, 2], 1e-4
    )


def test_linear_regression_trains():
    body = f"""y = ai.onnx.ml.LinearRegressor<
        targets = 3, coefficients = {W.T.ravel().tolist()}, intercepts = {B.tolist()}>(X)"""
    save(body, "(float[?, 3] y)")
    targets = normal(12, 3)
    np.savez("data.npz", X=X, labels=targets)
    train(*STEP, "--loss", "mse")
    errors = (X @ W + B - targets) / targets.size
    expected = X @ (W - X.T @ errors) + B - errors.sum(0)
    assert_allclose(checked_run("trained.onnx", X=X)[0], expected, atol=1e-5)
