#include "compiler/accesses.hpp"

#include <span>
#include <utility>

namespace abele::compiler {
namespace {

using program::Region;
using program::Step;

bool anyBetween(const Accesses::Positions& positions, std::int64_t after, std::int64_t before) {
  const auto next = positions.upper_bound(after);
  return next != positions.end() && *next < before;
}

}  // namespace

void Accesses::add(const Step& step, std::int64_t position) {
  const std::span steps(&step, 1);
  forEachStep(steps, [&](const Step& inner) {
    for (const Region& input : inner.inputs) reads_[input.variable].insert(position);
    for (const Region& output : inner.outputs) writes_[output.variable].insert(position);
  });
}

void Accesses::remove(const Step& step, std::int64_t position) {
  const std::span steps(&step, 1);
  forEachStep(steps, [&](const Step& inner) {
    for (const Region& input : inner.inputs) reads_[input.variable].erase(position);
    for (const Region& output : inner.outputs) writes_[output.variable].erase(position);
  });
}

void Accesses::rename(program::VariableId from, program::VariableId to) {
  for (auto* byVariable : {&reads_, &writes_}) {
    (*byVariable)[to].merge((*byVariable)[from]);
    byVariable->erase(from);
  }
}

bool Accesses::readBetween(program::VariableId variable, std::int64_t after, std::int64_t before) {
  return anyBetween(reads(variable), after, before);
}

bool Accesses::writtenBetween(program::VariableId variable, std::int64_t after,
                              std::int64_t before) {
  return anyBetween(writes(variable), after, before);
}

void eraseMarked(program::Sequence& sequence, const std::vector<bool>& marked) {
  // In place: a second sequence would cost more in fresh pages than most passes take.
  std::erase_if(sequence, [&](const Step& step) { return marked[&step - sequence.data()]; });
}

}  // namespace abele::compiler
