"""Checks that are too large for the default tests. ./dev models runs them, after prepare.py."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import onnxruntime
import pytest

import abele

FOLDER = Path(os.environ["ABELE_PRETRAINED"])
EXPORTS = [f"{net}-{by}" for net in ("resnet18", "distilgpt2") for by in ("torchscript", "dynamo")]
MODELS = ["minilm", *EXPORTS]


def command(*words):
    return subprocess.run(["abele", *map(str, words)], check=True, stdout=subprocess.PIPE).stdout


def error(got, expected):
    """Relative to the largest value."""
    assert got.shape == expected.shape
    return np.abs(got - expected).max() / np.abs(expected).max()


def distance_from_onnx_runtime(model, data, scratch):
    command("run", model, "--data", data, "--out", scratch / "outputs.npz")
    session = onnxruntime.InferenceSession(model)
    inputs = {each.name: np.load(data)[each.name] for each in session.get_inputs()}
    (got,) = np.load(scratch / "outputs.npz").values()
    return error(got, *session.run(None, inputs))


@pytest.fixture
def scratch(tmp_path):
    """Pytest would keep these large files."""
    yield tmp_path
    for path in tmp_path.iterdir():
        path.unlink()


@pytest.mark.parametrize("name", MODELS)
def test_outputs_are_onnx_runtimes(name, scratch):
    distance = distance_from_onnx_runtime(FOLDER / f"{name}.onnx", FOLDER / f"{name}.npz", scratch)
    print(f"\n{name}: outputs within {distance:.1e}")
    assert distance < 1e-4


@pytest.mark.parametrize("name", EXPORTS)
def test_gradients_are_pytorchs(name):
    gradients = abele.Trainer(FOLDER / f"{name}.onnx").gradients(FOLDER / f"{name}.npz")

    def take(terms):
        """Of the copies of one parameter, just one is a weight."""
        (term,) = (each for each in terms.split(" + ") if each.removesuffix(".T") in gradients)
        return gradients.pop(term[:-2]).T if term.endswith(".T") else gradients.pop(term)

    errors = {
        terms: error(take(terms), expected)
        for terms, expected in np.load(FOLDER / f"{name}.gradients.npz").items()
    }
    worst = max(errors, key=errors.get)
    print(f"\n{name}: {len(errors)} gradients within {errors[worst]:.1e}, which is for {worst}")
    # Rounding may put one ReLU on its other side, which moves the first layers' gradients.
    assert np.max(list(errors.values())) < 5e-3
    assert np.median(list(errors.values())) < 1e-4
    assert not gradients, "PyTorch does not train these"


@pytest.mark.parametrize("name", MODELS)
def test_the_loss_falls(name, scratch):
    data, trained = FOLDER / f"{name}.npz", scratch / "trained.onnx"
    flags = ["--loss", "mse" if name == "minilm" else "cross-entropy", "--lr", 1e-5, "--epochs", 3]
    printed = command("train", FOLDER / f"{name}.onnx", "--data", data, "--out", trained, *flags)
    losses = [float(each) for each in re.findall(rb" loss (\S+)", printed)]
    print(f"\n{name}: losses {losses}")
    assert losses[0] > losses[1] > losses[2]
    assert distance_from_onnx_runtime(trained, data, scratch) < 1e-4


def test_a_model_past_2_gb_trains_and_is_saved(scratch):
    rows, width = 2**21 + 2**17, 256
    model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 17]>
        g (int64[N] i) => (float[N, 256] y) { rows = Gather(table, i) y = Add(rows, bias) }""")
    source, trained, data = scratch / "model.onnx", scratch / "trained.onnx", scratch / "data.npz"
    table = np.memmap(scratch / "table.bin", np.float32, "w+", shape=(rows, width))
    table[-1] = np.arange(width) / width
    table.flush()
    stored = model.graph.initializer.add(name="table", data_type=1, dims=table.shape)
    stored.data_location = onnx.TensorProto.EXTERNAL
    stored.external_data.add(key="location", value="table.bin")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table[0] + 0, "bias"))
    onnx.save(model, source)
    np.savez(data, i=[rows - 1], labels=np.ones((1, width)))

    flags = ["--loss", "mse", "--optimizer", "sgd", "--lr", width / 4, "--train", "bias"]
    command("train", source, "--data", data, "--out", trained, *flags)
    assert (scratch / "trained.onnx.data").stat().st_size > 2**31
    (y,) = onnxruntime.InferenceSession(trained).run(None, {"i": np.array([rows - 1])})
    assert error(y[0], (table[-1] + 1) / 2) < 1e-6
    assert distance_from_onnx_runtime(trained, data, scratch) < 1e-6
