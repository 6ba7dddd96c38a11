import re
from pathlib import Path

import numpy as np
import onnx
from command import (
    TRAIN,
    B,
    W,
    abele,
    normal,
    refusal,
    run,
    save_data,
    save_linear,
    save_model,
    train,
)


def lines(*flags):
    return [re.sub(" +", " ", line.strip()) for line in abele("inspect", *flags).splitlines()]


def test_it_lists_the_parts_and_what_would_train():
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            c = Identity(b)
            flat = Reshape(x, shape)
            h = Gemm(flat, w, b)
            y = Gemm(h, v, c)
        }""",
        w=W,
        b=B,
        v=normal(3, 3),
        shape=[-1, 4],
    )
    assert set(lines("model.onnx", "--freeze", "w")) >= {
        "Opsets: ai.onnx 17",
        "x FLOAT [N, 4]",
        "y FLOAT [N, 3]",
        "Trained: 2 tensors, 12 numbers",
        "v FLOAT [3, 3] in y by its uses and values",
        "w FLOAT [4, 3] frozen in h by the options",
        "shape INT64 [2] not floating point by ONNX's specification",
        "b shared by y, h; also named c",
        "Gemm 2",
        "Abele has all these operators",
    }
    assert "Trained: 4 tensors, 27 numbers" in lines("model.onnx", "--untie", "*")
    save_data()
    assert train("--freeze", "w").startswith(
        "training 2 weights of 12 numbers, and leaving 1 tensor of 12 numbers\n"
    )
    assert "'u*' matches no weight" in refusal("inspect", "model.onnx", "--train", "u*")


def test_it_lists_all_unsupported_nodes():
    save_model(
        """(float[N] x, bool c, string[N] text) => (float[N] y) {
            a = Frobnicate(x)
            b = Frobnicate(a)
            same = Identity(text)
            y = If<
                then_branch = first() => (float[N] p) { p = my.domain.Twist(b) },
                else_branch = second() => (float[N] q) { q = Relu(b) }
            >(c)
        }"""
    )
    assert lines("model.onnx")[-5:] == [
        "Unsupported: 4 nodes",
        "a Frobnicate Abele lacks the operator",
        "b Frobnicate Abele lacks the operator",
        "same Identity Abele lacks the type of 'text'",
        "p my.domain.Twist Abele lacks the operator",
    ]


def test_frozen_layers_cost_no_backward_pass_and_no_optimizer_state():
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            a = MatMul(x, first)
            b = MatMul(a, large)
            y = MatMul(b, head)
        }""",
        first=normal(4, 512),
        large=normal(512, 512),
        head=normal(512, 3),
    )
    save_data()

    def cost(*flags):
        text = abele("profile", "model.onnx", "--data", "data.npz", "--top", 0, *flags)
        state = float(re.search(r"(\S+) +optimizer state", text)[1])
        return len(re.findall(r"(?i)matmul \S*\d.*:", text)), state

    assert cost() == (8, 2)
    assert cost("--train", "head") == (4, 0)


def test_run_takes_scalars_and_shapes():
    save_model(
        """(float[N, 4] x, int64[1] k, float gain) => (float[N, K] y) {
            top, places = TopK(x, k)
            y = Mul(top, gain)
        }"""
    )
    np.savez("data.npz", x=normal(5, 4), k=[2], gain=2.0)
    np.testing.assert_array_equal(run()["y"], -2 * np.sort(-normal(5, 4))[:, :2])


def test_no_command_writes_over_external_data():
    save_linear()
    save_data()
    onnx.save(
        onnx.load("model.onnx"),
        "model.onnx",
        save_as_external_data=True,
        location="w.npz",
        size_threshold=0,
    )
    for words in (TRAIN[:-1], [*TRAIN, "--log"], ["run", *TRAIN[1:-1]]):
        assert "would overwrite 'w.npz'" in refusal(*words, "w.npz").replace(f"{Path.cwd()}/", "")
