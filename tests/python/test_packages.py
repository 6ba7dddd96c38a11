import ast
import ctypes
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from models import inference, run

import popart
from abele import _core, new_model

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def declared(body):
    """The names in a stub's module or class, each with its node."""
    names = {}
    for node in body:
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            names[node.name] = node
        elif isinstance(node, ast.AnnAssign):
            names[node.target.id] = node
    return {name: node for name, node in names.items() if not name.startswith("__")}


def test_the_stubs_agree_with_the_module():
    stubs = declared(ast.parse(Path(_core.__file__).with_name("_core.pyi").read_text()).body)
    views = {"ItemsView", "KeysView", "ValuesView"}  # pybind11's own.
    assert stubs.keys() == {name for name in vars(_core) if not name.startswith("__")} - views
    for name, node in stubs.items():
        if isinstance(node, ast.ClassDef):
            public = {member for member in vars(getattr(_core, name)) if member[0] != "_"}
            assert public == {member for member in declared(node.body) if member[0] != "_"}, name


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["popart", "onnx", "onnxruntime"])), ids=str
)
def test_imports_work_in_any_order(order):
    script = f"""
import {", ".join(order)}
import abele, numpy
builder = popart.Builder()
builder.addOutputTensor(builder.aiOnnx.neg([builder.addInputTensor("FLOAT", [1], "x")]))
model, x = onnx.load_from_string(builder.getModelProto()), numpy.ones(1, "f")
print(*onnxruntime.InferenceSession(builder.getModelProto()).run(None, dict(x=x)))
print(*abele.Trainer(model).predict(x).values())
"""
    assert python("-c", script).split() == ["[-1.]", "[-1.]"]


def test_a_library_of_custom_operators_loads_through_ctypes(tmp_path):
    source, library = EXAMPLES / "custom_op" / "soft_clip.cpp", tmp_path / "libsoft_clip.so"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "abele"], text=True)
    subprocess.run(["c++", "-shared", "-fPIC", source, "-o", library, *flags.split()], check=True)
    ctypes.cdll.LoadLibrary(library)

    builder, x = popart.Builder(), np.float32([-1, 5])
    inputs = [builder.addInputTensor("FLOAT", [2], "x")]
    [y] = builder.customOp(
        opName="SoftClip", opVersion=1, domain="example", inputs=inputs, attributes={"limit": 2.0}
    )
    np.testing.assert_allclose(run(inference(builder, [y]), x=x)[y], 2 * np.tanh(x / 2), rtol=1e-6)


def accuracy(output):
    return float(output.split("accuracy")[-1])


@pytest.mark.parametrize("name", ["classifier", "pipeline", "half_precision"])
def test_the_popart_examples_learn(name):
    assert accuracy(python(EXAMPLES / "python" / f"{name}.py")) > 0.93


def test_the_fine_tuning_example_learns(tmp_path):
    model, trained = tmp_path / "model.onnx", tmp_path / "trained.onnx"
    model.write_bytes(new_model("convnet", input=(1, 8, 8), outputs=10))
    assert accuracy(python(EXAMPLES / "python" / "fine_tune.py", model, trained)) > 0.93
    assert trained.exists()
