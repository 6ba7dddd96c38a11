"""Times one engine on one exported job, in a process of its own, and prints JSON.

It makes two passes over the job's batches. The first counts from the import, so it includes loading
and every compilation. The second is the steady state.
"""

import json
import pickle
import runpy
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from time_engine import Array, Spec, peak_megabytes

RATE = 1e-4

Batch = dict[str, Array]
Step = Callable[[Batch], float]


def build(jobs: str, name: str) -> tuple[Any, Any, list[dict[str, Any]]]:
    """The job, its net with batch norms training and dropout off, and its batches."""
    import torch

    job = runpy.run_path(jobs)["JOBS"][name]
    net, batches = job.build()
    net.eval()
    for module in net.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.training = True
    return job, net, batches


def by_length(batch: Batch, parts: int) -> list[Batch]:
    """The rows in order of length, in equal parts that are each cut to their longest."""
    lengths = batch["attention_mask"].sum(1)
    return [
        {
            key: (v[rows, : lengths[rows].max()] if v.ndim > 1 else v[rows])
            for key, v in batch.items()
        }
        for rows in np.array_split(np.argsort(lengths), parts)
    ]


def pytorch(spec: Spec, compiled: bool = False, parts: int = 1) -> Step:
    import torch

    _, net, _ = build(spec["jobs"], spec["name"])
    if spec["lora"]:
        from peft import LoraConfig, get_peft_model

        rank = spec["lora"]
        config = LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear")
        net.body = get_peft_model(net.body, config).base_model.model
    net = net.to(memory_format=torch.channels_last)
    trained = [weight for weight in net.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(trained, RATE, fused=True)
    forward = torch.compile(net) if compiled else net

    def backward(part: Batch, terms: int) -> float:
        *inputs, labels = map(torch.from_numpy, part.values())
        inputs = [x.to(memory_format=torch.channels_last) if x.ndim == 4 else x for x in inputs]
        with torch.autocast("cpu", torch.bfloat16, enabled=spec["precision"] == "bf16"):
            scores = forward(*inputs).flatten(0, -2).float()
        loss = torch.nn.functional.cross_entropy(scores, labels.flatten(), reduction="sum") / terms
        loss.backward()
        return float(loss.item())

    def step(batch: Batch) -> float:
        optimizer.zero_grad()
        terms = int((batch["labels"] >= 0).sum())
        loss = sum(backward(p, terms) for p in (by_length(batch, parts) if parts > 1 else [batch]))
        optimizer.step()
        return loss

    return step


def abele(spec: Spec) -> Step:
    import abele

    adapters: dict[str, Any] = {"lora": spec["lora"]} if spec["lora"] else {}
    options: dict[str, Any] = {"optimizer": "adam", "lr": RATE, "precision": spec["precision"]}
    trainer = abele.Trainer(spec["model"], **options, **adapters)
    return lambda batch: trainer.train_batch(batch).loss


ENGINES: dict[str, Callable[[Spec], Step]] = {
    "pytorch": pytorch,
    "pytorch-sorted": partial(pytorch, parts=4),
    "pytorch-compiled": partial(pytorch, compiled=True),
    "abele": abele,
}


def main(engine: str, spec_file: str) -> None:
    spec = pickle.loads(Path(spec_file).read_bytes())
    start = time.perf_counter()
    step = ENGINES[engine](spec)
    losses = [step(batch) for batch in spec["batches"]]
    middle = time.perf_counter()
    again = [step(batch) for batch in spec["batches"]]
    steady = (time.perf_counter() - middle) / len(again)
    figures = {"ms": steady * 1e3, "first_s": middle - start, "mb": peak_megabytes()}
    print(json.dumps(figures | {"losses": losses, "again": again}))


if __name__ == "__main__":
    main(*sys.argv[1:])
