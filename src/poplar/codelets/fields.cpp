// Giving a vertex's fields their tensors, sizes and values.

#include <algorithm>
#include <limits>

#include "poplar/codelets/vertex_graph.hpp"

namespace poplar {
namespace {

using abele::Array;
using abele::ComputeSetDraft;
using abele::verticesOf;
using abele::program::Piece;
using abele::program::Variable;
using abele::program::VertexSet;
using abele::program::View;
using Place = abele::VertexGraph::Place;
using Role = abele::codelets::FieldInfo::Role;

template <class Exception = graph_connection_error, class... Arguments>
void requireOf(const Place& place, bool condition, fmt::format_string<Arguments...> format,
               Arguments&&... arguments) {
  if (condition) return;
  abele::fail<Exception>("{} {}", place.describe(),
                         fmt::format(format, std::forward<Arguments>(arguments)...));
}

std::uint32_t checkedSize(const Place& place, std::uint64_t size) {
  constexpr auto most = std::numeric_limits<std::uint32_t>::max();
  requireOf(place, size <= most, "can have at most {} elements, not {}", most, size);
  return size;
}

/// Adds room among the objects for elements of the field.
std::int64_t allocate(const Place& place, std::size_t count) {
  return abele::allocateIn(place.set.objects, count * sizeOf(place.field.dataType),
                           place.field.alignment);
}

void store(const Place& place, std::int64_t at, const Array& values) {
  const Array converted = values.as(place.field.dataType);
  std::copy_n(converted.bytes(), converted.byteSize(), place.set.objects.begin() + at);
}

void resize(const Place& place, std::size_t size) {
  ComputeSetDraft::Extent& extent = place.extent();
  const ComputeSetDraft::Extent old = extent;
  extent = {checkedSize(place, size), true, old.storage};
  if (place.field.isList || size <= old.size) return;
  extent.storage = allocate(place, size);
  const auto objects = place.set.objects.begin();
  std::copy_n(objects + old.storage, old.size * sizeOf(place.field.dataType),
              objects + extent.storage);
}

/// Gives a link to an edge that is no list, or to one entry of a list.
void attach(const Place& place, VertexSet::Link link) {
  requireOf<index_error>(place, place.field.isList || !place.entry, "is not an entry of a list");
  ComputeSetDraft::Extent& extent = place.extent();
  if (!place.field.isList) {
    extent.size = checkedSize(place, link.count);
  } else if (!extent.isSet) {
    extent.size = std::max(extent.size, *place.entry + 1);
  }
  place.set.connections.push_back({place.extentIndex, place.entry.value_or(0), std::move(link)});
}

VertexSet::Link linkTo(const Place& place, const View& view) {
  VertexSet::Link link{
      .count = checkedSize(place, view.size()),
      .variable = ComputeSetDraft::objectsId,
      .alignment = static_cast<std::uint8_t>(view.size() > 0 ? place.field.alignment : 1),
      .elementBytes = static_cast<std::uint8_t>(sizeOf(view.type()))};
  if (view.size() == 0) return link;
  if (place.field.role == Role::Output) link.access = VertexSet::Access::Write;
  const Piece& first = view.pieces()[0];
  if (view.pieces().size() == 1 &&
      (first.loops.empty() || (first.loops.size() == 1 && first.loops[0].stride == 1))) {
    link.variable = first.variable;
    link.offset = first.offset;
  } else {
    requireOf(place, place.field.role == Role::Input || !view.isBroadcast(),
              "is an output, but its tensor repeats an element");
    link.pieces = view.pieces();
  }
  return link;
}

/// Checks all but the shape.
const View& viewFor(const Graph& graph, const Place& place, const Tensor& tensor) {
  const View& view = abele::viewOf(graph, tensor, "connect");
  requireOf(place, place.field.isEdge(), "is not an Input, Output or InOut; use setInitialValue");
  if (view.type() != place.field.dataType) {
    requireOf(place, false, "takes {}, but '{}' holds {}", abele::poplarType(place.field.dataType),
              tensor.getDebugStr(), tensor.elementType());
  }
  for (const Piece& piece : view.pieces()) {
    const Variable& variable = graph.state()->variables[piece.variable];
    requireOf(place, variable.kind != Variable::Kind::Index,
              "needs a tensor that has memory; copy '{}' to a variable first", variable.name);
    requireOf(place, variable.kind != Variable::Kind::Constant || place.field.role == Role::Input,
              "is an output, but '{}' is a constant", variable.name);
  }
  return view;
}

void connectOne(const Place& place, const View& view) {
  requireOf(place, place.field.isVector ? view.rank() == 1 : view.size() == 1,
            "takes {}, not a tensor of shape {}",
            place.field.isVector ? "a tensor of rank 1" : "one element", view.shape());
  attach(place, linkTo(place, view));
}

Place entryOf(Place list, std::size_t entry) {
  list.entry = entry;
  return list;
}

/// An Input's values lie among the objects, where no vertex writes them.
void connectValues(const Place& place, const Array& values) {
  requireOf(place, place.field.role == Role::Input, "is an output, and needs a tensor");
  requireOf(place, !place.field.isList || place.entry, "is a list; give each entry its values");
  requireOf(place, place.field.isVector || values.size() == 1, "takes one value, not {}",
            values.size());
  const std::int64_t at = allocate(place, values.size());
  store(place, at, values);
  const auto bytes = static_cast<std::uint8_t>(sizeOf(place.field.dataType));
  attach(place, {.count = values.size(),
                 .offset = at / bytes,
                 .variable = ComputeSetDraft::objectsId,
                 .elementBytes = bytes});
}

}  // namespace

void Graph::connect(const FieldRef& field, const Tensor& tensor) {
  const Place place = verticesOf(*this).placeOf(field);
  const View& view = viewFor(*this, place, tensor);
  if (!place.field.isList || place.entry) {
    connectOne(place, view);
    return;
  }
  const int rank = place.field.isVector ? 2 : 1;
  requireOf(place, view.rank() == rank, "takes a tensor of rank {}, not one of shape {}", rank,
            view.shape());
  resize(place, view.shape()[0]);
  for (std::int64_t row = 0; row < view.shape()[0]; ++row) {
    const Place entry = entryOf(place, row);
    attach(entry, linkTo(entry, view.slice(0, row, row + 1)));
  }
}

void Graph::connect(const FieldRef& field, ArrayRef<Tensor> tensors) {
  const Place place = verticesOf(*this).placeOf(field);
  requireOf(place, place.field.isList && !place.entry, "takes one tensor, not a list of them");
  resize(place, tensors.size());
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Place entry = entryOf(place, i);
    connectOne(entry, viewFor(*this, entry, tensors[i]));
  }
}

void Graph::setFieldSize(const FieldRef& field, std::size_t size) {
  const Place place = verticesOf(*this).placeOf(field);
  requireOf(place,
            !place.entry && (place.field.isList || (place.field.isVector && !place.field.isEdge())),
            "is neither a list nor a Vector of state, so its size cannot be set");
  resize(place, size);
}

std::size_t Graph::getFieldSize(const FieldRef& field) const {
  const Place place = verticesOf(*this).placeOf(field);
  requireOf(place, !place.entry && (place.field.isList || place.field.isVector),
            "is not a whole Vector or list, so it has no size");
  return place.extent().size;
}

void Graph::setInitialValue(const FieldRef& field, const Array& values) {
  const Place place = verticesOf(*this).placeOf(field);
  if (place.field.isEdge()) {
    connectValues(place, values);
    return;
  }
  requireOf<type_error>(place, place.field.dataType != abele::DataType::UNDEFINED,
                        "does not hold numbers, so it cannot be set");
  const bool isVector = place.field.isVector;
  if (isVector && !place.entry) resize(place, values.size());
  const std::int64_t size = isVector ? place.extent().size : place.field.inlineCount;
  requireOf<index_error>(place, !place.entry || *place.entry < size, "is beyond its {} elements",
                         size);
  const std::int64_t wanted = place.entry ? 1 : size;
  requireOf(place, values.size() == wanted, "takes {} values, not {}", wanted, values.size());
  const std::int64_t start =
      isVector ? place.extent().storage : place.vertex.object + place.field.offset;
  store(place, start + place.entry.value_or(0) * sizeOf(place.field.dataType), values);
}

}  // namespace poplar
