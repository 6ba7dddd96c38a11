"""Small models, and sessions that are ready to run."""

import numpy as np

import popart


def device(ipus=1):
    return popart.DeviceManager().acquireAvailableDevice(ipus)


def options(**fields):
    made = popart.SessionOptions()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def inference(builder, anchors, batches=1, ipus=1, **fields):
    flow = popart.DataFlow(batches, anchors)
    session = popart.InferenceSession(
        builder.getModelProto(), flow, device(ipus), userOptions=options(**fields)
    )
    session.prepareDevice()
    return session


def run(session, **inputs):
    anchors = session.initAnchorArrays()
    session.run(popart.PyStepIO(inputs, anchors))
    return anchors


def doubling(dtype="FLOAT", shape=(2, 3), batches=1):
    """A session that returns x + x as 'Add:0'."""
    builder = popart.Builder()
    x = builder.addInputTensor(dtype, shape, "x")
    return inference(builder, [builder.aiOnnx.add([x, x])], batches)


def linear(optimizer=None, batches=1, **fields):
    """A session that lowers sum(w * x), so that the gradient of w = [1, 2] is x."""
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2], "x")
    w = builder.addInitializedInputTensor(np.float32([1, 2]), "w")
    loss = builder.aiOnnx.reducesum([builder.aiOnnx.mul([w, x])], keepdims=0)
    session = popart.TrainingSession(
        builder.getModelProto(),
        popart.DataFlow(batches, [loss]),
        loss,
        optimizer or popart.ConstSGD(1),
        device(fields.get("replicatedGraphCount", 1)),
        userOptions=options(**fields),
    )
    session.prepareDevice()
    session.weightsFromHost()
    return session


def weight(session):
    w = np.empty(2, np.float32)
    session.weightsToHost()
    session.readWeights(popart.PyWeightsIO({"w": w}))
    return w


def slow_training(batches):
    """A session, with its PyStepIO, in which a batch is about a GFLOP."""
    builder = popart.Builder()
    x = h = builder.addInputTensor("FLOAT", [256, 256], "x")
    for _ in range(10):
        w = builder.addInitializedInputTensor(np.eye(256, dtype=np.float32))
        h = builder.aiOnnx.matmul([h, w])
    loss = builder.aiOnnx.reducemean([h], keepdims=0)
    flow = popart.DataFlow(batches, [loss], popart.AnchorReturnType("Final"))
    session = popart.TrainingSession(
        builder.getModelProto(), flow, loss, popart.ConstSGD(1e-6), device()
    )
    session.prepareDevice()
    session.weightsFromHost()
    stepio = popart.PyStepIO({x: np.ones((256, 256), np.float32)}, session.initAnchorArrays())
    stepio.enableRuntimeAsserts(False)
    return session, stepio
