"""How time grows with the number of operators, and memory with the number of steps."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import popart

WIDTH, BATCH = 32, 16
OPERATORS_IN_A_BLOCK = 4


def prepare(operators: int) -> tuple[Callable[[], None], float]:
    """A training step of residual blocks, and the seconds that compiling it took."""
    random = np.random.default_rng(0)
    builder = popart.Builder()
    onnx = builder.aiOnnx
    x = source = builder.addInputTensor(popart.TensorInfo("FLOAT", [BATCH, WIDTH]))
    for _ in range(operators // OPERATORS_IN_A_BLOCK):
        weight, bias = (
            builder.addInitializedInputTensor(random.normal(0, 0.01, shape).astype(np.float32))
            for shape in ([WIDTH, WIDTH], [WIDTH])
        )
        x = onnx.add([x, onnx.tanh([onnx.add([onnx.matmul([x, weight]), bias])])])
    loss = builder.aiGraphcore.l1loss([x], 1.0)
    model = builder.getModelProto()

    start = time.perf_counter()
    flow = popart.DataFlow(1, {loss: popart.AnchorReturnType("All")})
    optimizer = popart.Adam({"defaultLearningRate": (1e-5, True)})
    device = popart.DeviceManager().createCpuDevice()
    session = popart.TrainingSession(model, flow, loss, optimizer, device)
    session.prepareDevice()
    session.weightsFromHost()
    seconds = time.perf_counter() - start

    feeds = {source: random.normal(0, 1, [BATCH, WIDTH]).astype(np.float32)}
    anchors = session.initAnchorArrays()
    return lambda: session.run(popart.PyStepIO(feeds, anchors)), seconds


def seconds_of(step: Callable[[], None]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def resident_kilobytes() -> int:
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])


def main() -> None:
    step, _ = prepare(20)
    for count in range(1, 100_001):
        step()
        if count in (1_000, 100_000):
            print(f"after {count} steps: {resident_kilobytes()} kB resident")
    for operators in (1_000, 3_000, 10_000):
        step, compiling = prepare(operators)
        running = statistics.median(seconds_of(step) for _ in range(30))
        print(f"{operators} operators: {compiling:.2f} s to compile, {running * 1e3:.2f} ms a step")


if __name__ == "__main__":
    main()
