"""A run that is cut off anywhere and resumed writes the bytes of one that was left alone."""

import json
import random
import resource
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from command import (
    TRAIN,
    B,
    W,
    abele,
    attempt,
    folder_contents,
    refusal,
    save_data,
    save_model,
    train,
    weights,
)
from PIL import Image
from runs import HEADER, cut_off, read_records, record, result, save_network, sealed, write_records

SAVE = ["--checkpoint", "run.ckpt"]
RESUME = [*SAVE, "--resume"]
# 6 epochs of 26 steps, the last of which is short.
RUN = ["--epochs", 6, "--batch", 8, "--lr", 0.02, "--val", "val.npz"]
VARIANTS = {
    "adam": "",
    "sgd": "--optimizer sgd --momentum 0.9 --schedule step --decay-every 2 --clip-norm 0.5",
    "best": "--optimizer adamw --schedule cosine --warmup 30 --keep-best",
    "half": "--precision f16",
    "accumulated": "--accumulate 2 --precision f16 --recompute",
    "replicas": "--replicas 2",
    "adapted": "--lora 2 --classes 3 --memory-budget 1G",
    "pipeline": "--pipeline 2 --accumulate 4",
}


pytestmark = pytest.mark.usefixtures("_good_files")


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_run_that_is_killed_again_and_again_ends_the_same(variant):
    save_network()
    flags = [*RUN, *VARIANTS[variant].split()]
    train(*flags)
    alone = result()
    Path("trained.onnx").unlink()
    files = set(folder_contents())

    chance = random.Random(variant)
    signals = [signal.SIGKILL, signal.SIGKILL, signal.SIGINT, signal.SIGTERM]
    chance.shuffle(signals)
    for first, how in zip([1, 25, 50, 75], signals, strict=True):
        # A checkpoint at each step makes it likely that a kill finds one being written.
        minutes = chance.choice([0, 5])
        cut_off(
            [*flags, *RESUME, "--checkpoint-minutes", minutes], first + chance.randrange(20), how
        )
    assert "epoch 1/6" not in train(*flags, *RESUME)
    assert result() == alone
    assert set(folder_contents()) - files == {Path("run.ckpt"), Path("trained.onnx")}


def test_fine_tuning_on_augmented_pictures_ends_the_same():
    abele("new", "convnet", "--input", "3,8,8", "--outputs", 5, "--out", "model.onnx")
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(40, 9, 11, 3))):
        Path(f"pictures/{index % 2}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(f"pictures/{index % 2}/{index}.png")
    command = ["train", "model.onnx", "--data", "pictures", "--out", "trained.onnx", "--epochs", 8]
    command += ["--val-split", 0.2, "--batch", 4, "--classes", 2, "--lora", 2, "--crop"]
    command += ["--memory-budget", "1G"]
    abele(*command, "--flip")
    alone = result()
    cut_off([*SAVE, "--flip", "--checkpoint-minutes", 0], 11, signal.SIGKILL, command)
    assert "its 'flip' is" in attempt(*command, *RESUME).stderr
    abele(*command, *RESUME, "--flip")
    assert result() == alone


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_an_interrupt_saves_the_step_in_progress(how):
    save_data(8000)
    said = cut_off(["--batch", 8, *SAVE], 5, how)
    train("--batch", 8, *RESUME, "--log", "run.jsonl")
    step = json.loads(Path("run.jsonl").read_text().splitlines()[0])["step"] - 1
    assert step >= 5
    assert f"interrupted after step {step}, which 'run.ckpt' holds" in said


def test_a_finished_run_can_be_extended_and_its_log_has_each_step_once():
    def events(path):
        return [json.loads(line) | {"seconds": 0} for line in Path(path).read_text().splitlines()]

    save_network()
    flags = [*RUN[2:], "--keep-best"]
    train(*flags, "--epochs", 4, "--log", "alone.jsonl")
    alone = result()
    for epochs in (2, 4, 4):
        train(*flags, "--epochs", epochs, *RESUME, "--log", "run.jsonl")
    assert result() == alone
    assert events("run.jsonl") == events("alone.jsonl")


@pytest.mark.parametrize("spread", ["--replicas 2", "--accumulate 2", "--threads 1 --recompute"])
def test_it_resumes_with_the_work_spread_another_way(spread):
    train("--batch", 4, "--lr", 0.1, "--epochs", 4)
    alone = weights()
    train("--batch", 4, "--lr", 0.1, "--epochs", 2, *SAVE, "--replicas", 4)
    train("--batch", 4, "--lr", 0.1, "--epochs", 4, *RESUME, *spread.split())
    np.testing.assert_allclose(weights()["w"], alone["w"], atol=1e-5)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--lr 0.5", """its 'lr' is "0.001", and this run's is "0.5"; to go on"""),
        ("--seed 1 --allow-changes", """its 'seed' is unset, and this run's is "1"\n"""),
        ("--optimizer sgd", "'optimizer'"),
        ("--batch 5", "'batch'"),
        ("--precision bf16", "'precision'"),
        ("--label-smoothing 0.1", "'label-smoothing'"),
        ("--schedule cosine", "'schedule'"),
        ("--val data.npz", "other validation data"),
    ],
)
def test_other_flags_are_refused(flags, message):
    train(*SAVE)
    assert message in refusal(*TRAIN, *RESUME, *flags.split())


def test_changes_can_be_allowed():
    train(*SAVE, "--optimizer", "sgd")
    before = weights()["w"]
    train(*RESUME, "--optimizer", "sgd", "--epochs", 2, "--lr", 1e-30, "--allow-changes")
    np.testing.assert_array_equal(weights()["w"], before)


def test_what_else_is_refused():
    assert "needs the path of a checkpoint" in refusal(*TRAIN[:-1], "/dev/null", "--resume")
    assert "--out and --checkpoint are both" in refusal(*TRAIN, "--checkpoint", "./trained.onnx")
    assert "'model.onnx', which is an input" in refusal(*TRAIN, "--checkpoint", "model.onnx")
    assert "'nowhere/c'" in refusal(*TRAIN, "--checkpoint", "nowhere/c")
    train(*SAVE, "--epochs", 2)
    assert "'run.ckpt' exists; resume from it" in refusal(*TRAIN, *SAVE)
    assert "reached epoch 2, and this run has only 1" in refusal(*TRAIN, *RESUME)

    x, labels = save_data()
    np.savez("data.npz", x=x, labels=labels[::-1])
    assert "other training data" in refusal(*TRAIN, *RESUME)
    x[9, 3] += 1
    np.savez("data.npz", x=x, labels=labels)
    assert "other training data" in refusal(*TRAIN, *RESUME)
    save_model("(float[N, 4] x) => (float[N, 3] y) { y = Gemm(x, w, b) }", w=W, b=B)
    assert "it is of another model" in refusal(*TRAIN, *RESUME)


def test_a_full_disk_leaves_the_last_checkpoint_whole():
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    train("--epochs", 3)
    alone = result()
    train(*SAVE)
    before = folder_contents()
    room = Path("run.ckpt").stat().st_size // 2
    command = ["abele", *TRAIN, *RESUME, "--epochs", "3"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill_disk)
    assert done.returncode == 1
    assert "cannot write 'run.ckpt': File too large" in done.stderr
    assert folder_contents() == before
    train(*RESUME, "--epochs", 3)
    assert result() == alone


# The format, as docs/checkpoint-format.md gives it.


def test_the_file_is_as_documented():
    train(*SAVE, "--batch", 4, "--epochs", 2)
    records = read_records()
    np.testing.assert_array_equal(records["state/w"], weights()["w"])
    assert records["state/Step___w"] == 6
    assert records["setting/lr"].tobytes() == b"0.001"
    assert records["history/epochs"][:, [0, 1, 5]].tolist() == [[3, 0.001, 10], [6, 0.001, 10]]


def test_a_stored_file_of_version_1_resumes():
    """No library's random numbers have a part in this model and data, so they never change."""
    wave = np.arange(52, dtype=np.float32).reshape(13, 4) * 7 % 11 / 8 - 0.5
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            d = Dropout(x, ratio, training)
            y = Gemm<transB = 1>(d, w)
        }""",
        w=wave[10:],
        ratio=np.float32(0.25),
        training=True,
    )
    np.savez("data.npz", x=wave[:10], labels=np.arange(10) % 3)
    flags = ["--batch", 4, "--lr", 0.05, "--warmup", 2, "--val", "data.npz", "--keep-best"]
    train(*flags, "--epochs", 4)
    alone = weights()["w"]
    shutil.copy(Path(__file__).with_name("version1.ckpt"), "run.ckpt")
    assert "epoch 2/4" not in train(*flags, "--epochs", 4, *RESUME)
    np.testing.assert_allclose(weights()["w"], alone, atol=1e-5)


def test_a_checkpoint_of_the_first_release_goes_on_training_what_it_trained():
    """There the two layers shared their bias of zeros, which now they would not."""
    x = np.sin(np.arange(8, dtype=np.float32)).reshape(4, 2)
    graph = "(float[N, 2] x) => (float[N, 2] y) { h = Add(x, b) t = Neg(h) y = Sub(t, b) }"
    save_model(graph, b=np.zeros(2, np.float32))
    np.savez("data.npz", x=x, labels=np.ones((4, 2), np.float32))
    shutil.copy(Path(__file__).with_name("shared_bias.ckpt"), "run.ckpt")
    for epochs in (3, 4):
        said = train(
            "--loss", "mse", "--optimizer", "sgd", "--lr", 0.1, "--epochs", epochs, *RESUME
        )
        assert "training 1 weight of" in said
    b = np.zeros(2)
    for _ in range(4):
        b -= 0.1 * 2 * (x + 2 * b + 1).mean(axis=0)
    assert weights() == {"b": pytest.approx(b, rel=1e-5)}


def test_a_checkpoint_of_the_first_release_goes_on_reading_its_table_as_it_did():
    """There NA was a name, in a feature and in the target."""
    rows = (f"{i % 5},{['clay', 'NA', 'Loam'][i % 3]},{['yes', 'NA'][i % 2]}\n" for i in range(20))
    Path("data.csv").write_text("rain,soil,grows\n" + "".join(rows))
    save_model("(float[N, 4] x) => (float[N, 2] y) { y = Gemm(x, w) }", w=np.eye(4, 2, dtype="f4"))
    command = [*TRAIN[:3], "data.csv", *TRAIN[4:], "--target", "grows", "--val-split", 0.2]
    abele(*command, "--epochs", 3, "--categorical", "soil", "--categorical", "grows")
    alone = weights()["w"]
    shutil.copy(Path(__file__).with_name("named_gaps.ckpt"), "run.ckpt")
    assert "epoch 1/3" not in abele(*command, "--epochs", 3, *RESUME)
    np.testing.assert_allclose(weights()["w"], alone, atol=1e-6)


def test_any_damage_is_noticed():
    train(*SAVE)
    whole = Path("run.ckpt").read_bytes()
    for at in [0, 12, 16, len(whole) - 1, *random.Random(0).sample(range(len(whole)), 6)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 2]) + whole[at + 1 :]):
            Path("run.ckpt").write_bytes(damaged)
            assert "cannot resume from 'run.ckpt': it is " in refusal(*TRAIN, *RESUME)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PK\3\4 and so on", "not a checkpoint"),
        (HEADER[:12] + struct.pack("<I", 2), "version 2 of the format"),
        (HEADER + struct.pack("<I", 2**32 - 1), "runs past its end"),
        (HEADER + struct.pack("<III", 0, 1, 2**32 - 1), "runs past its end"),
        (HEADER + record("big\n", 1, [2**40]), "'big ' runs past its end"),
        (HEADER + record("a", 1, 65 * [0]), "'a' has 65 axes"),
        (HEADER + record("a", 1, [2**62, 2**62]), "cannot resume"),
        (HEADER + record("a", 1, [-1]), "cannot resume"),
        (HEADER + record("a", 0, []), "cannot resume"),
        (HEADER + record("a", 99, []), "99"),
        (HEADER + record("a", 1, [0]) * 2, "twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_sizes_are_checked_even_if_the_checksum_is_right(content, message):
    Path("run.ckpt").write_bytes(sealed(content))
    assert message in refusal(*TRAIN, *RESUME)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("state/w", np.zeros((3, 4), "f4"), "its 'w' is not FLOAT [4, 3]"),
        ("state/other", np.zeros(1, "f4"), "'other', which this run does not train with"),
        ("setting/future", np.ones(1, "u1"), "'future', which this Abele lacks"),
        ("earlier-epochs", np.array(-1), "damaged"),
        ("history/curve", np.zeros((0, 8)), "impossible"),
        ("history/curve", np.zeros((1, 8)), "impossible"),
        ("history/epochs", np.zeros((2**40, 0)), "damaged"),
        ("history/epochs", np.ones((1, 8)), "impossible"),
        (
            "history/curve",
            np.outer([1.0, 2.0], 7 * [1] + [2**59]),
            "the count",
        ),
        ("history/epoch-so-far", np.full((1, 5), 3.0), "impossible"),
        ("history/epoch-so-far", np.full((1, 5), np.nan), "damaged"),
    ],
)
def test_records_that_make_no_sense_are_refused(name, value, message):
    train(*SAVE)
    write_records(read_records() | {name: value})
    assert message in refusal(*TRAIN, *RESUME)
