#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "poplar/internals.hpp"
#include "poputil/exceptions.hpp"

namespace abele::poplibs {

/// Throws poputil::poplibs_error unless the condition holds.
template <class... Arguments>
void check(bool condition, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  require<poputil::poplibs_error>(condition, format, std::forward<Arguments>(arguments)...);
}

/// The view of a tensor that `caller` is about to write.
inline const program::View& writeableView(const poplar::Graph& graph, const poplar::Tensor& tensor,
                                          std::string_view caller) {
  const program::View& view = viewOf(graph, tensor, caller);
  check(tensor.isParallelWriteable(),
        "{}: the output of shape {} holds a constant or repeats an element", caller, view.shape());
  return view;
}

/// The type to compute in, so as to round only once: FLOAT for 16-bit floats.
inline poplar::Type widened(const poplar::Type& type) {
  return type == poplar::HALF || type == poplar::BFLOAT16 ? poplar::FLOAT : type;
}

}  // namespace abele::poplibs
