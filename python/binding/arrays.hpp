// Arrays between Python and C++. All of these need the GIL.

#pragma once

#include <string>

#include "abele/array.hpp"
#include "binding.hpp"

namespace abele::python {

enum class Access {
  /// The elements are copied if their layout needs it.
  Read,
  /// The caller's own memory, whatever is written there later.
  ReadInPlace,
  WriteInPlace,
};

/// Takes a NumPy array, anything with the DLPack or buffer protocol, or nested lists. The result
/// keeps the object alive, and any thread may drop it. Errors name `tensor`.
Array toArray(const std::string& tensor, py::handle object, Access access);

/// A NumPy array that shares the elements.
py::object toNumpy(const Array& array);

}  // namespace abele::python
