#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "poplar/codelets/library.hpp"
#include "poplar/graph_state.hpp"
#include "program/vertex_set.hpp"

namespace abele {

/// A class of the user's, as the graph needs it.
struct VertexClass {
  struct Field : codelets::FieldInfo {
    /// UNDEFINED if no tensor has such elements.
    DataType dataType;

    bool isEdge() const { return role != Role::State; }
  };

  std::string name;
  std::shared_ptr<const codelets::Library> library;
  const codelets::ClassInfo* info;
  std::vector<Field> fields;
  Array prototype;
};

/// A compute set as the user builds it. Each call adds a small record and searches nothing.
struct ComputeSetDraft {
  /// Stands for `objects` in a link.
  static constexpr program::VariableId objectsId = -1;

  struct Vertex {
    const VertexClass* type;
    unsigned id;
    bool isMapped = false;
    /// Its places in `objects` and in `extents`.
    std::int64_t object;
    std::int64_t firstExtent;
    poplar::VertexPerfEstimate estimate;
  };

  /// The entries of a list, or the elements of a Vector.
  struct Extent {
    std::uint32_t size = 0;
    /// A list that was never given a size grows to hold what is connected.
    bool isSet = false;
    /// For a Vector of state, where its elements are in `objects`.
    std::int64_t storage = 0;
  };

  struct Connection {
    /// Its field's place in `extents`, which rises with the vertex and then with the field.
    std::int64_t extent;
    std::uint32_t entry;
    /// It has no slot yet, and its variables are the graph's.
    program::VertexSet::Link link;
  };

  std::string name;
  std::vector<Vertex> vertices;
  /// One for each field of each vertex.
  std::vector<Extent> extents;
  std::vector<Connection> connections;
  /// The objects, and the values that their fields were given.
  std::vector<std::byte> objects;

  /// "vertex 3 (Add) in compute set 'sums'".
  std::string describe(const Vertex& vertex) const;
};

/// Makes room at the end of `bytes`, filled with zeros, and returns where it starts.
std::int64_t allocateIn(std::vector<std::byte>& bytes, std::size_t size, std::size_t alignment);

/// The codelets, compute sets and vertices of a graph and of its virtual graphs.
class VertexGraph {
 public:
  /// Returns false if it has been added before.
  bool addLibrary(const std::filesystem::path& path);
  bool hasClass(const std::string& name) const;

  poplar::ComputeSet addComputeSet(const std::string& name);
  /// Throws if the set is not of this graph, which may be null.
  static const ComputeSetDraft& draftOf(const VertexGraph* graph, poplar::ComputeSet set);
  poplar::VertexRef addVertex(poplar::ComputeSet set, const std::string& className);
  ComputeSetDraft::Vertex& vertexOf(poplar::VertexRef vertex);

  /// A field of a vertex, or one entry of it.
  struct Place {
    ComputeSetDraft& set;
    const ComputeSetDraft::Vertex& vertex;
    const VertexClass::Field& field;
    std::int64_t extentIndex;
    std::optional<std::uint32_t> entry;

    ComputeSetDraft::Extent& extent() const { return set.extents[extentIndex]; }
    /// "field 'in'[2] of vertex 3 (Add) in compute set 'sums'".
    std::string describe() const;
  };
  Place placeOf(const poplar::FieldRef& field);

 private:
  const VertexClass& classNamed(const std::string& name);

  std::map<std::filesystem::path, std::shared_ptr<const codelets::Library>> libraries_;
  /// By the names that the user has asked for.
  std::unordered_map<std::string, VertexClass> classes_;
  std::vector<ComputeSetDraft> sets_;
  /// By vertex id: its set, and its place there.
  std::vector<std::pair<unsigned, unsigned>> homes_;
};

VertexGraph& verticesOf(const poplar::Graph& graph);

}  // namespace abele
