"""Shows what the command makes of a table, through a model that returns its input."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
from command import attempt, save_model


def write(text, name="data.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return name


def read(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def record(model="trained.onnx"):
    (entry,) = onnx.load(model).metadata_props
    assert entry.key == "abele.data"
    return json.loads(entry.value)


def save_identity(width="W", features=None, version=2):
    save_model(f"(float[N, {width}] x) => (float[N, {width}] y) {{ y = Identity(x) }}")
    if features:
        model = onnx.load("model.onnx")
        value = json.dumps({"version": version, "table": {"features": features}})
        model.metadata_props.add(key="abele.data", value=value)
        onnx.save(model, "model.onnx")


def warnings_of(*words):
    done = attempt(*words)
    assert done.returncode == 0, done.stderr
    return done.stderr


def running(data, *flags, model="model.onnx"):
    return ["run", model, "--data", data, "--out", "outputs.npz", "--threads", 1, *flags]


def outputs(data, *flags, model="model.onnx"):
    """Those of the model, and the warnings."""
    said = warnings_of(*running(data, *flags, model=model))
    with np.load("outputs.npz") as saved:
        (values,) = saved.values()
    return values, said


def train_new(data, *flags, training=()):
    """Makes a linear model, and trains it. Returns its file's bytes, and the warnings."""
    warnings_of("new", "mlp", "--data", data, *flags, "--out", "new.onnx")
    words = ["train", "new.onnx", "--data", data, *flags, *training, "--threads", 1]
    said = warnings_of(*words, "--out", "trained.onnx")
    return Path("trained.onnx").read_bytes(), said
