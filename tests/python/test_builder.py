import gc

import numpy as np
import onnx
import onnxruntime
import pytest
from models import inference, run

import popart


def attributes(builder, node=-1):
    model = onnx.load_from_string(builder.getModelProto())
    return {a.name: onnx.helper.get_attribute_value(a) for a in model.graph.node[node].attribute}


@pytest.fixture
def builder():
    made = popart.Builder()
    made.addInputTensor(popart.TensorInfo("FLOAT", [2, 2]), "x")
    return made


def test_a_model_agrees_with_onnx_runtime():
    random = np.random.default_rng(0)
    builder = popart.Builder()
    ops = builder.aiOnnx
    x = builder.addInputTensor("FLOAT", [2, 3, 6, 6], debugContext="x")
    kernel = builder.addInitializedInputTensor(random.normal(size=(4, 3, 3, 3)).astype("f"))
    h = ops.conv([x, kernel], pads=np.ones(4, int), strides=(1, 1))
    [h] = ops.maxpool([ops.leakyrelu([h], alpha=np.float32(0.25))], 1, [2, 2], strides=[2, 2])
    h = builder.reshape_const(ops, [h], [2, -1])
    h = ops.gemm([h, h, ops.constant(np.float32(1))], alpha=2, transB=1)
    y = ops.cast([ops.reducemean([h], axes=[1], keepdims=False)], "DOUBLE")
    builder.addOutputTensor(y)

    values = random.normal(size=(2, 3, 6, 6)).astype("f")
    [expected] = onnxruntime.InferenceSession(builder.getModelProto()).run(None, {"x": values})
    np.testing.assert_allclose(run(inference(builder, [y]), x=values)[y], expected, rtol=1e-5)


def test_the_first_onnx_opset_wins(builder):
    builder.aiOnnxOpset9.slice(["x"], ends=[1], starts=[0])
    assert builder.aiOnnx.version == 9
    with pytest.raises(RuntimeError, match="opset 9"):
        _ = builder.aiOnnxOpset10
    assert popart.Builder().aiOnnx.version == 10
    assert popart.Builder(opsets={"ai.onnx": 11, "ai.graphcore": 1}).aiOnnx.version == 11
    with pytest.raises(ValueError, match="not 5"):
        popart.Builder(opsets={"ai.onnx": 5})


def test_blocks_nest_and_end_even_on_an_error(builder):
    with builder.virtualGraph(1), builder.pipelineStage(2), builder.nameScope("a"):
        with pytest.raises(popart.popart_exception), builder.virtualGraph(3):
            builder.aiOnnx.relu(["missing"])
        with builder.recomputeOutput(), builder.schedulePriority(2), builder.executionPhase(4):
            assert builder.aiOnnx.relu(["x"]) == "a/Relu:0"
        assert builder.getVirtualGraph() == 1
    assert attributes(builder) == {
        "__ipu_number": 1,
        "__pipeline_stage": 2,
        "__execution_phase": 4,
        "__schedule_priority": 2.0,
        "__recompute_output_in_backward_pass": 2,
    }
    assert builder.aiOnnx.relu(["x"]) == "Relu:0"
    assert attributes(builder) == {}


def test_a_node_is_annotated_by_its_outputs(builder):
    halves = builder.aiOnnx.split(["x"], 2)
    builder.virtualGraph(set(halves), 1)
    builder.pipelineStage(halves[0], 3)
    builder.addNodeAttribute("weights", [0.5, np.float32(2)], halves)
    assert (builder.getVirtualGraph(halves[1]), builder.getPipelineStage(halves)) == (1, 3)
    assert builder.getFloatVectorNodeAttribute("weights", set(halves)) == [0.5, 2]


def test_a_custom_op_takes_attributes_of_every_kind(builder):
    given = {"i": 1, "f": np.float32(0.5), "s": "a", "is": (1, 2), "fs": [1, 2.5], "ss": ["b"]}
    outputs = builder.customOp("Own", 1, "com.example", ["x"], {**given, "t": np.ones(3)}, 2)
    stored = attributes(builder)
    assert outputs == ["Own:0", "Own:1"]
    assert onnx.numpy_helper.to_array(stored.pop("t")).tolist() == [1, 1, 1]
    assert stored == {"i": 1, "f": 0.5, "s": b"a", "is": [1, 2], "fs": [1, 2.5], "ss": [b"b"]}


def test_subgraphs_become_attributes(builder):
    def branch(op):
        child = builder.createSubgraphBuilder()
        child.addOutputTensor(getattr(child.aiOnnx, op)(["x"]))
        return child

    condition = builder.addInputTensor("BOOL", [], "condition")
    builder.aiOnnx.logical_if([condition], 1, else_branch=branch("neg"), then_branch=branch("abs"))
    kinds = {name: graph.node[0].op_type for name, graph in attributes(builder).items()}
    assert kinds == {"else_branch": "Neg", "then_branch": "Abs"}


def test_opsets_and_children_keep_their_builder_alive():
    child = popart.Builder().createSubgraphBuilder()
    x, ops = child.addInputTensor("FLOAT", [2]), child.aiGraphcore
    del child
    gc.collect()
    assert ops.scale([x], 2) == "Scale:0"


def test_a_model_can_be_continued(builder, tmp_path):
    y = builder.aiOnnx.neg(["x"])
    builder.saveModelProto(tmp_path / "model.onnx")
    for source in (builder.getModelProto(), tmp_path / "model.onnx"):
        continued = popart.Builder(source)
        assert continued.getTensorShape(continued.aiOnnx.concat([y, y], 0)) == [4, 2]


def test_graphcore_operators_take_keywords(builder):
    reduction = popart.ReductionType.Sum
    loss = builder.aiGraphcore.l1loss(["x"], 0.5, reduction, debugContext=popart.DebugContext("l"))
    assert run(inference(builder, [loss]), x=np.float32([[1, -2], [3, -4]]))[loss] == 5
