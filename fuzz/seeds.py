"""Small, sound inputs for each fuzzer to start from."""

import gzip
import io
import json
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import safetensors.numpy
from model_seeds import models
from numpy.typing import NDArray
from PIL import Image

NUMBERS = np.arange(24).reshape(6, 4)
PIXELS = np.arange(96, dtype="u1").reshape(6, 4, 4)
LABELS = np.arange(6) % 3
NAMES = np.array(["ash", "élm", "oak"])


def written(write: Callable[..., object], *arguments: Any, **keywords: Any) -> bytes:
    file = io.BytesIO()
    write(file, *arguments, **keywords)
    return file.getvalue()


def npy() -> Iterator[bytes]:
    arrays: list[NDArray[Any]] = [NUMBERS.astype(code) for code in ["<f4", ">f8", "f2", "i2", "?"]]
    arrays += [np.asfortranarray(PIXELS), PIXELS, LABELS, np.array(1.0), np.zeros((6, 0))]
    arrays += [NAMES[LABELS], NAMES[LABELS].astype(">U3"), LABELS.astype("S2")]
    for index, array in enumerate(arrays):
        yield written(np.lib.format.write_array, array, (index % 3 + 1, 0))


def npz() -> Iterator[bytes]:
    for save in (np.savez, np.savez_compressed):
        yield written(save, x=NUMBERS.astype("f4"), labels=LABELS)
        yield written(save, x=PIXELS, labels=NAMES[LABELS], other=np.zeros(1, complex))
        yield written(save, x=NUMBERS.T.astype("f2").T, labels=LABELS, class_names=NAMES)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = b"a comment"
        archive.writestr("notes.txt", "no array")
        archive.writestr("x.npy", written(np.save, PIXELS))
    yield file.getvalue()


def idx() -> Iterator[bytes]:
    for code, array in [(8, PIXELS), (8, LABELS.astype("u1")), (13, NUMBERS.astype(">f4"))]:
        header = struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape)
        yield header + array.tobytes()
        yield gzip.compress(header + array.tobytes(), mtime=0)


def tensors() -> Iterator[bytes]:
    yield safetensors.numpy.save({"x": NUMBERS.astype("f4"), "labels": LABELS}, {"by": "a seed"})
    yield safetensors.numpy.save({"x": PIXELS, "labels": LABELS.astype("f2"), "z": LABELS > 0})


def arrays() -> Iterator[bytes]:
    for shapes in ([[6, 4], [6], []], [[6, 4, 4], [6, 1], [12, 2]]):
        yield b"".join(bytes([kind, len(s), *s]) for kind, s in zip(b"\0\1\2", shapes, strict=True))


def csv() -> Iterator[bytes]:
    rows = [f"{i},{i * 1.5},{NAMES[i % 3]},{i % 2}" for i in range(11)]
    plain = "\n".join(["id,area,tree,label", *rows])
    yield plain.encode()
    yield plain.replace(",", "\t").encode("utf-16")
    yield gzip.compress("\n".join(rows).replace(",", "  ").encode(), mtime=0)
    yield b'"at" "n" "t"\n"1" 2024-01-31 10:00:00 NA "a \\"b"\n"2" 2024-02-01 11:30:00 2 "c"\n'
    yield b"# day,clock,label\n13/1/24,1:05 PM,0\n2 Feb 2024,?,1\n2024-03-01T00:00+01:00,9:00,\n"
    yield b'{"a": 1.5, "b": true, "c": "u"}\n{"c": "v", "a": NaN}\n'
    yield b'[{"a": [1], "b": 2, "c": null}, {"b": 3, "c": 1}]'
    yield (
        '\ufeffsep=;\r\nA title\r\n\r\nsum;"two\r\nlines";;Label\r\n'
        '1.234,5 €;"say ""NA""";;yes\r\n(5);NA;;no\r\n12%;e\u0301;;no\r\n\u22121e3;\u00a0a;;yes\r\n'
    ).encode()
    yield b"a|b|c\r$1,000.5|x|3.0\r-2|X|3\r1.234|x|n/a\rTotal||\r"


def bmp(bits: int, compression: int, table: bytes, rows: bytes) -> bytes:
    """Of 3 x 5 pixels. The table is a palette, or masks."""
    start = 54 + len(table)
    header = struct.pack("<I4xIIiiHHI12xI4x", 0, start, 40, 5, 3, 1, bits, compression, 4)
    return b"BM" + header + table + rows


def picture() -> Iterator[bytes]:
    colour = Image.fromarray(np.arange(9 * 11 * 3).astype("u1").reshape(9, 11, 3))
    exif = Image.Exif()
    exif[0x112] = 6
    for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "I;16"]:
        image = colour.convert("L").convert(mode) if mode == "I;16" else colour.convert(mode)
        yield written(image.save, "PNG")
    yield written(
        colour.convert("P").save, "PNG", transparency=3, exif=exif, icc_profile=bytes(200)
    )
    for mode in ["L", "RGB", "CMYK"]:
        yield written(colour.convert(mode).save, "JPEG", optimize=True, exif=exif)
        yield written(colour.convert(mode).save, "JPEG", progressive=True)
    for lossless in (False, True):
        yield written(colour.save, "WebP", lossless=lossless)
        clear = Image.merge("RGBA", [*colour.split(), colour.convert("L")])
        yield written(clear.save, "WebP", lossless=lossless, exif=exif)
        yield written(clear.save, "WebP", lossless=lossless, save_all=True, append_images=[colour])
    for mode in ["1", "P", "RGB", "RGBA"]:
        yield written(colour.convert(mode).save, "BMP")
    runs = bytes([2, 1, 0, 3, 1, 0, 1, 0, 0, 0, 0, 2, 1, 1, 4, 1, 0, 1])
    yield bmp(8, 1, bytes(range(16)), runs)
    yield bmp(4, 2, bytes(range(16)), runs)
    yield bmp(16, 6, struct.pack("<4I", 0xF00, 0xF0, 0xF, 0xF000), bytes(range(36)))


def metadata() -> Iterator[bytes]:
    features = [{"name": "area", "mean": 2.5, "std": 3}, {"name": "tree", "categories": ["a", "b"]}]
    table = {"features": features, "targets": ["label"], "ignored": ["id"]}
    dated = {"name": "area", "type": "date", "order": "dmy", "fill": 1, "marks_missing": True}
    colour = {"size": [4, 4], "resize": [5, 6], "layout": "CHW", "mean": [0.5] * 3, "std": [1] * 3}
    grey = {"size": [4, 4], "resize": [4, 4], "layout": "HWC", "mean": [0], "std": [0.2]}
    records: list[dict[str, object]] = [
        {"loss": "cross-entropy", "classes": ["0", "1", "2"], "table": table},
        {"loss": "binary-cross-entropy", "classes": ["a", "b"], "table": table},
        {"loss": "mse", "table": table},
        {"version": 2, "table": table | {"features": [dated]}},
        {"classes": ["c", "b", "a"], "pictures": colour},
        {"loss": "l1", "pictures": grey | {"interpolation": "bicubic"}},
        {"array": {"pixels": "bytes", "shape": [4, 4, 3]}},
        {"array": {"pixels": "fractions", "shape": [63]}},
    ]
    for record in records:
        yield json.dumps({"version": 1} | record, separators=(",", ":")).encode()


SEEDS: dict[str, Callable[[], Iterable[bytes]]] = {
    "model": models,
    "npy": npy,
    "npz": npz,
    "idx": idx,
    "safetensors": tensors,
    "arrays": arrays,
    "csv": csv,
    "picture": picture,
    "metadata": metadata,
    "checkpoint": list,  # Its program writes them, since they must be of its own run.
}
