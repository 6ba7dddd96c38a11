"""Makes a wheel that links to conda's libraries carry them, and cuts the command's archive from it.

It runs in the environment that the wheel was built in.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from pathlib import Path

from libraries import isolate, output_of
from licences import copy_licences, headers_used

PREFIX = Path(sys.prefix).resolve()


def unpack(wheel: Path, folder: Path) -> Path:
    output_of("wheel", "unpack", wheel, "--dest", folder)
    [tree] = folder.iterdir()
    return tree


def licences_in(tree: Path) -> Path:
    [folder] = tree.glob("*.dist-info/licenses")
    return folder


def repair(plain: Path, build: Path, glibc: str, scratch: Path) -> Path:
    tree, copies = unpack(plain, scratch / "plain"), scratch / "libraries"
    carried = isolate(tree, PREFIX, copies)
    copy_licences(carried | headers_used(build), PREFIX, licences_in(tree))
    output_of("wheel", "pack", tree, "--dest-dir", scratch)

    tag = f"manylinux_{glibc.replace('.', '_')}_{platform.machine()}"
    output_of(
        *("env", f"LD_LIBRARY_PATH={copies}", "auditwheel", "repair", "--plat", tag),
        *("--only-plat", "--lib-sdir", "/lib", "--wheel-dir", scratch / "repaired"),
        *scratch.glob("*.whl"),
    )
    [wheel] = (scratch / "repaired").iterdir()
    return wheel


def write_archive(wheel: Path, out: Path, scratch: Path) -> None:
    tree = unpack(wheel, scratch / "final")
    top = scratch / f"{tree.name}-linux-{platform.machine()}"
    top.mkdir()
    for part in ["bin", "include", "lib"]:
        (tree / "abele" / part).rename(top / part)
    licences_in(tree).rename(top / "licenses")
    archive = out / f"{top.name}.tar.gz"
    output_of("tar", "-czf", archive, "--owner=0", "--group=0", "-C", scratch, top.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--build", type=Path, required=True, help="the folder that Ninja built in")
    parser.add_argument("--glibc", required=True, help="the oldest that it must run on")
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()

    os.umask(0o022)
    given.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        wheel = repair(given.wheel, given.build, given.glibc, Path(scratch))
        write_archive(wheel, given.out, Path(scratch))
        shutil.copy(wheel, given.out)


if __name__ == "__main__":
    main()
