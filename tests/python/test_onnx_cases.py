"""ONNX's own node cases, from the installed package: their values, and their gradients."""

import fnmatch
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.backend.test.loader import load_model_tests

import abele.backend
import popart

PLAIN_TYPES = {*range(1, 14), TensorProto.BFLOAT16} - {TensorProto.STRING}


def is_plain(case):
    values = [*case.model.graph.input, *case.model.graph.output]
    return all(value.type.tensor_type.elem_type in PLAIN_TYPES for value in values)


with warnings.catch_warnings(action="ignore"):
    CASES = {case.name[5:]: case for case in load_model_tests(kind="node") if is_plain(case)}

LINES = (Path(__file__).parent / "expected_failures.txt").read_text().splitlines()
PATTERNS = [line for line in LINES if line and not line.startswith("#")]
FAILING = {name for pattern in PATTERNS for name in fnmatch.filter(CASES, pattern)}


def arrays(values):
    return [
        numpy_helper.to_array(v) if isinstance(v, TensorProto) else np.asarray(v) for v in values
    ]


def check_values(case):
    inputs, expected = map(arrays, case.data_sets[0])
    for actual, wanted in zip(abele.backend.run_model(case.model, inputs), expected, strict=True):
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind in "biu":
            np.testing.assert_array_equal(actual, wanted)
        else:
            # ONNX's own runner allows bfloat16 the same.
            rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(actual.astype(float), wanted.astype(float), rtol, case.atol)


@pytest.mark.parametrize("name", CASES)
def test_values(name):
    if name not in FAILING:
        check_values(CASES[name])
        return
    with pytest.raises((abele.Error, AssertionError)):
        check_values(CASES[name])


def test_each_expected_failure_names_a_case():
    assert [pattern for pattern in PATTERNS if not fnmatch.filter(CASES, pattern)] == []


# Float inputs that are settings, or that deliberately take no gradient.
NOT_TRAINED = {
    "BatchNormalization": (3, 4),
    "Dropout": (1,),
    "OneHot": (0, 1),
    "Resize": (1, 2),
    "Upsample": (1,),
}
# Their results are random, or do not vary smoothly with their inputs, or need the type FLOAT.
NOT_SMOOTH = {"BitCast", "Cast", "CastLike", "DequantizeLinear", "DynamicQuantizeLinear", "Range"}
NOT_SMOOTH |= {"EyeLike", "RandomUniformLike", "RandomNormalLike", "If", "Loop", "Scan"}


def has_gradient(name, case):
    inputs, outputs = map(arrays, case.data_sets[0])
    floats = [array for array in inputs + outputs[:1] if array.dtype.kind == "f"]
    return (
        name not in FAILING
        and "expanded" not in name
        and len(case.model.graph.node) == 1
        and case.model.graph.node[0].op_type not in NOT_SMOOTH
        and outputs[0].dtype == np.float32
        and len(floats) > 1
        and all(a.size and a.dtype == np.float32 and np.abs(a).max() < 1e3 for a in floats)
    )


def in_double(case, random):
    """The case's node under a random loss on its first output, and the inputs to vary."""
    (node,) = case.model.graph.node
    inputs, outputs = map(arrays, case.data_sets[0])
    fixed = {node.input[i] for i in NOT_TRAINED.get(node.op_type, ()) if i < len(node.input)}
    constants = {"weighting": random.normal(size=outputs[0].shape)}
    varied = {}
    for value, array in zip(case.model.graph.input, inputs, strict=True):
        if array.dtype != np.float32:
            constants[value.name] = array
        elif value.name in fixed:
            constants[value.name] = array.astype(float)
        else:
            # The cases are full of ties and zeros, where there is no derivative.
            varied[value.name] = np.asarray(array + random.uniform(1e-4, 1e-3, array.shape))
    nodes = [
        helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))
        for name, array in constants.items()
    ]
    nodes += [
        node,
        helper.make_node("Mul", [next(filter(None, node.output)), "weighting"], ["weighted"]),
        helper.make_node("ReduceSum", ["weighted"], ["total"], keepdims=0),
    ]
    declared = [
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, array.shape)
        for name, array in varied.items()
    ]
    graph = helper.make_graph(nodes, case.name, declared, [])
    return helper.make_model(graph, opset_imports=case.model.opset_import), varied


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if has_gradient(name, case)])
def test_gradients_match_finite_differences(name):
    random = np.random.default_rng(0)
    model, varied = in_double(CASES[name], random)
    # Adding each input times zero gives it a gradient even where the node passes it none.
    terms = ["total"]
    for index, input_name in enumerate(varied):
        model.graph.node.extend(
            [
                helper.make_node("Sub", [input_name, input_name], [f"nothing{index}"]),
                helper.make_node("ReduceSum", [f"nothing{index}"], [f"zero{index}"], keepdims=0),
            ]
        )
        terms.append(f"zero{index}")
    model.graph.node.append(helper.make_node("Sum", terms, ["objective"]))

    anchors = ["objective", *(popart.reservedGradientPrefix() + key for key in varied)]
    session = popart.TrainingSession(
        model.SerializeToString(),
        popart.DataFlow(1, anchors),
        "objective",
        popart.ConstSGD(1),
        popart.DeviceManager().createCpuDevice(),
    )
    session.prepareDevice()

    def run(feeds):
        results = session.initAnchorArrays()
        session.setRandomSeed(0)
        session.run(popart.PyStepIO({key: np.asarray(x) for key, x in feeds.items()}, results))
        return results

    analytic = run(varied)
    for key, array in varied.items():
        direction = random.normal(size=array.shape)
        up, down = (run({**varied, key: array + h * direction})["objective"] for h in (1e-8, -1e-8))
        slope = (analytic[popart.reservedGradientPrefix() + key] * direction).sum()
        noise = 1e-6 * (1 + abs(up))
        assert slope == pytest.approx((up - down) / 2e-8, rel=1e-4, abs=noise, nan_ok=True), key


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="threads"):
        abele.backend.prepare(CASES["relu"].model, threads=1)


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
            [culprit] y = Expand(x, shape)
        }""")
    with pytest.raises(abele.Error, match=r"'culprit'.*must be known before the model runs"):
        abele.backend.run_model(model, np.eye(2, dtype=np.float32))
