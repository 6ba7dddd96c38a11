"""Abele beside its peers on the same models, in turns, with the results checked.

Training is compared with PyTorch's fastest mode on each workload, inference with ONNX Runtime.
Run it with a Python that has torch, onnx and onnxruntime.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

HERE = Path(__file__).parent
TRAINING = ["pytorch", "pytorch-tuned", "pytorch-compiled"], "abele"
INFERENCE = ["onnxruntime"], "abele-inference"
SCALING = ["abele-one-thread"], "abele"
# Keeps glibc from returning large blocks to the kernel, which costs PyTorch up to a fifth.
PEER_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def export(workloads: Path, name: str, folder: Path) -> Path:
    """Writes the workload's two models and its data; returns the file that names them."""
    workload = runpy.run_path(str(workloads))["WORKLOADS"][name]
    model, xs, ys = workload.build()
    files = {"train": "train.onnx", "infer": "infer.onnx", "data": "npz"}
    spec = {key: str(folder / f"{name}.{suffix}") for key, suffix in files.items()}
    np.savez(spec["data"], x=xs.flatten(0, 1).numpy(), y=ys.flatten(0, 1).numpy())
    common = {"opset_version": 17, "dynamo": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.net, (xs[0],), spec["infer"], input_names=["x"], output_names=["logits"], **common
        )
        torch.onnx.export(
            model,
            (xs[0], ys[0]),
            spec["train"],
            input_names=["x", "y"],
            output_names=["loss"],
            training=torch.onnx.TrainingMode.TRAINING,
            do_constant_folding=False,
            **common,
        )
    about = {"workloads": str(workloads), "name": name, "optimizer": workload.optimizer}
    spec_file = folder / f"{name}.json"
    spec_file.write_text(json.dumps({**spec, **about, "batches": len(xs)}))
    return spec_file


def measure(python: str, engine: str, spec_file: Path) -> Any:
    tuned = engine in ("pytorch-tuned", "pytorch-compiled")
    command = [python, str(HERE / "time_engine.py"), engine, str(spec_file)]
    env = {**os.environ, **(PEER_MALLOC if tuned else {})}
    if engine == "abele-one-thread":
        env["OMP_NUM_THREADS"] = "1"
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}\n{engine} failed on {spec_file.stem}")
    return json.loads(done.stdout.splitlines()[-1])


def compare(pythons: dict[str, str], spec_file: Path, rounds: int) -> dict[str, float]:
    """Prints a row per engine and returns each one's milliseconds per step."""
    runs = [{e: measure(p, e, spec_file) for e, p in pythons.items()} for _ in range(rounds)]
    expected = next(iter(runs[0].values()))["values"]
    milliseconds = {}
    for engine in pythons:
        if not np.allclose(got := runs[0][engine]["values"], expected, rtol=2e-3):
            sys.exit(f"{engine} is wrong on {spec_file.stem}: {got}, expected {expected}")
        ms, first, mb = (
            statistics.median(run[engine][key] for run in runs) for key in ("ms", "first_s", "mb")
        )
        print(f"| {spec_file.stem} | {engine} | {ms:.2f} | {first:.2f} | {mb:.0f} |", flush=True)
        milliseconds[engine] = ms
    return milliseconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--abele", help="a Python that imports popart (default: peers only)")
    parser.add_argument("--inference", action="store_true")
    parser.add_argument("--scaling", action="store_true", help="all cores against one")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", type=Path, default=HERE / "workloads.py")
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and data in")
    parser.add_argument("--mean", type=float, default=0, help="fail below this mean speed-up")
    parser.add_argument("--each", type=float, default=0, help="fail below this on any workload")
    args = parser.parse_args()

    peers, ours = SCALING if args.scaling else INFERENCE if args.inference else TRAINING
    pythons = dict.fromkeys(peers, args.abele if args.scaling else sys.executable)
    if args.abele:
        pythons[ours] = args.abele
    print("| workload | engine | ms per step | s from import to first result | peak MB |")
    print("|---|---|---|---|---|")
    speedups = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in args.names or runpy.run_path(str(args.workloads))["WORKLOADS"]:
            ms = compare(pythons, export(args.workloads, name, folder), args.rounds)
            if args.abele:
                speedups[name] = min(ms[peer] for peer in peers) / ms[ours]
    if speedups:
        mean = statistics.geometric_mean(speedups.values())
        each = ", ".join(f"{name} {ratio:.2f}" for name, ratio in speedups.items())
        print(f"speed-up over the fastest peer: geometric mean {mean:.2f} ({each})")
        sys.exit(mean < args.mean or min(speedups.values()) < args.each)


if __name__ == "__main__":
    main()
