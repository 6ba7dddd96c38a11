"""Operators' values, on ONNX's node cases and on our own, and ONNX's backend interface."""

import numpy as np
import onnx
import pytest
from cases import ONNX_CASES, REFUSED
from onnx import helper
from own_cases import OWN_CASES
from unmatched_cases import FAILING, UNMATCHED

import abele.backend

CASES = ONNX_CASES | OWN_CASES


@pytest.mark.parametrize("name", [name for name in CASES if name not in FAILING])
def test_values(name):
    CASES[name].check(abele.backend)


@pytest.mark.parametrize("name", REFUSED)
def test_an_expected_failure_is_a_refusal(name):
    with pytest.raises(abele.Error, match=REFUSED[name]):
        CASES[name].check(abele.backend)


@pytest.mark.parametrize("name", UNMATCHED)
def test_a_case_that_cannot_be_matched_passes_its_own_check(name):
    UNMATCHED[name](CASES[name], abele.backend)


def draw(operator, *inputs, **attributes):
    names = [f"x{index}" for index in range(len(inputs))]
    return abele.backend.run_node(helper.make_node(operator, names, ["y"], **attributes), inputs)[0]


def test_draws_follow_their_distributions():
    chances = np.array([0, 0.1, 0.6, 0.3], np.float32)
    coins = draw("Bernoulli", np.tile(chances, (10_000, 1)))
    np.testing.assert_allclose(coins.mean(0), chances, atol=0.02)
    (classes,) = draw("Multinomial", np.log(chances[None] + 1e-30) + 5, sample_size=10_000)
    assert classes.dtype == np.int32
    np.testing.assert_allclose(np.bincount(classes) / 10_000, chances, atol=0.02)


def test_a_quantised_weight_is_frozen_and_passes_gradients():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[n, 1] x) => (float[n, 1] y)
        <float[1] w = {1}, int8[1, 1] codes = {4}, float scale = {0.5}> {
            frozen = DequantizeLinear(codes, scale)
            scaled = Mul(x, w)
            y = MatMul(scaled, frozen)
        }""")
    trainer = abele.Trainer(model, loss="mse", optimizer="sgd", lr=0.1)
    trainer.train_batch(np.ones((1, 1), np.float32), np.zeros((1, 1), np.float32))
    w, _, scale = map(
        onnx.numpy_helper.to_array, onnx.load_from_string(trainer.model()).graph.initializer
    )
    assert (w.item(), scale.item()) == pytest.approx((1 - 0.1 * 8, 0.5))


def test_a_sequence_is_refused_as_an_output():
    with pytest.raises(abele.Error, match=r"a sequence .* cannot be a model's output"):
        draw("SequenceConstruct", np.ones(2))


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="threads"):
        abele.backend.prepare(ONNX_CASES["relu"].model, threads=1)


def test_a_node_runs_alone():
    node = helper.make_node("Clip", ["x", "", "top"], ["y"])
    outputs = abele.backend.run_node(node, [np.arange(4.0), np.array(2.0)])
    assert outputs["y"].tolist() == [0, 1, 2, 2]


def test_new_shapes_and_shape_values_compile_again():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        scaled (float[n] x, int64[2] shape) => (float[a, b] y) <float w = {2}> {
            product = Mul(x, w)
            y = Reshape(product, shape)
        }""")
    prepared = abele.backend.prepare(model)
    for shape in [(2, 3), (3, 2), (1, 4), (2, 3)]:
        x = np.arange(np.prod(shape), dtype=np.float32)
        np.testing.assert_array_equal(prepared.run([x, np.array(shape)])[0], 2 * x.reshape(shape))


def test_a_shape_that_depends_on_data_is_refused():
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        sized (float[2, 2] x) => (float[a, b] y) {
            shape = ArgMax<keepdims = 0>(x)
            [culprit] y = Tile(x, shape)
        }""")
    with pytest.raises(abele.Error, match=r"'culprit'.*must be known before the model runs"):
        abele.backend.run_model(model, np.eye(2, dtype=np.float32))
