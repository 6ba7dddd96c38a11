"""Builds a convolutional classifier with popart.Builder, and trains it on handwritten digits."""

import digits
import numpy as np

import popart

BATCH, BATCHES_PER_STEP, EPOCHS = 32, 6, 10

builder = popart.Builder()
image = builder.addInputTensor(popart.TensorInfo("FLOAT", [BATCH, 1, 8, 8]), "image")
label = builder.addInputTensor(popart.TensorInfo("INT32", [BATCH]), "label")

with builder.nameScope("conv"):
    kernel = digits.weight(builder, [16, 1, 3, 3], 9, np.float32)
    x = builder.aiOnnx.conv([image, kernel], pads=[1, 1, 1, 1])
    x = builder.aiOnnx.relu([x])
    [x] = builder.aiOnnx.maxpool([x], 1, kernel_shape=[2, 2], strides=[2, 2])
x = builder.reshape_const(builder.aiOnnx, [x], [BATCH, -1])
probabilities = builder.aiOnnx.softmax([digits.dense(builder, x, 10, "head")])
loss = builder.aiGraphcore.nllloss([probabilities, label], reduction=popart.ReductionType.Mean)
builder.addOutputTensor(probabilities)


def optimizer(epoch: int) -> popart.Optimizer:
    """The learning rate is not const, so it can change with no recompiling."""
    rate = 0.1 * (1 - epoch / EPOCHS)
    return popart.SGD({"defaultLearningRate": (rate, False), "defaultMomentum": (0.9, True)})


session = popart.TrainingSession(
    fnModel=builder.getModelProto(),
    dataFlow=popart.DataFlow(BATCHES_PER_STEP, {loss: popart.AnchorReturnType("All")}),
    loss=loss,
    optimizer=optimizer(0),
    deviceInfo=popart.DeviceManager().createCpuDevice(),
)
session.prepareDevice()
session.weightsFromHost()
anchors = session.initAnchorArrays()

for epoch in range(EPOCHS):
    session.updateOptimizerFromHost(optimizer(epoch))
    for images, labels in digits.steps("train", BATCHES_PER_STEP * BATCH, np.float32):
        session.run(popart.PyStepIO({image: images, label: labels}, anchors))
    print(f"epoch {epoch + 1}: loss {anchors[loss].mean():.4f}")

print(f"accuracy {digits.accuracy(session.getModel(), image, label, probabilities):.3f}")
