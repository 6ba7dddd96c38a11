"""Where ./dev gets its packages. It runs from a copy, and its installers are stand-ins."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def dev(tmp_path):
    """Runs ./dev on a machine with these installers, each of which says its name and fails."""
    for name in ["dev", "environment.yml", "tools/packages.sh"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / name)
    programs = tmp_path / "bin"
    programs.mkdir()
    for name in ["bash", "cmp", "dirname", "env", "realpath", "rm"]:
        (programs / name).symlink_to(shutil.which(name))

    def run(*words, installers):
        for name in installers:
            body = '[ "$1" = env ] && exec "$@"; :' if name == "sudo" else f"echo {name}; exit 1"
            (programs / name).write_text(f"#!/bin/sh\n{body}\n")
            (programs / name).chmod(0o755)
        return subprocess.run(
            [tmp_path / "dev", *words], env={"PATH": programs}, capture_output=True, text=True
        )

    return run


def test_it_prefers_apt(dev):
    assert dev("demo", installers=["apt-get", "sudo", "conda"]).stdout == "apt-get\n"


def test_the_flag_chooses_conda(dev):
    assert dev("--conda", "demo", installers=["apt-get", "sudo", "conda"]).stdout == "conda\n"


@pytest.mark.parametrize("installer", ["micromamba", "mamba", "conda"])
def test_it_takes_conda_where_there_is_no_apt(dev, installer):
    done = dev("demo", installers=[installer])
    assert done.stdout == f"{installer}\n"
    assert "using --conda" in done.stderr


def test_it_says_what_to_install_where_there_is_neither(dev):
    done = dev("demo", installers=[])
    assert done.returncode == 1
    assert "need micromamba, mamba or conda" in done.stderr
