"""In Hugging Face's cache, a model and its external data are links into a folder of blobs."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from command import B, W, attempt, run, save_data, save_linear
from numpy.testing import assert_allclose

BLOBS = Path("hub/models--a--b/blobs")
FOLDER = Path("hub/models--a--b/snapshots/main/onnx")
MODEL = FOLDER / "model.onnx"


def cache(location="weights"):
    save_linear()
    onnx.save(
        onnx.load("model.onnx"),
        "model.onnx",
        save_as_external_data=True,
        location="weights",
        size_threshold=0,
    )
    model = onnx.load("model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = location
    Path("model.onnx").write_bytes(model.SerializeToString())
    BLOBS.mkdir(parents=True)
    FOLDER.mkdir(parents=True)
    for name, blob in [("model.onnx", "1a"), ("weights", "2b")]:
        Path(name).rename(BLOBS / blob)
        (FOLDER / name).symlink_to(f"../../../blobs/{blob}")
    return save_data()[0]


def move(file, destination):
    """Leaves a link in the file's place."""
    Path(destination).parent.mkdir(parents=True, exist_ok=True)
    Path(destination).write_bytes(file.read_bytes())
    file.unlink()
    file.symlink_to(Path(destination).absolute())


@pytest.mark.parametrize("shared", [False, True])
def test_external_data_is_read(shared):
    x = cache()
    if shared:
        move(BLOBS / "1a", "hub/blobs/aa/aa11")
        move(BLOBS / "2b", "hub/blobs/bb/bb22")
    assert_allclose(run(model=MODEL)["y"], x @ W + B, atol=1e-5)


@pytest.mark.parametrize("way", ["path", "link", "blob", "model"])
def test_other_ways_out_are_refused(way):
    cache("../../../blobs/2b" if way == "path" else "weights")
    files = {"link": FOLDER / "weights", "blob": BLOBS / "2b", "model": MODEL}
    if way in files:
        move(files[way], "elsewhere/file")
    done = attempt("run", MODEL, "--data", "data.npz", "--out", "outputs.npz")
    assert "stays in the model's folder" in done.stderr


@pytest.mark.parametrize("flag", ["--out", "--log", "--checkpoint"])
def test_nothing_is_written_through_a_link_into_the_cache(flag):
    cache()
    (BLOBS / "3c").write_text("kept")
    (FOLDER / "other.onnx").symlink_to("../../../blobs/3c")
    flags = {"--out": "trained.onnx", flag: FOLDER / "other.onnx"}
    done = attempt("train", MODEL, "--data", "data.npz", *np.ravel(list(flags.items())))
    assert "a link into Hugging Face's cache" in done.stderr
    assert (BLOBS / "3c").read_text() == "kept"
