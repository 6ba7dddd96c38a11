"""What ONNX Runtime's quantiser writes, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import normal, parse
from numpy.testing import assert_allclose
from onnxruntime import quantization
from onnxruntime.quantization import QuantType

import abele
import abele.backend

CONVNET = """(float[N, 3, 8, 8] x) => (float[N, 5] y) {
    c = Conv<pads = [1, 1, 1, 1]>(x, filters)
    leaky = LeakyRelu<alpha = 0.2>(c)
    gate = Sigmoid(c)
    gated = Mul(leaky, gate)
    both = Add(gated, c)
    padded = Pad(both, pads)
    most = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(padded)
    mean = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(padded)
    picked = Where(choice, most, mean)
    joined = Concat<axis = 1>(picked, mean)
    larger = Resize(joined, "", scales)
    pooled = GlobalAveragePool(larger)
    flat = Flatten(pooled)
    scores = Gemm<transB = 1>(flat, w, b)
    y = Softmax(scores)
}"""


def assert_runs_alike(path, x, tolerance):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    expected = onnxruntime.InferenceSession(path, options).run(None, {"x": x})[0]
    assert_allclose(abele.backend.run_model(onnx.load(path), [x])[0], expected, atol=tolerance)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("codes", [QuantType.QUInt8, QuantType.QInt8])
def test_static_quantisation_in_operators(tmp_path, codes, per_channel):
    model = parse(
        CONVNET,
        filters=normal(4, 3, 3, 3) / 4,
        pads=[0, 0, 1, 1, 0, 0, 1, 1],
        choice=normal(4, 5, 5) > 0,
        scales=np.float32([1, 1, 2, 2]),
        w=normal(5, 8),
        b=normal(5),
    )
    x, path = normal(6, 3, 8, 8), tmp_path / "quantized.onnx"

    class Reader:
        batches = iter([{"x": x}])

        def get_next(self):
            return next(self.batches, None)

    quantization.quantize_static(
        model,
        path,
        Reader(),
        quantization.QuantFormat.QOperator,
        per_channel=per_channel,
        reduce_range=True,  # Without VNNI, ONNX Runtime's sums of full bytes saturate.
        activation_type=codes,
        extra_options={"ForceQuantizeNoInputCheck": True},
    )
    types = {node.op_type for node in onnx.load(path).graph.node}
    assert types >= {"QGemm", "QLinearAdd", "QLinearConcat", "QLinearSoftmax", "QLinearWhere"}
    assert_runs_alike(path, x, 2 / 256)


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_quantisation_of_an_lstm(tmp_path, per_channel):
    graph = """(float[5, 2, 3] x) => (float[5, 2, 2, 4] y) {
        y = LSTM<hidden_size = 4, direction = "bidirectional">(x, w, r, b)
    }"""
    model = parse(graph, w=normal(2, 16, 3), r=normal(2, 16, 4), b=normal(2, 32))
    path = tmp_path / "quantized.onnx"
    quantization.quantize_dynamic(model, path, per_channel=per_channel, reduce_range=True)
    assert [node.op_type for node in onnx.load(path).graph.node] == ["DynamicQuantizeLSTM"]
    assert_runs_alike(path, normal(5, 2, 3), 1e-4)


def test_gradients_pass_through_views_and_pools_of_integers():
    graph = """(float[N, 2, 4] x) => (float total) {
        q = QuantizeLinear(x, scale, zero)
        turned = Transpose<perm = [0, 2, 1]>(q)
        first, second = Split<axis = 1>(turned)
        most = MaxPool<kernel_shape = [2]>(second)
        padded = Pad(most, pads)
        swapped = Gather<axis = 1>(padded, order)
        flat = Flatten(swapped)
        real = DequantizeLinear(flat, scale, zero)
        total = ReduceSum<keepdims = 0>(real)
    }"""
    model = parse(
        graph, scale=np.float32(0.1), zero=np.int8(0), pads=[0, 1, 0, 0, 0, 1], order=[2, 0, 1]
    )
    x = np.random.default_rng(0).permutation(24).reshape(3, 2, 4).astype(np.float32) / 3
    expected = (x == x.max(1, keepdims=True)) * [0, 0, 1, 1]
    trainer = abele.Trainer(model.SerializeToString(), loss="total")
    assert_allclose(trainer.gradients(x, of="x")["x"], expected, atol=1e-6)
