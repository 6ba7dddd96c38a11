"""Debian's packages, conda-forge's and those for AArch64 name the same libraries."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Where the names differ in more than "lib" and "-dev".
ON_CONDA = {
    "dw": "elfutils",
    "jpeg": "jpeg-turbo",
    "nlohmann-json3": "nlohmann_json",
    "webp": "webp-base",
    "zlib1g": "zlib",
}
# Modules that are loaded on use. A wheel carries none of them.
OPTIONAL = {"openmpi"}


def bare(package):
    return re.sub(r"^lib|-dev$|[<>=].*", "", package)


def on_debian(script, array):
    words = re.search(rf"^{array}=\((.*?)\)", (ROOT / script).read_text(), re.M | re.S)[1].split()
    names = (bare(word) for word in words if word.endswith("-dev"))
    return {ON_CONDA.get(name, name) for name in names}


def on_conda():
    """The libraries that wheels are built with, and all the packages."""
    text = (ROOT / "environment.yml").read_text().partition("dependencies:")[2]
    _tools, libraries = text.partition("# `./dev wheel`")[0].strip().split("\n\n")
    return (set(map(bare, re.findall(r"^ *- (\S+)", part, re.M))) for part in (libraries, text))


PRODUCT = on_debian("tools/packages.sh", "product_packages")


def test_conda_has_each_of_debians_libraries():
    _, everything = on_conda()
    assert PRODUCT - everything == set()


def test_a_wheel_is_built_with_just_those_that_are_not_optional():
    in_wheel, _ = on_conda()
    assert in_wheel - {"lzma-devel"} == PRODUCT - OPTIONAL


def test_the_cross_build_has_them():
    headers_only = {"cli11", "nlohmann_json"}
    assert PRODUCT - OPTIONAL - headers_only - on_debian("tools/aarch64", "libraries") == set()
