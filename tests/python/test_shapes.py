"""Shapes that the data decides."""

import numpy as np
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose, assert_array_equal

import abele

W = normal(4, 3)


def test_each_length_compiles_over_the_same_weights():
    nodes = """{
        shape = Shape(x)
        rows = Gather(shape, first)
        target = Concat<axis = 0>(rows, rest)
        h = MatMul(x, w)
        y = Reshape(h, target)
    }"""
    model = parse("(float[N, T, 4] x) => (float[N, U] y)" + nodes, w=W, first=[0], rest=[-1])
    trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=1)
    w = W
    for length in (2, 5, 2):
        x = normal(3, length, 4)
        trainer.train_batch(x, np.zeros((3, length * 3)))
        rows = x.reshape(-1, 4)
        w = w - rows.T @ rows @ w * 2 / (len(rows) * 3)
    x = normal(1, 7, 4)
    assert_allclose(trainer.predict(x)["y"][0], (x @ w).ravel(), atol=1e-4)


def test_an_input_that_decides_a_shape_is_compiled_in():
    graph = "(float[N, 4] x, int64[2] shape) => (float[A, B] y) { y = Reshape(x, shape) }"
    trainer, x = abele.Trainer(parse(graph), batch=2), normal(6, 4)
    for shape in ([3, 8], [24, 1], [3, 8]):
        assert_array_equal(
            trainer.predict({"x": x, "shape": np.array(shape)})["y"], x.reshape(shape)
        )


def test_scalars_and_shapes_serve_every_batch_of_training():
    graph = """(float[N, 2, 2] x, int64[2] shape, float gain) => (float[N, 3] y) {
        flat = Reshape(x, shape)
        h = MatMul(flat, w)
        y = Mul(h, gain)
    }"""
    trainer, x = abele.Trainer(parse(graph, w=W), loss="mse", batch=4), normal(10, 2, 2)
    for gain in (2, 3):
        inputs = {"x": x, "shape": np.array([-1, 4]), "gain": np.array(float(gain))}
        expected = x.reshape(-1, 4) @ trainer.weights()["w"] * gain
        assert_allclose(trainer.predict(inputs)["y"], expected, atol=1e-5)
        loss = trainer.evaluate(inputs, expected * 0).loss
        assert loss == pytest.approx((expected**2).mean())
        trainer.train(inputs, expected * 0)
        assert trainer.evaluate(inputs, expected * 0).loss < loss
    with pytest.raises(abele.Error, match=r"'gain'.*\[10\].*one number"):
        trainer.predict(inputs | {"gain": np.ones(10)})


@pytest.mark.parametrize(
    "most",
    [
        "top = ReduceMax<keepdims = 0>(x) most = Cast<to = 7>(top)",
        "most = ReduceMax<keepdims = 0>(lengths)",
    ],
)
def test_a_shape_may_depend_on_data(most):
    graph = f"""(float[N, 4] x, int64[N] lengths) => (float[N, M] y) {{
        {most}
        end = Unsqueeze(most, zero)
        y = Slice(x, zero, end, one)
    }}"""
    trainer = abele.Trainer(parse(graph, zero=[0], one=[1]))
    x = np.minimum(normal(5, 4) * 9, np.float32(3))
    assert_allclose(trainer.predict({"x": x, "lengths": np.arange(5) % 4})["y"], x[:, :3])


def test_a_loss_of_several_numbers_is_called_that_whatever_the_batches():
    model = parse("(float[N, 4] x) => (float[N, 3] y) { y = MatMul(x, w) }", w=W)
    with pytest.raises(abele.Error, match=r"a loss must be one number, but 'y' is \[4, 3\]"):
        abele.Trainer(model, loss="y", batch=4).train(normal(10, 4))
