"""Each system call of each writer fails in turn, or ends the process. strace does that."""

import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest

import abele

pytestmark = [
    pytest.mark.unsanitized,  # LeakSanitizer does not work under a tracer.
    pytest.mark.skipif(not shutil.which("strace"), reason="this needs strace"),
]

CALLS = "/^(open|write|close|rename|unlink|f(data)?sync|ftruncate|f?chmod|flock)"
FAULTS = ["error=ENOSPC", "error=EIO", "signal=KILL"]
SAVE_AS_PAIR = Path(shutil.which("abele")).parents[1] / "tests" / "faults" / "save_as_pair"
TRAIN = ["abele", "train", "new.onnx", "--data", "data.npz", "--threads", "1", "--out", "w/out"]
RUN = ["abele", "run", "new.onnx", "--data", "data.npz", "--threads", "1", "--out"]


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(size=(8, 20)).astype(np.float32)
    np.savez("data.npz", x=x, labels=np.arange(8) % 3)
    for name, hidden in (("old", 100), ("new", 120)):
        Path(f"{name}.onnx").write_bytes(abele.new_model("mlp", "data.npz", hidden=hidden))
    Path("w").mkdir()


def traced(command, *options):
    words = ["strace", "-y", "-o", "trace", "-e", f"trace={CALLS}", *options, *command]
    return subprocess.run(words, capture_output=True, text=True, timeout=120)


def calls_on_outputs(command):
    """For each call that names the folder w: its name, its count among those, and its line."""
    assert traced(command).returncode == 0
    counts, calls = Counter(), []
    for line in Path("trace").read_text().splitlines():
        name = line.partition("(")[0]
        counts[name] += 1
        if re.search(r'["/]w[/">]', line):
            calls.append((name, counts[name], line))
    return calls


def each_failure(command, fault):
    """Yields each run with one fault, which starts from the folder as it is now."""
    shutil.copytree("w", "before")
    calls = calls_on_outputs(command)
    assert len(calls) > 5
    for name, count, _ in calls:
        shutil.rmtree("w")
        shutil.copytree("before", "w")
        done = traced(command, "-e", f"inject={name}:{fault}:when={count}")
        assert done.returncode in ((-9,) if "KILL" in fault else (0, 1)), done.stderr
        yield done


def succeed(command):
    subprocess.run(command, check=True, capture_output=True)
    return {path.name: path.read_bytes() for path in Path("w").iterdir()}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("name", ["out.npz", "out.csv"])
def test_predictions(name, fault):
    command, path = [*RUN, f"w/{name}"], Path("w", name)
    wanted = succeed(command)
    path.write_text("old")
    for done in each_failure(command, fault):
        assert path.read_bytes() in [wanted[name]] + [b"old"] * (done.returncode != 0)
        assert succeed(command) == wanted


@pytest.mark.parametrize("fault", FAULTS[1:])
@pytest.mark.parametrize("flags", ["--checkpoint-minutes 0", "--checkpoint w/c --resume --log w/l"])
def test_a_run(flags, fault):
    command = [*TRAIN, *flags.split()]
    wanted = succeed(command)
    for path in Path("w").iterdir():
        path.unlink()
    Path("w/out").write_text("old")
    for done in each_failure(command, fault):
        assert Path("w/out").read_bytes() in [wanted["out"]] + [b"old"] * (done.returncode != 0)
        if "epoch 1/1" in done.stdout and "cannot write 'w/out'" in done.stderr:
            assert Path(re.search("saved as '(.*)'", done.stderr)[1]).read_bytes() == wanted["out"]
        again = succeed(command)
        assert (again["out"], set(again)) == (wanted["out"], set(wanted))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_model_and_its_data_file(fault):
    def weights(path):
        return [onnx.numpy_helper.to_array(w).tobytes() for w in onnx.load(path).graph.initializer]

    old, new = weights("old.onnx"), weights("new.onnx")
    succeed([SAVE_AS_PAIR, "old.onnx", "w/out"])
    command = [SAVE_AS_PAIR, "new.onnx", "w/out"]
    for done in each_failure(command, fault):
        assert weights("w/out") in [new] + [old] * (done.returncode != 0)
        assert set(succeed(command)) == {"out", "out.data"}
        assert weights("w/out") == new


def test_a_file_is_synced_before_it_is_renamed_and_its_folder_after():
    succeed([SAVE_AS_PAIR, "old.onnx", "w/out"])
    steps = ""
    for name, _, line in calls_on_outputs([SAVE_AS_PAIR, "new.onnx", "w/out"]):
        if name.startswith("rename"):
            steps += "rename "
        elif name == "fsync":
            steps += "folder " if "/w>" in line else "file "
    assert steps == "file rename folder " * 4
