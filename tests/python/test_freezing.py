import numpy as np
import pytest
from graphs import changed, normal, onnx_runtime, parse
from numpy.testing import assert_allclose

import abele

X, Y = normal(8, 4), normal(8, 3)
GRAPH = """(float[N, 4] x) => (float[N, 3] y) {
    body = Gemm(x, body_w, body_b)
    norm, m, v = BatchNormalization<training_mode = 1>(body, norm_w, norm_b, norm_mean, norm_var)
    turned = Transpose(val_7)
    y = MatMul(norm, turned)
}"""
WEIGHTS = {
    "body_w": normal(4, 5),
    "body_b": normal(5),
    "norm_w": normal(5) + 3,
    "norm_b": normal(5) - 1,
    "norm_mean": normal(5) / 2,
    "norm_var": normal(5) ** 2 + 1,
    "val_7": normal(3, 5),
}
MODEL = parse(GRAPH, **WEIGHTS)
NORM = {"norm_w", "norm_b", "norm_mean", "norm_var"}


def trainer(**options):
    return abele.Trainer(MODEL, loss="mse", optimizer="adamw", **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, set(WEIGHTS)),
        ({"freeze": "body*"}, NORM | {"val_7"}),
        ({"freeze": ["BODY", "Y"]}, NORM),
        ({"freeze": "norm_?"}, {"body_w", "body_b", "val_7"}),
        ({"train": "Y"}, {"val_7"}),
        ({"train": "*_b"}, {"body_b", "norm_b", "norm_mean", "norm_var"}),
        ({"train": "*_[bw]", "freeze": "NORM"}, {"body_w", "body_b"}),
    ],
)
def test_patterns_match_weights_and_their_nodes(options, expected):
    assert changed(trainer(**options), X, Y) == expected
    assert set(trainer(**options).gradients(X, Y)) == expected - {"norm_mean", "norm_var"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"freeze": "head*"}, r"'head\*' matches no weight to freeze"),
        ({"train": ["Y", "body"]}, r"'body' matches no weight to train.*'\*body\*' does"),
        ({"train": "norm_mean"}, r"no weight that is trained \(a running statistic: 1\)"),
        ({"freeze": "*"}, r"nothing to train.*frozen: 5"),
    ],
)
def test_a_pattern_must_choose_something(options, message):
    with pytest.raises(abele.Error, match=message):
        trainer(**options).train(X, Y)


def test_a_frozen_batch_norm_trains_as_it_runs():
    expected = ((onnx_runtime(trainer().model(), x=X) - Y) ** 2).mean()
    assert trainer(train="Y").train_batch(X, Y).loss == pytest.approx(expected, rel=1e-5)


def test_a_frozen_weight_can_be_set_during_training():
    tuned = trainer(train="Y")
    tuned.train(X, Y)
    tuned.set_weights({"body_w": normal(4, 5) * 2})
    expected = onnx_runtime(tuned.model(), x=X)
    assert_allclose(tuned.predict(X)["y"], expected, atol=1e-4)
    assert tuned.train_batch(X, Y).loss == pytest.approx(((expected - Y) ** 2).mean(), rel=1e-5)


@pytest.mark.parametrize("options", [{}, {"recompute": True}, {"pipeline": 2}, {"replicas": 2}])
def test_a_large_quantized_weight_passes_gradients_on(options):
    graph = """(float[N, 4] x) => (float[N, 128] y) {
        frozen = DequantizeLinear<axis = 1>(q, scale)
        h = MatMul(x, w)
        y = MatMul(h, frozen)
    }"""
    w, q, scale = normal(4, 128), np.int8(normal(128, 128) * 20), np.full(128, 0.01, np.float32)
    model = parse(graph, w=w, q=q, scale=scale)
    tuned = abele.Trainer(model, loss="mse", optimizer="sgd", lr=1, **options)
    assert changed(tuned, X, np.zeros((8, 128))) == {"w"}
    frozen = q * scale
    expected = w - X.T @ X @ w @ frozen @ frozen.T * 2 / (8 * 128)
    assert_allclose(tuned.weights()["w"], expected, atol=1e-4)
