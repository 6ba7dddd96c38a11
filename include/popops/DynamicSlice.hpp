#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Graph.hpp"
#include "poplar/Program.hpp"

// Offsets are integers that are known only at run time, one for each of `dimensions`. The option
// remapOutOfBoundIndices turns an offset that is out of range into 0. The others have no effect.

namespace popops {

/// There is nothing to plan here.
class SlicePlan {};

namespace embedding {

inline SlicePlan plan(const poplar::Graph&, const poplar::Type&, std::size_t /*entries*/,
                      std::size_t /*outputSize*/, const std::vector<std::size_t>& /*lookups*/,
                      const poplar::OptionFlags&) {
  return {};
}

}  // namespace embedding

/// A slice that passes the end of a dimension goes on from its start.
poplar::Tensor dynamicSlice(poplar::Graph& graph, const poplar::Tensor& tensor,
                            const poplar::Tensor& offsets,
                            const std::vector<std::size_t>& dimensions,
                            const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                            const poplar::DebugContext& debugContext = {},
                            const poplar::OptionFlags& options = {});
void dynamicSliceWithOutput(poplar::Graph& graph, const poplar::Tensor& output,
                            const poplar::Tensor& tensor, const poplar::Tensor& offsets,
                            const std::vector<std::size_t>& dimensions,
                            const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                            const poplar::DebugContext& debugContext = {},
                            const poplar::OptionFlags& options = {});
void dynamicUpdate(poplar::Graph& graph, const poplar::Tensor& tensor, const poplar::Tensor& slice,
                   const poplar::Tensor& offsets, const std::vector<std::size_t>& dimensions,
                   const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                   const poplar::DebugContext& debugContext = {},
                   const poplar::OptionFlags& options = {});

/// One slice for each row of `offsets`, along a new first dimension. An element that is out of
/// range is 0.
poplar::Tensor multiSlice(poplar::Graph& graph, const poplar::Tensor& tensor,
                          const poplar::Tensor& offsets, const std::vector<std::size_t>& dimensions,
                          const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                          const SlicePlan& plan, const poplar::OptionFlags& options,
                          const poplar::DebugContext& debugContext = {});
/// These write the slices in order, and skip what is out of range.
void multiUpdate(poplar::Graph& graph, const poplar::Tensor& tensor, const poplar::Tensor& slices,
                 const poplar::Tensor& offsets, const std::vector<std::size_t>& dimensions,
                 const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                 const SlicePlan& plan, const poplar::OptionFlags& options,
                 const poplar::DebugContext& debugContext = {});
void multiUpdateAdd(poplar::Graph& graph, const poplar::Tensor& tensor,
                    const poplar::Tensor& slices, const poplar::Tensor& offsets,
                    const poplar::Tensor& scale, const std::vector<std::size_t>& dimensions,
                    const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                    const SlicePlan& plan, const poplar::OptionFlags& options,
                    const poplar::DebugContext& debugContext = {});
void multiUpdateMax(poplar::Graph& graph, const poplar::Tensor& tensor,
                    const poplar::Tensor& slices, const poplar::Tensor& offsets,
                    const std::vector<std::size_t>& dimensions,
                    const std::vector<std::size_t>& sizes, poplar::program::Sequence& prog,
                    const SlicePlan& plan, const poplar::OptionFlags& options,
                    const poplar::DebugContext& debugContext = {});

/// The sliced dimensions lie outermost in memory.
poplar::Tensor createSliceableTensor(poplar::Graph& graph, const poplar::Type& type,
                                     const std::vector<std::size_t>& shape,
                                     const std::vector<std::size_t>& dimensions,
                                     const std::vector<std::size_t>& sizes,
                                     std::size_t minGrainSize = 0,
                                     const poplar::DebugContext& debugContext = {});
poplar::Tensor createSliceableTensor(poplar::Graph& graph, const poplar::Type& type,
                                     const std::vector<std::size_t>& shape,
                                     const std::vector<std::size_t>& dimensions,
                                     const std::vector<std::size_t>& sizes, const SlicePlan& plan,
                                     const poplar::OptionFlags& options,
                                     const poplar::DebugContext& debugContext = {});
/// Room for `count` slices, along a new first dimension.
poplar::Tensor createSliceTensor(poplar::Graph& graph, const poplar::Tensor& tensor,
                                 const std::vector<std::size_t>& dimensions,
                                 const std::vector<std::size_t>& sizes, std::size_t count,
                                 const poplar::DebugContext& debugContext = {});
poplar::Tensor createSliceTensor(poplar::Graph& graph, const poplar::Type& type,
                                 const std::vector<std::size_t>& shape,
                                 const std::vector<std::size_t>& dimensions,
                                 const std::vector<std::size_t>& sizes, std::size_t count,
                                 const SlicePlan& plan, const poplar::OptionFlags& options,
                                 const poplar::DebugContext& debugContext = {});
/// UNSIGNED_INT [count, dimensions.size()].
poplar::Tensor createIndicesTensor(poplar::Graph& graph, const std::vector<std::size_t>& dimensions,
                                   std::size_t count, const SlicePlan& plan,
                                   const poplar::OptionFlags& options,
                                   const poplar::DebugContext& debugContext = {});

}  // namespace popops
