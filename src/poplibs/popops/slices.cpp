// Every slice, update, gather and scatter of popops is a lookup of rows in a table whose sliced
// dimensions have been merged into one.

#include <algorithm>

#include "poplibs/checks.hpp"
#include "poplibs/lookup.hpp"
#include "popops/DynamicSlice.hpp"
#include "popops/ElementWise.hpp"
#include "popops/Gather.hpp"
#include "popops/Loop.hpp"
#include "popops/Scatter.hpp"

namespace popops {
namespace {

using abele::poplibs::check;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::Type;
using poplar::program::Sequence;
using Sizes = std::vector<std::size_t>;
using abele::Axes;
using abele::Shape;
using abele::program::OutOfRange;
using abele::program::Reducer;
using abele::program::View;
using namespace expr;

/// The sliced dimensions, and then the others.
Axes slicedFirst(const Sizes& shape, const Sizes& dimensions, const Sizes& sizes,
                 const std::string& name) {
  const Axes sliced(dimensions.begin(), dimensions.end());
  Axes order = abele::concatenated(sliced, abele::otherAxes(sliced, std::ssize(shape)));
  bool fits = sizes.size() == dimensions.size() && abele::isPermutation(order, std::ssize(shape));
  for (std::size_t i = 0; fits && i < sizes.size(); ++i) fits = sizes[i] <= shape[dimensions[i]];
  check(fits, "{}: a tensor of shape {} has no slices of sizes {} in the dimensions {}", name,
        shape, sizes, dimensions);
  return order;
}

Shape shapeOfSlices(const Sizes& shape, const Sizes& dimensions, const Sizes& sizes,
                    std::size_t count) {
  Shape result =
      abele::concatenated({static_cast<std::int64_t>(count)}, {shape.begin(), shape.end()});
  for (std::size_t i = 0; i < sizes.size(); ++i)
    result[dimensions[i] + 1] = static_cast<std::int64_t>(sizes[i]);
  return result;
}

enum class PastTheEnd { Wraps, IsSkipped, MovesBack };

/// The slices of a tensor that start at each row of some offsets.
class Slices {
 public:
  Slices(Graph& graph, const Tensor& tensor, const Tensor& offsets, const Sizes& dimensions,
         const Sizes& sizes, PastTheEnd pastTheEnd, Sequence& prog, const DebugContext& name,
         const OptionFlags& options)
      : graph_(graph), prog_(prog), name_(name.getPathName()) {
    abele::requireKnownOptions(
        options,
        {"remapOutOfBoundIndices", "usedForSlice", "usedForUpdate", "operationForUpdate",
         "availableMemoryProportion", "indicesDistribution", "planMinimisationTarget",
         "indicesAreSorted", "partialType"},
        name_);
    const Axes order = slicedFirst(tensor.shape(), dimensions, sizes, name_);
    check(offsets.rank() == 2 && offsets.dim(1) == dimensions.size() &&
              abele::isInteger(offsets.elementType().dataType()),
          "{}: a slice needs an integer offset for each of the dimensions {}, but the offsets are "
          "{} {}",
          name_, dimensions, offsets.elementType(), offsets.shape());
    shape_ = shapeOfSlices(tensor.shape(), dimensions, sizes, offsets.dim(0));
    for (const std::int64_t axis : order) order_.push_back(axis + 1);

    const View ordered = abele::viewOf(graph, tensor, name_).permute(order);
    const auto firstWhole = ordered.shape().begin() + std::ssize(sizes);
    table_ = abele::tensorOf(
        graph, ordered.reshape({abele::elementCount({ordered.shape().begin(), firstWhole}),
                                abele::elementCount({firstWhole, ordered.shape().end()})}));
    const bool remaps = abele::booleanOption(options, "remapOutOfBoundIndices", false);
    const Tensor rows = findRows(offsets, sizes, ordered.shape(), pastTheEnd, remaps);
    rows_ = rows.reshape({rows.numElements(), 1});
  }

  Tensor read() const {
    const Tensor rows =
        abele::poplibs::gatherAlong(graph_, table_, rows_, 0, {OutOfRange::Skip}, prog_, name_);
    return abele::tensorOf(graph_, abele::viewOf(rows)
                                       .reshape(abele::pick(shape_, order_))
                                       .permute(abele::inversePermutation(order_)));
  }

  void write(const Tensor& slices, Reducer reducer) const {
    const View& view = abele::viewOf(graph_, slices, name_);
    check(view.shape() == shape_, "{}: the slices must have the shape {}, not {}", name_, shape_,
          view.shape());
    const Tensor rows =
        abele::tensorOf(graph_, view.permute(order_)).reshape({rows_.dim(0), table_.dim(1)});
    abele::poplibs::scatterAlong(graph_, table_, rows_, rows, 0, {reducer, OutOfRange::Skip}, prog_,
                                 name_);
  }

 private:
  /// [slices, sizes...], with -1 for a row that is skipped.
  Tensor findRows(const Tensor& offsets, const Sizes& sizes, const Shape& lengths,
                  PastTheEnd pastTheEnd, bool remaps) const {
    Sizes perSlice(sizes.size() + 1, 1);
    perSlice[0] = offsets.dim(0);
    std::vector<Tensor> tensors{abele::indices(graph_, {perSlice.begin(), perSlice.end()})};
    Any row = _1 * 0;
    Any inside = row == 0;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      Shape along(sizes.size() + 1, 1);
      along[i + 1] = static_cast<std::int64_t>(sizes[i]);
      const std::int64_t length = lengths[i];
      const auto isInRange = [&](const Any& index) { return index >= 0 && index < length; };
      Any start = Cast(Operand(offsets.slice(i, i + 1, 1).reshape(perSlice)).bind(tensors),
                       poplar::LONGLONG);
      if (remaps) start = Select(start, 0, isInRange(start));
      if (pastTheEnd == PastTheEnd::MovesBack) start = Clamp(start, 0, length - along[i + 1]);
      Any index = start + Operand(abele::indices(graph_, along)).bind(tensors);
      if (pastTheEnd == PastTheEnd::Wraps) index = (index % length + length) % length;
      row = row * length + index;
      inside = inside && isInRange(index);
    }
    return map(graph_, Select(row, -1, inside), tensors, prog_, name_);
  }

  Graph& graph_;
  Sequence& prog_;
  std::string name_;
  /// Of all the slices, and the order that brings them to the form of rows.
  Shape shape_;
  Axes order_{0};
  Tensor table_;
  Tensor rows_;
};

Tensor oneRow(const Tensor& offsets) { return offsets.flatten().expand({0}); }

/// XLA's indices, with their vectors along the last dimension.
Tensor indexVectors(const Tensor& indices, std::size_t dimension, const DebugContext& name) {
  check(dimension <= indices.rank(), "{}: indices of shape {} have no vectors along dimension {}",
        name.getPathName(), indices.shape(), dimension);
  return dimension == indices.rank() ? indices.expand({dimension})
                                     : indices.dimRoll(dimension, indices.rank() - 1);
}

/// XLA's windows, in the terms of Slices.
struct Windows {
  Windows(const Tensor& whole, const Tensor& vectors, const Sizes& window,
          const std::vector<unsigned>& indexed, const DebugContext& name)
      : tensor(whole),
        offsets(vectors.expand({0}).flatten(0, vectors.rank())),
        dimensions(indexed.begin(), indexed.end()) {
    check(std::ranges::all_of(indexed, [&](unsigned axis) { return axis < whole.rank(); }),
          "{}: the indices are for the dimensions {}, which a shape {} lacks", name.getPathName(),
          indexed, whole.shape());
    // A window starts at 0 in each dimension that has no index.
    for (const std::int64_t axis : abele::otherAxes({indexed.begin(), indexed.end()}, whole.rank()))
      tensor = tensor.slice(0, window[axis], axis);
    for (const std::size_t axis : dimensions) sizes.push_back(window[axis]);
  }

  Tensor tensor;
  Tensor offsets;
  Sizes dimensions;
  Sizes sizes;
};

}  // namespace

Tensor dynamicSlice(Graph& graph, const Tensor& tensor, const Tensor& offsets,
                    const Sizes& dimensions, const Sizes& sizes, Sequence& prog,
                    const DebugContext& debugContext, const OptionFlags& options) {
  return Slices(graph, tensor, oneRow(offsets), dimensions, sizes, PastTheEnd::Wraps, prog,
                {debugContext, "dynamicSlice"}, options)
      .read()[0];
}

void dynamicSliceWithOutput(Graph& graph, const Tensor& output, const Tensor& tensor,
                            const Tensor& offsets, const Sizes& dimensions, const Sizes& sizes,
                            Sequence& prog, const DebugContext& debugContext,
                            const OptionFlags& options) {
  const Tensor slice =
      dynamicSlice(graph, tensor, offsets, dimensions, sizes, prog, debugContext, options);
  mapWithOutput(graph, _1, {slice}, output, prog, {debugContext, "dynamicSlice"});
}

void dynamicUpdate(Graph& graph, const Tensor& tensor, const Tensor& slice, const Tensor& offsets,
                   const Sizes& dimensions, const Sizes& sizes, Sequence& prog,
                   const DebugContext& debugContext, const OptionFlags& options) {
  Slices(graph, tensor, oneRow(offsets), dimensions, sizes, PastTheEnd::Wraps, prog,
         {debugContext, "dynamicUpdate"}, options)
      .write(slice.expand({0}), Reducer::None);
}

Tensor multiSlice(Graph& graph, const Tensor& tensor, const Tensor& offsets,
                  const Sizes& dimensions, const Sizes& sizes, Sequence& prog,
                  const SlicePlan& /*plan*/, const OptionFlags& options,
                  const DebugContext& debugContext) {
  return Slices(graph, tensor, offsets, dimensions, sizes, PastTheEnd::IsSkipped, prog,
                {debugContext, "multiSlice"}, options)
      .read();
}

void multiUpdate(Graph& graph, const Tensor& tensor, const Tensor& slices, const Tensor& offsets,
                 const Sizes& dimensions, const Sizes& sizes, Sequence& prog,
                 const SlicePlan& /*plan*/, const OptionFlags& options,
                 const DebugContext& debugContext) {
  Slices(graph, tensor, offsets, dimensions, sizes, PastTheEnd::IsSkipped, prog,
         {debugContext, "multiUpdate"}, options)
      .write(slices, Reducer::None);
}

void multiUpdateAdd(Graph& graph, const Tensor& tensor, const Tensor& slices, const Tensor& offsets,
                    const Tensor& scale, const Sizes& dimensions, const Sizes& sizes,
                    Sequence& prog, const SlicePlan& /*plan*/, const OptionFlags& options,
                    const DebugContext& debugContext) {
  const DebugContext name(debugContext, "multiUpdateAdd");
  check(scale.numElements() == 1, "{}: the scale must have one element, not {}", name.getPathName(),
        scale.numElements());
  const poplar::Type wide = abele::poplibs::widened(slices.elementType());
  const Tensor scaled = map(graph, Cast(Cast(_1, wide) * Cast(_2, wide), slices.elementType()),
                            {slices, scale.reshape({})}, prog, name);
  Slices(graph, tensor, offsets, dimensions, sizes, PastTheEnd::IsSkipped, prog, name, options)
      .write(scaled, Reducer::Add);
}

void multiUpdateMax(Graph& graph, const Tensor& tensor, const Tensor& slices, const Tensor& offsets,
                    const Sizes& dimensions, const Sizes& sizes, Sequence& prog,
                    const SlicePlan& /*plan*/, const OptionFlags& options,
                    const DebugContext& debugContext) {
  Slices(graph, tensor, offsets, dimensions, sizes, PastTheEnd::IsSkipped, prog,
         {debugContext, "multiUpdateMax"}, options)
      .write(slices, Reducer::Max);
}

Tensor gather(Graph& graph, const Tensor& input, const Tensor& indices, unsigned axis,
              Sequence& prog, GatherParams /*params*/, const DebugContext& debugContext,
              const OptionFlags& options) {
  const Tensor slices = Slices(graph, input, indices.flatten().expand({1}), {axis}, {1},
                               PastTheEnd::IsSkipped, prog, {debugContext, "gather"}, options)
                            .read();
  return slices.dimRoll(0, axis).reshapePartial(axis, axis + 2, indices.shape());
}

Tensor gather(Graph& graph, const Tensor& input, const Tensor& indices, std::size_t indexVectorDim,
              const Sizes& offsetDims, const Sizes& sliceSizes, const Sizes& collapsedSliceDims,
              const std::vector<unsigned>& startIndexMap, Sequence& prog,
              const DebugContext& debugContext, const OptionFlags& options) {
  const DebugContext name(debugContext, "gather");
  const Tensor vectors = indexVectors(indices, indexVectorDim, name);
  check(std::ranges::equal(sliceSizes, input.shape(), std::less_equal()),
        "{}: an input of shape {} has no slices of sizes {}", name.getPathName(), input.shape(),
        sliceSizes);
  Sizes shape = vectors.shape();
  shape.pop_back();
  const Axes kept =
      abele::otherAxes({collapsedSliceDims.begin(), collapsedSliceDims.end()}, input.rank());
  for (const std::int64_t axis : kept) shape.push_back(sliceSizes[axis]);
  const Axes offsetAxes(offsetDims.begin(), offsetDims.end());
  const Axes places =
      abele::concatenated(abele::otherAxes(offsetAxes, std::ssize(shape)), offsetAxes);
  const auto isOne = [&](std::size_t axis) { return axis < input.rank() && sliceSizes[axis] == 1; };
  check(
      std::ranges::all_of(collapsedSliceDims, isOne) && kept.size() == offsetDims.size() &&
          abele::isPermutation(places, std::ssize(shape)),
      "{}: slices of sizes {} must be 1 in the collapsed dimensions {}, and {} must place each of "
      "the others in a result of rank {}",
      name.getPathName(), sliceSizes, collapsedSliceDims, offsetDims, shape.size());
  const auto [tensor, offsets, dimensions, sizes] =
      Windows(input, vectors, sliceSizes, startIndexMap, name);
  const Tensor slices =
      Slices(graph, tensor, offsets, dimensions, sizes, PastTheEnd::MovesBack, prog, name, options)
          .read();
  return abele::tensorOf(
      graph, abele::viewOf(slices.reshape(shape)).permute(abele::inversePermutation(places)));
}

void scatter(Graph& graph, const Tensor& operand, const Tensor& indices, const Tensor& updates,
             std::size_t indexVectorDim, const std::vector<unsigned>& updateWindowDims,
             const Sizes& insertWindowDims, const std::vector<unsigned>& scatterDimsToOperandDims,
             Sequence& prog, const DebugContext& debugContext, const OptionFlags& options) {
  scatter(graph, operand, indices, updates, indexVectorDim, updateWindowDims, insertWindowDims,
          scatterDimsToOperandDims, nullptr, prog, debugContext, options);
}

void scatter(Graph& graph, const Tensor& operand, const Tensor& indices, const Tensor& updates,
             std::size_t indexVectorDim, const std::vector<unsigned>& updateWindowDims,
             const Sizes& insertWindowDims, const std::vector<unsigned>& scatterDimsToOperandDims,
             const UpdateComputationFunc& update, Sequence& prog, const DebugContext& debugContext,
             const OptionFlags& options) {
  const DebugContext name(debugContext, "scatter");
  const Axes windowAxes(updateWindowDims.begin(), updateWindowDims.end());
  const Axes order = abele::concatenated(abele::otherAxes(windowAxes, updates.rank()), windowAxes);
  const Axes spanned =
      abele::otherAxes({insertWindowDims.begin(), insertWindowDims.end()}, operand.rank());
  check(abele::isPermutation(order, updates.rank()) && spanned.size() == windowAxes.size(),
        "{}: the window dimensions {} of updates {}, with {} inserted, do not match an operand {}",
        name.getPathName(), updateWindowDims, updates.shape(), insertWindowDims, operand.shape());
  Sizes window(operand.rank(), 1);
  for (std::size_t i = 0; i < spanned.size(); ++i)
    window[spanned[i]] = updates.dim(updateWindowDims[i]);

  const Windows all(operand, indexVectors(indices, indexVectorDim, name), window,
                    scatterDimsToOperandDims, name);
  const auto windowsAt = [&](const Tensor& offsets, Sequence& steps) {
    return Slices(graph, all.tensor, offsets, all.dimensions, all.sizes, PastTheEnd::IsSkipped,
                  steps, name, options);
  };
  window.insert(window.begin(), all.offsets.dim(0));
  const Tensor slices =
      updates.dimShuffle(std::vector<unsigned>(order.begin(), order.end())).reshape(window);
  if (!update) return windowsAt(all.offsets, prog).write(slices, Reducer::None);
  if (slices.numElements() == 0) return;

  const auto turn = [&](const Tensor& i) {
    Sequence body;
    const Slices one = windowsAt(dynamicSlice(graph, all.offsets, i, {0}, {1}, body, name), body);
    Tensor present = one.read()[0];
    Tensor given = dynamicSlice(graph, slices, i, {0}, {1}, body, name)[0];
    one.write(update(graph, present, given, body).expand({0}), Reducer::None);
    return body;
  };
  prog.add(countedLoop(graph, slices.dim(0), turn, name));
}

Tensor createSliceableTensor(Graph& graph, const Type& type, const Sizes& shape,
                             const Sizes& dimensions, const Sizes& sizes,
                             std::size_t /*minGrainSize*/, const DebugContext& debugContext) {
  const Axes order = slicedFirst(shape, dimensions, sizes, "createSliceableTensor");
  return abele::addVariable(graph, abele::dataTypeOf(type), {shape.begin(), shape.end()}, order,
                            abele::nameOf(debugContext))
      .reinterpret(type);
}

Tensor createSliceableTensor(Graph& graph, const Type& type, const Sizes& shape,
                             const Sizes& dimensions, const Sizes& sizes, const SlicePlan& /*plan*/,
                             const OptionFlags& /*options*/, const DebugContext& debugContext) {
  return createSliceableTensor(graph, type, shape, dimensions, sizes, 0, debugContext);
}

Tensor createSliceTensor(Graph& graph, const Type& type, const Sizes& shape,
                         const Sizes& dimensions, const Sizes& sizes, std::size_t count,
                         const SlicePlan& /*plan*/, const OptionFlags& /*options*/,
                         const DebugContext& debugContext) {
  Axes order{0};
  for (const std::int64_t axis : slicedFirst(shape, dimensions, sizes, "createSliceTensor"))
    order.push_back(axis + 1);
  return abele::addVariable(graph, abele::dataTypeOf(type),
                            shapeOfSlices(shape, dimensions, sizes, count), order,
                            abele::nameOf(debugContext))
      .reinterpret(type);
}

Tensor createSliceTensor(Graph& graph, const Tensor& tensor, const Sizes& dimensions,
                         const Sizes& sizes, std::size_t count, const DebugContext& debugContext) {
  return createSliceTensor(graph, tensor.elementType(), tensor.shape(), dimensions, sizes, count,
                           {}, {}, debugContext);
}

Tensor createIndicesTensor(Graph& graph, const Sizes& dimensions, std::size_t count,
                           const SlicePlan& /*plan*/, const OptionFlags& /*options*/,
                           const DebugContext& debugContext) {
  return graph.addVariable(poplar::UNSIGNED_INT, {count, dimensions.size()},
                           poplar::VariableMappingMethod::LINEAR, debugContext);
}

}  // namespace popops
