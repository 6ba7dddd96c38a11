#include <algorithm>
#include <map>
#include <span>
#include <unordered_map>
#include <utility>

#include "compiler/accesses.hpp"
#include "compiler/passes.hpp"

namespace abele::compiler {
namespace {

using program::Region;
using program::Sequence;
using program::Step;
using program::VariableId;

/// Stands for the host, so that the steps which it can see keep their order.
constexpr VariableId host = -1;

/// A step's wave is the length of the longest chain of Collectives that it must wait for.
class Waves {
 public:
  int add(const Step& step) {
    std::vector<VariableId> reads;
    std::vector<VariableId> writes;
    const std::span steps(&step, 1);
    forEachStep(steps, [&](const Step& inner) {
      for (const Region& input : inner.inputs) reads.push_back(input.variable);
      for (const Region& output : inner.outputs) writes.push_back(output.variable);
      if (inner.as<program::HostCall>() != nullptr || inner.as<program::Trap>() != nullptr) {
        writes.push_back(host);
      }
    });
    int wave = 0;
    for (const VariableId id : reads) wave = std::max(wave, readable_[id]);
    for (const VariableId id : writes) wave = std::max(wave, writable_[id]);
    for (const VariableId id : reads) writable_[id] = std::max(writable_[id], wave);
    const int arrival = step.as<program::Collective>() != nullptr ? wave + 1 : wave;
    for (const VariableId id : writes) readable_[id] = writable_[id] = arrival;
    return wave;
  }

 private:
  std::unordered_map<VariableId, int> readable_;
  std::unordered_map<VariableId, int> writable_;
};

void sortIntoWaves(Sequence& steps) {
  Waves waves;
  std::multimap<int, Step> sorted;
  for (Step& step : steps) {
    const int wave = waves.add(step);
    sorted.emplace(wave, std::move(step));
  }
  steps.clear();
  for (auto& [wave, step] : sorted) steps.push_back(std::move(step));
}

}  // namespace

void delayCollectiveResults(program::Module& module) {
  for (Sequence& program : module.programs) forEachSequence(program, sortIntoWaves);
}

}  // namespace abele::compiler
