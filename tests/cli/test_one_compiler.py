"""A run imports its model once, and holds its weights and its arena once."""

import re
import subprocess
import sys

import numpy as np
import pytest
from command import TRAIN, attempt, normal, save_data, save_model

MEASURE = """
import abele, pathlib
import numpy as np

def megabytes(name):
    return int(pathlib.Path("/proc/self/status").read_text().split(name)[1].split()[1]) / 1024
"""


def measured(script):
    output = subprocess.check_output([sys.executable, "-c", MEASURE + script], text=True)
    return [float(word) for word in output.split()]


def test_a_run_imports_the_model_once_and_compiles_each_shape_once(monkeypatch):
    graph = "(float[N, 4] x) => (float[N, 3] y) { h = MatMul(x, a) y = MatMul(h, b) }"
    save_model(graph, a=normal(4, 4), b=normal(4, 3))
    save_data(10)
    monkeypatch.setenv("ABELE_LOG", "debug")
    flags = ["--batch", 4, "--epochs", 3, "--val", "data.npz", "--lora", 2, "--classes", 3]
    done = attempt(*TRAIN, *flags, "--checkpoint", "run.ckpt")
    assert done.returncode == 0, done.stderr
    assert len(re.findall(r"\bimport\b", done.stderr)) == 1
    # Training and validation each have batches of 4 and of 2.
    assert len(re.findall(r"\bexpand\b", done.stderr)) == 4


@pytest.mark.unsanitized
def test_trained_weights_are_in_memory_once():
    nodes = " ".join(f"h{i + 1} = MatMul(h{i}, w{i})" for i in range(16))
    weights = {f"w{i}": np.eye(1024, dtype=np.float32) for i in range(16)}
    save_model(f"(float[N, 1024] h0) => (float[N, 1024] h16) {{ {nodes} }}", **weights)
    (peak,) = measured("""
start, x = megabytes("VmRSS"), np.ones((2, 1024), np.float32)
trainer = abele.Trainer("model.onnx", loss="mse", optimizer="sgd", lr=1e-6)
trainer.train(x, x * 2, val=(x, x), epochs=2)
trainer.predict(x)
trainer.gradients(x, x, of="w0")
trainer.save("trained.onnx")
print(megabytes("VmHWM") - start)
""")
    assert 64 < peak < 1.6 * 64


@pytest.mark.unsanitized
def test_many_lengths_take_the_memory_of_the_longest():
    graph = """(float[N, T, 4] x) => (float[N, 4] y) {
        a = MatMul(x, up) b = Tanh(a) c = MatMul(b, down)
        y = ReduceMean<axes = [1], keepdims = 0>(c)
    }"""
    save_model(graph, up=normal(4, 1024), down=normal(1024, 4))
    resident, mapped, all_resident, all_mapped = measured("""
trainer = abele.Trainer("model.onnx", optimizer="sgd", threads=1)
start = megabytes("VmRSS"), megabytes("VmSize")
for lengths in ([1000], [1010, 990, 1024]):
    for length in lengths:
        batch = np.ones((8, length, 4), np.float32), np.zeros(8, np.int64)
        trainer.train_batch(batch)
        trainer.evaluate(batch)
        trainer.gradients(batch)
    print(megabytes("VmHWM") - start[0], megabytes("VmSize") - start[1])
""")
    assert resident > 30
    assert all_resident < 1.5 * resident
    assert all_mapped < 1.5 * mapped
