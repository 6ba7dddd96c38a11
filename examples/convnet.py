"""Writes an untrained convolutional classifier for square grey images, as an ONNX file.

The net is two rounds of 3x3 convolution, ReLU and 2x2 max pooling, then two dense layers.
"""

import argparse
import math
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def convnet(side: int, seed: int, classes: int = 10) -> onnx.ModelProto:
    random = np.random.default_rng(seed)
    nodes: list[onnx.NodeProto] = []
    weights: list[TensorProto] = []

    def layer(name: str, *shape: int) -> list[str]:
        """Adds a weight and a bias, drawn as PyTorch draws them."""
        bound = 1 / math.sqrt(math.prod(shape[1:]))
        for part, size in {"weight": shape, "bias": shape[:1]}.items():
            values = random.uniform(-bound, bound, size).astype(np.float32)
            weights.append(numpy_helper.from_array(values, f"{name}.{part}"))
        return [f"{name}.weight", f"{name}.bias"]

    def node(kind: str, inputs: list[str], output: str, **attributes: int | list[int]) -> str:
        nodes.append(helper.make_node(kind, inputs, [output], name=output))
        nodes[-1].attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        return output

    x = "image"
    for i, (before, after) in enumerate([(1, 32), (32, 64)], start=1):
        x = node("Conv", [x, *layer(f"conv{i}", after, before, 3, 3)], f"conv{i}", pads=[1] * 4)
        x = node("Relu", [x], f"relu{i}")
        x = node("MaxPool", [x], f"pool{i}", kernel_shape=[2, 2], strides=[2, 2])
    x = node("Flatten", [x], "features")
    x = node("Gemm", [x, *layer("dense", 128, 64 * (side // 4) ** 2)], "dense", transB=1)
    x = node("Relu", [x], "relu3")
    node("Gemm", [x, *layer("head", classes, 128)], "logits", transB=1)

    image = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 1, side, side])
    logits = helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["batch", classes])
    graph = helper.make_graph(nodes, "convnet", [image], [logits], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--side", type=int, required=True, help="of an image, in pixels")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    onnx.save(convnet(arguments.side, arguments.seed), arguments.out)
