"""The built-in losses, against loops over their definitions in double precision."""

import math

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose

import abele

random = np.random.default_rng(0)
SAMPLES, LENGTH, CLASSES = 11, 4, 5
X = random.normal(size=(SAMPLES, LENGTH, 3)).astype(np.float32)
W = random.normal(size=(3, CLASSES)).astype(np.float32)
TARGETS = random.uniform(size=(SAMPLES, LENGTH, CLASSES)).astype(np.float32)
TOKENS = random.integers(CLASSES, size=(SAMPLES, LENGTH))
# Sequences of every length, none included.
PADDED = np.where(np.arange(LENGTH) < np.arange(SAMPLES)[:, None] % 5, TOKENS, -100)


def model(last="Identity"):
    parsed = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[N, {LENGTH}, 3] x) => (float[] y) {{
            scores = MatMul(x, w)
            y = {last}(scores)
        }}""")
    parsed.graph.initializer.append(onnx.numpy_helper.from_array(W, "w"))
    return parsed


def cross_entropies(scores, labels, label_smoothing=0, ignore_index=-100):
    """Each term, and whether its guess is right."""
    for row, label in zip(scores.reshape(-1, CLASSES), labels.flat, strict=True):
        if label != ignore_index:
            costs = math.log(sum(map(math.exp, row))) - row
            term = (1 - label_smoothing) * costs[label] + label_smoothing * costs.mean()
            yield term, row.argmax() == label


def binary_cross_entropies(scores, labels):
    for score, y in zip(scores.flat, labels.astype(float).flat, strict=True):
        p = 1 / (1 + math.exp(-score))
        yield -y * math.log(p) - (1 - y) * math.log(1 - p), (p > 0.5) == (y > 0.5)


def errors(power):
    return lambda outputs, labels: ((abs(e) ** power, False) for e in (outputs - labels).flat)


TERMS = {
    "cross-entropy": cross_entropies,
    "binary-cross-entropy": binary_cross_entropies,
    "mse": errors(2),
    "l1": errors(1),
}
CASES = [
    ("cross-entropy", PADDED, {}),
    ("cross-entropy", PADDED, {"label_smoothing": 0.2}),
    ("cross-entropy", TOKENS.astype(np.uint8), {"ignore_index": 2, "label_smoothing": 0.1}),
    ("binary-cross-entropy", TARGETS, {}),
    ("binary-cross-entropy", TARGETS > 0.7, {}),
    ("mse", TARGETS, {}),
    ("l1", TARGETS, {}),
]


def expected(loss, labels, options, w=W):
    terms, right = zip(*TERMS[loss](X.astype(float) @ w, labels, **options), strict=True)
    return np.mean(terms), np.mean(right), len(terms)


def gradient(*case):
    steps = 1e-6 * np.eye(W.size).reshape(-1, *W.shape)
    slopes = [(expected(*case, W + h)[0] - expected(*case, W - h)[0]) / 2e-6 for h in steps]
    return np.reshape(slopes, W.shape)


def figures(metrics):
    return pytest.approx((metrics.loss, metrics.accuracy or 0, metrics.terms), rel=1e-5)


@pytest.mark.parametrize(("loss", "labels", "options"), CASES)
@pytest.mark.parametrize("parts", [{}, {"accumulate": 4}, {"accumulate": 3, "replicas": 2}])
def test_a_step_is_exact_however_its_batch_is_divided(loss, labels, options, parts):
    trainer = abele.Trainer(model(), loss=loss, optimizer="sgd", lr=1, **options, **parts)
    assert expected(loss, labels, options) == figures(trainer.train_batch(X, labels))
    assert_allclose(W - trainer.weights()["w"], gradient(loss, labels, options), atol=1e-6)


@pytest.mark.parametrize(("loss", "labels", "options"), CASES)
@pytest.mark.parametrize("batch", [1, 4])
def test_an_epoch_has_the_mean_over_all_labels(loss, labels, options, batch):
    trainer = abele.Trainer(model(), loss=loss, batch=batch, lr=1e-20, **options)
    [epoch] = trainer.train(X, labels, val=[(X[:2], labels[:2]), (X[2:], labels[2:])])
    assert expected(loss, labels, options) == figures(epoch.training)
    assert expected(loss, labels, options) == figures(epoch.validation)


@pytest.mark.parametrize(
    ("last", "loss", "labels"),
    [
        ("Softmax", "cross-entropy", PADDED),
        ("LogSoftmax", "cross-entropy", PADDED),
        ("Transpose<perm = [0, 2, 1]>", "cross-entropy", PADDED),
        ("Sigmoid", "binary-cross-entropy", TARGETS),
    ],
)
def test_the_loss_is_that_of_the_scores(last, loss, labels):
    trainer = abele.Trainer(model(last), loss=loss)
    assert expected(loss, labels, {}) == figures(trainer.evaluate(X, labels))
    assert_allclose(trainer.gradients(X, labels)["w"], gradient(loss, labels, {}), atol=1e-6)


def test_a_distance_is_taken_from_the_probabilities():
    distance = abs(1 / (1 + np.exp(-X @ W)) - TARGETS).mean()
    measured = abele.Trainer(model("Sigmoid"), loss="l1").evaluate(X, TARGETS)
    assert measured.loss == pytest.approx(distance, rel=1e-5)


def test_binary_cross_entropy_holds_where_the_sigmoid_rounds():
    trainer = abele.Trainer(model("Sigmoid"), loss="binary-cross-entropy")
    scores = 1e4 * X @ W
    assert trainer.evaluate(1e4 * X, scores < 0).loss == pytest.approx(abs(scores).mean(), rel=1e-5)


@pytest.mark.parametrize(
    ("last", "labels", "options", "message"),
    [
        ("Sigmoid", TOKENS, {}, "use the loss binary-cross-entropy, or select 'scores'"),
        ("Softmax", TARGETS, {"loss": "binary-cross-entropy"}, "use the loss cross-entropy"),
        ("Identity", TARGETS * 2, {"loss": "binary-cross-entropy"}, "labels from 0 to 1"),
        ("Identity", PADDED, {"ignore_index": 0}, "the label -100 for sample 0"),
        ("Identity", np.full_like(TOKENS, -100), {}, "no label but -100"),
        ("Identity", TOKENS, {"label_smoothing": 1}, "at least 0 and below 1"),
        ("Identity", TARGETS, {"loss": "l1", "label_smoothing": 0.1}, "only to cross-entropy"),
        ("Identity", TARGETS, {"loss": "mse", "ignore_index": 0}, "only to cross-entropy"),
    ],
)
def test_what_does_not_suit_a_loss_is_refused(last, labels, options, message):
    with pytest.raises(abele.Error, match=message):
        abele.Trainer(model(last), **options).evaluate(X, labels)
