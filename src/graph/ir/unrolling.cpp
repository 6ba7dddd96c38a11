#include "graph/ir/unrolling.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/limits.hpp"

namespace abele {
namespace {

/// Less than any node takes.
constexpr double bytesPerNode = 1024;

thread_local double repetitions = 1;

}  // namespace

Repetition::Repetition(std::int64_t times)
    : outer_(std::exchange(repetitions, repetitions * static_cast<double>(times))) {}

Repetition::~Repetition() { repetitions = outer_; }

void requireRoomForNodes(double count) {
  count *= repetitions;
  require(count <= mostNodes,
          "with functions inlined and loops unrolled there would be {:.0f} nodes, and the limit is "
          "{}",
          count, mostNodes);
  requireMemory(count * bytesPerNode, "the graph, with functions inlined and loops unrolled,");
}

}  // namespace abele
