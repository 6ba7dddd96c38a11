"""Under mpirun, the ranks together do what one process does."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from command import EVAL, TRAIN, abele, attempt, normal, save_model, train, weights
from numpy.testing import assert_allclose
from test_checkpoints import RESUME, SAVE, result, save_network
from test_scaling import SGD, save_problem


@pytest.fixture
def launch(mpirun):
    """Starts a rank for each list of arguments. Each leaves its process id in a file."""

    def start(*ranks):
        script = 'echo $$ > rank$OMPI_COMM_WORLD_RANK.pid && exec abele "$@"'
        words = [word for each in ranks for word in [":", "-n", 1, "sh", "-c", script, "-", *each]]
        pipes = dict.fromkeys(["stdout", "stderr"], subprocess.PIPE)
        job = subprocess.Popen([*mpirun, *map(str, words[1:])], text=True, **pipes)
        jobs.append(job)
        return job

    jobs = []
    yield start
    for job in jobs:
        job.terminate()
        job.communicate(timeout=30)


def output(job):
    text, errors = job.communicate(timeout=120)
    assert (job.returncode, errors) == (0, "")
    return text


def error(job):
    """The one line that Abele adds to the launcher's own words."""
    _, errors = job.communicate(timeout=120)
    assert job.returncode != 0
    assert not Path("trained.onnx").exists()
    [line] = re.findall("abele: error: .+", errors)
    return line


def without_speeds(text):
    return re.sub(r" +\S+ samples/s.*", "", text)


def logged(name):
    lines = map(json.loads, Path("log.jsonl").read_text().splitlines())
    return [line[name] for line in lines if name in line]


def assert_weights(expected, tolerance=1e-5):
    for name, weight in weights().items():
        assert_allclose(weight, expected[name], atol=tolerance, equal_nan=False, err_msg=name)


@pytest.mark.parametrize(
    ("ranks", "loss", "flags"),
    [
        (2, "cross-entropy", ""),
        (3, "cross-entropy", "--ignore-index 1 --label-smoothing 0.1 --batch 10"),
        (3, "mse", "--clip-norm 0.1 --batch 15"),  # The last batch has one sample.
        (2, "own", ""),  # The last batch has 7 samples, and cannot be padded.
        (3, "own", "--accumulate 2"),
        (2, "cross-entropy", "--replicas 2 --recompute"),
        (2, "mse", "--pipeline 2 --accumulate 3 --threads 2"),
        (2, "cross-entropy", "--pipeline 2 --replicas 2 --recompute"),
        (3, "cross-entropy", "--lr 0.01 --epochs 20 --patience 1 --keep-best --monitor accuracy"),
    ],
)
def test_ranks_train_as_one_process_does(launch, ranks, loss, flags):
    save_problem(loss)
    given = flags.split()
    defaults = [*SGD, "--batch", 12, "--loss", loss, "--val", "data.npz", "--log", "log.jsonl"]
    pairs = zip(defaults[::2], defaults[1::2], strict=True)
    given += [word for pair in pairs if pair[0] not in given for word in pair]
    text, expected, losses = train(*given), weights(), logged("loss")
    Path("trained.onnx").unlink()

    together = output(launch(*[[*TRAIN, *given]] * ranks))
    assert_weights(expected)
    assert logged("loss") == pytest.approx(losses, abs=1e-5)
    assert re.sub(r"\d", "", without_speeds(together)) == re.sub(r"\d", "", without_speeds(text))
    assert ("stopped early" in together) == ("--patience" in given)


@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_give_the_bits_of_replicas_through_several_buckets(launch, ranks):
    """With dropout and a batch norm too."""
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            h1 = MatMul(x, w1)
            n, m, v = BatchNormalization<training_mode = 1>(h1, scale, bias, mean, variance)
            d = Dropout(n, ratio, training)
            h2 = MatMul(d, w2)
            a = Tanh(h2)
            h3 = MatMul(a, w3)
            y = MatMul(h3, w4)
        }""",
        w1=normal(4, 401),
        w2=normal(401, 400) / 20,
        w3=normal(400, 399) / 20,
        w4=normal(399, 3) / 20,
        **dict.fromkeys(["scale", "variance"], np.ones(401, np.float32)),
        **dict.fromkeys(["bias", "mean"], np.zeros(401, np.float32)),
        ratio=np.float32(0.3),
        training=True,
    )
    np.savez("data.npz", x=normal(36, 4), labels=np.arange(36) % 3)
    flags = ["--batch", 12, "--epochs", 2, "--threads", 1]
    train(*flags, "--replicas", ranks)
    expected = result()
    Path("trained.onnx").unlink()
    output(launch(*[[*TRAIN, *flags]] * ranks))
    assert result() == expected


def test_ranks_share_the_decisions_of_loss_scaling(launch):
    save_problem()
    with np.load("data.npz") as data:
        arrays = dict(data)
    arrays["x"][5] *= 3000  # It overflows a gradient on whichever rank gets it.
    np.savez("data.npz", **arrays)
    flags = [*SGD, "--batch", 4, "--precision", "f16", "--log", "log.jsonl"]
    train(*flags, "--replicas", 2)
    expected, scales = weights(), logged("loss_scale")
    assert len(set(scales)) > 1
    output(launch(*[[*TRAIN, *flags]] * 2))
    assert logged("loss_scale") == scales
    assert_weights(expected, 1e-3)


def test_only_rank_0_writes(launch):
    save_problem()

    def flags(name):
        files = [f"--{kind}={name}.{kind}" for kind in ["out", "checkpoint", "log", "report"]]
        return [*TRAIN[:-2], *files]

    assert output(launch(flags("first"), flags("second"))).count("wrote") == 2
    assert len(list(Path().glob("first.*"))) == 4
    assert not list(Path().glob("second.*"))


def test_evaluating_covers_all_ranks(launch):
    save_problem()
    alone = abele(*EVAL, "--batch", 8)
    assert without_speeds(output(launch(*[[*EVAL, "--batch", 8]] * 3))) == without_speeds(alone)


def test_a_checkpoint_resumes_on_another_number_of_ranks(launch):
    save_problem()
    flags = [*TRAIN, "--batch", 12, "--lr", 0.01]
    abele(*flags, "--epochs", 3)
    expected = weights()
    output(launch(*[[*flags, *SAVE, "--epochs", 1]] * 2))
    assert "resuming" in output(launch(*[[*flags, *RESUME, "--epochs", 2]] * 3))
    abele(*flags, *RESUME, "--epochs", 3)
    assert_weights(expected)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([*TRAIN, "--lr", 0.5], """disagree on 'lr': rank 0 has "0.001", and rank 2 has "0.5\""""),
        ([*TRAIN, "--epochs", 2], "disagree on 'epochs'"),
        (["train", "other.onnx", *TRAIN[2:]], "disagree on the model"),
        ([*TRAIN[:3], "other.npz", *TRAIN[4:]], "disagree on the data"),
        (EVAL, "all ranks must make the same calls"),
        ([*TRAIN[:3], "missing.npz", *TRAIN[4:]], "rank 2 failed: .*missing.npz"),
        ([*TRAIN, "--nonsense"], "rank 2 failed: .*--nonsense"),
        (["inspect", "model.onnx"], "rank 2 has exited"),
    ],
)
def test_a_rank_that_differs_or_fails_stops_all_at_the_start(launch, other, message):
    save_problem(count=30)
    Path("data.npz").rename("other.npz")
    save_problem(middle="a1 = Relu(h1)")
    Path("model.onnx").rename("other.onnx")
    save_problem()
    assert re.search(message, error(launch(TRAIN, TRAIN, other)))


def test_a_rank_that_cannot_see_the_checkpoint_stops_all(launch):
    save_problem()
    train(*SAVE)
    Path("trained.onnx").unlink()
    elsewhere = [*TRAIN, "--checkpoint", "elsewhere.ckpt", "--resume"]
    assert "disagree on the checkpoint" in error(launch([*TRAIN, *RESUME], elsewhere))


@pytest.mark.parametrize("flags", ["", "--replicas 2 --accumulate 2"])
def test_a_nan_on_one_rank_is_explained_as_in_one_process(launch, flags):
    save_problem(middle="s = Mul(h1, h1) a1 = Sub(s, s)")
    with np.load("data.npz") as data:
        arrays = dict(data)
    arrays["x"][17] = 1e30
    np.savez("data.npz", **arrays)
    words = [*TRAIN, "--batch", 8, *flags.split()]
    alone = attempt(*words).stderr
    assert "made the first NaN" in alone
    assert error(launch(words, words)) + "\n" == alone


@pytest.mark.parametrize(
    ("rank", "how"), [(0, signal.SIGKILL), (1, signal.SIGKILL), (1, signal.SIGTERM)]
)
def test_a_signal_to_one_rank_ends_the_job_and_leaves_a_whole_checkpoint(launch, rank, how):
    save_network()
    flags = [*TRAIN, "--batch", 8, "--threads", 1, "--log", "log.jsonl"]
    # A checkpoint at each step makes it likely that a kill finds one being written.
    minutes = 0 if how == signal.SIGKILL else 5
    job = launch(*[[*flags, *SAVE, "--epochs", 10**6, "--checkpoint-minutes", minutes]] * 2)
    while not Path("run.ckpt").exists():
        assert job.poll() is None
        time.sleep(0.01)
    os.kill(int(Path(f"rank{rank}.pid").read_text()), how)
    _, errors = job.communicate(timeout=60)
    assert job.returncode != 0
    assert errors.count("interrupted after step") == (how == signal.SIGTERM)

    epochs = ["--epochs", len(Path("log.jsonl").read_text().splitlines()) // 26 + 2]
    output(launch(*[[*flags, *RESUME, *epochs]] * 2))
    resumed = result()
    output(launch(*[[*flags, *epochs]] * 2))
    assert result() == resumed


def test_ranks_on_one_host_divide_its_cores(launch, monkeypatch):
    monkeypatch.setenv("ABELE_LOG", "debug")
    _, errors = launch(["--version"], ["--version"]).communicate(timeout=60)
    share = max(len(os.sched_getaffinity(0)) // 2, 1)
    assert re.findall(r"has (\d+) core", errors) == [str(share)] * 2


def test_mpi_is_loaded_only_for_several_ranks(monkeypatch, tmp_path):
    save_problem()
    monkeypatch.setenv("LD_DEBUG", "files")
    monkeypatch.setenv("SLURM_NTASKS", "4")  # As in a batch script, without srun.
    done = attempt(*TRAIN)
    assert done.returncode == 0
    assert "libabele.so" in done.stderr
    assert "libmpi" not in done.stderr
    monkeypatch.delenv("LD_DEBUG")

    # A copy of the library has no module beside it.
    shutil.copy(Path(shutil.which("abele")).resolve().parents[1] / "lib" / "libabele.so", tmp_path)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "libabele.so"))
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "4")
    assert "started 4 ranks, but this Abele was built without MPI" in attempt(*TRAIN).stderr
    monkeypatch.setenv("ABELE_MPI", "0")
    assert "wrote" in train()
