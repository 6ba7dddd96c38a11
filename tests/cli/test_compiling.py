"""What compiling costs, in counts and in memory. bench/growth.py has the times."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import TRAIN, attempt, normal, run, save_data, save_linear, save_model
from numpy.testing import assert_allclose, assert_array_equal

import popart

RUN = ["run", "model.onnx", "--data", "data.npz", "--out", "outputs.npz"]


@pytest.fixture
def logged(monkeypatch):
    def log_of(level, *words):
        with monkeypatch.context() as patch:
            patch.setenv("ABELE_LOG", level)
            done = attempt(*words)
        assert done.returncode == 0, done.stderr[-1000:]
        return done.stderr

    return log_of


def ops_after(transform, trace):
    return trace.split(f"after {transform}:\n")[-1].split("abele: ")[0].splitlines()


def save_layers(count, width=4, given="float[N, 4] x"):
    layers = [f"m{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(m{i})" for i in range(count)]
    save_model(
        f"({given}) => (float[N, {width}] h{count}) {{ h0 = Identity(x) {' '.join(layers)} }}",
        **{f"w{i}": normal(width, width) / width + i % 97 / 1e4 for i in range(count)},
    )


@pytest.mark.parametrize(
    ("flags", "most"), [("adam", 6), ("adamw", 6), ("sgd", 2), ("sgd --momentum 0.9", 3)]
)
def test_an_update_is_a_few_ops(logged, flags, most):
    save_linear()
    save_data()
    ops = ops_after("recompute", logged("trace", *TRAIN, "--optimizer", *flags.split()))
    assert 0 < sum("the update of 'w'" in op for op in ops) <= most


def test_a_chain_of_sums_on_shapes_is_computed_once(logged):
    steps = []
    for links in (100, 200):
        nodes = [
            f"s{i + 1} = Add(s{i}, zeros) a{i} = Abs(s{i + 1}) h{i + 1} = Reshape(h{i}, a{i})"
            for i in range(links)
        ]
        save_model(
            f"""(float[N, 4] h0) => (float[N, 4] h{links}) {{
                s0 = Shape(h0) {" ".join(nodes)}
            }}""",
            zeros=[0, 0],
        )
        np.savez("data.npz", h0=normal(3, 4))
        steps.append(logged("trace", *RUN).count("the Add node"))
        assert_array_equal(np.load("outputs.npz")[f"h{links}"], normal(3, 4))
    assert steps[1] < 2.2 * steps[0]


@pytest.mark.parametrize("batch", ["N", "?"])
def test_the_samples_of_a_thousand_inputs_are_found(batch):
    inputs = {f"x{i}": normal(3, 2) + i for i in range(1000)}
    declared = ", ".join(f"float[{batch}, 2] {name}" for name in inputs)
    save_model(f"({declared}) => (float[{batch}, 2] y) {{ y = Sum({', '.join(inputs)}) }}")
    np.savez("data.npz", **inputs)
    assert_allclose(run()["y"], sum(inputs.values()), rtol=1e-5)


def test_a_mask_does_not_depend_on_the_ops_that_a_shape_needs():
    """Only for several samples does the product need an op that repeats the matrix."""
    save_model(
        """(float[N, 1, 64] x) => (float[N, 1, 64] y) {
            m = MatMul(x, w)
            y = Dropout(m, ratio, training)
        }""",
        w=np.eye(64, dtype=np.float32)[None],
        ratio=np.float32(0.5),
        training=True,
    )
    masks = []
    for samples in (1, 2):
        shapes = popart.InputShapeInfo()
        shapes.add("x", popart.TensorInfo("FLOAT", [samples, 1, 64]))
        device = popart.DeviceManager().createCpuDevice()
        session = popart.InferenceSession("model.onnx", popart.DataFlow(1, ["y"]), device, shapes)
        session.prepareDevice()
        session.setRandomSeed(1)
        anchors = session.initAnchorArrays()
        session.run(popart.PyStepIO({"x": np.ones((samples, 1, 64), np.float32)}, anchors))
        masks.append(anchors["y"][0] == 0)
    assert 16 < masks[0].sum() < 48
    assert_array_equal(*masks)


@pytest.mark.parametrize("megabytes", [110, 150, 200])
def test_choosing_for_a_budget_compiles_a_few_candidates(logged, megabytes):
    save_layers(30, 64, "float[N, T, 64] x")
    np.savez("data.npz", x=normal(256, 64, 64), labels=normal(256, 64, 64))
    flags = ["--loss", "mse", "--batch", 256, "--memory-budget", f"{megabytes}M"]
    forecasts = re.findall(r"(\d+) micro-batches, recomputing", logged("debug", *TRAIN, *flags))
    assert 1 < len(forecasts) <= 7, forecasts


@pytest.mark.unsanitized
@pytest.mark.parametrize("megabytes", [15, 30, 45, 60, 80])
def test_compiling_stops_at_the_memory_limit(megabytes):
    """The limits fall in different phases, from reading the file to lowering."""
    save_layers(5000)
    save_data(4)
    line = f"ulimit -m {megabytes << 10} && time -f %M -o peak abele {' '.join(TRAIN)} --threads 1"
    done = subprocess.run(["sh", "-c", line], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 or "the limit on memory (ulimit -m)" in done.stderr, done.stderr
    libraries = 25  # Their pages are not the process's own, and so do not count.
    assert int(Path("peak").read_text().split()[-1]) / 1024 < 1.1 * megabytes + libraries
