"""Gathers the licences of all that went into a wheel."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from libraries import output_of

NOTICE = """\
Abele's own licence is in LICENSE. It carries, or was compiled with, the packages below. Their
licences are in the folders of their names, and some of those add to GPL-3.0.

Each carried library is a file of its own. tools/wheel in Abele's source changed the names of its
file and its symbols, and the paths in it, and can build Abele with another version of it. Each of
conda-forge's packages holds its recipe, which names its source.
"""


def headers_used(build: Path) -> set[Path]:
    """Some libraries are nothing but headers."""
    listed = re.findall(r"^    (.+)$", output_of("ninja", "-C", build, "-t", "deps"), re.MULTILINE)
    return {(build / header).resolve() for header in set(listed)}


def texts_of(package: dict[str, Any]) -> Path:
    return Path(package["extracted_package_dir"], "info", "licenses")


def copy_licences(used: set[Path], prefix: Path, out: Path) -> None:
    """Of each package that one of these files belongs to, other than the compiler's headers."""
    packages = [json.loads(path.read_text()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    lines = []
    for package in packages:
        files = [file for file in package["files"] if not file.startswith("lib/gcc/")]
        if used.isdisjoint(prefix / file for file in files if file.startswith(("include", "lib"))):
            continue
        # GCC's packages install theirs, and the others leave them in conda's cache.
        installed = [prefix / file for file in files if file.startswith("share/licenses/")]
        texts = installed[0].parent if installed else texts_of(package)
        if not texts.is_dir():
            raise SystemExit(f"wheel: {texts} is missing; delete {prefix} and build again")
        shutil.copytree(texts, out / package["name"])
        lines.append("{name} {version} ({build}, from conda-forge): {license}".format(**package))

    # libstdc++'s package lacks this text.
    [binutils] = (package for package in packages if package["name"].startswith("binutils_impl"))
    shutil.copyfile(texts_of(binutils) / "COPYING3", out / "GPL-3.0")

    [header] = (path for path in used if path.match("pybind11/include/pybind11/pybind11.h"))
    [record] = header.parents[3].glob("pybind11-*.dist-info")
    shutil.copytree(record / "licenses", out / "pybind11")
    lines.append(f"{record.stem.replace('-', ' ')} (from PyPI): BSD-3-Clause")
    (out / "NOTICE").write_text("\n".join([NOTICE, *lines, ""]))
