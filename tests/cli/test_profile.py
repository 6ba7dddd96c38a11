import re

import numpy as np
from command import abele, normal, refusal, save_model

PROFILE = ["profile", "model.onnx", "--data", "data.npz", "--batch", 32]


def save_layer():
    """Its weights take one megabyte."""
    save_model("(float[N, 512] x) => (float[N, 512] y) { y = MatMul(x, w) }", w=normal(512, 512))
    np.savez("data.npz", x=normal(32, 512), labels=np.arange(32))


def megabytes(what, text):
    return float(re.search(rf"([\d.]+)  {what}\n", text)[1])


def test_it_lists_steps_with_their_nodes_and_memory_by_kind():
    save_layer()
    text = abele(*PROFILE, "--top", 0)
    products = re.findall(r"GFLOP/s +\d+%  MatMul (.+ -> .+?): (.+)", text)
    assert {shapes: "gradient" in nodes for shapes, nodes in products} == {
        "[32, 512] [512, 512] -> [32, 512]": False,
        "[512, 32] [32, 512] -> [512, 512]": True,
    }
    assert re.search(r"GB/s +\d+%  Map \[262144\]: the update of 'w'", text)
    assert megabytes("weights", text) == 1
    assert megabytes("optimizer state", text) == 2
    assert 1 <= megabytes("activations", text) < 1.5


def test_inference_has_no_gradient_and_keeps_the_packed_weights():
    save_layer()
    text = abele(*PROFILE, "--inference")
    assert "gradient" not in text
    assert megabytes("optimizer state", text) == 0
    assert megabytes("weights", text) == 2


def test_inference_refuses_the_flags_of_training():
    save_layer()
    assert "--precision" in refusal(*PROFILE, "--inference", "--precision", "bf16")


def test_it_lists_as_many_steps_as_asked():
    save_layer()
    steps = abele(*PROFILE, "--top", 2).split("step\n")[-1].split("\n\n")[0].splitlines()
    assert len(steps) == 3
    assert "--top 0 lists all" in steps[-1]
    assert "--top must not be negative" in refusal(*PROFILE, "--top", -1)
