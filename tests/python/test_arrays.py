import array
import contextlib
import ctypes
import gc
import weakref

import ml_dtypes
import numpy as np
import pytest
from models import doubling, inference, run

import popart

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class OnlyDLPack:
    def __init__(self, values):
        self.__dlpack__ = values.__dlpack__
        self.__dlpack_device__ = values.__dlpack_device__


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDLPack, memoryview])
def test_arrays_are_used_in_place(wrap):
    session, x, y = doubling(), X.copy(), np.zeros_like(X)
    stepio = popart.PyStepIO({"x": wrap(x)}, {"Add:0": wrap(y)})
    x += 1
    session.run(stepio)
    assert (y == 2 * (X + 1)).all()


def test_a_buffer_from_the_standard_library_is_an_array():
    assert (run(doubling(), x=array.array("f", range(6)))["Add:0"] == 2 * X).all()


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.float64, np.int8, np.uint16, np.int32, np.int64]
)
def test_types_survive_the_round_trip(dtype):
    x = X.astype(dtype)
    y = run(doubling(popart.TensorInfo(x).data_type()), x=x)["Add:0"]
    assert y.dtype == dtype
    assert (y == x + x).all()


def test_bfloat16_comes_through_dlpack_although_numpy_lacks_it():
    class AsBFloat16:
        def __init__(self, values):
            self.bits = values.view(np.uint16)

        def __dlpack__(self, **_):
            capsule = self.bits.__dlpack__()
            address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = address_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_uint8.from_address(tensor + 20).value = 4  # dtype.code = kDLBfloat
            return capsule

    x, y = X.astype(ml_dtypes.bfloat16), np.zeros((2, 3), ml_dtypes.bfloat16)
    with contextlib.suppress(RuntimeError, BufferError):
        np.from_dlpack(AsBFloat16(x))
        pytest.skip("this NumPy takes bfloat16 itself")
    doubling("BFLOAT16").run(popart.PyStepIO({"x": AsBFloat16(x)}, {"Add:0": AsBFloat16(y)}))
    assert (y == x + x).all()


def test_a_step_io_keeps_its_arrays_alive_and_no_longer():
    x, y = X.copy(), np.zeros_like(X)
    stepio, watched = popart.PyStepIO({"x": x}, {"Add:0": y}), weakref.ref(x)
    del x
    gc.collect()
    doubling().run(stepio)
    assert (y == 2 * X).all()
    del stepio
    assert watched() is None


def test_anchors_outlive_their_session():
    y = run(doubling(), x=X)["Add:0"]
    gc.collect()
    assert (y == 2 * X).all()


@pytest.mark.parametrize(
    ("x", "fault"),
    [
        (X.T, "not C-contiguous"),
        (X[::-1], "not C-contiguous"),
        (np.broadcast_to(np.float32(1), (2, 3)), "not C-contiguous"),
        (X.astype(">f4"), "big-endian"),
        (np.frombuffer(bytes(25), np.float32, offset=1), "unaligned"),
        (X.astype(np.float64), "FLOAT, but its buffer is DOUBLE"),
        (X.astype(np.complex64), "complex64"),
        (X[:1], "6 elements"),
        (X[:0], "6 elements"),
        ("text", "str"),
        (None, "NoneType"),
        ([[1], [2, 3]], "cannot serve as an array"),
        (OnlyDLPack(np.array(["text"])), "cannot serve as an array"),
    ],
)
def test_a_wrong_input_is_refused_by_name(x, fault):
    session = doubling()
    with pytest.raises(popart.popart_exception, match=f"'x'.*{fault}"):
        run(session, x=x)
    assert (run(session, x=X)["Add:0"] == 2 * X).all()


@pytest.mark.parametrize(
    ("y", "fault"), [(np.frombuffer(bytes(24), np.float32), "read-only"), ([0.0] * 6, "list")]
)
def test_an_output_must_be_writable_in_place(y, fault):
    with pytest.raises(popart.popart_exception, match=f"'Add:0'.*{fault}"):
        popart.PyStepIO({"x": X}, {"Add:0": y})


@pytest.mark.parametrize("given", [X.T.copy().T, X.astype(">f4"), OnlyDLPack(X)])
def test_an_initializer_may_have_any_layout(given):
    builder = popart.Builder()
    x = builder.addInputTensor("FLOAT", [2, 3], "x")
    y = builder.aiOnnx.add([x, builder.addInitializedInputTensor(given)])
    assert (run(inference(builder, [y]), x=X)[y] == 2 * X).all()


def test_tensor_info_takes_a_type_in_any_form():
    forms = ["FLOAT16", popart.DataType.FLOAT16, np.float16, np.dtype("float16")]
    expected = popart.TensorInfo(np.zeros((2, 3), np.float16))
    assert [popart.TensorInfo(form, [2, 3]) for form in forms] == [expected] * 4
    assert (expected.shape(), expected.data_type_lcase()) == ([2, 3], "float16")
    with pytest.raises(popart.popart_exception, match="FLOAT7"):
        popart.TensorInfo("FLOAT7", [])
