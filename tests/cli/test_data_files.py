"""Files that NumPy wrote, in each of its ways."""

import zipfile

import numpy as np
import pytest
from command import EVAL, abele, run, save_data, save_linear, save_model
from numpy.testing import assert_array_equal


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
