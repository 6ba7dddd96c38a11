"""Runs clang-tidy on some of a build's sources."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def precompiling_commands(build: Path) -> dict[Path, list[str]]:
    """Clang cannot read GCC's precompiled headers, but takes its own from beside them.

    That saves parsing the same headers for each file.
    """
    commands = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        header = Path(entry["file"]).with_suffix("")
        if header.name == "cmake_pch.hxx":
            words = shlex.split(entry["command"])
            flags = [*words[1 : words.index("-x")], "-w", "-fpch-instantiate-templates"]
            output = Path(f"{header}.pch")
            commands[output] = ["clang++-22", *flags, "-xc++-header", str(header), f"-o{output}"]
    return commands


def units_of(sources: list[str], build: Path) -> list[str]:
    """What the compiler is given for these sources. The build includes most of them in units."""
    including = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        unit = Path(entry["file"])
        if unit.parent.name == "Unity":
            for source in re.findall(r'#include "(.+)"', unit.read_text()):
                including[Path(source).resolve()] = str(unit)
    return list(dict.fromkeys(including.get(Path(source).resolve(), source) for source in sources))


def all_succeed(commands: list[list[str]]) -> bool:
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return not any(list(pool.map(subprocess.call, commands)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("sources", nargs="+")
    arguments = parser.parse_args()

    headers = precompiling_commands(arguments.build)
    tidy = ["clang-tidy-22", "-p", str(arguments.build), "--quiet"]
    checks = [[*tidy, unit] for unit in units_of(arguments.sources, arguments.build)]
    try:
        sys.exit(not (all_succeed(list(headers.values())) and all_succeed(checks)))
    finally:
        # A stale one would fail an editor's clang-tidy.
        for header in headers:
            header.unlink(missing_ok=True)


if __name__ == "__main__":
    main()
