#pragma once

#include "graph/ir/op_lowering.hpp"
#include "graph/lowering/streams.hpp"

namespace abele {

/// The program of one run: loops over batches and micro-batches, with their ops and transfers.
poplar::program::Sequence stepProgram(const popart::Ir& ir, poplar::Graph& graph,
                                      GraphLowering& lowering, Streams& streams);

}  // namespace abele
