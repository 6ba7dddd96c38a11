"""Seeds a fuzzer's corpus, and runs it. Flags after the target go to libFuzzer."""

import argparse
import os
from pathlib import Path

from seeds import SEEDS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build" / "asan")
    parser.add_argument("target", choices=SEEDS)
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    target: str = arguments.target

    folder = arguments.build / "fuzz" / target
    corpus = folder / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(SEEDS[target]()):
        (corpus / f"seed{index}").write_bytes(seed)

    # The readers of data share a program.
    name = target if Path(__file__).with_name(f"{target}.cpp").exists() else "data"
    program = arguments.build / "bin" / f"fuzz_{name}"
    words = [f"--target={target}", f"--corpus={corpus}", f"-artifact_prefix={folder}/"]
    words += ["-timeout=25", "-print_final_stats=1", *arguments.flags]
    # Given files, libFuzzer runs those and ends.
    if all(flag.startswith("-") for flag in arguments.flags):
        words.append(str(corpus))
    os.environ.setdefault("ABELE_LOG", "off")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1")
    os.execv(program, [str(program), *words])


if __name__ == "__main__":
    main()
