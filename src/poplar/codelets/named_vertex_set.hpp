#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "poplar/codelets/library.hpp"
#include "program/vertex_set.hpp"

namespace abele {

/// The set of every Vertices step. It also has its classes by name, since the addresses of their
/// code mean nothing to another process.
struct NamedVertexSet : program::VertexSet {
  struct Class {
    std::shared_ptr<const codelets::Library> library;
    std::string name;
    /// What its objects started as.
    Array prototype;
  };

  struct Identity {
    /// The user's number for the vertex.
    unsigned id = 0;
    /// A position in `classes`.
    std::uint32_t type = 0;
  };

  NamedVertexSet() = default;
  NamedVertexSet(const NamedVertexSet&) = delete;
  NamedVertexSet& operator=(const NamedVertexSet&) = delete;

  /// Sets each vertex's `compute`, and `fail`.
  void bind();

  std::string name;
  std::vector<Class> classes;
  /// By vertex.
  std::vector<Identity> identities;
};

}  // namespace abele
