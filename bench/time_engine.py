"""Times one engine on one exported workload, in a process of its own, and prints JSON.

Each engine imports its packages itself, so that memory and start-up are its own.
"""

import json
import runpy
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CHECKED_STEPS = 5
SECONDS = 2.0

Array = NDArray[Any]
Spec = dict[str, Any]
Step = Callable[[int], float]  # Runs on batch i; returns the loss, or a digest of the output.


def digest(output: Array) -> float:
    return float(np.abs(output).mean())


def pytorch(spec: Spec, xs: Array, ys: Array, tuned: bool, compiled: bool) -> Step:
    import torch

    model, _, _ = runpy.run_path(spec["workloads"])["WORKLOADS"][spec["name"]].build()
    batches = [(torch.from_numpy(x), torch.from_numpy(y)) for x, y in zip(xs, ys, strict=True)]
    if tuned and xs[0].ndim == 4:
        model = model.to(memory_format=torch.channels_last)
        batches = [(x.contiguous(memory_format=torch.channels_last), y) for x, y in batches]
    if spec["optimizer"] == "adam":
        optimizer = torch.optim.Adam(model.parameters(), 0.001, fused=tuned or None)
    else:
        optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9, fused=tuned or None)
    forward = torch.compile(model) if compiled else model

    def step(i: int) -> float:
        optimizer.zero_grad()
        loss = forward(*batches[i])
        loss.backward()
        optimizer.step()
        return float(loss.item())

    return step


def onnxruntime(spec: Spec, xs: Array, _: Array) -> Step:
    import onnxruntime as ort

    session = ort.InferenceSession(spec["infer"], providers=["CPUExecutionProvider"])
    return lambda i: digest(session.run(None, {"x": xs[i]})[0])


def abele(spec: Spec, xs: Array, ys: Array, training: bool) -> Step:
    import popart

    device = popart.DeviceManager().createCpuDevice()
    output = "loss" if training else "logits"
    flow = popart.DataFlow(1, {output: popart.AnchorReturnType("All")})
    optimizer: popart.Optimizer
    session: popart.Session
    if training:
        if spec["optimizer"] == "adam":
            optimizer = popart.Adam(
                {"defaultLearningRate": (0.001, True), "defaultEps": (1e-8, True)}
            )
        else:
            optimizer = popart.SGD(
                {"defaultLearningRate": (0.01, True), "defaultMomentum": (0.9, True)}
            )
        session = popart.TrainingSession(spec["train"], flow, output, optimizer, device)
    else:
        session = popart.InferenceSession(spec["infer"], flow, device)
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()
    feeds = [{"x": x, "y": y} if training else {"x": x} for x, y in zip(xs, ys, strict=True)]
    ios = [popart.PyStepIO(feed, anchors) for feed in feeds]

    def step(i: int) -> float:
        session.run(ios[i])
        return digest(anchors[output])

    return step


ENGINES: dict[str, Callable[..., Step]] = {
    "pytorch": partial(pytorch, tuned=False, compiled=False),
    "pytorch-tuned": partial(pytorch, tuned=True, compiled=False),
    "pytorch-compiled": partial(pytorch, tuned=True, compiled=True),
    "abele": partial(abele, training=True),
    "abele-one-thread": partial(abele, training=True),
    "onnxruntime": onnxruntime,
    "abele-inference": partial(abele, training=False),
}


def peak_megabytes() -> float:
    # Not getrusage: its figure starts from that of the process that launched this one.
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def main(engine: str, spec_file: str) -> None:
    spec = json.loads(Path(spec_file).read_text())
    with np.load(spec["data"]) as data:
        xs, ys = (np.stack(np.split(data[name], spec["batches"])) for name in "xy")
    start = time.perf_counter()
    step = ENGINES[engine](spec, xs, ys)
    values = [step(0)]
    first = time.perf_counter() - start
    values += [step(i) for i in range(1, CHECKED_STEPS)]
    times: list[float] = []
    while sum(times) < SECONDS or len(times) < 5:
        start = time.perf_counter()
        step(len(times) % len(xs))
        times.append(time.perf_counter() - start)
    result = {"ms": statistics.median(times) * 1e3, "first_s": first, "mb": peak_megabytes()}
    print(json.dumps({**result, "values": values}))


if __name__ == "__main__":
    main(*sys.argv[1:])
