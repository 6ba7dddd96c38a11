"""Data that changes while it is in use gives the same samples, or an error that names the file."""

import json
import os
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from picture_kit import noise, save_classes

from abele import Dataset, Error, Trainer, new_model

SHAPE = (65, 1 << 20)
SIZE = SHAPE[0] * SHAPE[1]


def sparse(name, header):
    Path(name).write_bytes(header)
    os.truncate(name, len(header) + SIZE)


def save_large(name):
    """Zeros, too many to be held in memory."""
    if name.endswith(".npy"):
        np.lib.format.open_memmap(name, "w+", "u1", SHAPE)
    elif name.endswith(".npz"):
        np.savez(name, x=np.zeros(SHAPE, "u1"))
    elif name.endswith(".idx"):
        sparse(name, struct.pack(">HBB2I", 0, 8, 2, *SHAPE))
    else:
        header = json.dumps({"x": {"dtype": "U8", "shape": SHAPE, "data_offsets": [0, SIZE]}})
        sparse(name, struct.pack("<Q", len(header)) + header.encode())


def overwrite(name):
    time.sleep(0.02)  # A file's times move in ticks.
    with Path(name).open("r+b") as file:
        file.seek(50)
        file.write(b"\1")


def overwrite_in_secret(name):
    before = Path(name).stat()
    overwrite(name)
    os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(name):
    noise(8, 8).save("other.png")
    Path("other.png").replace(name)


def first_row(data):
    (row,) = data.subset([0]).arrays().values()
    return row


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.idx", "a.safetensors"])
@pytest.mark.parametrize("change", [overwrite, overwrite_in_secret, lambda n: os.truncate(n, 0)])
def test_a_large_array_that_is_written_to_is_refused(name, change):
    save_large(name)
    data = Dataset.load(name)
    change(name)
    with pytest.raises(Error, match=f"'{name}' has changed"):
        first_row(data)


@pytest.mark.parametrize(
    "change",
    [
        replace,
        os.unlink,
        lambda name: Path(name).rename("b.npy"),
        lambda name: Path(name).chmod(0o400),
        lambda name: os.link(name, "b.npy"),
    ],
)
def test_a_large_array_that_keeps_its_bytes_is_still_read(change):
    save_large("a.npy")
    data = Dataset.load("a.npy")
    time.sleep(0.02)
    change("a.npy")
    assert not first_row(data).any()


@pytest.mark.parametrize(
    "change", [overwrite, overwrite_in_secret, replace, os.unlink, lambda n: os.truncate(n, 0)]
)
def test_a_picture_that_changes_during_a_run_is_named(change):
    save_classes("data")

    def disturb(progress):
        if progress.step == 1:
            time.sleep(0.02)
            change("data/dog/1.png")

    trainer = Trainer(new_model("mlp", input=(3, 8, 8), outputs=2), threads=1)
    with pytest.raises(Error, match=r"'data/dog/1.png'( has changed|: No such file)"):
        trainer.train("data", epochs=2, callback=disturb)
