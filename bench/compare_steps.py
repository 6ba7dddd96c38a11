"""Single steps of small models, with the results checked.

Training is compared with PyTorch's fastest mode on each workload, inference with ONNX Runtime.
"""

import argparse
import json
import runpy
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from turns import PEER_MALLOC, Engine, summarise, take_turns

TRAINING = ["pytorch", "pytorch-tuned", "pytorch-compiled"], "abele"
INFERENCE = ["onnxruntime"], "abele-inference"
SCALING = ["abele-one-thread"], "abele"
ENVIRONMENTS = {
    "pytorch-tuned": PEER_MALLOC,
    "pytorch-compiled": PEER_MALLOC,
    "abele-one-thread": {"OMP_NUM_THREADS": "1"},
}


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


def compare(engines: list[Engine], spec_file: Path, rounds: int) -> dict[str, float]:
    """Prints a row per engine and returns each one's milliseconds per step."""
    results = take_turns("time_engine.py", engines, spec_file, rounds)
    expected = results[engines[0].name]["values"]
    for engine, got in results.items():
        if not np.allclose(got["values"], expected, rtol=2e-3):
            sys.exit(f"{engine} is wrong on {spec_file.stem}: {got['values']}, expected {expected}")
        row = "{ms:.2f} | {first_s:.2f} | {mb:.0f}".format(**got)
        print(f"| {spec_file.stem} | {engine} | {row} |", flush=True)
    return {engine: got["ms"] for engine, got in results.items()}


def run(args: argparse.Namespace, names: list[str], folder: Path) -> list[str]:
    """Prints the table, and returns the speed-ups that fall short."""
    peers, ours = SCALING if args.scaling else INFERENCE if args.inference else TRAINING
    pythons = dict.fromkeys(peers, args.abele if args.scaling else sys.executable)
    if args.abele:
        pythons[ours] = args.abele
    engines = [Engine(name, python, ENVIRONMENTS.get(name, {})) for name, python in pythons.items()]
    print("| workload | engine | ms per step | s from import to first result | peak MB |")
    print("|---|---|---|---|---|")
    times = {
        name: compare(engines, export(args.workloads, name, folder), args.rounds or 3)
        for name in names
    }
    if not args.abele:
        return []
    speedups = {name: min(ms[peer] for peer in peers) / ms[ours] for name, ms in times.items()}
    mean = summarise("speed-up over the fastest peer", speedups)
    short = [f"{name} {ratio:.2f}" for name, ratio in speedups.items() if ratio < args.each]
    return short + ([f"the mean speed-up {mean:.2f}"] if mean < args.mean else [])
