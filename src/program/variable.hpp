#pragma once

#include <cstdint>
#include <string>

#include "abele/array.hpp"

namespace abele::program {

/// A position in Module::variables.
using VariableId = std::int32_t;

/// A flat run of elements. Shapes belong to the views of it.
struct Variable {
  enum class Kind {
    /// Keeps its value between runs, unless the compiler shows that nothing could tell.
    /// It starts as `data` if that is set, and as zeros otherwise.
    Ordinary,
    /// `data`, never written.
    Constant,
    /// Lives in `data`, which other modules may share. If a step writes it, each replica but the
    /// first works on a copy that it takes at the start of each run.
    External,
    /// INT64 element i holds i, and takes no memory. Only a Map can read it.
    Index,
  };

  std::string name;
  DataType type = DataType::FLOAT;
  std::int64_t size = 0;
  Kind kind = Kind::Ordinary;
  Array data;
  /// The host may read or write it between runs.
  bool hostVisible = false;
  /// For a Constant: `data` holds `size` elements for each replica in turn.
  bool perReplica = false;

  std::int64_t byteSize() const { return size * static_cast<std::int64_t>(sizeOf(type)); }
};

}  // namespace abele::program
