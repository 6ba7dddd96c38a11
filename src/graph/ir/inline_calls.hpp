// Every body of nodes is inlined: a function's, a Call's, and each run of an If's or a Loop's.

#pragma once

#include <functional>
#include <map>
#include <string>

#include "abele/onnx_model.hpp"

namespace abele {

using Renaming = std::map<std::string, std::string>;
using Namer = std::function<std::string(const std::string&)>;

/// The model with each call of a local function, and each ai.graphcore Call, replaced by the nodes
/// that it runs, at any depth. It also imports the opsets that only its functions named.
///
/// Tensor t of a function or graph g becomes "g/t", and in further calls "g/t/1" and so on. The
/// nodes take the call's annotations, such as its virtual graph, unless they have their own.
OnnxModel inlineCalls(OnnxModel model);

/// A copy of `body` whose nodes can join the graph around it. `bound` says what stands for its
/// inputs, and for any tensors that it captures. Each name that it defines goes through `fresh`.
OnnxGraph instanceOf(OnnxGraph body, Renaming bound, Namer fresh);

}  // namespace abele
