#include "arrays.hpp"

#include <pybind11/numpy.h>

#include <array>
#include <optional>

#include "core/error.hpp"
#include "popart/tensorinfo.hpp"

namespace abele::python {
namespace {

using enum DataType;
constexpr std::array allTypes = {FLOAT, UINT8,   INT8,   UINT16, INT16,  INT32,   INT64,
                                 BOOL,  FLOAT16, DOUBLE, UINT32, UINT64, BFLOAT16};

std::string text(py::handle object) { return py::str(object); }

py::object numpy(const char* function) { return py::module_::import("numpy").attr(function); }

char kindOf(DataType type) {
  if (isFloat(type)) return 'f';
  if (type == BOOL) return 'b';
  return isSigned(type) ? 'i' : 'u';
}

std::optional<DataType> typeOf(const py::dtype& dtype) {
  for (const DataType type : allTypes) {
    if (dtype.kind() == kindOf(type) && dtype.itemsize() == sizeOf(type)) return type;
  }
  if (text(dtype.attr("name")) == "bfloat16") return BFLOAT16;
  return std::nullopt;
}

py::dtype dtypeOf(DataType type) {
  if (type == BFLOAT16) py::module_::import("ml_dtypes");  // It adds the type to NumPy.
  return py::dtype(popart::TensorInfo(type, {}).data_type_lcase());
}

/// What a DLPack capsule starts with.
struct DLTensor {
  std::byte* data;
  std::int32_t deviceType, deviceId, rank;
  std::uint8_t code, bits;
  std::uint16_t lanes;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byteOffset;
};

/// NumPy takes every type but bfloat16 from DLPack.
py::array fromDLPack(py::handle object) {
  try {
    return numpy("from_dlpack")(object);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    constexpr int cpuDevice = 1;
    constexpr int bfloatCode = 4;
    const py::object capsule = object.attr("__dlpack__")();
    const auto* tensor = static_cast<DLTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (tensor == nullptr) throw py::error_already_set();
    if (tensor->deviceType != cpuDevice || tensor->code != bfloatCode || tensor->bits != 16) throw;
    Shape strides;
    for (int axis = 0; tensor->strides != nullptr && axis < tensor->rank; ++axis) {
      strides.push_back(tensor->strides[axis] * sizeof(BFloat16));
    }
    return {dtypeOf(BFLOAT16), Shape(tensor->shape, tensor->shape + tensor->rank), strides,
            tensor->data + tensor->byteOffset, capsule};
  }
}

py::array asNumpy(const std::string& tensor, py::handle object, Access access) {
  if (py::isinstance<py::array>(object)) return py::reinterpret_borrow<py::array>(object);
  try {
    if (py::hasattr(object, "__dlpack__")) return fromDLPack(object);
    if (PyObject_CheckBuffer(object.ptr()) != 0) {
      return numpy("asarray")(py::memoryview(py::reinterpret_borrow<py::object>(object)));
    }
    const py::object copy =
        access == Access::WriteInPlace ? py::object(py::bool_(false)) : py::none();
    return numpy("asarray")(object, "copy"_a = copy);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception)) throw;
    fail("'{}' was given a {}, which cannot serve as an array: {}", tensor,
         Py_TYPE(object.ptr())->tp_name, text(error.value()));
  }
}

/// What keeps C++ from using the elements where they lie, if anything does.
const char* layoutFault(const py::array& array) {
  if ((array.flags() & py::array::c_style) == 0) return "is not C-contiguous";
  if (reinterpret_cast<std::uintptr_t>(array.data()) % array.itemsize() != 0) return "is unaligned";
  const char order = array.dtype().byteorder();
  return order == '>' ? "is big-endian" : nullptr;
}

/// Takes a DataType, its name, or anything that numpy.dtype takes.
DataType toDataType(py::handle type) {
  if (py::isinstance<DataType>(type)) return type.cast<DataType>();
  if (py::isinstance<py::str>(type) && type.attr("isupper")().cast<bool>()) {
    return parseDataType(text(type));
  }
  const std::optional<DataType> known = typeOf(numpy("dtype")(type));
  require(known.has_value(), "a tensor cannot have the type {}", text(type));
  return *known;
}

}  // namespace

Array toArray(const std::string& tensor, py::handle object, Access access) {
  py::array array = asNumpy(tensor, object, access);
  const std::optional<DataType> type = typeOf(array.dtype());
  if (!type) {
    fail("'{}' needs an array of numbers or booleans, but was given a {} with the type {}", tensor,
         Py_TYPE(object.ptr())->tp_name, text(array.dtype()));
  }
  if (const char* fault = layoutFault(array)) {
    require(access == Access::Read, "the array for '{}' is used in place, but it {}", tensor,
            fault);
    array = array.attr("astype")(dtypeOf(*type), "order"_a = "C");
  }
  require(access != Access::WriteInPlace || array.writeable(),
          "the array for '{}' is written to, but it is read-only", tensor);

  Shape shape(array.shape(), array.shape() + array.ndim());
  void* const elements = const_cast<void*>(array.data());
  const auto drop = [owner = array.release()](void*) {
    const py::gil_scoped_acquire gil;
    owner.dec_ref();
  };
  return {*type, std::move(shape), std::shared_ptr<void>(elements, drop)};
}

py::object toNumpy(const Array& array) {
  const py::capsule owner(new Array(array), [](void* held) { delete static_cast<Array*>(held); });
  return py::array(dtypeOf(array.type()), array.shape(), array.bytes(), owner);
}

void bindTensors(py::module_& module) {
  py::native_enum<DataType> types(module, "DataType", "enum.IntEnum",
                                  "The type of a tensor's elements, numbered as in ONNX.");
  types.value("UNDEFINED", UNDEFINED);
  for (const DataType type : allTypes) types.value(std::string(toString(type)).c_str(), type);
  types.finalize();

  using popart::TensorInfo;
  py::class_<TensorInfo>(module, "TensorInfo", "A tensor's element type and shape.")
      .def(py::init([](py::handle type, Shape shape) {
             return TensorInfo(toDataType(type), std::move(shape));
           }),
           "dataType"_a, "shape"_a, "The type is a DataType, its name, or a NumPy type.")
      .def(py::init([](py::handle object) {
             const Array array = toArray("TensorInfo", object, Access::Read);
             return TensorInfo(array.type(), array.shape());
           }),
           "array"_a)
      .def("dataType", &TensorInfo::dataType)
      .def("data_type", &TensorInfo::data_type, "The type's name, such as 'FLOAT'.")
      .def("data_type_lcase", &TensorInfo::data_type_lcase, "NumPy's name, such as 'float32'.")
      .def("shape", &TensorInfo::shape)
      .def("rank", &TensorInfo::rank)
      .def("dim", &TensorInfo::dim, "axis"_a)
      .def("nelms", &TensorInfo::nelms)
      .def("nbytes", &TensorInfo::nbytes)
      .def(
          "zeros",
          [](const TensorInfo& info) { return toNumpy(Array(info.dataType(), info.shape())); },
          "A new array of this type and shape.")
      .def("__eq__", &TensorInfo::operator==, py::is_operator())
      .def("__repr__", [](const TensorInfo& info) { return toString(info); });
}

}  // namespace abele::python
