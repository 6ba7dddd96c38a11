"""Runs that are disturbed, and the checkpoints that they leave."""

import contextlib
import fcntl
import json
import math
import signal
import struct
import subprocess
import zlib
from pathlib import Path

import numpy as np
from command import TRAIN, normal, save_data, save_model


def save_network():
    """It has all kinds of state: a batch norm's statistics, and dropout's random numbers."""
    save_model(
        """(float[N, 4] x) => (float[N, 3] y) {
            h = MatMul(x, w1)
            n, m, v = BatchNormalization<training_mode = 1>(h, scale, bias, mean, variance)
            r = Relu(n)
            d = Dropout(r, ratio, training)
            y = MatMul(d, w2)
        }""",
        w1=normal(4, 16),
        w2=normal(16, 3),
        **dict.fromkeys(["scale", "variance"], np.ones(16, np.float32)),
        **dict.fromkeys(["bias", "mean"], np.zeros(16, np.float32)),
        ratio=np.float32(0.3),
        training=True,
    )
    save_data(204)
    np.savez("val.npz", x=normal(20, 4), labels=np.arange(20) % 3)


def result():
    return Path("trained.onnx").read_bytes()


def default_signals():
    """A test run in the background, or under nohup, inherits some as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


@contextlib.contextmanager
def under_way(words, step):
    """A run that is soon after a step. Its log's pipe is small, so it cannot get far ahead."""
    with subprocess.Popen(
        ["abele", *map(str, words), "--log", "/dev/stdout"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
        preexec_fn=default_signals,
    ) as process:
        try:
            fcntl.fcntl(process.stdout, fcntl.F_SETPIPE_SZ, 4096)
            lines = (line for line in process.stdout if line[:1] == b"{")
            next(line for line in lines if json.loads(line)["step"] >= step)
            yield process
        finally:
            process.kill()


def errors_of(process):
    return process.communicate(timeout=60)[1].decode()


def cut_off(flags, step, how, command=TRAIN):
    with under_way(command + flags, step) as process:
        process.send_signal(how)
        errors = errors_of(process)
    assert process.returncode == -how
    return errors


# The format, as docs/checkpoint-format.md gives it.

HEADER = b"\x89AbeleCkpt\r\n" + struct.pack("<I", 1)
TYPES = {1: "<f4", 2: "u1", 7: "<i8", 11: "<f8", 13: "<u8"}


def read_records(path="run.ckpt"):
    data = Path(path).read_bytes()
    assert data == sealed(HEADER + data[16:-4])
    records, at = {}, 16
    while at < len(data) - 4:
        (length,) = struct.unpack_from("<I", data, at)
        name, kind, rank = struct.unpack_from(f"<{length}sII", data, at + 4)
        shape = struct.unpack_from(f"<{rank}q", data, at + 12 + length)
        at += 12 + length + 8 * rank
        array = np.frombuffer(data, TYPES[kind], math.prod(shape), at).reshape(shape)
        records[name.decode()] = array
        at += array.nbytes
    return records


def record(name, kind, shape, elements=b""):
    layout = f"<I{len(name)}sII{len(shape)}q"
    return struct.pack(layout, len(name), name.encode(), kind, len(shape), *shape) + elements


def sealed(data):
    return data + struct.pack("<I", zlib.crc32(data))


def write_records(records, path="run.ckpt"):
    kinds = {np.dtype(dtype): kind for kind, dtype in TYPES.items()}
    parts = [record(name, kinds[a.dtype], a.shape, a.tobytes()) for name, a in records.items()]
    Path(path).write_bytes(sealed(HEADER + b"".join(parts)))
