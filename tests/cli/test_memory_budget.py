"""--memory-budget, against the peak that the system measures."""

import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from command import TRAIN, normal, refusal, save_data, save_linear, save_model, train, weights
from numpy.testing import assert_allclose


def save_deep_model(length=2048, widths=(16, *[64] * 8, 4)):
    """Its activations, of 4 MB a sample, and its table of 16 MB outweigh the program."""
    layers = [f"m{i} = MatMul(h{i}, w{i}) h{i + 1} = Tanh(m{i})" for i in range(len(widths) - 1)]
    save_model(
        f"""(int64[N, {length}] ids) => (float[N, {length}, {widths[-1]}] h{len(layers)}) {{
            h0 = Gather(table, ids)
            {" ".join(layers)}
        }}""",
        table=normal(1 << 18, widths[0]),
        **{f"w{i}": normal(*shape) / shape[0] ** 0.5 for i, shape in enumerate(pairwise(widths))},
    )
    ids = np.random.default_rng(0).integers(1 << 18, size=(35, length))
    np.savez("data.npz", ids=ids, labels=ids % widths[-1])


def measured(*flags):
    """What the command prints, and its peak in M. A child of pytest would inherit pytest's peak."""
    words = ["time", "-f", "%M", "-o", "peak", "abele", *TRAIN, *map(str, flags)]
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr, int(Path("peak").read_text().split()[-1]) / 1024


def smallest_budget(*flags):
    return int(
        re.search(r"would do is (\d+)M", refusal(*TRAIN, *flags, "--memory-budget", "1M"))[1]
    )


def choice(text):
    found = re.search(r"micro-batch(?:es)? of (\d+), (with|without) recomputation", text)
    return int(found[1]), found[2] == "with"


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    "flags",
    [
        "--val data.npz --keep-best --checkpoint run.ckpt --report run.html",
        "--lora 4 --val data.npz --replicas 2",
        "--freeze table --precision bf16 --pipeline 2",
    ],
)
def test_the_peak_stays_within_the_smallest_budget(flags):
    save_deep_model()
    flags = ["--batch", 8, *flags.split()]
    budget = smallest_budget(*flags)
    text, peak = measured(*flags, "--memory-budget", f"{budget}M")
    assert "wrote trained.onnx" in text
    assert budget / 2 < peak <= budget
    Path("run.ckpt").unlink(missing_ok=True)
    assert f"is {budget}M" in refusal(*TRAIN, *flags, "--memory-budget", f"{budget - 1}M")


@pytest.mark.unsanitized
def test_a_larger_budget_is_used_and_gives_the_same_weights():
    save_deep_model()
    flags = ["--batch", 32, "--optimizer", "sgd", "--lr", 0.1, "--freeze", "table"]
    _, unlimited = measured(*flags)
    expected, sizes = weights()["w0"], []
    for share in (0.5, 0.8, 1.3):
        budget = int(share * unlimited)
        text, peak = measured(*flags, "--memory-budget", f"{budget}M")
        assert peak <= budget
        assert_allclose(weights()["w0"], expected, atol=1e-5)
        sizes.append(choice(text))
    assert sizes[0] < sizes[1] < sizes[2] == (32, False)


@pytest.mark.unsanitized
def test_it_recomputes_where_the_micro_batches_are_given():
    save_deep_model()
    flags = ["--batch", 32, "--freeze", "table", "--accumulate", 1]
    budget = smallest_budget(*flags)
    text, peak = measured(*flags, "--memory-budget", f"{budget}M")
    assert choice(text) == (32, True)
    assert peak <= budget


def test_a_resumed_run_makes_the_same_choice():
    save_deep_model(length=256)
    flags = ["--batch", 32, "--lora", 2]
    flags += ["--memory-budget", f"{smallest_budget(*flags) + 4}M"]
    chosen = choice(train(*flags, "--epochs", 2))
    alone = Path("trained.onnx").read_bytes()
    flags += ["--checkpoint", "run.ckpt", "--resume"]
    train(*flags)
    assert choice(train(*flags, "--epochs", 2)) == chosen < (32, False)
    assert Path("trained.onnx").read_bytes() == alone


@pytest.mark.unsanitized
def test_data_in_fortran_order_is_held_once():
    save_model("(float[N, 4096] x) => (float[N, 3] y) { y = MatMul(x, w) }", w=normal(4096, 3))
    np.savez("data.npz", x=np.ones((2048, 4096), order="F"), labels=np.arange(2048) % 3)
    budget = smallest_budget()
    text, peak = measured("--memory-budget", f"{budget}M")
    assert "wrote trained.onnx" in text
    assert peak <= budget


@pytest.mark.unsanitized
def test_a_refusal_allocates_nothing_for_training():
    save_deep_model()
    text, peak = measured("--batch", 32, "--accumulate", 1, "--memory-budget", "100M")
    assert "does not fit in a memory budget of 100M" in text
    assert peak < 100


def test_a_batch_norm_keeps_its_whole_batch():
    save_model(
        """(float[N, 1, 256, 256] x) => (float[N, 16] y) {
            c = Conv(x, w)
            n, m, v = BatchNormalization<training_mode = 1>(c, scale, bias, mean, var)
            p = GlobalAveragePool(n)
            y = Flatten(p)
        }""",
        w=normal(16, 1, 3, 3),
        **dict.fromkeys(["scale", "bias", "mean", "var"], abs(normal(16))),
    )
    np.savez("data.npz", x=normal(8, 1, 256, 256), labels=np.arange(8))
    assert "1 micro-batch of 8" in train("--memory-budget", f"{smallest_budget()}M")


def test_a_loss_that_compares_samples_keeps_its_whole_batch():
    save_model(
        """(float[N, 1, 256, 256] x) => (float y) {
            c = Conv(x, w) t = Tanh(c) p = GlobalAveragePool(t) h = Flatten(p)
            s = Gemm<transB = 1>(h, h)
            y = ReduceLogSumExp<keepdims = 0>(s)
        }""",
        w=normal(16, 1, 3, 3),
    )
    np.savez("data.npz", x=normal(8, 1, 256, 256))
    budget = f"{smallest_budget('--loss', 'y')}M"
    assert "1 micro-batch of 8" in train("--loss", "y", "--memory-budget", budget)


@pytest.mark.parametrize(
    ("size", "shown"), [("2G", 2048), ("1.5gib", 1536), ("800MB", 763), ("104857600", 100)]
)
def test_sizes(size, shown):
    save_linear()
    save_data()
    assert f"budget of {shown}M" in train("--memory-budget", size)


@pytest.mark.parametrize("size", ["G", "2X", "0", "nan", "1e99", "2,5G"])
def test_what_is_no_size(size):
    assert "is not a size such as" in refusal(*TRAIN, "--memory-budget", size)
