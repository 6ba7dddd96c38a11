"""Trains a classifier in FLOAT16, and lets the session find the loss scale."""

import digits
import numpy as np

import popart

BATCH, EPOCHS = 32, 10
SCALE = popart.reservedFinalLossScaleId()

builder = popart.Builder()
image = builder.addInputTensor("FLOAT16", [BATCH, 64], "image")
label = builder.addInputTensor("INT32", [BATCH], "label")
x = builder.aiOnnx.relu([digits.dense(builder, image, 128, "hidden")])
probabilities = builder.aiOnnx.softmax([digits.dense(builder, x, 10, "head")])
loss = builder.aiGraphcore.nllloss([probabilities, label])

options = popart.SessionOptions()
options.automaticLossScalingSettings.enabled = True
# The scale halves when a gradient passes a 64th of FLOAT16's range, and otherwise doubles.
options.automaticLossScalingSettings.binEdgeLocation = 1 / 64
options.automaticLossScalingSettings.updatePeriod = 20

session = popart.TrainingSession(
    fnModel=builder.getModelProto(),
    dataFlow=popart.DataFlow(1, [loss, SCALE]),
    loss=loss,
    # The scale that training starts from must not be const.
    optimizer=popart.Adam({"defaultLearningRate": (0.003, True), "lossScaling": (8, False)}),
    deviceInfo=popart.DeviceManager().createCpuDevice(),
    userOptions=options,
)
session.prepareDevice()
session.weightsFromHost()
anchors = session.initAnchorArrays()

for epoch in range(EPOCHS):
    for images, labels in digits.steps("train", BATCH, np.float16):
        session.run(popart.PyStepIO({image: images, label: labels}, anchors))
    print(f"epoch {epoch + 1}: loss {anchors[loss]:.4f}, loss scale {anchors[SCALE]:g}")

print(f"accuracy {digits.accuracy(session.getModel(), image, label, probabilities):.3f}")
