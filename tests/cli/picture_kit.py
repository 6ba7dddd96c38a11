"""Small pictures, and a model that shows what it is fed."""

from pathlib import Path

import numpy as np
from command import run, save_model
from PIL import Image


def noise(height, width, channels=3):
    random = np.random.default_rng([height, width])
    return Image.fromarray(random.integers(256, size=(height, width, channels), dtype=np.uint8))


def save_identity(sample):
    save_model(f"(float[N, {sample}] x) => (float[N, {sample}] y) {{ y = Identity(x) }}")


def pixels(name, height, width, *flags, channels=3):
    """What the model is fed, from 0 to 255."""
    save_identity(f"{height}, {width}, {channels}")
    return 255 * run("--mean", 0, "--std", 1, *flags, data=name)["y"][0]


def on_white(picture):
    white = Image.new("RGBA", picture.size, "white")
    return np.asarray(Image.alpha_composite(white, picture.convert("RGBA")).convert("RGB"))


def save_classes(folder, count=2, names=("cat", "dog"), suffix="png"):
    """`count` pictures of 8 x 8 for each class."""
    random = np.random.default_rng(count)
    for name in names:
        Path(folder, name).mkdir(parents=True)
        for i in range(count):
            picture = Image.fromarray(random.integers(256, size=(8, 8, 3), dtype=np.uint8))
            picture.save(Path(folder, name, f"{i}.{suffix}"))
