"""The com.microsoft operators, and options of ONNX's that its cases lack, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper

import abele.backend

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def ints(values):
    return np.array(values, np.int32)


X = floats(2, 3, 8)
MASK = ints([[1, 1, 0], [1, 1, 1]])
TABLES = [floats(5, 8), floats(4, 8), floats(2, 8)]
MICROSOFT = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, floats(8)], {}),
    ("FastGelu", [X, floats(8)], {}),
    ("QuickGelu", [X], {}),
    ("FusedMatMul", [X, floats(2, 4, 8)], {"transB": 1, "alpha": 0.5}),
    ("SkipLayerNormalization", [X, floats(2, 3, 8), floats(8), floats(8), floats(8)], {}),
    ("SkipSimplifiedLayerNormalization", [X, floats(2, 3, 8), floats(8)], {"epsilon": 0.1}),
    ("EmbedLayerNormalization", [MASK * 3, MASK, *TABLES, floats(8), floats(8), MASK], {}),
    ("Attention", [X, floats(8, 24), floats(24), MASK], {"num_heads": 2}),
    ("Attention", [X, floats(8, 24), floats(24), ints([2, 3])], {"num_heads": 2}),
    ("Attention", [X, floats(8, 24), floats(24)], {"num_heads": 4, "unidirectional": 1}),
    (
        "MultiHeadAttention",
        [X, floats(2, 3, 8), floats(2, 3, 4), floats(20), MASK],
        {"num_heads": 2},
    ),
]


def recurrent(gates, *more):
    weights = [floats(2, gates * 4, 8), floats(2, gates * 4, 4), floats(2, gates * 8)]
    return [X, *weights, ints([2, 1, 2]), floats(2, 3, 4), *more]


BOTH_WAYS = {"direction": "bidirectional", "hidden_size": 4}
STANDARD = [
    ("SimplifiedLayerNormalization", [X, floats(8)], {}),
    ("RNN", recurrent(1), {**BOTH_WAYS, "activations": ["Relu", "Elu"], "activation_alpha": [0.5]}),
    ("GRU", recurrent(3), {**BOTH_WAYS, "linear_before_reset": 1}),
    ("GRU", recurrent(3), BOTH_WAYS),
    ("LSTM", recurrent(4, floats(2, 3, 4), floats(2, 12)), BOTH_WAYS),
    ("LSTM", recurrent(4), {**BOTH_WAYS, "input_forget": 1}),
    ("Einsum", [X, floats(2, 8, 8), floats(1, 5)], {"equation": "bik,bkk,bj->ji"}),
]


@pytest.mark.parametrize(
    ("domain", "name", "inputs", "attributes"),
    [("com.microsoft", *case) for case in MICROSOFT] + [("", *case) for case in STANDARD],
    ids=[case[0] for case in MICROSOFT + STANDARD],
)
def test_agrees_with_onnx_runtime(domain, name, inputs, attributes):
    feeds = {f"x{index}": array for index, array in enumerate(inputs)}
    outputs = ["y", "second"] if name in ("EmbedLayerNormalization", "GRU", "LSTM") else ["y"]
    graph = helper.make_graph(
        [helper.make_node(name, list(feeds), outputs, domain=domain, **attributes)],
        name,
        [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for key, x in feeds.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in outputs],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8)
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)
    for actual, wanted in zip(abele.backend.run_model(model, feeds), expected, strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)
