"""The same pixels give a trained model the same numbers, whichever way they come."""

import struct
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from abele import Dataset, Error, Trainer, new_model

LABELS = np.arange(4) % 2
LAST = np.random.default_rng(0).integers(256, size=(4, 8, 10, 3), dtype=np.uint8)
FIRST = LAST.transpose(0, 3, 1, 2).copy()
GREY = LAST[..., 0].copy()


def folder(pictures):
    for i, picture in enumerate(pictures):
        Path(f"data/{i}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"data/{i}/a.png")
    return "data"


def idx(array):
    Path("data.idx").write_bytes(struct.pack(">HBB3I", 0, 8, 3, *array.shape) + array.tobytes())
    np.save("labels.npy", LABELS)
    return Dataset.load("data.idx", labels="labels.npy")


def trained(shape, data):
    """As it is after saving."""
    trainer = Trainer(new_model("mlp", input=shape, outputs=4, hidden=()), threads=1)
    trainer.train(Dataset(data, LABELS) if isinstance(data, np.ndarray) else data)
    return Trainer(trainer.model(), threads=1)


def fed(trainer, data):
    return trainer.inputs_for(data)["features"].reshape(4, -1)


@pytest.mark.parametrize(
    "numbers",
    [
        lambda x: x,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.float32),
        lambda x: x / 255,
    ],
)
@pytest.mark.parametrize(
    ("shape", "array"),
    [((3, 8, 10), FIRST), ((8, 10, 3), LAST), (240, LAST), (240, FIRST), ((1, 8, 10), GREY)],
)
def test_pictures_follow_the_array_that_was_trained_on(shape, array, numbers, capfd):
    trainer = trained(shape, numbers(array))
    forms = [folder(GREY), idx(GREY)] if array is GREY else [folder(LAST), FIRST, LAST]
    for form in (array, numbers(array), *forms):
        assert_allclose(fed(trainer, form), numbers(array).reshape(4, -1), rtol=1e-6)
    assert capfd.readouterr().err == ""


def test_flat_bytes_leave_the_size_open_and_not_the_scale():
    trainer = trained(80, GREY.reshape(4, 80))
    assert_array_equal(fed(trainer, idx(GREY)), GREY.reshape(4, 80))
    with pytest.raises(Error, match="--image-size"):
        fed(trainer, folder(GREY))
    assert_array_equal(fed(trainer, Dataset.load("data", image_size=(8, 10))), GREY.reshape(4, 80))


def test_bytes_follow_the_pictures_that_were_trained_on():
    colour = trained((3, 8, 10), folder(LAST))
    for array in (FIRST, LAST, FIRST.reshape(4, -1)):
        assert_array_equal(fed(colour, array), fed(colour, "data"))
    grey = trained((1, 8, 10), idx(GREY))
    for form in (GREY, GREY[:, None], GREY[..., None], GREY.reshape(4, -1), folder(GREY)):
        assert_allclose(fed(grey, form), GREY.reshape(4, -1) / 255, rtol=1e-6)


def test_a_new_convnet_finds_the_channels_of_bytes():
    trainer = Trainer(new_model("convnet", (LAST, LABELS)), threads=1)
    trainer.train(LAST, LABELS)
    (inputs,) = trainer.inputs_for(LAST).values()
    assert inputs.shape == FIRST.shape
    assert_array_equal(*trainer.inputs_for(folder(LAST)).values(), inputs)


def test_training_on_pictures_keeps_the_scale_of_the_bytes_before():
    trainer = trained((3, 8, 10), FIRST)
    trainer.train(Dataset.load(folder(LAST), flip=True))
    assert_array_equal(fed(Trainer(trainer.model()), FIRST), FIRST.reshape(4, -1))


def test_bytes_that_may_be_no_pictures_are_not_resized():
    with pytest.raises(Error, match=r"has the shape \[4, 6, 10\]"):
        fed(trained((8, 10), GREY), GREY[:, :6].copy())


def test_a_scale_that_the_model_cannot_know_gets_one_warning(capfd):
    trainer = trained((3, 8, 10), (FIRST - 100.0) / 60)
    for _ in range(2):
        fed(trainer, folder(LAST))
    assert capfd.readouterr().err.count("cannot tell how pixels became") == 1
    fed(trainer, FIRST)
    assert "looks like pixels from 0 to 255" in capfd.readouterr().err
    told = fed(Trainer(trainer.model()), Dataset.load("data", mean=100 / 255, std=60 / 255))
    assert_allclose(told, (FIRST.reshape(4, -1) - 100.0) / 60, atol=1e-5)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("top", [1, 255])
def test_floats_on_another_scale_get_a_warning(top, capfd):
    trainer = trained((3, 8, 10), folder(LAST))
    fed(trainer, trainer.inputs_for("data"))
    assert capfd.readouterr().err == ""
    fed(trainer, FIRST / (255 / top))
    assert f"looks like pixels from 0 to {top}," in capfd.readouterr().err


def test_a_model_with_no_record_says_what_pictures_get(capfd):
    trainer = Trainer(new_model("mlp", input=(3, 8, 10), outputs=4, hidden=()), threads=1)
    fed(trainer, folder(LAST))
    assert "no record of how pixels became" in capfd.readouterr().err
    told = fed(trainer, Dataset.load("data", mean=0, std=0.003922))
    assert_allclose(told, FIRST.reshape(4, -1), rtol=1e-3)
    trainer.train("data")
    fed(trainer, "data")
    assert capfd.readouterr().err == ""
