"""A small network with two outputs, and what its losses are checked with."""

import numpy as np
import onnx
import onnx.parser
import pytest
from numpy.testing import assert_allclose

import abele

random = np.random.default_rng(1)
SAMPLES, CLASSES = 11, 4
X = random.normal(size=(SAMPLES, 3)).astype(np.float32)
WEIGHTS = {
    name: random.normal(size=shape).astype(np.float32)
    for name, shape in {"u": (3, 5), "v": (5, CLASSES), "w": (5, 2)}.items()
}
CLASS = np.array([0, 0, 1, 0, 2, 0, 3, 1, 0, 0, 2])
GAPPED = np.where(np.arange(SAMPLES) % 4 == 3, -100, CLASS)
SOFT = random.dirichlet(np.ones(CLASSES), SAMPLES)
YES = random.uniform(size=(SAMPLES, CLASSES)) < [0.2, 0.4, 0.6, 0.8]
QUANTITIES = 2 * random.normal(size=(SAMPLES, CLASSES))
PAIRS = random.normal(size=(SAMPLES, 2))

# None divides the samples evenly.
DIVISIONS = [
    {},
    {"accumulate": 3, "replicas": 2},
    {"accumulate": 12},
    {"pipeline": 2, "accumulate": 3, "recompute": True},
    {"fixed": 4},
]


def model(outputs="y", last="Identity", fixed=None):
    """y = last(h v) and z = h w, for h = tanh(x u). A Reshape may fix the size of a batch."""
    parsed = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[{fixed or "N"}, 3] x) => ({", ".join(f"float[] {name}" for name in outputs)})
        <int64[2] shape = {{{fixed or -1}, 3}}> {{
            rows = Reshape(x, shape)
            product = MatMul(rows, u)
            h = Tanh(product)
            scores = MatMul(h, v)
            y = {last}(scores)
            z = MatMul(h, w)
        }}""")
    parsed.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name) for name, value in WEIGHTS.items()
    )
    return parsed


def forward(weights=WEIGHTS):
    h = np.tanh(X.astype(float) @ weights["u"])
    return h @ weights["v"], h @ weights["w"]


def log_softmax(scores):
    return scores - np.log(np.exp(scores).sum(-1, keepdims=True))


def sigmoid(scores):
    return 1 / (1 + np.exp(-scores))


def cross_entropy(scores, labels, weights=(1,) * CLASSES, smoothing=0):
    total = divisor = 0
    for logs, label in zip(log_softmax(scores), labels, strict=True):
        if np.ndim(label) == 0 and label == -100:
            continue
        chances = label if np.ndim(label) else np.eye(CLASSES)[label]
        total -= (((1 - smoothing) * chances + smoothing / CLASSES) * weights) @ logs
        divisor += 1 if np.ndim(label) else weights[label]
    return total / divisor


def huber(outputs, labels, delta=1):
    errors = abs(outputs - labels)
    return np.where(errors < delta, errors**2 / 2, delta * (errors - delta / 2)).mean()


def slopes(reference, name):
    """Of reference(y, z), by finite differences."""
    weight = WEIGHTS[name]
    ends = [
        [reference(*forward(WEIGHTS | {name: weight + sign * step})) for sign in (1, -1)]
        for step in 1e-6 * np.eye(weight.size).reshape(-1, *weight.shape)
    ]
    return np.reshape([(up - down) / 2e-6 for up, down in ends], weight.shape)


def assert_step(reference, labels, outputs="y", last="Identity", fixed=None, **options):
    """One step on all samples has the reference's loss and gradient."""
    trainer = abele.Trainer(model(outputs, last, fixed), optimizer="sgd", lr=1, batch=12, **options)
    [epoch] = trainer.train(X, labels)
    assert epoch.training.loss == pytest.approx(reference(*forward()), rel=1e-5)
    for name, weight in WEIGHTS.items():
        assert_allclose(weight - trainer.weights()[name], slopes(reference, name), atol=1e-5)
    return epoch.training


def assert_epoch(reference, labels, outputs="y", **options):
    """However the samples are cut into batches, the figures are the reference's for all of them."""
    trainer = abele.Trainer(model(outputs), batch=3, lr=1e-20, **options)
    named = labels if isinstance(labels, dict) else {"labels": labels}
    halves = [
        (X[part], {name: array[part] for name, array in named.items()})
        for part in (slice(4), slice(4, None))
    ]
    [epoch] = trainer.train(X, labels, val=halves)
    measured = epoch.training, epoch.validation, trainer.evaluate(halves)
    assert [each.loss for each in measured] == pytest.approx([reference(*forward())] * 3, rel=1e-5)


def assert_resumes(path, labels, outputs="y", **options):
    """A run that stops within an epoch goes on to the same weights and figures."""

    def run(**more):
        trainer = abele.Trainer(model(outputs), batch=3, **options)
        epochs = trainer.train(X, labels, val=(X, labels), epochs=3, **more)
        figures = [(m.loss, m.parts) for each in epochs for m in (each.training, each.validation)]
        return figures, trainer.model()

    run(checkpoint=path, callback=lambda progress: progress.step < 6)
    assert run(checkpoint=path, resume=True) == run()
