"""Models from ONNX's text form, and what ONNX Runtime makes of them."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def parse(graph, opset=17, **weights):
    """Each node is named after its first output, in capitals."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": {opset}]> g {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    for node in model.graph.node:
        node.name = node.output[0].upper()
    return model


def onnx_runtime(model, **inputs):
    """The first output of a serialised model."""
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model).run(None, inputs)[0]


def changed(trainer, *data, **keywords):
    """The names of the weights that an epoch changes."""
    before = trainer.weights()
    trainer.train(*data, **keywords)
    return {name for name, now in trainer.weights().items() if (now != before[name]).any()}
