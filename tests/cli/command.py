"""Runs the command on small models. Files have fixed names in the current folder."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime

TRAIN = ["train", "model.onnx", "--data", "data.npz", "--out", "trained.onnx"]
EVAL = ["eval", "model.onnx", "--data", "data.npz"]


def attempt(*words):
    return subprocess.run(["abele", *map(str, words)], capture_output=True, text=True, timeout=120)


def abele(*words):
    done = attempt(*words)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def refusal(*words):
    """The one line of error from a command that must fail and change no file."""
    before = folder_contents()
    done = attempt(*words)
    assert done.returncode in (1, 2), done.stdout + done.stderr
    assert re.fullmatch(r"abele: error: .+\n", done.stderr), done.stderr
    assert folder_contents() == before
    return done.stderr


def folder_contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def train(*flags):
    return abele(*TRAIN, *flags)


def run(*flags, model="model.onnx", data="data.npz"):
    abele("run", model, "--data", data, "--out", "outputs.npz", *flags)
    with np.load("outputs.npz") as outputs:
        return dict(outputs)


def figure(name, text):
    """The last number that follows a word."""
    return float(re.findall(rf"{name} ([-+.e\d]+)", text)[-1])


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def save_model(graph, **weights):
    """`graph` is in ONNX's text form."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> g {graph}')
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(value), name) for name, value in weights.items()
    )
    onnx.save(model, "model.onnx")


W, B = normal(4, 3), normal(3)


def save_linear(batch="N"):
    """x @ W + B. A batch of "rigid" is fixed at 4 by a Reshape, as well as by the input."""
    size, rows = (4, 4) if batch == "rigid" else (batch, -1)
    save_model(
        f"""(float[{size}, 4] x) => (float[{size}, 3] y) {{
            flat = Reshape(x, shape)
            y = Gemm(flat, w, b)
        }}""",
        w=W,
        b=B,
        shape=[rows, 4],
    )


def save_data(count=10):
    x, labels = normal(count, 4), np.arange(count) % 3
    np.savez("data.npz", x=x, labels=labels)
    return x, labels


def weights():
    initializers = onnx.load("trained.onnx").graph.initializer
    return {each.name: onnx.numpy_helper.to_array(each) for each in initializers}


def onnx_runtime(path, **inputs):
    onnx.checker.check_model(path, full_check=True)
    return onnxruntime.InferenceSession(path).run(None, inputs)


def cross_entropy(scores, labels):
    """The mean loss, and its gradient."""
    exp = np.exp(scores.astype(np.float64))
    probabilities = exp / exp.sum(axis=1, keepdims=True)
    targets = np.eye(scores.shape[1])[labels]
    loss = -np.log((probabilities * targets).sum(axis=1)).mean()
    return loss, (probabilities - targets) / len(labels)


def squared_error(outputs, targets):
    return ((outputs - targets) ** 2).mean(), 2 * (outputs - targets) / targets.size
