#include "poplar/codelets/vertex_graph.hpp"

#include <algorithm>
#include <limits>

namespace abele {

std::string ComputeSetDraft::describe(const Vertex& vertex) const {
  return fmt::format("vertex {} ({}) in compute set '{}'", vertex.id, vertex.type->name, name);
}

std::int64_t allocateIn(std::vector<std::byte>& bytes, std::size_t size, std::size_t alignment) {
  const std::int64_t start = roundUp(std::ssize(bytes), alignment);
  bytes.resize(start + size);
  return start;
}

bool VertexGraph::addLibrary(const std::filesystem::path& path) {
  if (libraries_.contains(path.filename())) return false;
  libraries_.emplace(path.filename(), std::make_shared<const codelets::Library>(path));
  return true;
}

bool VertexGraph::hasClass(const std::string& name) const {
  return std::ranges::any_of(
      libraries_, [&](const auto& entry) { return entry.second->find(name) != nullptr; });
}

const VertexClass& VertexGraph::classNamed(const std::string& name) {
  if (const auto known = classes_.find(name); known != classes_.end()) return known->second;

  const codelets::ClassInfo* info = nullptr;
  std::shared_ptr<const codelets::Library> home;
  std::vector<std::string> names;
  for (const auto& [path, library] : libraries_) {
    std::ranges::move(library->names(), std::back_inserter(names));
    const codelets::ClassInfo* found = library->find(name);
    if (found == nullptr) continue;
    require<poplar::unknown_vertex_type>(std::exchange(info, found) == nullptr,
                                         "addVertex: two calls of addCodelets define '{}'", name);
    home = library;
  }
  require<poplar::unknown_vertex_type>(
      info != nullptr,
      "addVertex: there is no vertex class '{}' with a compute(). A template must be instantiated "
      "explicitly, and named with all its arguments. The graph has {}",
      name, names);

  VertexClass type{name, home, info, {}, prototypeOf(*info)};
  for (const codelets::FieldInfo* field = info->fields; field->name != nullptr; ++field) {
    const bool isTyped = field->type != nullptr;
    require<poplar::type_error>(
        isTyped || field->inlineCount > 0,
        "addVertex: field '{}' of '{}' has elements that no tensor can have", field->name, name);
    type.fields.push_back({*field, isTyped ? parseDataType(field->type) : DataType::UNDEFINED});
  }
  return classes_.emplace(name, std::move(type)).first->second;
}

poplar::ComputeSet VertexGraph::addComputeSet(const std::string& name) {
  poplar::ComputeSet set;
  set.owner_ = this;
  set.id_ = sets_.size();
  sets_.push_back({name.empty() ? std::to_string(set.id_) : name});
  return set;
}

const ComputeSetDraft& VertexGraph::draftOf(const VertexGraph* graph, poplar::ComputeSet set) {
  require<poplar::poplar_error>(
      graph != nullptr && set.owner_ == graph && set.id_ < graph->sets_.size(),
      "compute set {} was not made by this graph's addComputeSet", set.id_);
  return graph->sets_[set.id_];
}

poplar::VertexRef VertexGraph::addVertex(poplar::ComputeSet set, const std::string& className) {
  draftOf(this, set);
  ComputeSetDraft& draft = sets_[set.id_];
  const VertexClass& type = classNamed(className);
  const std::int64_t object = allocateIn(draft.objects, type.info->size, type.info->alignment);
  std::copy_n(type.prototype.bytes(), type.info->size, &draft.objects[object]);

  poplar::VertexRef vertex;
  vertex.owner_ = this;
  vertex.id_ = homes_.size();
  homes_.emplace_back(set.id_, draft.vertices.size());
  draft.vertices.push_back({&type, vertex.id_, false, object, std::ssize(draft.extents)});
  draft.extents.resize(draft.extents.size() + type.fields.size());
  return vertex;
}

ComputeSetDraft::Vertex& VertexGraph::vertexOf(poplar::VertexRef vertex) {
  require<poplar::poplar_error>(vertex.owner_ == this && vertex.id_ < homes_.size(),
                                "vertex {} was not made by this graph's addVertex", vertex.id_);
  const auto [set, place] = homes_[vertex.id_];
  return sets_[set].vertices[place];
}

std::string VertexGraph::Place::describe() const {
  return fmt::format("field '{}'{} of {}", field.name, entry ? fmt::format("[{}]", *entry) : "",
                     set.describe(vertex));
}

VertexGraph::Place VertexGraph::placeOf(const poplar::FieldRef& field) {
  const ComputeSetDraft::Vertex& vertex = vertexOf(field.vertex_);
  const std::vector<VertexClass::Field>& fields = vertex.type->fields;
  const auto found = std::ranges::find(fields, field.name_, &VertexClass::Field::name);
  if (found == fields.end()) {
    std::vector<std::string> names(fields.size());
    std::ranges::transform(fields, names.begin(), &VertexClass::Field::name);
    fail<poplar::unknown_field>("'{}' has no field '{}'; it has {}", vertex.type->name, field.name_,
                                names);
  }
  require<poplar::index_error>(field.index_ < std::numeric_limits<std::uint32_t>::max(),
                               "field '{}' cannot have an entry {}", field.name_,
                               field.index_.value_or(0));
  return {sets_[homes_[vertex.id].first], vertex, *found,
          vertex.firstExtent + (found - fields.begin()), field.index_};
}

VertexGraph& verticesOf(const poplar::Graph& graph) {
  std::shared_ptr<VertexGraph>& vertices = graph.state()->vertices;
  if (!vertices) vertices = std::make_shared<VertexGraph>();
  return *vertices;
}

}  // namespace abele

namespace poplar {

using abele::verticesOf;

FieldRef FieldRef::operator[](std::size_t index) const {
  abele::require<index_error>(!index_, "field '{}' takes one index, not two", name_);
  FieldRef entry = *this;
  entry.index_ = index;
  return entry;
}

bool Graph::hasCodelet(const std::string& vertexType) const {
  return verticesOf(*this).hasClass(vertexType);
}

ComputeSet Graph::addComputeSet(const DebugContext& debugContext) {
  return verticesOf(*this).addComputeSet(debugContext.getPathName());
}

VertexRef Graph::addVertex(ComputeSet computeSet, const std::string& vertexType,
                           ArrayRef<ConnectionDesc> connections) {
  const VertexRef vertex = verticesOf(*this).addVertex(computeSet, vertexType);
  for (const ConnectionDesc& connection : connections) {
    const FieldRef field = vertex[connection.field_];
    if (connection.value_) {
      setInitialValue(field, connection.value_);
    } else if (connection.isList_) {
      connect(field, connection.tensors_);
    } else {
      connect(field, connection.tensors_[0]);
    }
  }
  return vertex;
}

void Graph::setTileMapping(VertexRef vertex, unsigned tile) {
  convertVirtualTileToPhysicalTile(tile);
  verticesOf(*this).vertexOf(vertex).isMapped = true;
}

void Graph::setPerfEstimate(VertexRef vertex, const VertexPerfEstimate& estimate) {
  verticesOf(*this).vertexOf(vertex).estimate = estimate;
}

VertexPerfEstimate Graph::getPerfEstimate(VertexRef vertex) const {
  return verticesOf(*this).vertexOf(vertex).estimate;
}

}  // namespace poplar
