"""Files of arrays, in each of the ways that they are written."""

import gzip
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from command import EVAL, abele, figure, refusal, run, save_data, save_linear, save_model, train
from numpy.testing import assert_allclose, assert_array_equal


@pytest.fixture
def x():
    save_model("(float[N, 3, 2] x) => (float[N, 3, 2] y) { y = Add(x, x) }")
    return np.arange(30).reshape(5, 3, 2)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f4", ">f8", "f2", "u1", ">i2", "?"])
def test_any_order_and_number_type_is_read(x, save, order, dtype):
    x = x.astype(dtype, order=order)
    save("data.npz", x=x)
    assert_array_equal(run()["y"], 2 * x.astype(np.float32), strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_zip64_and_each_header_version(x, version):
    with (
        zipfile.ZipFile("data.npz", "w") as archive,
        archive.open("x.npy", "w", force_zip64=True) as member,
    ):
        np.lib.format.write_array(member, x, version)
    assert_array_equal(run()["y"], 2 * x)


def test_an_npy_file_feeds_the_only_input(x):
    np.save("data.npy", x)
    assert_array_equal(run(data="data.npy")["y"], 2 * x)


@pytest.mark.parametrize("dtype", ["u1", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(10,), (10, 1)])
def test_labels_may_be_any_whole_numbers_or_a_column(dtype, shape):
    save_linear()
    x, labels = save_data()
    expected = abele(*EVAL).split("samples")[0]
    np.savez("data.npz", x=x, labels=labels.astype(dtype).reshape(shape))
    assert abele(*EVAL).startswith(expected)


@pytest.mark.parametrize("dtype", ["U", ">U9", "S"])
def test_labels_may_be_names_in_any_order(dtype):
    save_linear()
    x, labels = save_data()
    expected = train().split("samples/s")[0].rsplit(maxsplit=1)[0]
    names = np.array(["ash", "elm", "oak"], dtype)
    np.savez("data.npz", x=x, labels=names[labels], unused=np.array([{}]))
    assert train().startswith(expected)
    evaluate = ["eval", "trained.onnx", "--data", "data.npz"]
    loss = figure("loss", abele(*evaluate))
    np.savez("data.npz", x=x, labels=2 - labels, class_names=names[::-1])
    assert figure("loss", abele(*evaluate)) == loss


def test_flat_rows_feed_an_image_input(x):
    np.savez("data.npz", x=x.reshape(5, 6))
    assert_array_equal(run()["y"], 2 * x)
    np.savez("data.npz", x=x.reshape(5, 2, 3))
    assert "[5, 2, 3]" in refusal("run", "model.onnx", "--data", "data.npz", "--out", "y.npz")


def test_safetensors_are_read(x):
    arrays = {"other": np.ones(3, np.uint8), "x": x.astype(np.float16)}
    safetensors.numpy.save_file(arrays, "data.safetensors", metadata={"by": "a test"})
    assert_array_equal(run(data="data.safetensors")["y"], 2 * x)


def idx(array, code):
    return struct.pack(f">HBB{array.ndim}I", 0, code, array.ndim, *array.shape) + array.tobytes()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_idx_files_are_read_and_their_bytes_are_pixels(x, pack):
    Path("data").write_bytes(pack(idx(x.astype(">f4"), 0x0D)))
    assert_array_equal(run(data="data")["y"], 2 * x)
    Path("data").write_bytes(pack(idx(x.astype("u1"), 0x08)))
    assert_allclose(run(data="data")["y"], 2 * x / 255, rtol=1e-6)


def test_labels_may_come_from_another_file():
    save_linear()
    x, labels = save_data()
    expected = figure("loss", abele(*EVAL))
    Path("a-images-idx3").write_bytes(idx(x.astype(">f4"), 0x0D))
    evaluate = ["eval", "model.onnx", "--data", "a-images-idx3"]
    assert "--labels" in refusal(*evaluate)
    np.save("labels.npy", labels)
    assert figure("loss", abele(*evaluate, "--labels", "labels.npy")) == expected
    Path("a-labels-idx1").write_bytes(idx(labels.astype("u1"), 0x08))
    assert figure("loss", abele(*evaluate)) == expected


def tensors(shape, offsets):
    header = json.dumps({"x": {"dtype": "F32", "shape": shape, "data_offsets": offsets}}).encode()
    return struct.pack("<Q", len(header)) + header + bytes(8)


def boastful_archive():
    """Its directory says that a member of a few bytes has 4 GB."""
    np.savez_compressed("data.npz", x=np.zeros(3))
    data = bytearray(Path("data.npz").read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 0xF0000000)
    return data


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("a.npz", boastful_archive, "which deflate cannot do"),
        ("a.gz", lambda: gzip.compress(idx(np.zeros(3, "u1"), 8) + bytes(10**7)), "more data"),
        ("a.gz", lambda: gzip.compress(b"\0\0\x08\1\xff\xff\xff\xff"), "cannot inflate to"),
        ("a.gz", lambda: gzip.compress(idx(np.arange(99, dtype="u1"), 8))[:-20], "cut short"),
        ("a.gz", lambda: gzip.compress(b"\0\0\1\1"), "not an IDX file"),
        ("a.idx", lambda: b"\0\0\x08\3" + 12 * b"\xff", "too many elements"),
        ("a.safetensors", lambda: 16 * b"\x7f", "its header claims"),
        ("a.safetensors", lambda: tensors([2**40], [0, 2**42]), "cut short"),
        ("a.safetensors", lambda: tensors([3], [0, 8]), "takes 12 bytes, and there are 8"),
        ("a.safetensors", lambda: tensors([-2], [0, 8]), "not a whole number"),
        ("a.safetensors", lambda: tensors("2", [0, 8]), "not that of a safetensors file"),
        ("a.xlsx", lambda: b"PK", "save its sheet as CSV"),
    ],
)
def test_sizes_are_checked_before_they_are_believed(name, make, message):
    save_linear()
    Path(name).write_bytes(make())
    error = refusal("eval", "model.onnx", "--data", name)
    assert name in error
    assert message in error
