#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "program/piece.hpp"

namespace abele::program {

/// Objects of the user's classes, and the tensors that their pointers must lead to.
///
/// The objects lie in the step's operand 0, which is bytes, so they keep their state between runs
/// as any variable does. A `variable` here is a position among the step's inputs.
struct VertexSet {
  /// Runs one object. Returns null, or why it failed.
  using Compute = const char* (*)(void* object);

  enum class Access : std::uint8_t {
    Read,
    /// The set may write these elements, so they are copied before any vertex runs.
    ReadSaved,
    /// No other link writes these elements. Those that the vertex leaves alone keep their values.
    Write,
  };

  /// A pointer in an object. It must lead to the elements, side by side and in order.
  struct Link {
    /// The pointer's place in operand 0.
    std::int64_t slot = 0;
    std::int64_t count = 0;
    /// Where the elements start, if they are side by side already. `pieces` is then empty.
    std::int64_t offset = 0;
    VariableId variable = 0;
    /// In bytes, at most 64.
    std::uint8_t alignment = 1;
    std::uint8_t elementBytes = 1;
    Access access = Access::Read;
    std::vector<Piece> pieces;
  };

  struct Vertex {
    Compute compute = nullptr;
    /// The object's place in operand 0.
    std::int64_t object = 0;
    /// Its links start where those of the vertex before it end.
    std::int64_t linksEnd = 0;
  };

  std::vector<Vertex> vertices;
  std::vector<Link> links;
  /// Throws the error for a vertex that failed.
  std::function<void(std::int64_t vertex, const char* why)> fail;
};

}  // namespace abele::program
