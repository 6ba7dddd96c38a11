#pragma once

#include "abele/onnx_model.hpp"

namespace abele {

/// The graph with each ai.graphcore Call replaced by its callee's nodes.
///
/// A callee's tensor t becomes "<callee>/t", and in further calls "<callee>/t/1" and so on. Its
/// nodes take the call's annotations, such as its virtual graph, unless they have their own.
OnnxGraph inlineCalls(OnnxGraph graph);

}  // namespace abele
