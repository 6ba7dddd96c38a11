"""Trains a classifier in two pipeline stages, which recompute their activations."""

import digits
import numpy as np

import popart

MICRO_BATCH, MICRO_BATCHES, EPOCHS = 8, 6, 10

builder = popart.Builder()
image = builder.addInputTensor("FLOAT", [MICRO_BATCH, 64], "image")
label = builder.addInputTensor("INT32", [MICRO_BATCH], "label")

with builder.virtualGraph(0), builder.pipelineStage(0):
    x = builder.aiOnnx.relu([digits.dense(builder, image, 128, "first")])
    x = builder.aiOnnx.relu([digits.dense(builder, x, 128, "second")])
with builder.virtualGraph(1), builder.pipelineStage(1):
    x = builder.aiOnnx.relu([digits.dense(builder, x, 128, "third")])
    probabilities = builder.aiOnnx.softmax([digits.dense(builder, x, 10, "head")])
    loss = builder.aiGraphcore.nllloss([probabilities, label])

options = popart.SessionOptions()
options.virtualGraphMode = popart.VirtualGraphMode.Manual
options.enablePipelining = True
# A stage stashes only its input, and works out the rest again for the backward pass.
options.autoRecomputation = popart.RecomputationType.Pipeline
# The weights change once the pipeline has drained, so the result is that of no pipeline.
options.enableGradientAccumulation = True
options.accumulationFactor = MICRO_BATCHES
options.accumulationAndReplicationReductionType = popart.ReductionType.Mean

with popart.DeviceManager().acquireAvailableDevice(numIpus=2) as device:
    session = popart.TrainingSession(
        fnModel=builder.getModelProto(),
        dataFlow=popart.DataFlow(1, [loss]),
        loss=loss,
        optimizer=popart.Adam({"defaultLearningRate": (0.002, True)}),
        deviceInfo=device,
        userOptions=options,
    )
    session.prepareDevice()
    session.weightsFromHost()
    anchors = session.initAnchorArrays()

    for epoch in range(EPOCHS):
        for images, labels in digits.steps("train", MICRO_BATCHES * MICRO_BATCH, np.float32):
            session.run(popart.PyStepIO({image: images, label: labels}, anchors))
        print(f"epoch {epoch + 1}: loss {anchors[loss].mean():.4f}")

    print(f"accuracy {digits.accuracy(session.getModel(), image, label, probabilities):.3f}")
