"""What the examples in PopART's style share: the data, a dense layer, and scoring."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import popart

FOLDER = Path(__file__).parents[1] / "digits"
random = np.random.default_rng(0)


def steps(
    split: str, samples: int, dtype: DTypeLike
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Shuffled images of 8 x 8 pixels and their labels, so many at a time."""
    with np.load(FOLDER / f"{split}.npz") as data:
        images, labels = data["image"].astype(dtype), data["labels"].astype(np.int32)
    order = random.permutation(len(labels))
    for start in range(0, len(order) - samples + 1, samples):
        chosen = order[start : start + samples]
        yield images[chosen], labels[chosen]


def weight(builder: popart.Builder, shape: list[int], fan_in: int, dtype: DTypeLike) -> str:
    values = random.normal(0, math.sqrt(2 / fan_in), shape)
    return builder.addInitializedInputTensor(values.astype(dtype), "weight")


def dense(builder: popart.Builder, x: str, width: int, name: str) -> str:
    inputs, dtype = builder.getTensorShape(x)[1], builder.getTensorDtypeString(x)
    with builder.nameScope(name):
        matrix = weight(builder, [inputs, width], inputs, dtype)
        bias = builder.addInitializedInputTensor(np.zeros(width, dtype), "bias")
        return builder.aiOnnxOpset10.gemm([x, matrix, bias])


def accuracy(model: bytes, image: str, label: str, probabilities: str) -> float:
    """The share of the held-out digits that a trained model gets right."""
    device = popart.DeviceManager().createCpuDevice()
    session = popart.InferenceSession(model, popart.DataFlow(1, [probabilities]), device)
    session.prepareDevice()
    anchors = session.initAnchorArrays()
    info = session.getInfo(image)
    right = []
    for images, labels in steps("test", info.dim(0), info.data_type_lcase()):
        session.run(popart.PyStepIO({image: images, label: labels}, anchors))
        right.append(anchors[probabilities].argmax(axis=-1) == labels)
    return float(np.mean(right))
