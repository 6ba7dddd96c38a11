"""Programs of a user's own, built against an installed tree that has been moved."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples" / "digits" / "test.npz"

TRAINS = """
#include <abele/trainer.hpp>
#include <popart/builder.hpp>

int main(int, char** words) {
  abele::Trainer trainer(abele::OnnxModel::load(words[1]));
  const auto epochs = trainer.train(abele::Dataset::load(words[2]), 3);
  return epochs.back().training.loss < epochs.front().training.loss ? 0 : 1;
}
"""


def run(*words, **variables):
    done = subprocess.run(
        list(map(str, words)), env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    build = Path(shutil.which("abele")).parents[1]
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def libraries(prefix):
    return next(prefix.rglob("libabele.so")).parent


@pytest.fixture
def model(prefix, tmp_path):
    run(prefix / "bin" / "abele", "new", "mlp", "--data", DIGITS, "--out", tmp_path / "model.onnx")
    (tmp_path / "main.cpp").write_text(TRAINS)
    return tmp_path / "model.onnx"


def test_the_command_uses_the_installed_library(prefix):
    assert str(prefix) in run("ldd", prefix / "bin" / "abele")


def test_find_package(prefix, model, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(Mine CXX)
        find_package(Abele 0.1 REQUIRED)
        add_executable(mine main.cpp)
        target_link_libraries(mine Abele::abele)
    """)
    build = tmp_path / "build"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    run(build / "mine", model, DIGITS)


def test_pkg_config(libraries, model, tmp_path):
    flags = run(
        "pkg-config", "--cflags", "--libs", "abele", PKG_CONFIG_PATH=str(libraries / "pkgconfig")
    )
    assert str(ROOT) not in flags
    run("c++", "-std=c++17", tmp_path / "main.cpp", *shlex.split(flags), "-o", tmp_path / "mine")
    run(tmp_path / "mine", model, DIGITS)


def test_a_program_for_the_ipu_with_its_codelets(prefix, libraries, tmp_path):
    heat, program, package = ROOT / "examples" / "heat", tmp_path / "heat", tmp_path / "stencil.gp"
    places = {"XDG_CACHE_HOME": str(tmp_path), "LD_LIBRARY_PATH": str(libraries)}
    run(prefix / "bin" / "popc", "-O2", heat / "stencil.codelet", "-o", package, **places)
    run(
        *("c++", "-std=c++17", heat / "main.cpp", f"-I{prefix}/include", f"-L{libraries}"),
        *("-lpoplar", "-lpopops", "-lpoputil", "-o", program),
    )
    run(program, package, **places)
