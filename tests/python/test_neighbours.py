"""Python may exit or fork at any time. The programs are in neighbours.py."""

import subprocess
import sys
from pathlib import Path

import pytest

WORK = "train callback generator blocked failing evaluate predict compile session streams"


def program(*words):
    command = [sys.executable, Path(__file__).with_name("neighbours.py"), *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("work", [*WORK.split(), WORK])
def test_python_exits_cleanly_while_daemon_threads_work(work):
    done = program("exit_during", *work.split())
    assert (done.returncode, done.stderr) == (7, "")


@pytest.mark.parametrize(
    "when", ["around_a_run", "during_first_use", "beside_other_threads", "what_another_thread_uses"]
)
def test_a_forked_child_never_waits_for_its_parents_threads(when):
    done = program(f"fork_{when}")
    assert done.returncode == 0, done.stderr[-3000:]
