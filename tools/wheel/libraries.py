"""Keeps the libraries that a wheel carries apart from every other copy of them in a process.

auditwheel gives each file a new name, but that is not enough. It leaves out libstdc++, though
conda-forge's libraries need a newer one than most systems have. And the loader joins symbols of one
name across files: always if they are unique, as many of libstdc++'s and protobuf's are, and
otherwise if one file was loaded globally, as PyTorch loads some. So the symbols get new names too.
"""

import re
import shutil
import subprocess
from pathlib import Path

# Exceptions pass through others' code, so a process must have one unwinder: that of the system's
# libgcc_s. The carried one serves for arithmetic that old ones lack.
UNWINDER = ("_Unwind_", "__gcc_personality_")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def binaries_in(tree: Path) -> list[Path]:
    files = (path for path in sorted(tree.rglob("*")) if path.is_file())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def libraries_of(binaries: list[Path], prefix: Path) -> dict[str, Path]:
    """Those under `prefix` that are loaded with the binaries, by the name that is asked for."""
    found = re.findall(r"^\t(\S+) => (/.*) \(0x", output_of("ldd", *binaries), re.MULTILINE)
    paths = ((name, Path(path).resolve()) for name, path in found)
    return {name: path for name, path in paths if path.is_relative_to(prefix)}


def definitions_in(libraries: list[Path]) -> tuple[set[str], set[str]]:
    """The names of their symbols, and of those symbols' versions."""
    listing = output_of("nm", "-D", "--defined-only", "--without-symbol-versions", *libraries)
    found = re.findall(r"^[0-9a-f]+ (.) (\S+)$", listing, re.MULTILINE)
    versions = {name for kind, name in found if kind == "A"}
    return {name for _, name in found} - versions, versions


def respell(binary: Path, spellings: dict[str, str]) -> None:
    """Each new spelling is as long as the old."""
    contents = binary.read_bytes()
    for old, new in spellings.items():
        contents = contents.replace(old.encode(), new.encode())
    binary.write_bytes(contents)


def isolate(tree: Path, prefix: Path, copies: Path) -> set[Path]:
    """Makes the binaries in `tree` use private `copies` of libraries, and returns the originals."""
    own = binaries_in(tree)
    originals = libraries_of(own, prefix)
    private = {name: copies / name.replace(".so", "_abele.so", 1) for name in originals}
    needs = [word for name, to in private.items() for word in ("--replace-needed", name, to.name)]

    copies.mkdir()
    for name, copy in private.items():
        shutil.copyfile(originals[name], copy)
        output_of("strip", "--strip-unneeded", copy)
        output_of("patchelf", "--set-soname", copy.name, "--set-rpath", "$ORIGIN", copy)

    symbols, versions = definitions_in(list(originals.values()))
    unwinder = {symbol for symbol in symbols if symbol.startswith(UNWINDER)}
    any_version = [word for symbol in unwinder for word in ("--clear-symbol-version", symbol)]
    renames = copies / "symbols.txt"
    renames.write_text("".join(f"{symbol} {symbol}.abele\n" for symbol in symbols - unwinder))
    # auditwheel would take a version such as GLIBCXX_3.4.32 for a demand on the system.
    spellings = {f"{version}\0": f"{version.lower()}\0" for version in versions}
    # conda writes its own place into libraries, for such as OpenSSL's settings.
    spellings[str(prefix)] = "/dev/null".ljust(len(bytes(prefix)), "/")

    for binary in [*own, *private.values()]:
        respell(binary, spellings)
        output_of("patchelf", "--rename-dynamic-symbols", renames, binary)
        output_of("patchelf", *needs, binary)
        if "libgcc_s" in output_of("patchelf", "--print-needed", binary):
            # It goes to the front of the list, and so is searched before the carried one.
            output_of("patchelf", "--add-needed", "libgcc_s.so.1", *any_version, binary)
    return set(originals.values())
