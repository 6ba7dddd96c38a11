// What the parts of the extension module abele._core share.
//
// The package popart exports each of its names that does not start with an underscore.

#pragma once

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <initializer_list>
#include <utility>

/// Binds a field under its own name.
#define ABELE_FIELD(Class, name) def_readwrite(#name, &Class::name)

namespace abele::python {

namespace py = pybind11;
using py::literals::operator""_a;

/// In the order of their calls: a signature can name only the types that are bound before it.
void bindTensors(py::module_& module);
void bindOptions(py::module_& module);
void bindOptimizers(py::module_& module);
void bindBuilder(py::module_& module);
void bindIr(py::module_& module);
void bindSessions(py::module_& module);
void bindKeywords(py::module_& module);
void bindSymbolic(py::module_& module);
void bindTrainer(py::module_& module);
void bindInspection(py::module_& module);

template <class Enum>
void bindEnum(py::handle scope, const char* name, const char* doc,
              std::initializer_list<std::pair<const char*, Enum>> values) {
  py::native_enum<Enum> type(py::reinterpret_borrow<py::object>(scope), name, "enum.IntEnum", doc);
  for (const auto& [valueName, value] : values) type.value(valueName, value);
  type.finalize();
}

}  // namespace abele::python
