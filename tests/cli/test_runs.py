"""Schedules, clipping, stopping early, config files, the log, and runs that diverge."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from command import (
    TRAIN,
    B,
    W,
    abele,
    attempt,
    cross_entropy,
    figure,
    normal,
    refusal,
    save_data,
    save_model,
    train,
    weights,
)

LOG = ["--log", "run.jsonl"]


pytestmark = pytest.mark.usefixtures("_good_files")


def logged(event):
    lines = map(json.loads, Path("run.jsonl").read_text().splitlines())
    return [line for line in lines if line["event"] == event]


@pytest.mark.parametrize(
    ("flags", "rates"),
    [
        ("--warmup 4", [0.25, 0.5, 0.75, 1, 1, 1]),
        ("--schedule cosine", [(1 + math.cos(math.pi * i / 6)) / 2 for i in range(6)]),
        ("--schedule cosine --warmup 3 --min-lr 0.2", [1 / 3, 2 / 3, 1, 1, 0.8, 0.4]),
        ("--schedule cosine --warmup 6", [i / 6 for i in range(1, 7)]),
        ("--schedule step --decay-every 2", [1, 1, 0.1, 0.1, 0.01, 0.01]),
        ("--schedule step --decay-every 4 --decay-factor .5 --warmup 2", [0.5, 1, 1, 1, 0.5, 0.5]),
    ],
)
@pytest.mark.parametrize("spread", ["", "--replicas 2 --accumulate 2"])
def test_schedule_clipping_momentum_and_decay_follow_pytorch(flags, rates, spread):
    x, labels = save_data()
    sgd = "--optimizer sgd --lr 1 --momentum 0.5 --weight-decay 0.1 --clip-norm 0.45 --epochs 6"
    train(*f"{sgd} {flags} {spread}".split(), *LOG)
    assert [step["lr"] for step in logged("step")] == pytest.approx(rates)

    x = np.c_[x, np.ones(10)]
    expected, velocity, clipped = np.r_[W, [B]].astype(float), 0, set()
    for rate in rates:
        gradient = x.T @ cross_entropy(x @ expected, labels)[1]
        factor = min(1, 0.45 / np.linalg.norm(gradient))
        clipped.add(factor < 1)
        velocity = 0.5 * velocity + factor * gradient + 0.1 * expected
        expected = expected - rate * velocity
    assert clipped == {True, False}
    np.testing.assert_allclose(np.r_[weights()["w"], [weights()["b"]]], expected, atol=1e-5)


def test_the_rate_also_reaches_a_short_last_batch():
    flags = ["--optimizer", "sgd", "--batch", 4, "--lr", 1]
    train(*flags)
    first = weights()["w"]
    train(*flags, "--epochs", 2, "--schedule", "step", "--decay-every", 1, "--decay-factor", 1e-30)
    np.testing.assert_array_equal(weights()["w"], first)


def test_clipping_does_not_depend_on_the_loss_scale():
    train("--optimizer", "sgd", "--lr", 1, "--clip-norm", 0.1, "--precision", "f16", *LOG)
    moved = np.r_[weights()["w"] - W, [weights()["b"] - B]]
    assert np.linalg.norm(moved) == pytest.approx(0.1, rel=1e-3)
    assert logged("step")[0]["loss_scale"] == 1024


@pytest.mark.parametrize("monitor", ["loss", "accuracy"])
def test_it_stops_early_and_keeps_the_best_epoch(monitor):
    np.savez("val.npz", x=normal(30, 4), labels=np.arange(30) % 3)
    flags = ["--lr", 0.2, "--val", "val.npz", "--monitor", monitor]
    said = train(*flags, "--epochs", 200, "--patience", 3, "--keep-best", *LOG)
    kept = Path("trained.onnx").read_bytes()
    scores = [each[f"val_{monitor}"] for each in logged("epoch")]
    best = 1 + (np.argmin if monitor == "loss" else np.argmax)(scores)
    assert len(scores) == best + 3
    assert f"3 epochs with no better validation {monitor}\nkept epoch {best}:" in said
    assert logged("end") == [
        {"event": "end", "reason": "patience", "step": best + 3, "best_epoch": best}
    ]
    train(*flags, "--epochs", best)
    assert Path("trained.onnx").read_bytes() == kept


def test_the_log_agrees_with_what_is_printed():
    said = train("--batch", 4, "--epochs", 2, *LOG)
    steps, last = logged("step"), logged("epoch")[-1]
    assert [(each["epoch"], each["step"], each["samples"]) for each in steps[2:4]] == [
        (1, 3, 2),
        (2, 4, 4),
    ]
    assert last["loss"] == pytest.approx(np.average([s["loss"] for s in steps[3:]], 0, [4, 4, 2]))
    assert last["loss"] == pytest.approx(figure("loss", said), abs=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--clip-norm 0", "the norm to clip to"),
        ("--warmup 2", "from 0 to the run's 1 steps"),
        ("--min-lr 0", "only to the schedule cosine"),
        ("--schedule cosine --min-lr 1", "from 0 to the learning rate"),
        ("--decay-every 1", "only to the schedule step"),
        ("--schedule step", "decay every"),
        ("--schedule step --decay-every 1 --decay-factor 2", "decay factor"),
        ("--schedule linear", "'linear' is not one of constant, cosine, step"),
        ("--patience 2", "need validation data"),
        ("--keep-best", "need validation data"),
        ("--patience 0 --val data.npz", "patience"),
        ("--log data.npz", "which is an input"),
        ("--report nowhere/run.html", "'nowhere/run.html'"),
        ("--config nowhere.toml", "nowhere.toml"),
    ],
)
def test_wrong_flags(flags, message):
    assert message in refusal(*TRAIN, *flags.split())


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_config_file_holds_flags_and_the_command_line_wins(start, newline):
    train("--optimizer", "sgd", "--lr", 0.5, "--epochs", 3, "--recompute")
    text = """model = "model.onnx"
        # The data.
        data = "data.npz"
        out = "from config #1.onnx"

        optimizer = "sgd"  # Not Adam.
        lr = 0.5 # Fast.
        epochs = 100
        recompute = true
        keep-best = false
    """
    Path("run.toml").write_text(start + text, newline=newline)
    abele("train", "--config", "run.toml", "--epochs", 3)
    assert Path("from config #1.onnx").read_bytes() == Path("trained.onnx").read_bytes()


def test_no_output_overwrites_the_config_file():
    Path("run.toml").write_text("epochs = 2")
    assert "which is an input" in refusal(*TRAIN, "--config", "run.toml", "--log", "run.toml")


def test_a_config_file_may_hold_lists():
    Path("run.toml").write_text("freeze = [\n'w',\n'b', # Both.\n]")
    assert "nothing to train" in refusal(*TRAIN, "--config", "run.toml")
    save_model(
        "(float[N, 3, 1, 1] x) => (float[N, 3] y) { f = Flatten(x) y = MatMul(f, w) }", w=W[:3]
    )
    np.savez("data.npz", x=np.full((2, 3, 1, 1), 200, np.uint8), labels=[0, 1])
    train("--mean", "0.1,0.2,0.3", "--std", 1)
    expected = Path("trained.onnx").read_bytes()
    Path("run.toml").write_text("mean = [0.1, 0.2, 0.3]\nstd = [1]\nfreeze = []")
    train("--config", "run.toml")
    assert Path("trained.onnx").read_bytes() == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("\nlearning-rate = 1", "line 2: there is no flag named 'learning-rate'"),
        ("optimizer = adam", 'line 1: this is not TOML; write: optimizer = "adam"'),
        ("lr = 1\r\nval = my data.npz # Ours.\r\n", 'write: val = "my data.npz"'),
        ("\ufeffmemory-budget = 2G", 'write: memory-budget = "2G"'),
        ("freeze = ['w', b,]", 'write: freeze = ["w", "b"]'),
        (r"val = D:\sets\val.npz", r"write: val = 'D:\sets\val.npz'"),
        (r'val = "D:\sets\val.npz"', r"write: val = 'D:\sets\val.npz'"),
        (r'log = "D:\new\run.jsonl"', "with a backslash in single quotes"),
        ("image-size = 120x160", 'write: image-size = "120x160"'),
        ("log = 1.10", "put it in quotes"),
        ("lr = fast", "line 1: 'lr = fast' is not TOML"),
        ("lr = 0,5", "saw ','"),
        ("lr = [1, 2]", "--lr"),
        ("lr =", "'lr =' is not TOML"),
        ("lr: 1", "expected '='"),
        ("val = 'a'\nval = 'b'", "cannot redefine"),
        ("val = 'data.npz", 'write: val = "data.npz"'),
        ("optimizer = “adam”", 'write: optimizer = "adam"'),
        ("lr\u00a0= 1", r"saw '\u00A0'"),
        ("recompute = True", "expected 'true'"),
        ("[train]\nlr = 1", "'train' is a table"),
    ],
)
def test_a_wrong_config_file(line, message):
    Path("run.toml").write_text(line)
    assert message in refusal(*TRAIN, "--config", "run.toml")


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_a_config_file_must_be_in_utf8(encoding):
    Path("run.toml").write_text("# Schön.\nlr = 1", encoding=encoding)
    assert "utf-8" in refusal(*TRAIN, "--config", "run.toml").lower()


def save_with(nodes):
    save_model(f"(float[N, 4] x) => (float[N, 3] y) {{ h = MatMul(x, w) {nodes} }}", w=W)


@pytest.mark.parametrize(
    "spread", ["", "--accumulate 2", "--replicas 2", "--pipeline 2", "--precision f16"]
)
def test_the_first_node_that_makes_a_nan_is_named(spread):
    save_with("t = Tanh(h) [odd] l = Log(t) y = Neg(l)")
    said = refusal(*TRAIN, *spread.split())
    assert "the loss is NaN: node 'odd' (Log) made the first NaN;" in said


def test_a_nan_among_products_in_16_bits_is_placed():
    """The first product overflows, and the second takes one infinity from another."""
    nodes = "h = MatMul(x, a) [middle] u = MatMul(h, b) v = Relu(u) y = MatMul(v, w)"
    a = np.full((4, 2), 1e3, np.float32)
    b = np.float32([[1, 2, 3, 4], [-1, -2, -3, -4]])
    save_model(f"(float[N, 4] x) => (float[N, 3] y) {{ {nodes} }}", a=a, b=b, w=W)
    np.savez("data.npz", x=np.full((8, 4), 1e3, np.float32), labels=np.arange(8) % 3)
    assert "node 'middle' (MatMul) made the first NaN" in refusal(*TRAIN, "--precision", "f16")


def test_a_nan_is_traced_back_to_an_infinity():
    save_with("z = Sub(h, h) [ratio] q = Div(h, z) [difference] y = Sub(q, q)")
    said = refusal(*TRAIN)
    assert "'difference' (Sub) made the first NaN, from an infinity that node 'ratio'" in said


def test_a_nan_in_validation_stops_the_run_too():
    save_with("s = Mul(h, h) [difference] y = Sub(s, s)")
    x = normal(10, 4)
    x[9, 0] = 1e30
    np.savez("val.npz", x=x, labels=np.arange(10) % 3)
    said = refusal(*TRAIN, "--batch", 4, "--val", "val.npz", "--checkpoint", "run.ckpt")
    assert "the validation loss is NaN" in said
    assert "'difference' (Sub) made the first NaN" in said


@pytest.mark.parametrize("saves", [[], ["--checkpoint", "run.ckpt", "--checkpoint-minutes", 0]])
def test_a_nan_in_the_backward_pass_is_found_and_never_saved(saves):
    """The root of 0 is finite, and its gradient is not."""
    save_with("s = Mul(h, h) [root] y = Sqrt(s)")
    x, labels = save_data(40)
    x[8] = 0
    np.savez("data.npz", x=x, labels=labels)
    done = attempt(*TRAIN, "--batch", 2, *saves, *LOG, "--report", "run.html")
    (end,) = logged("end")
    assert (done.returncode, end["reason"]) == (1, "diverged")
    assert f"in step {end['step']}, the gradient of node 'root' (Sqrt) made the" in done.stderr
    assert "(Sqrt) made the" in Path("run.html").read_text()
    assert not Path("trained.onnx").exists()
    if saves:
        assert f"'run.ckpt' holds the run after step {end['step'] - 1}" in done.stderr
        assert attempt(*TRAIN, "--batch", 2, *saves, "--resume").stderr == done.stderr
