"""Batch norm under a Trainer: its gradient, its running statistics, and saving it."""

import numpy as np
import onnx
import pytest
from graphs import normal, onnx_runtime, parse
from numpy.testing import assert_allclose, assert_array_equal

import abele

X, Y = 2 * normal(8, 3) + 1, normal(9, 3)[:8]
WEIGHTS = {
    "w": normal(3, 3),
    "scale": np.float32([1.5, 0.5, 2]),
    "bias": np.float32([0.1, 0.2, 0.3]),
}
STATISTICS = {"mean": np.zeros(3, np.float32), "var": np.ones(3, np.float32)}
NORM = "BatchNormalization<training_mode = 1>"
PLAIN = f"h = MatMul(x, w) y, m, v = {NORM}(h, scale, bias, mean, var)"


def model(nodes=PLAIN, opset=17, **more):
    graph = f"(float[N, 3] x) => (float[N, 3] y) {{ {nodes} }}"
    return parse(graph, opset, **WEIGHTS, **STATISTICS, **more)


def sgd(given, **options):
    return abele.Trainer(given, loss="mse", optimizer="sgd", lr=0.1, **options)


def assert_statistics_follow(trainer, *batches):
    mean, var = STATISTICS.values()
    for batch in batches:
        mean, var = 0.9 * mean + 0.1 * batch.mean(0), 0.9 * var + 0.1 * batch.var(0, ddof=1)
    assert_allclose(trainer.weights()["mean"], mean, rtol=1e-5, atol=1e-7)
    assert_allclose(trainer.weights()["var"], var, rtol=1e-5)


@pytest.mark.parametrize("norm", ["y = BatchNormalization", f"y, m, v = {NORM}"])
def test_the_gradient_goes_through_statistics_that_the_graph_computes(norm):
    nodes = f"""
        h = MatMul(x, w)
        centre = ReduceMean<axes = [0], keepdims = 0>(h)
        off = Sub(h, centre)
        squares = Mul(off, off)
        spread = ReduceMean<axes = [0], keepdims = 0>(squares)
        {norm}(h, scale, bias, centre, spread)"""

    def loss(w):
        h = X.astype(float) @ w
        y = (h - h.mean(0)) / np.sqrt(h.var(0) + 1e-5) * WEIGHTS["scale"] + WEIGHTS["bias"]
        return np.mean((y - Y) ** 2)

    w, nudges = WEIGHTS["w"], 1e-6 * np.eye(9).reshape(9, 3, 3)
    slopes = np.reshape([(loss(w + each) - loss(w - each)) / 2e-6 for each in nudges], (3, 3))
    trainer = sgd(model(nodes))
    assert_allclose(trainer.gradients(X, Y)["w"], slopes, atol=1e-4)
    trainer.train_batch(X, Y)
    assert_allclose(trainer.weights()["w"], w - 0.1 * slopes, atol=1e-5)


def test_the_running_variance_is_unbiased_and_one_sample_moves_nothing():
    trainer = sgd(model())
    trainer.train_batch(X, Y)
    assert_statistics_follow(trainer, X @ WEIGHTS["w"])
    trainer.train_batch(X[:1], Y[:1])
    assert_statistics_follow(trainer, X @ WEIGHTS["w"])


@pytest.mark.parametrize("options", [{}, {"accumulate": 2}, {"replicas": 2}])
def test_a_step_that_diverges_leaves_the_statistics(options):
    trainer, untouched = sgd(model(), **options), sgd(model(), **options)
    spoilt = X.copy()
    spoilt[-1] = 3e38 * np.sign(WEIGHTS["w"][:, 0])
    with pytest.raises(abele.Divergence):
        trainer.train_batch(spoilt, Y)
    assert_statistics_follow(trainer)
    for each in (trainer, untouched):
        each.train_batch(X, Y)
    for name, value in untouched.weights().items():
        assert_array_equal(trainer.weights()[name], value)


@pytest.mark.parametrize("options", [{}, {"accumulate": 2}, {"replicas": 2}])
def test_a_step_that_loss_scaling_skips_leaves_the_statistics(options):
    trainer = sgd(model(), precision="f16", **options)
    trainer.train_batch(X, 1e5 * Y)
    assert_array_equal(trainer.weights()["w"], WEIGHTS["w"])
    assert_statistics_follow(trainer)
    trainer.train_batch(X, Y)
    assert trainer.weights()["mean"].all()


@pytest.mark.parametrize("second", ["mean, var", "same_mean, same_var"])
@pytest.mark.parametrize("options", [{}, {"recompute": True}])
def test_calls_of_one_norm_move_its_statistics_in_turn(second, options):
    nodes = f"""
        same_mean = Identity(mean)
        same_var = Identity(var)
        h = MatMul(x, w)
        a, am, av = {NORM}(h, scale, bias, mean, var)
        b, bm, bv = {NORM}(x, scale, bias, {second})
        y = Sub(a, b)"""
    trainer = sgd(model(nodes), **options)
    trainer.train_batch(X, Y)
    assert_statistics_follow(trainer, X @ WEIGHTS["w"], X)


DROPOUT = {"ratio": np.float32(0.5), "on": True}
WITH_DROPOUT = (
    f"h = MatMul(x, w) n, m, v = {NORM}(h, scale, bias, mean, var) y = Dropout(n, ratio, on)"
)
TRAINING_MODELS = {
    "dropout": model(WITH_DROPOUT, **DROPOUT),
    "opset 13": model(PLAIN.replace(NORM, "BatchNormalization").replace("v =", "v, p, q ="), 13),
    "a statistic is read": model(PLAIN.replace("y,", "n,") + " y = Add(n, m)"),
    "in a body": model(
        f"""h = MatMul(x, w)
        y = If(on) <
            then_branch = a () => (float[N, 3] p) {{
                n, m, v = {NORM}(h, scale, bias, mean, var)
                p = Dropout(n, ratio, on)
            }},
            else_branch = b () => (float[N, 3] q) {{ q = Identity(h) }}>""",
        **DROPOUT,
    ),
}


@pytest.mark.parametrize("given", TRAINING_MODELS.values(), ids=TRAINING_MODELS)
def test_a_saved_model_infers_and_trains_as_the_given_one_did(given):
    first = sgd(given)
    saved = first.model()
    assert_allclose(onnx_runtime(saved, x=X), first.predict(X)["y"], atol=1e-5)
    second = sgd(saved)
    assert second.train_batch(X, Y).loss == first.train_batch(X, Y).loss
    assert second.weights()["mean"].all()
    assert onnx.load_from_string(second.model()).graph == onnx.load_from_string(first.model()).graph


@pytest.mark.parametrize("edit", ["node", "initializer", "record"])
def test_the_record_is_ignored_once_the_model_has_been_edited(edit):
    saved = onnx.load_from_string(sgd(TRAINING_MODELS["dropout"]).model())
    [record] = (each for each in saved.metadata_props if each.key == "abele.training")
    if edit == "node":
        saved.graph.node[2].CopyFrom(onnx.helper.make_node("Identity", ["n"], ["y"]))
    elif edit == "initializer":
        saved.graph.initializer.pop()
    else:
        record.value = '{"version": 1, "opset": 17, "nodes": [{"index": "first"}]}'
    trainer = sgd(saved)
    assert trainer.evaluate(X, Y).loss == pytest.approx(trainer.train_batch(X, Y).loss)
    assert_statistics_follow(trainer)
    assert b"abele.training" not in trainer.model()
