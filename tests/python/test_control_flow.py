"""Training through If, Loop and Scan, against gradients worked out by hand."""

import numpy as np
import onnx
import pytest

import abele
import popart


def loss_and_gradient(body, x):
    """`body` computes `loss` from the scalar input `x` and the weight `w`, which is 3."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]>'
        "model (float x) => (float loss) <float w = {3}, float zero = {0}, int64 ten = {10}>"
        f"{{ {body} }}"
    )
    session = popart.TrainingSession(
        model.SerializeToString(),
        popart.DataFlow(1, ["loss", "Gradient___w"]),
        "loss",
        popart.ConstSGD(1),
        popart.DeviceManager().createCpuDevice(),
    )
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO({"x": np.array(x, np.float32)}, anchors))
    return anchors["loss"].item(), anchors["Gradient___w"].item()


def test_the_branch_that_is_not_taken_passes_no_nan():
    body = """
        positive = Greater(x, zero)
        loss = If(positive) <
            then_branch = root () => (float a) { product = Mul(w, x)  a = Sqrt(product) },
            else_branch = linear () => (float b) { b = Mul(w, x) }>"""
    assert loss_and_gradient(body, 12) == pytest.approx((6, 1))
    assert loss_and_gradient(body, -2) == pytest.approx((-6, -2))


LOOP = """
    go = Greater(x, zero)
    loss = Loop({count}, go, x) <body =
    grow (int64 i, bool c, float v) => (bool again, float next) {{
        next = Mul(v, w)
        limit = Constant<value = float {{20}}>()
        again = Less(next, limit)
    }}>"""


def test_a_loop_stops_where_its_data_says():
    assert loss_and_gradient(LOOP.format(count="ten"), 1) == pytest.approx((27, 27))
    assert loss_and_gradient(LOOP.format(count="ten"), 4) == pytest.approx((36, 24))


def test_a_loop_with_no_bound_is_refused():
    with pytest.raises(abele.Error, match="needs a trip count"):
        loss_and_gradient(LOOP.format(count='""'), 1)


def test_a_scan_passes_gradients_along_its_state():
    body = """
        digits = Constant<value = float[2] {1, 2}>()
        loss = Scan(x, digits) <num_scan_inputs = 1, body =
        horner (float v, float d) => (float next) {
            scaled = Mul(v, w)
            next = Add(scaled, d)
        }>"""
    assert loss_and_gradient(body, 5) == pytest.approx((5 * 9 + 3 + 2, 5 * 6 + 1))
