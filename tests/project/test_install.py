"""Each way to take Abele, as far as that needs no second build."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).parents[2]
BUILD = Path(shutil.which("abele")).parents[1]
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
    """An installed tree that has been moved."""
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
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


def test_what_a_wheel_holds(tmp_path):
    site, model = tmp_path / "site", tmp_path / "model.onnx"
    run("cmake", "--install", BUILD, "--component", "python", "--prefix", site)

    def python(*words):
        return run(sys.executable, *words, PYTHONPATH=str(site))

    def command(name, *words):
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        script = f"import pkgutil; pkgutil.resolve_name({project['scripts'][name]!r})()"
        return python("-c", script, *words)

    command("abele", "new", "mlp", "--data", DIGITS, "--out", model)
    assert command("popc", "--version").startswith("popc")
    loaded = python(
        "-c",
        f"import abele, popart; abele.Trainer({str(model)!r}).train({str(DIGITS)!r});"
        "print(open('/proc/self/maps').read())",
    )
    library = next(site.rglob("libabele.so"))
    assert str(library) in loaded
    assert str(BUILD / "lib") not in loaded
    assert library.with_name("libabele_mpi.so").exists() == (BUILD / "lib/libabele_mpi.so").exists()
    flags = run(
        "pkg-config", "--cflags", "abele", PKG_CONFIG_PATH=str(library.parent / "pkgconfig")
    )
    assert Path(shlex.split(flags)[0].removeprefix("-I"), "popart/builder.gen.hpp").exists()


@pytest.mark.skipif(BUILD.name != "default", reason="only the default build is Debian's")
def test_the_debian_package_declares_its_libraries_and_not_mpi(tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    [package] = tmp_path.glob("abele_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    assert "libhwy" in depends
    assert "mpi" not in depends
    assert "./usr/bin/abele" in run("dpkg-deb", "--contents", package).split()


def test_a_project_that_fetches_abele_keeps_its_own_settings(tmp_path):
    (tmp_path / "main.cpp").write_text(TRAINS)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(Mine CXX)
        set(CMAKE_CXX_VISIBILITY_PRESET hidden)
        set(CMAKE_COMPILE_WARNING_AS_ERROR ON)
        set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
        enable_testing()
        include(FetchContent)
        FetchContent_Declare(Abele SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(Abele)
        add_executable(mine main.cpp)
        target_link_libraries(mine Abele::abele)
    """)
    build, no_mpi = tmp_path / "build", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", build, no_mpi, CXXFLAGS="")
    commands = json.loads((build / "compile_commands.json").read_text())
    flags = {Path(each["file"]): set(shlex.split(each["command"])) for each in commands}
    ours, theirs = {"-O2", "-Wall", "-ffp-contract=off"}, {"-Werror", "-fvisibility=hidden"}
    assert (
        flags[next(file for file in flags if file.match("src/cpu/*.cpp"))] & (ours | theirs) == ours
    )
    assert flags[tmp_path / "main.cpp"] & (ours | theirs) == theirs

    assert "Total Tests: 0" in run("ctest", "--test-dir", build, "--show-only")
    run("cmake", "--install", build, "--prefix", tmp_path / "installed")
    assert not (tmp_path / "installed").exists()
