#pragma once

#include <cstdint>
#include <memory_resource>
#include <set>
#include <unordered_map>

#include "program/module.hpp"

namespace abele::compiler {

/// Which steps of one sequence read and write each variable. A control step stands for its bodies.
class Accesses {
 public:
  using Positions = std::pmr::set<std::int64_t>;

  void add(const program::Step& step, std::int64_t position);
  void remove(const program::Step& step, std::int64_t position);
  /// Makes every access to one variable an access to another.
  void rename(program::VariableId from, program::VariableId to);

  const Positions& reads(program::VariableId variable) { return reads_[variable]; }
  const Positions& writes(program::VariableId variable) { return writes_[variable]; }

  /// Whether a step strictly between the two positions does so.
  bool readBetween(program::VariableId variable, std::int64_t after, std::int64_t before);
  bool writtenBetween(program::VariableId variable, std::int64_t after, std::int64_t before);

 private:
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<program::VariableId, Positions> reads_{&memory_};
  std::pmr::unordered_map<program::VariableId, Positions> writes_{&memory_};
};

/// Calls `visit` on the sequence and on all the bodies within it, the innermost first.
template <class Visit>
void forEachSequence(program::Sequence& sequence, const Visit& visit) {
  for (program::Step& step : sequence) {
    for (program::Sequence& body : step.bodies) forEachSequence(body, visit);
  }
  visit(sequence);
}

/// Calls `visit` on each operand of the steps and of their bodies.
template <class Steps, class Visit>
void forEachRegion(Steps& steps, const Visit& visit) {
  forEachStep(steps, [&](auto& step) {
    for (auto& region : step.inputs) visit(region);
    for (auto& region : step.outputs) visit(region);
  });
}

/// Removes the steps at the marked positions.
void eraseMarked(program::Sequence& sequence, const std::vector<bool>& marked);

}  // namespace abele::compiler
