"""WebP and BMP, against what Pillow reads."""

import struct
from pathlib import Path

import numpy as np
import pytest
from command import attempt, refusal, run
from numpy.testing import assert_allclose
from picture_kit import noise, on_white, pixels, save_classes, save_identity
from PIL import Image


def assert_read_as_by_pillow(name):
    with Image.open(name) as saved:
        expected = on_white(saved)
    assert_allclose(pixels(name, *expected.shape[:2]), expected, atol=0.001)


@pytest.mark.parametrize("lossless", [False, True])
@pytest.mark.parametrize("channels", [3, 4])
def test_webp(lossless, channels):
    noise(21, 18, channels).save("a.WEBP", lossless=lossless)
    assert_read_as_by_pillow("a.WEBP")


def test_an_animation_gives_its_first_frame():
    """The frame is stored without its transparent margin."""
    first = Image.new("RGBA", (20, 16))
    first.paste(noise(6, 8), (4, 10))
    first.save("a.webp", save_all=True, append_images=[noise(16, 20, 4)], lossless=True)
    assert_read_as_by_pillow("a.webp")


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_bmp_as_pillow_writes_it(mode):
    noise(7, 13, 4).convert("RGB" if mode == "P" else "RGBA").convert(mode).save("a.bmp")
    assert_read_as_by_pillow("a.bmp")


def random_bytes(count):
    return np.random.default_rng(count).bytes(count)


def bmp(bits, size=(5, 7), header=40, compression=0, masks=(), rows=None, colours=0):
    height, width = size
    if header == 12:
        info = struct.pack("<IHHHH", header, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHI12xI4x", header, width, height, 1, bits, compression, colours)
    info = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0")
    if bits <= 8:
        info += random_bytes((colours or 2**bits) * (3 if header == 12 else 4))
    if rows is None:
        rows = random_bytes(abs(height) * 4 * -(-width * bits // 32))
    start = 14 + len(info)
    return b"BM" + struct.pack("<I4xI", start + len(rows), start) + info + rows


RGB = (0xFF0000, 0xFF00, 0xFF)
# Each has a run, pixels that are spelt out, a short row, a skip, and a run into the padding.
RUNS_OF_8 = bytes([4, 9, 0, 3, 1, 2, 3, 0, 0, 0, 2, 5, 0, 0, 0, 2, 3, 1, 4, 7, 0, 0, 8, 6, 0, 1])
RUNS_OF_4 = bytes([1, 0x9A, 0, 6, 0x12, 0x34, 0x56, 0, 0, 0, 3, 0x5C, 0, 0]) + RUNS_OF_8[14:]

BMPS = {
    **{f"{bits} bits": bmp(bits) for bits in (1, 4, 8, 16, 24, 32)},
    **{f"header of {size}": bmp(8, header=size) for size in (12, 64, 108, 124)},
    "top down": bmp(24, size=(-5, 7)),
    "short palette": bmp(8, colours=3, rows=bytes([0, 1, 2, 1]) * 10),
    "565": bmp(16, compression=3, masks=(0xF800, 0x7E0, 0x1F)),
    "masks": bmp(32, compression=3, masks=RGB),
    "opacity": bmp(32, header=124, compression=3, masks=(*RGB, 0xFF << 24)),
    "opacity first": bmp(32, header=56, compression=3, masks=(*(m << 8 for m in RGB), 0xFF)),
    "runs of 8": bmp(8, compression=1, rows=RUNS_OF_8),
    "runs of 8 with no end": bmp(8, compression=1, rows=RUNS_OF_8[:-2]),
    "runs of 4": bmp(4, compression=2, rows=RUNS_OF_4),
}


@pytest.mark.parametrize("kind", BMPS)
def test_each_kind_of_bmp(kind):
    Path("a.bmp").write_bytes(BMPS[kind])
    assert_read_as_by_pillow("a.bmp")


def test_opacity_that_is_0_throughout_is_not_in_use():
    rows = bytes([3, 2, 1, 0]) * 35
    Path("a.bmp").write_bytes(
        bmp(32, header=124, compression=3, masks=(*RGB, 255 << 24), rows=rows)
    )
    assert_allclose(pixels("a.bmp", 5, 7), np.full((5, 7, 3), [1, 2, 3]), atol=0.001)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WebP", "BMP"])
def test_the_contents_tell_the_format(kind):
    Path("data").mkdir()
    for name in ("data/a.jpg", "data/b"):
        noise(6, 6).save(name, kind)
    assert_read_as_by_pillow("data/a.jpg")
    assert_read_as_by_pillow("data/b")
    assert len(run(data="data")["y"]) == 2


def webp():
    noise(40, 40).save("a.webp", lossless=True)
    return Path("a.webp").read_bytes()


DAMAGED = {
    "cannot hold its 40 x 40 pixels": lambda: webp()[:-30],
    "it is cut short": lambda: webp()[:18],
    "its header is damaged": lambda: webp()[:20] + bytes(len(webp())),
    "its pixels are damaged": lambda: webp()[:25].ljust(len(webp()), b"\xff"),
    "cannot hold its 5 x 7 pixels": lambda: bmp(24)[:-5],
    "cannot hold its 9000 x 9000": lambda: bmp(8, (9000, 9000), compression=1, rows=b"\0\1"),
    "is cut short": lambda: bmp(8, compression=1, rows=RUNS_OF_8[:12]),
    "not 2147483648 x 1": lambda: bmp(24, (-(2**31), 1), rows=b""),
    "not 5 x -7": lambda: bmp(24, (5, -7), rows=b""),
    "of 64 bits": lambda: bmp(64),
    "with compression 4": lambda: bmp(24, compression=4),
    "no bits for colours": lambda: bmp(32, compression=3, masks=(0, 0, 0)),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_a_damaged_picture_is_named(message):
    save_identity("3, 8, 8")
    Path("a.bmp").write_bytes(DAMAGED[message]())
    error = refusal("run", "model.onnx", "--data", "a.bmp", "--out", "outputs.npz")
    assert "'a.bmp'" in error
    assert message in error


def test_a_long_header_and_a_film_behind_the_end_are_no_damage():
    noise(9, 9).save("a.jpg", icc_profile=bytes(200_000))
    Path("a.jpg").write_bytes(Path("a.jpg").read_bytes() + bytes(50_000))
    assert_read_as_by_pillow("a.jpg")


@pytest.mark.parametrize("part", ["data", "val"])
@pytest.mark.parametrize(
    ("suffix", "damage"),
    [(suffix, lambda data: data[:-20]) for suffix in ("png", "jpg", "webp", "bmp")]
    + [("png", lambda data: data[:60] + bytes(20) + data[80:])],
)
def test_damage_is_found_before_the_first_step(part, suffix, damage):
    for folder in ("data", "val"):
        save_classes(folder, 9, suffix=suffix)
    victim = Path(part, "dog", f"8.{suffix}")
    victim.write_bytes(damage(victim.read_bytes()))
    attempt("new", "mlp", "--input", "3x8x8", "--outputs", 2, "--out", "m.onnx")
    words = ["--data", "data", "--val", "val", "--batch", 1, "--log", "log", "--out", "out.onnx"]
    assert str(victim) in attempt("train", "m.onnx", *words).stderr
    assert not Path("log").exists()
