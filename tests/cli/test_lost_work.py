"""However a run ends, its finished steps are kept, with no flag."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import EVAL, TRAIN, abele, attempt, folder_contents, refusal, train
from PIL import Image
from runs import cut_off, errors_of, read_records, result, save_network, under_way, write_records

# 6 epochs of 26 steps.
RUN = ["--epochs", 6, "--batch", 8, "--val", "val.npz", "--keep-best"]
SPARE = Path("trained.onnx.resume")


@pytest.fixture
def alone():
    """What the run saves if nothing disturbs it."""
    save_network()
    train(*RUN)
    saved = result()
    Path("trained.onnx").unlink()
    return saved


def warnings_of(*words):
    done = attempt(*words)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGHUP, signal.SIGXCPU])
def test_the_same_command_goes_on(alone, how):
    files = set(folder_contents())
    step = re.search(r"after step (\d+), which 'trained.onnx.resume'", cut_off(RUN, 40, how))[1]
    assert f"resuming from '{SPARE}' after step {step}\n" in warnings_of(*TRAIN, *RUN)
    assert result() == alone
    assert set(folder_contents()) == files | {Path("trained.onnx")}


def test_a_kill_costs_only_the_steps_since_the_last_checkpoint(alone):
    files = set(folder_contents())
    cut_off([*RUN, "--checkpoint-minutes", 0], 40, signal.SIGKILL)
    assert "resuming from" in warnings_of(*TRAIN, *RUN)
    assert result() == alone
    assert set(folder_contents()) == files | {Path("trained.onnx")}


def test_a_run_saves_by_itself_as_time_passes(alone):
    with under_way([*TRAIN, "--epochs", 10**7], 1) as process:
        next(line for line in process.stdout if SPARE.exists())
    assert read_records(SPARE)["history/curve"][-1, 0] > 0


@pytest.mark.parametrize(("flags", "cause"), [("--lr 0.1", "'lr'"), ("--seed 1", "'seed'")])
def test_another_command_starts_afresh(alone, flags, cause):
    train(*RUN, *flags.split())
    other = result()
    files = set(folder_contents())
    cut_off(RUN, 40, signal.SIGINT)
    assert cause in refusal(*TRAIN, *RUN, *flags.split(), "--resume")
    assert re.search(f"starting afresh: .*{cause}", warnings_of(*TRAIN, *RUN, *flags.split()))
    assert result() == other
    assert set(folder_contents()) == files


def test_other_data_starts_afresh(alone):
    cut_off(RUN, 40, signal.SIGINT)
    with np.load("data.npz") as stored:
        x, labels = stored["x"], stored["labels"]
    x[77, 1] += 1
    np.savez("data.npz", x=x, labels=labels)
    assert "other training data" in warnings_of(*TRAIN, *RUN)


def test_a_mistyped_command_does_not_cost_a_long_run(alone):
    cut_off(RUN, 40, signal.SIGINT)
    records = read_records(SPARE)
    curve = records["history/curve"].copy()
    curve[:, 6] = 3600
    write_records(records | {"history/curve": curve}, SPARE)
    assert f"kept as '{SPARE}.1'" in warnings_of(*TRAIN, *RUN, "--lr", 0.1)
    assert f"resuming from '{SPARE}.1'" in warnings_of(*TRAIN, *RUN)
    assert result() == alone
    assert not list(Path().glob("*.resume*"))


def test_more_epochs_go_on_only_if_asked(alone):
    for flags, said in [([], "it differs in its epochs"), (["--resume"], "resuming from")]:
        cut_off(["--epochs", 5, *RUN[2:]], 40, signal.SIGINT)
        done = attempt(*TRAIN, *RUN, *flags)
        assert said in done.stdout + done.stderr
        assert result() == alone


def test_a_file_of_the_users_in_the_checkpoints_place_is_kept(alone):
    SPARE.write_text("mine")
    assert f"kept as '{SPARE}.1'" in warnings_of(*TRAIN, *RUN)
    assert Path(f"{SPARE}.1").read_text() == "mine"


def save_pictures():
    abele("new", "mlp", "--input", "3,8,8", "--outputs", 2, "--out", "model.onnx")
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(300, 8, 8, 3))):
        Path(f"pictures/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(f"pictures/{index % 2}/{index}.png")
    return ["train", "model.onnx", "--data", "pictures", "--out", "trained.onnx", "--batch", 1]


def test_data_that_has_changed_is_not_mixed_with_the_old():
    command = save_pictures()
    with under_way(command, 20) as process:
        Path("pictures").rename("away")
        errors_of(process)
    Path("away").rename("pictures")
    Image.new("RGB", (8, 8)).save("pictures/1/77.png")
    assert "starting afresh" in warnings_of(*command)


@pytest.mark.parametrize("flags", [[], ["--checkpoint", "run.ckpt", "--resume"]])
def test_data_that_goes_away_and_comes_back(flags):
    command = save_pictures()
    abele(*command)
    alone = result()
    with under_way(command + flags, 20) as process:
        Path("pictures").rename("away")
        assert re.search(r"stopped after step \d+, .*\n.*error: .*\.png", errors_of(process))
    Path("away").rename("pictures")
    done = attempt(*command, *flags)
    assert "resuming from" in done.stdout + done.stderr
    assert result() == alone


@pytest.mark.parametrize("flags", [[], ["--checkpoint-minutes", 0]])
def test_a_model_whose_folder_is_gone_goes_elsewhere(alone, flags):
    Path("results").mkdir()
    with under_way([*TRAIN[:-1], "results/tuned.onnx", *RUN, *flags], 1) as process:
        Path("results").rename("gone")
        if flags:
            Path("results").touch()
        place = re.search(r"the model is saved as '(.*)' instead", errors_of(process))[1]
    assert process.returncode == 1
    assert Path(place).read_bytes() == alone


def test_a_checkpoint_whose_folder_is_gone_goes_elsewhere(alone):
    Path("results").mkdir()
    with under_way([*TRAIN, *RUN, "--checkpoint", "results/run.ckpt"], 1) as process:
        Path("results").rename("gone")
        place = re.search(r"which '(.*)' holds for resuming; name it", errors_of(process))[1]
    assert "epoch 1/" not in train(*RUN, "--checkpoint", place, "--resume")
    assert result() == alone


def test_a_closed_pipe_does_not_end_a_run(alone):
    with under_way(TRAIN + RUN, 1) as process:
        process.stdout.close()
        assert process.wait(60) == 0
    assert result() == alone


def test_closed_streams_do_not_end_a_run_or_lead_into_its_files(alone):
    words = ["abele", *map(str, TRAIN + RUN), "--log", "run.jsonl"]
    subprocess.run(words, check=True, preexec_fn=lambda: os.closerange(0, 3))
    assert result() == alone
    assert all(line.startswith("{") for line in Path("run.jsonl").read_text().splitlines())


@pytest.mark.usefixtures("_good_files")
@pytest.mark.parametrize("words", [EVAL, ["inspect", "model.onnx"], ["--version"]])
def test_a_result_that_cannot_be_printed_is_an_error(words):
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(["abele", *words], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1
    assert "cannot print the result: No space left" in done.stderr


# Runs do not mix.


@pytest.mark.parametrize("shared", [["--checkpoint", "run.ckpt"], ["--log", "run.ckpt"], []])
def test_two_runs_cannot_share_a_file(alone, shared):
    Path("link").symlink_to(".")
    with under_way([*TRAIN, *RUN, "--checkpoint", "link/run.ckpt"], 1) as process:
        process.send_signal(signal.SIGSTOP)
        done = attempt(*TRAIN[:-1], "other.onnx" if shared else "trained.onnx", *shared)
        assert "is in use by another run" in done.stderr
        process.send_signal(signal.SIGCONT)
        assert errors_of(process) == ""
    assert result() == alone


def test_resuming_does_not_splice_another_runs_log(alone):
    train(*RUN, "--lr", 0.5, "--log", "other.jsonl")
    flags = [*RUN[2:], "--checkpoint", "run.ckpt", "--resume", "--log", "run.jsonl"]
    train(*flags, "--epochs", 1)
    shutil.copy("other.jsonl", "run.jsonl")
    assert "is not the log of the run so far" in warnings_of(*TRAIN, *flags, "--epochs", 2)
    log = Path("run.jsonl").read_text()
    assert log.startswith('{"event": "step", "epoch": 2, "step": 27,')
    assert '"lr": 0.5' not in log
