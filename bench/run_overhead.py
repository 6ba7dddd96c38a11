"""Prints what one Session.run costs from Python, on a model of one tiny operator."""

import timeit

import numpy as np

import popart

RUNS = 20_000


def main() -> None:
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [4])
    y = builder.aiOnnx.relu([x])
    device = popart.DeviceManager().createCpuDevice()
    session = popart.InferenceSession(builder.getModelProto(), popart.DataFlow(1, [y]), device)
    session.prepareDevice()
    inputs, anchors = {x: np.ones(4, np.float32)}, session.initAnchorArrays()
    stepio = popart.PyStepIO(inputs, anchors)

    calls = {
        "run": lambda: session.run(stepio),
        "run, with a new PyStepIO": lambda: session.run(popart.PyStepIO(inputs, anchors)),
    }
    for name, call in calls.items():
        seconds = min(timeit.repeat(call, number=RUNS, repeat=5)) / RUNS
        print(f"{name}: {seconds * 1e6:.1f} microseconds")


if __name__ == "__main__":
    main()
