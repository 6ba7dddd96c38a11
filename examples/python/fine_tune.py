"""Trains an ONNX classifier of 8 x 8 digits with abele.Trainer, and shows what it looks at."""

import argparse
from pathlib import Path

import numpy as np

import abele

DIGITS = Path(__file__).parents[1] / "digits"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="from 'abele new convnet --input 1x8x8 --outputs 10'")
parser.add_argument("out", help="where to save the trained model")
arguments = parser.parse_args()

train, test = (dict(np.load(DIGITS / f"{split}.npz")) for split in ("train", "test"))
trainer = abele.Trainer(arguments.model, optimizer="adamw", lr=0.003)
for report in trainer.train(train["image"], train["labels"], epochs=10):
    print(f"epoch {report.epoch}: loss {report.training.loss:.4f}")
trainer.save(arguments.out)

gradient = trainer.gradients(test, of="image")["image"]
print("how much each pixel matters, from 0 to 9:")
influence = np.abs(gradient).mean(axis=(0, 1))
print((9 * influence / influence.max()).round().astype(int))
print(f"accuracy {trainer.evaluate(test).accuracy:.3f}")
