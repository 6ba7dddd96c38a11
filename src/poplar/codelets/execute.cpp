// Turning a compute set into a step.

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <unordered_set>

#include "poplar/codelets/named_vertex_set.hpp"
#include "poplar/codelets/vertex_graph.hpp"
#include "poplar/emission.hpp"
#include "poplar/footprint.hpp"

namespace abele {

/// All the Executes of a compute set share one, and with it the vertices' state.
struct EmittedComputeSet {
  program::Vertices vertices;
  std::vector<program::VariableId> operands;
  std::size_t written = 0;
};

namespace {

using program::Piece;
using program::VariableId;
using program::VertexSet;
using Access = VertexSet::Access;
using Connection = ComputeSetDraft::Connection;
using Link = VertexSet::Link;
using Span = codelets::Span<void>;

constexpr VariableId objectsId = ComputeSetDraft::objectsId;

/// Lays out the links in the order of the vertices, and gives each field its size.
class Linker {
 public:
  Linker(const ComputeSetDraft& draft, VertexSet& set)
      : objects(draft.objects), draft_(draft), set_(set) {
    for (const Connection& connection : draft.connections) sorted_.push_back(&connection);
    std::ranges::stable_sort(sorted_, {},
                             [](const Connection* c) { return std::pair(c->extent, c->entry); });
    next_ = sorted_.begin();
    set.vertices.reserve(draft.vertices.size());
    set.links.reserve(draft.connections.size());
    for (const ComputeSetDraft::Vertex& vertex : draft.vertices) {
      if (!vertex.isMapped) {
        fail<poplar::invalid_tile_mapping>("{} is not mapped to a tile; call setTileMapping on it",
                                           draft.describe(vertex));
      }
      for (std::size_t field = 0; field < vertex.type->fields.size(); ++field)
        linkField(vertex, field);
      set.vertices.push_back({.object = vertex.object, .linksEnd = std::ssize(set.links)});
    }
  }

  std::vector<std::byte> objects;

 private:
  void linkField(const ComputeSetDraft::Vertex& vertex, std::size_t index) {
    const VertexClass::Field& field = vertex.type->fields[index];
    const std::int64_t extentIndex = vertex.firstExtent + index;
    const ComputeSetDraft::Extent& extent = draft_.extents[extentIndex];
    std::int64_t slot = vertex.object + field.offset;
    if (!field.isEdge()) {
      if (field.isVector)
        point(slot, {.count = extent.size, .offset = extent.storage, .variable = objectsId});
      return;
    }

    const auto refuse = [&](std::optional<std::uint32_t> entry, std::string_view fault) {
      fail<poplar::graph_connection_error>("field '{}'{} of {} {}", field.name,
                                           entry && field.isList ? fmt::format("[{}]", *entry) : "",
                                           draft_.describe(vertex), fault);
    };
    const auto isNext = [&] { return next_ != sorted_.end() && (*next_)->extent == extentIndex; };
    if (field.isList) {
      if (!extent.isSet && extent.size == 0) refuse({}, "is not connected");
      const std::int64_t list = allocateIn(objects, extent.size * sizeof(Span), alignof(Span));
      point(std::exchange(slot, list),
            {.count = extent.size, .offset = list, .variable = objectsId});
    }
    for (std::uint32_t entry = 0; entry < (field.isList ? extent.size : 1); ++entry) {
      if (!isNext() || (*next_)->entry != entry) refuse(entry, "is not connected");
      point(slot + entry * sizeof(Span), (*next_++)->link);
      if (isNext() && (*next_)->entry == entry) refuse(entry, "is connected twice");
    }
    if (isNext())
      refuse((*next_)->entry, fmt::format("is beyond the list's {} entries", extent.size));
  }

  void point(std::int64_t slot, Link link) {
    const auto size = static_cast<decltype(Span::size)>(link.count);
    std::memcpy(&objects[slot + offsetof(Span, size)], &size, sizeof size);
    link.slot = slot + offsetof(Span, data);
    set_.links.push_back(std::move(link));
  }

  const ComputeSetDraft& draft_;
  VertexSet& set_;
  std::vector<const Connection*> sorted_;
  std::vector<const Connection*>::const_iterator next_;
};

template <class AnyLink, class Visit>
void forEachVariable(AnyLink& link, const Visit& visit) {
  if (link.pieces.empty()) visit(link.variable);
  for (auto& piece : link.pieces) visit(piece.variable);
}

void addTo(Footprint& footprint, const Link& link) {
  if (link.pieces.empty())
    footprint.add(ElementRun{link.variable, link.offset, link.offset + link.count});
  for (const Piece& piece : link.pieces) footprint.add(piece);
}

[[noreturn]] void refuseOverlap(const ComputeSetDraft& draft, const VertexSet& set,
                                const GraphState& graph, VariableId variable,
                                std::int64_t element) {
  std::vector<std::string> writers;
  for (std::size_t i = 0; i < set.links.size() && writers.size() < 2; ++i) {
    if (set.links[i].access != Access::Write) continue;
    const auto vertex = std::ranges::upper_bound(
        set.vertices, i, {}, [](const auto& v) { return static_cast<std::size_t>(v.linksEnd); });
    Footprint footprint;
    addTo(footprint, set.links[i]);
    std::move(footprint).sweep([&](const ElementRun& run) {
      if (run.variable != variable || element < run.begin || element >= run.end) return;
      writers.push_back(draft.describe(draft.vertices[vertex - set.vertices.begin()]));
    });
  }
  expect(writers.size() >= 2, "two writers of the element");
  fail<poplar::graph_connection_error>(
      "element {} of '{}' is connected to two outputs: one of {}, and one of {}", element,
      graph.variables[variable].name, writers[0], writers[1]);
}

/// Refuses outputs that overlap, and marks the inputs that an output may overlap.
void resolveOverlaps(const ComputeSetDraft& draft, VertexSet& set, const GraphState& graph,
                     const std::unordered_set<VariableId>& written) {
  Footprint writes;
  std::vector<Link*> reads;
  for (Link& link : set.links) {
    bool isAtRisk = false;
    forEachVariable(link, [&](VariableId id) { isAtRisk = isAtRisk || written.contains(id); });
    if (link.access == Access::Write) {
      addTo(writes, link);
    } else if (isAtRisk && link.pieces.empty()) {
      reads.push_back(&link);
    } else if (isAtRisk) {
      link.access = Access::ReadSaved;  // It must be copied in any case.
    }
  }
  const auto startOf = [](const Link* link) { return std::pair(link->variable, link->offset); };
  std::ranges::sort(reads, {}, startOf);

  // A read can only overlap an output if it overlaps the first that ends after its own start.
  auto read = reads.begin();
  ElementRun last{objectsId, 0, 0};
  std::move(writes).sweep([&](const ElementRun& run) {
    if (run.variable == last.variable && run.begin < last.end) {
      refuseOverlap(draft, set, graph, run.variable, run.begin);
    }
    last = run;
    for (; read != reads.end() && startOf(*read) < std::pair(run.variable, run.end); ++read) {
      Link& link = **read;
      if (link.variable == run.variable && link.offset + link.count > run.begin) {
        link.access = Access::ReadSaved;
      }
    }
  });
}

void nameVertices(const ComputeSetDraft& draft, NamedVertexSet& set) {
  set.name = draft.name;
  set.identities.reserve(draft.vertices.size());
  std::unordered_map<const VertexClass*, std::uint32_t> positions;
  for (const ComputeSetDraft::Vertex& vertex : draft.vertices) {
    const VertexClass& type = *vertex.type;
    const auto [position, isNew] = positions.try_emplace(&type, positions.size());
    if (isNew) set.classes.push_back({type.library, type.name, type.prototype});
    set.identities.push_back({vertex.id, position->second});
  }
}

EmittedComputeSet emit(const ComputeSetDraft& draft, const GraphState& graph,
                       program::Builder& builder) {
  const auto set = std::make_shared<NamedVertexSet>();
  const std::vector<std::byte> objects = std::move(Linker(draft, *set).objects);
  nameVertices(draft, *set);
  set->bind();

  const Array initial = Array::copyOf(DataType::UINT8, {std::ssize(objects)}, objects.data());
  EmittedComputeSet emitted{{set}, {builder.initialised(initial, draft.name + "/vertices")}};
  std::unordered_map<VariableId, VariableId> positions{{objectsId, 0}};
  const auto addOperands = [&](bool ofWrites) {
    for (const Link& link : set->links) {
      if ((link.access == Access::Write) != ofWrites) continue;
      forEachVariable(link, [&](VariableId id) {
        if (positions.try_emplace(id, positions.size()).second) emitted.operands.push_back(id);
      });
    }
  };
  addOperands(true);
  emitted.written = emitted.operands.size();
  resolveOverlaps(draft, *set, graph, {emitted.operands.begin() + 1, emitted.operands.end()});
  addOperands(false);
  for (Link& link : set->links) forEachVariable(link, [&](VariableId& id) { id = positions[id]; });
  return emitted;
}

}  // namespace
}  // namespace abele

poplar::program::Execute::Execute(ComputeSet computeSet, const DebugContext& debugContext)
    : Program(abele::programOf([=](abele::program::Builder& builder, abele::Emitter& emitter) {
        const abele::GraphState& graph = emitter.graph();
        const auto& draft = abele::VertexGraph::draftOf(graph.vertices.get(), computeSet);
        if (draft.vertices.empty()) return;
        auto& emitted = emitter.computeSets[computeSet.getId()];
        if (!emitted)
          emitted = std::make_shared<abele::EmittedComputeSet>(abele::emit(draft, graph, builder));
        builder.vertices(emitted->vertices, emitted->operands, emitted->written,
                         abele::stepName(debugContext, draft.name));
      })) {}
