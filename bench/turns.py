"""Runs engines in turns, each in a process of its own."""

import json
import os
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
# Keeps glibc from returning large blocks to the kernel, which costs PyTorch up to a fifth.
PEER_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


@dataclass(frozen=True)
class Engine:
    name: str
    python: str
    environment: dict[str, str] = field(default_factory=dict)

    def measure(self, script: str, spec_file: Path) -> Any:
        command = [self.python, str(HERE / script), self.name, str(spec_file)]
        env = {**os.environ, **self.environment}
        done = subprocess.run(command, env=env, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr}\n{self.name} failed on {spec_file.stem}")
        return json.loads(done.stdout.splitlines()[-1])


def take_turns(script: str, engines: list[Engine], spec_file: Path, rounds: int) -> dict[str, Any]:
    """By engine: the results of its first round, with the median of each figure."""
    runs = [{e.name: e.measure(script, spec_file) for e in engines} for _ in range(rounds)]
    return {
        name: first
        | {
            key: statistics.median(run[name][key] for run in runs)
            for key in ("ms", "first_s", "mb")
        }
        for name, first in runs[0].items()
    }


def summarise(title: str, ratios: dict[str, float]) -> float:
    """Prints the ratios, and returns their geometric mean."""
    mean = statistics.geometric_mean(ratios.values())
    each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in ratios.items())
    print(f"{title}: geometric mean {mean:.2f} ({each})")
    return mean
