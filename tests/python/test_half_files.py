"""A model in 16 bits trains with float weights, gradients and state, and is saved in its type."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose

import abele

TYPES = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def product(kind, w):
    """With a detour through the type, as exports have after a norm or a softmax."""
    number = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(TYPES[kind]))
    graph = f"""(float[N, K] x) => (float[N, M] y) {{
        narrow = Cast<to = {number}>(x)
        h = MatMul(narrow, w)
        y = Cast<to = 1>(h)
    }}"""
    return parse(graph, w=w.astype(TYPES[kind]))


def saved(trainer, name):
    (tensor,) = (
        t for t in onnx.load_from_string(trainer.model()).graph.initializer if t.name == name
    )
    return onnx.numpy_helper.to_array(tensor)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("options", [{}, {"accumulate": 4}, {"precision": "bf16"}])
def test_updates_below_the_last_place_add_up(kind, options):
    x, w = normal(16, 4), np.linspace(1, 2, 8).reshape(4, 2).astype(TYPES[kind]).astype("f")
    y = x @ (w + 0.5)
    trainer = abele.Trainer(product(kind, w), loss="mse", optimizer="sgd", lr=5e-4, **options)
    trainer.train(x, y, epochs=400)
    for _ in range(400):
        w = w - 5e-4 * 2 * x.T @ (x @ w - y) / y.size
    assert saved(trainer, "w").dtype == TYPES[kind]
    assert_allclose(saved(trainer, "w").astype("f"), w, atol=0.01)


def test_gradients_neither_overflow_nor_vanish():
    for size in (1e3, 1e-5):
        trainer = abele.Trainer(product("float16", np.ones((1, 1))), loss="mse")
        gradient = trainer.gradients(np.full((2, 1), size, "f"), np.zeros((2, 1), "f"))["w"]
        assert gradient.item() == pytest.approx(2 * size**2, rel=1e-5)


def test_inputs_outputs_and_weights_keep_their_type(tmp_path):
    graph = "(float16[N, 4] x) => (float16[N, 2] y) { y = MatMul(x, w) }"
    model, x = parse(graph, w=normal(4, 2).astype("e")), normal(8, 4).astype("e")
    whole, parts = abele.Trainer(model, loss="mse"), abele.Trainer(model, loss="mse")
    whole.train(x, x[:, :2], epochs=4)
    parts.train(x, x[:, :2], epochs=2, checkpoint=tmp_path / "run")
    resumed = abele.Trainer(model, loss="mse")
    resumed.train(x, x[:, :2], epochs=4, checkpoint=tmp_path / "run", resume=True)
    assert resumed.model() == whole.model()

    whole.set_weights({"w": np.ones((4, 2))})
    assert whole.weights()["w"].dtype == whole.predict(x)["y"].dtype == np.float16
    assert_allclose(whole.predict(x)["y"][:, 0], x.astype("f").sum(axis=1), atol=0.01)


def test_a_weight_that_outgrows_the_type_is_not_saved(tmp_path):
    trainer = abele.Trainer(
        product("float16", np.ones((1, 1))), loss="mse", optimizer="sgd", lr=1e6
    )
    trainer.train_batch(np.ones((1, 1), "f"), np.zeros((1, 1), "f"))
    with pytest.raises(abele.Divergence, match="'w' is no longer finite"):
        trainer.save(tmp_path / "model.onnx")
