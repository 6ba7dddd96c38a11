import contextlib
import os
import pty
import re
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from command import TRAIN, abele, folder_contents, save_data, save_linear, train

FIGURES = r"loss \d\.\d{4}  accuracy [\d.]+%"


@pytest.fixture(autouse=True)
def _good_files(_in_empty_folder):
    save_linear()
    save_data()


def test_version_and_help():
    assert re.fullmatch(r"abele \d+\.\d+\.\d+\n", abele("--version"))
    assert re.search(r"train .+\n +eval .+\n +run .+", abele("--help"))
    assert "--optimizer" in abele("train", "--help")


def test_a_pipe_gets_plain_lines():
    epoch = rf"epoch \d/2  {FIGURES}  val [\d.]+ [\d.]+%  [\d.]+ samples/s\n"
    text = train("--epochs", 2, "--batch", 4, "--val", "data.npz")
    assert re.fullmatch(rf"training 2 weights.+\n({epoch}){{2}}wrote trained.onnx\n", text)


@pytest.mark.parametrize(("columns", "has_bar"), [(80, True), (40, False)])
def test_a_terminal_gets_a_bar_that_fits(columns, has_bar):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    command = ["abele", *TRAIN, "--batch", "5"]
    subprocess.run(command, stdout=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    output = b""
    with contextlib.suppress(OSError):  # This is how a terminal ends.
        while chunk := os.read(ours, 4096):
            output += chunk
    os.close(ours)

    _, halfway, finished, *_ = output.decode().split("\r\x1b[K")
    bar = rf"epoch 1/1  █+░+  50%  {FIGURES}  [\d.]+ samples/s"
    assert len(halfway) < columns
    assert bool(re.fullmatch(bar, halfway)) == has_bar
    assert finished.startswith("epoch 1/1  loss")


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_files_as_they_were(interrupt):
    train()
    before = folder_contents()
    with subprocess.Popen(
        ["abele", *TRAIN, "--epochs", "1000000000"],
        stdout=subprocess.PIPE,
        # A test run in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(interrupt)
        assert process.wait(timeout=60) == -interrupt
    Path("trained.onnx.resume").unlink(missing_ok=True)  # If a step was finished.
    assert folder_contents() == before
