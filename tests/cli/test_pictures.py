"""Folders of pictures, against what Pillow makes of them."""

import csv
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from command import abele, attempt, figure, refusal, run, save_model
from numpy.testing import assert_allclose
from picture_kit import noise, pixels, save_identity
from PIL import Image, ImageOps

RUN = ["run", "model.onnx", "--data", "data", "--out", "outputs.npz"]


@pytest.mark.parametrize("size", [(97, 61), (40, 131), (9, 12), (24, 24), (1, 50)])
@pytest.mark.parametrize("resize", [24, 29])
@pytest.mark.parametrize("cubic", [False, True])
def test_resizing_and_cropping_are_torchvisions(size, resize, cubic):
    picture = noise(*size)
    picture.save("a.png")
    height, width = (resize * side // min(size) for side in size)
    top, left = round((height - 24) / 2), round((width - 24) / 2)
    expected = picture.resize((width, height), Image.Resampling["BICUBIC" if cubic else "BILINEAR"])
    expected = np.asarray(expected)[top : top + 24, left : left + 24]
    found = pixels("a.png", 24, 24, "--resize", resize, *cubic * ["--interpolation", "bicubic"])
    assert_allclose(found, expected, atol=1.001)
    assert np.abs(found - expected).mean() < 0.02


def test_colour_is_normalised_as_for_imagenet():
    noise(5, 7).save("a.png")
    save_identity("3, 5, 7")
    expected = (np.asarray(noise(5, 7)) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    assert_allclose(run(data="a.png")["y"][0], expected.transpose(2, 0, 1), atol=1e-6)


@pytest.mark.parametrize(
    ("mode", "name"),
    [(mode, "a.png") for mode in ("1", "L", "LA", "P", "RGBA")]
    + [(mode, "a.JPG") for mode in ("L", "RGB", "CMYK")],
)
@pytest.mark.parametrize("wanted", ["RGB", "L"])
def test_each_kind_of_pixel_becomes_what_the_model_takes(mode, name, wanted):
    noise(10, 12).convert(mode).save(name, progressive=True)
    with Image.open(name) as saved:
        expected = np.atleast_3d(saved.convert("RGB").convert(wanted))
    assert_allclose(pixels(name, 10, 12, channels=len(wanted)), expected, atol=1.001)


def test_white_lies_behind_what_is_transparent():
    picture = noise(6, 5, 4)
    picture.save("a.png")
    expected = Image.alpha_composite(Image.new("RGBA", (5, 6), "white"), picture).convert("RGB")
    assert_allclose(pixels("a.png", 6, 5), expected, atol=1.001)


def test_sixteen_bits_are_scaled():
    values = np.linspace(0, 65535, 30).astype(np.uint16).reshape(6, 5)
    Image.fromarray(values).save("a.png")
    assert_allclose(pixels("a.png", 6, 5, channels=1)[..., 0], values / 257, atol=0.501)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.webp"])
def test_pictures_are_turned_upright(orientation, name):
    exif = Image.Exif()
    exif[0x0112] = orientation
    noise(10, 16).save(name, exif=exif)
    with Image.open(name) as saved:
        expected = np.asarray(ImageOps.exif_transpose(saved))
    assert_allclose(pixels(name, *expected.shape[:2]), expected, atol=1.001)


def huge_png():
    header = b"IHDR" + struct.pack(">IIBBBBB", 900000, 900000, 8, 2, 0, 0, 0)
    chunk = struct.pack(">I", 13) + header + struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n" + chunk + b"\0\0\0\0IDAT"


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.jpg", lambda data: data[:-300], "Premature end"),
        ("a.png", lambda data: data[:-300], "cut short"),
        ("a.jpg", lambda _: b"<html>", "neither JPEG nor PNG"),
        ("a.jpg", lambda _: b"", "neither JPEG nor PNG"),
        ("a.png", lambda _: huge_png(), "900000 x 900000"),
    ],
)
def test_a_damaged_picture_is_named(name, damage, message):
    save_identity("3, 8, 8")
    noise(40, 40).save(name)
    Path(name).write_bytes(damage(Path(name).read_bytes()))
    error = refusal("run", "model.onnx", "--data", name, "--out", "outputs.npz")
    assert name in error
    assert message in error


def save_colours(folder, colours):
    for colour in colours:
        Path(folder, colour).mkdir(parents=True)
        for i in range(8):
            picture = noise(10 + i, 20 - i)
            plain = Image.new("RGB", picture.size, colour)
            Image.blend(picture, plain, 0.5).save(f"{folder}/{colour}/{i}.{['png', 'JPG'][i % 2]}")


def train_on_colours(*flags):
    abele("new", "convnet", "--input", "3x8x8", "--outputs", 3, "--channels", 4, "--out", "m.onnx")
    words = ["--epochs", 8, "--batch", 6, "--lr", 0.01, "--out", "trained.onnx", *flags]
    abele("train", "m.onnx", "--data", "data", *words)
    return Path("trained.onnx").read_bytes()


def test_classes_are_matched_by_name():
    save_colours("data", ["blue", "green", "red"])
    save_colours("test", ["green", "red"])
    train_on_colours("--mean", 0.5, "--std", 0.1, "--val-split", 0.25)
    assert figure("accuracy", abele("eval", "trained.onnx", "--data", "test")) == 100
    abele("run", "trained.onnx", "--data", "test/red", "--out", "out.csv")
    with Path("out.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert rows[1]["file"] == "test/red/1.JPG"
    assert [row["predicted"] for row in rows] == 8 * ["red"]

    save_colours("test", ["teal"])
    assert "the class 'teal'" in attempt("eval", "trained.onnx", "--data", "test").stderr
    assert "has no labels" in attempt("eval", "trained.onnx", "--data", "test/red").stderr
    save_colours("two", ["blue", "red"])
    assert "--classes 2" in attempt("eval", "m.onnx", "--data", "two").stderr


def test_the_model_remembers_its_filter():
    save_colours("data", ["blue", "green", "red"])
    train_on_colours("--interpolation", "bicubic")
    recorded, cubic, linear = (
        run(*flags, model="trained.onnx", data="data")["output"].tolist()
        for flags in ([], ["--interpolation", "bicubic"], ["--interpolation", "bilinear"])
    )
    assert recorded == cubic != linear


def test_augmentation_changes_training_and_repeats_itself():
    save_colours("data", ["blue", "green", "red"])
    runs = [train_on_colours(*flags) for flags in ([], ["--flip"], ["--crop"], ["--crop"])]
    assert len(set(runs)) == 3
    assert runs[2] == runs[3]


def test_stray_files_are_passed_over_with_a_warning():
    save_identity("3, 8, 8")
    save_colours("data", ["blue", "red"])
    for name in ("README", "red/Thumbs.db", "red/._0.png", ".cache/0.png", "red/more/a.tiff"):
        Path("data", name).parent.mkdir(exist_ok=True)
        Path("data", name).write_text("stray")
    Path("data/red/loop").symlink_to("..")
    said = attempt(*RUN).stderr
    assert "'data/README' and 1 more like it, 'data/red/Thumbs.db', 'data/red/more/a.tiff'" in said
    assert len(np.load("outputs.npz")["y"]) == 16


def test_a_picture_outside_the_classes_is_predicted_and_not_trained_on():
    save_colours("data", ["blue", "green", "red"])
    train_on_colours()
    noise(9, 9).save("data/overview.png")
    done = attempt("eval", "trained.onnx", "--data", "data")
    assert "no class's folder: 'data/overview.png'" in done.stderr
    assert "accuracy 100.00%  24 samples" in done.stdout
    assert len(run(model="trained.onnx", data="data")["output"]) == 25


def test_a_model_with_its_own_loss_is_fed_the_labels():
    save_colours("data", ["blue", "green", "red"])
    save_model(
        """(float[N, 3, 1, 1] x, int64[N] labels) => (float loss) {
            colour = Flatten(x)
            zeros = Sub(colour, colour)
            scores = Add(zeros, b)
            loss = SoftmaxCrossEntropyLoss(scores, labels)
        }""",
        b=np.float32([0, 1, 5]),
    )
    loss = figure(
        "loss", abele("eval", "model.onnx", "--data", "data", "--loss", "loss", "--std", 1)
    )
    assert loss == pytest.approx(np.log(np.exp([0, 1, 5]).sum()) - 2, abs=1e-3)


def test_a_resumed_run_augments_as_one_left_alone():
    save_colours("data", ["blue", "green", "red"])
    flags = ["--flip", "--crop", "--val-split", 0.25]
    expected = train_on_colours(*flags)
    words = ["train", "m.onnx", "--data", "data", "--batch", 6, "--lr", 0.01, "--out", "a.onnx"]
    words += ["--checkpoint", "run.ckpt", "--resume"]
    abele(*words, *flags, "--epochs", 3)
    assert "'flip'" in attempt(*words, *flags[1:], "--epochs", 8).stderr
    abele(*words, *flags, "--epochs", 8)
    assert Path("a.onnx").read_bytes() == expected


@pytest.mark.parametrize(("sample", "axes"), [("5, 7, 3", (0, 1, 2)), ("3, 5, 7", (2, 0, 1))])
def test_a_model_that_takes_bytes_gets_the_pixels(sample, axes):
    noise(5, 9).save("a.png")
    save_model(f"(uint8[N, {sample}] x) => (uint8[N, {sample}] y) {{ y = Identity(x) }}")
    assert (run(data="a.png")["y"][0] == np.asarray(noise(5, 9))[:, 1:8].transpose(axes)).all()
    assert "as bytes" in refusal(
        "run", "model.onnx", "--data", "a.png", "--out", "b.npz", "--std", 1
    )
