"""Two ranks of one thread each against one such rank, on the same global batch.

It reads a workload that `./dev bench resnet20 --keep FOLDER` has exported.
"""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BATCH = 64
REQUIRED = 1.7


def samples_per_second(workload: Path, ranks: int, epochs: int) -> float:
    """The median over the epochs after the first, which warms the caches."""
    with tempfile.TemporaryDirectory() as folder:
        launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", str(ranks)]
        files = [f"{workload}.train.onnx", f"--data={workload}.npz", f"--out={folder}/out.onnx"]
        flags = f"--loss loss --optimizer sgd --momentum 0.9 --lr 0.01 --batch {BATCH} --threads 1"
        command = [*launcher, "abele", "train", *files, *flags.split(), f"--epochs={epochs}"]
        done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    speeds = re.findall(r"([\d.]+) samples/s", done.stdout)
    return statistics.median(map(float, speeds[1:]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--workload", default="resnet20")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=4)
    arguments = parser.parse_args()
    workload = arguments.folder / arguments.workload

    rounds = [
        [samples_per_second(workload, ranks, arguments.epochs) for ranks in (1, 2)]
        for _ in range(arguments.rounds)
    ]
    one, two = map(statistics.median, zip(*rounds, strict=True))
    for name, speed in {"one rank": one, "two ranks": two}.items():
        print(f"{name:10}{1000 * BATCH / speed:8.1f} ms a step{speed:8.0f} samples/s")
    print(f"{two / one:.2f} times the speed; resnet20 should reach {REQUIRED}")


if __name__ == "__main__":
    main()
