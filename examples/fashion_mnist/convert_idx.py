"""Converts Fashion-MNIST's IDX files to train.npz and test.npz."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def read_idx(path: Path) -> NDArray[np.uint8]:
    data = gzip.decompress(path.read_bytes())
    rank = data[3]
    shape = np.frombuffer(data, ">u4", count=rank, offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(shape)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the .npz files")
    parser.add_argument("--source", type=Path, default="/usr/share/datasets/fashion-mnist")
    arguments = parser.parse_args()
    if not arguments.source.is_dir():
        parser.error(f"{arguments.source} is missing: sudo apt install dataset-fashion-mnist")
    for name, prefix in {"train.npz": "train", "test.npz": "t10k"}.items():
        images = read_idx(arguments.source / f"{prefix}-images-idx3-ubyte.gz")
        labels = read_idx(arguments.source / f"{prefix}-labels-idx1-ubyte.gz")
        np.savez(arguments.out / name, image=images[:, np.newaxis] / np.float32(255), labels=labels)
