#pragma once

#include <string>

#include "poplar/Graph.hpp"
#include "poplar/OptionFlags.hpp"
#include "poplar/Program.hpp"

namespace abele::poplibs {

/// Throws invalid_option unless these are options of an IPU's matmul or convolution planner.
void checkPlannerOptions(const poplar::OptionFlags& options, const std::string& caller);

/// The type to multiply in, so that a result of `outputType` is rounded only once.
poplar::Type productType(const poplar::Type& inputType, const poplar::Type& outputType,
                         const std::string& caller);

/// The tensor itself if it has the type, and otherwise a converted copy in the same memory order.
poplar::Tensor withType(poplar::Graph& graph, const poplar::Tensor& tensor,
                        const poplar::Type& type, poplar::program::Sequence& prog,
                        const std::string& name);

}  // namespace abele::poplibs
