"""Models and samples of different lengths, and the same padded by hand or run one by one."""

import numpy as np
import onnx
from onnx import numpy_helper

import abele
import abele.backend

LENGTHS = [3, 7, 1, 5, 7, 2, 4, 3, 6, 3]
SGD = {"optimizer": "sgd", "lr": 0.5}
SHAPES = {
    "table": (20, 4),
    "w": (4, 3),
    "kernel": (3, 4, 3),
    "lw": (1, 16, 4),
    "lr": (1, 16, 4),
}


def net(signature, body, zeros=()):
    """The body may use the weights of SHAPES, and the lists `zero`, `one` and `two`."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net {signature} <int64[1] zero = {{0}}, int64[1] one = {{1}}, int64[1] two = {{2}}>
        {{ {body} }}""")
    random = np.random.default_rng(1)
    used = {name for node in model.graph.node for name in node.input}
    for name, shape in SHAPES.items():
        values = random.normal(size=shape).astype(np.float32) * (name not in zeros)
        if name in used:
            model.graph.initializer.append(numpy_helper.from_array(values, name))
    return model


def pooled(ids="input_ids", mask="attention_mask", out="y"):
    return f"""
        {out}_e = Gather(table, {ids})
        {out}_f = Cast<to = 1>({mask})
        {out}_m = Unsqueeze({out}_f, two)
        {out}_p = Mul({out}_e, {out}_m)
        {out}_s = ReduceSum<keepdims = 0>({out}_p, one)
        {out}_n = ReduceSum<keepdims = 0>({out}_m, one)
        {out}_h = Div({out}_s, {out}_n)
        {out} = MatMul({out}_h, w)"""


def classifier(mask="attention_mask", kind="int64", length="len"):
    inputs = f"int64[batch, {length}] input_ids, {kind}[batch, {length}] {mask}"
    return net(f"({inputs}) => (float[batch, 3] y)", pooled(mask=mask))


def tagger(length="len"):
    """It is causal, and so needs no mask."""
    return net(
        f"(float[batch, {length}, 4] x) => (float[batch, {length}, 3] y)",
        "c = CumSum(x, one) t = Tanh(c) y = MatMul(t, w)",
    )


def time_major_tagger():
    return net(
        "(float[len, batch, 4] x) => (float[len, batch, 3] y)",
        "c = CumSum(x, zero) t = Tanh(c) y = MatMul(t, w)",
    )


def averager(**options):
    return net(
        "(float[batch, len, 4] x) => (float[batch, 3] y)",
        "m = ReduceMean<axes = [1], keepdims = 0>(x) y = MatMul(m, w)",
        **options,
    )


def tokens(lengths=LENGTHS, seed=0):
    random = np.random.default_rng(seed)
    return [random.integers(1, 20, length) for length in lengths]


def series(*rest, lengths=LENGTHS, seed=0):
    random = np.random.default_rng(seed)
    return [random.normal(size=(length, *rest)).astype(np.float32) for length in lengths]


def classes(count=None):
    return np.arange(count or len(LENGTHS)) % 3


def tags():
    return [each % 3 for each in tokens(seed=5)]


def padded(samples, fill=0, length=None):
    length = length or max(map(len, samples))
    rows = np.full((len(samples), length, *samples[0].shape[1:]), fill, samples[0].dtype)
    for row, sample in zip(rows, samples, strict=True):
        row[: len(sample)] = sample
    return rows


def by_hand(ids):
    return {"input_ids": padded(ids), "attention_mask": padded([np.ones_like(i) for i in ids])}


def alone(model, samples, axis=0):
    prepared = abele.backend.prepare(model)
    return [prepared.run([np.expand_dims(x, axis)])[0].squeeze(axis) for x in samples]


def assert_each_close(actual, wanted):
    for a, b in zip(actual, wanted, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, rtol=1e-4, atol=1e-5)


def assert_same_weights(a, b):
    assert_each_close(a.weights().values(), b.weights().values())


def log_softmax(scores):
    return scores - np.log(np.exp(scores).sum(-1, keepdims=True))
