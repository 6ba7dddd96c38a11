"""Whole fine-tuning jobs, in Abele and in PyTorch, with the losses checked.

On text, "pytorch-sorted" is what an expert would write: it cuts most of the padding away.
"""

import argparse
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from time_job import build
from turns import PEER_MALLOC, Engine, summarise, take_turns

FIGURES = {
    "plain": ("step against plain PyTorch", "--plain"),
    "ms": ("step against the best peer", "--step"),
    "first_s": ("first pass against the best peer", "--first-pass"),
    "mb": ("memory against the best peer", "--memory"),
}


def export(jobs: str, name: str, precision: str, folder: Path) -> Path:
    """Writes the model, unless it is there, and a file with the rest that an engine needs."""
    job, net, batches = build(jobs, name)
    inputs = {key: value for key, value in batches[0].items() if key != "labels"}
    model = folder / f"{name}.onnx"
    if not model.exists():
        axes = {0: "batch", 1: "length"} if "input_ids" in inputs else {0: "batch"}
        how: dict[str, Any]
        if "input_ids" in inputs:
            how = {"dynamic_shapes": dict.fromkeys(inputs, axes), "verbose": False}
        else:
            how = {
                "dynamo": False,
                "dynamic_axes": dict.fromkeys(inputs, axes),
                "training": torch.onnx.TrainingMode.PRESERVE,
                "do_constant_folding": False,
                "keep_initializers_as_inputs": True,  # Or equal biases are merged.
            }
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(net, tuple(inputs.values()), model, input_names=[*inputs], **how)
    arrays = [{key: value.numpy() for key, value in batch.items()} for batch in batches]
    spec = {"jobs": jobs, "name": name, "model": str(model), "batches": arrays}
    spec |= {"lora": job.lora, "precision": precision}
    (spec_file := folder / f"{name}.pickle").write_bytes(pickle.dumps(spec))
    return spec_file


def compare(args: argparse.Namespace, spec_file: Path) -> dict[str, float]:
    """Prints a row per engine, and returns Abele's lead in each figure."""
    spec = pickle.loads(spec_file.read_bytes())
    tolerance = 5e-3 if spec["precision"] == "f32" else 3e-2
    peers = ["pytorch"]
    peers += ["pytorch-sorted"] if "attention_mask" in spec["batches"][0] else []
    peers += ["pytorch-compiled"] if args.compiled else []
    engines = [Engine(peer, sys.executable, PEER_MALLOC) for peer in peers]
    engines += [Engine("abele", args.abele)] if args.abele else []
    results = take_turns("time_job.py", engines, spec_file, args.rounds or 1)
    for engine, got in results.items():
        expected = results["pytorch"]
        # Adapters start from each engine's own random numbers, so later losses agree less well.
        right = np.allclose(got["losses"][:2], expected["losses"][:2], rtol=tolerance)
        if not (right and np.allclose(got["again"], expected["again"], rtol=0.1)):
            sys.exit(f"{engine} is wrong on {spec_file.stem}: {got}, expected {expected}")
        row = "{ms:.0f} | {first_s:.1f} | {mb:.0f}".format(**got)
        print(f"| {spec_file.stem} | {engine} | {row} |", flush=True)
    if not args.abele:
        return {}
    ours = results["abele"]
    best = {
        key: min(results[peer][key] for peer in peers) / ours[key]
        for key in ("ms", "first_s", "mb")
    }
    return best | {"plain": results["pytorch"]["ms"] / ours["ms"]}


def run(args: argparse.Namespace, names: list[str], folder: Path) -> list[str]:
    """Prints the table, and returns the leads that fall short."""
    print("| job | engine | ms per step | s from import to the end of the first pass | peak MB |")
    print("|---|---|---|---|---|")
    leads = {
        name: compare(args, export(str(args.jobs), name, args.precision, folder)) for name in names
    }
    short = []
    for key, (figure, _) in FIGURES.items() if args.abele else ():
        ratios = {name: lead[key] for name, lead in leads.items()}
        summarise(figure, ratios)
        short += [
            f"{name} {r:.2f} in {figure}" for name, r in ratios.items() if r < vars(args)[key]
        ]
    return short
