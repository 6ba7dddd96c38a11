"""Gradients against finite differences in double, on every case that has a float to vary."""

import numpy as np
import onnx
import pytest
from cases import ONNX_CASES
from onnx import TensorProto, helper, numpy_helper
from own_cases import OWN_CASES
from unmatched_cases import FAILING

import popart

# Float inputs that are settings, or that deliberately take no gradient.
NOT_TRAINED = {
    "BatchNormalization": (3, 4),
    "DequantizeLinear": (1,),
    "Dropout": (1,),
    "MatMulIntegerToFloat": (2, 3),
    "MatMulNBits": (2, 3),
    "MaxRoiPool": (1,),
    "MelWeightMatrix": (3, 4),
    "OneHot": (0, 1),
    "QAttention": (3, 4),
    "QEmbedLayerNormalization": range(8, 13),
    "QGemm": (1, 4),
    "Range": (0, 1, 2),
    "Resize": (1, 2),
    "Upsample": (1,),
    # Its input's gradient passes straight through a rounding, which differences cannot see.
    "DynamicQuantizeMatMul": (0, 2),
}
# Their further outputs are statistics.
ONLY_FIRST_OUTPUT = {"BatchNormalization", "LayerNormalization"}
# Their results do not vary smoothly with their inputs.
NOT_SMOOTH = {"BitCast", "DynamicQuantizeLinear", "DynamicQuantizeLSTM"}
NOT_SMOOTH |= {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor"}
# They give FLOAT whatever they take, so they need a long step. For a linear one, that is exact.
STEPS = dict.fromkeys(["FeatureVectorizer", "LinearRegressor", "Scaler"], 1.0)
STEPS |= dict.fromkeys(["LinearClassifier", "Normalizer"], 2e-3)


def is_wide_float(array):
    return array.dtype in (np.float32, np.float64)


def varied_inputs(case):
    nodes = case.model.graph.node
    fixed = {
        name
        for node in nodes
        for index, name in enumerate(node.input)
        if index in NOT_TRAINED.get(node.op_type, ())
    }
    pairs = zip(case.model.graph.input, case.inputs, strict=True)
    return {value.name: x for value, x in pairs if is_wide_float(x) and value.name not in fixed}


def weighed_outputs(case):
    pairs = list(zip(case.model.graph.output, case.outputs, strict=True))
    if case.model.graph.node[0].op_type in ONLY_FIRST_OUTPUT:
        pairs = pairs[:1]
    return {value.name: y for value, y in pairs if is_wide_float(y) and np.isfinite(y).all()}


def has_ties(case):
    """A small step would part equal values, and Unique would then give more."""
    first = case.inputs[0] if case.model.graph.node[0].op_type == "Unique" else np.zeros(0)
    return np.unique(first).size < first.size


def has_gradient(name, case):
    varied, weighed = varied_inputs(case).values(), weighed_outputs(case).values()
    return (
        name not in FAILING
        and "expanded" not in name
        and not has_ties(case)
        and not any(node.op_type in NOT_SMOOTH for node in case.model.graph.node)
        and not any(x.dtype.name in ("float16", "bfloat16") for x in case.inputs)
        and varied
        and weighed
        and all(a.size and np.abs(a).max() < 1e4 for a in [*varied, *weighed])
    )


CHECKED = {name: c for name, c in (ONNX_CASES | OWN_CASES).items() if has_gradient(name, c)}


def widen(graph):
    """Makes the graph's constants and casts double where they are float."""
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == TensorProto.FLOAT:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(float), tensor.name)
            )
    for attribute in attributes:
        if attribute.name in ("to", "softmax_precision") and attribute.i:
            attribute.i = TensorProto.DOUBLE if attribute.i == TensorProto.FLOAT else attribute.i
        if attribute.HasField("g"):
            widen(attribute.g)


def under_a_loss(case, varied, random):
    """The case's model in double, with `objective` a random sum of its outputs."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph = model.graph

    def constant(name, array):
        return helper.make_node(
            "Constant", [], [name], value=numpy_helper.from_array(np.asarray(array))
        )

    for value, array in zip(case.model.graph.input, case.inputs, strict=True):
        if value.name not in varied:
            graph.node.insert(0, constant(value.name, array))
    widen(graph)
    graph.ClearField("output")
    graph.ClearField("input")
    graph.input.extend(
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, x.shape)
        for name, x in varied.items()
    )
    weights = {name: random.normal(size=y.shape) for name, y in weighed_outputs(case).items()}
    # Adding each input times zero gives it a gradient even where the nodes pass it none.
    weights |= dict.fromkeys(varied, 0.0)
    for name, weight in weights.items():
        graph.node.extend(
            [
                constant(f"{name}.weight", weight),
                helper.make_node("Cast", [name], [f"{name}.wide"], to=TensorProto.DOUBLE),
                helper.make_node("Mul", [f"{name}.wide", f"{name}.weight"], [f"{name}.terms"]),
                helper.make_node("ReduceSum", [f"{name}.terms"], [f"{name}.total"], keepdims=0),
            ]
        )
    graph.node.append(helper.make_node("Sum", [f"{name}.total" for name in weights], ["objective"]))
    if all(opset.domain for opset in model.opset_import):
        model.opset_import.append(helper.make_opsetid("", 20))
    return model


@pytest.mark.parametrize("name", CHECKED)
def test_gradients_match_finite_differences(name):
    case = CHECKED[name]
    random = np.random.default_rng(0)
    # The cases are full of ties and zeros, where there is no derivative.
    varied = {
        key: np.asarray(x + random.uniform(1e-4, 1e-3, x.shape))
        for key, x in varied_inputs(case).items()
    }
    anchors = ["objective", *(popart.reservedGradientPrefix() + key for key in varied)]
    session = popart.TrainingSession(
        under_a_loss(case, varied, random).SerializeToString(),
        popart.DataFlow(1, anchors),
        "objective",
        popart.ConstSGD(1),
        popart.DeviceManager().createCpuDevice(),
    )
    session.prepareDevice()
    session.weightsFromHost()

    def run(feeds):
        results = session.initAnchorArrays()
        session.setRandomSeed(0)
        session.run(popart.PyStepIO({key: np.asarray(x) for key, x in feeds.items()}, results))
        return results

    analytic = run(varied)
    step = STEPS.get(case.model.graph.node[0].op_type, 1e-8)
    for key, array in varied.items():
        direction = random.normal(size=array.shape)
        up, down = (run({**varied, key: array + h * direction})["objective"] for h in (step, -step))
        slope = (analytic[popart.reservedGradientPrefix() + key] * direction).sum()
        noise = 1e-6 * (1 + abs(up))
        assert np.isfinite([slope, up, down]).all(), key
        assert slope == pytest.approx((up - down) / (2 * step), rel=1e-4, abs=noise), key
