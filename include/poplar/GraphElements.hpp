#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace abele {
class VertexGraph;
}

namespace poplar {

/// Vertices that run at the same time. Each reads the values from before the set.
class ComputeSet {
 public:
  ComputeSet() = default;
  unsigned getId() const { return id_; }

 private:
  friend class abele::VertexGraph;

  const abele::VertexGraph* owner_ = nullptr;
  unsigned id_ = 0;
};

class FieldRef;

class VertexRef {
 public:
  VertexRef() = default;
  unsigned getId() const { return id_; }
  /// The name is looked up when the result is given to the Graph.
  FieldRef operator[](std::string field) const;

 private:
  friend class abele::VertexGraph;

  const abele::VertexGraph* owner_ = nullptr;
  unsigned id_ = 0;
};

/// A field of a vertex, or one entry of a field that is a list.
class FieldRef {
 public:
  FieldRef() = default;
  FieldRef(VertexRef vertex, std::string name) : vertex_(vertex), name_(std::move(name)) {}

  FieldRef operator[](std::size_t index) const;
  bool isIndexed() const { return index_.has_value(); }

 private:
  friend class abele::VertexGraph;

  VertexRef vertex_;
  std::string name_;
  std::optional<std::size_t> index_;
};

inline FieldRef VertexRef::operator[](std::string field) const { return {*this, std::move(field)}; }

struct VertexPerfEstimate {
  VertexPerfEstimate(std::uint64_t cycles = 0, std::uint64_t flops = 0)
      : cycles(cycles), flops(flops) {}

  std::uint64_t cycles;
  std::uint64_t flops;
};

}  // namespace poplar
