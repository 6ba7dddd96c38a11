"""Makes train.npz and test.npz from scikit-learn's copy of the UCI optical digits."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

digits = load_digits()
images = (digits.images[:, np.newaxis] / 16).astype(np.float32)
labels = digits.target.astype(np.uint8)
held_out = np.arange(len(labels)) % 4 == 3
for name, chosen in {"train.npz": ~held_out, "test.npz": held_out}.items():
    np.savez_compressed(Path(__file__).with_name(name), image=images[chosen], labels=labels[chosen])
