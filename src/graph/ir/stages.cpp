#include "graph/ir/stages.hpp"

#include <algorithm>

namespace abele {

Op* modifierOf(Value variable) {
  for (Op* op : variable->getConsumers()) {
    for (popart::InIndex i = 0; i < std::ssize(op->input->slots); ++i) {
      const bool modifies = op->input->slots[i] == variable.get() && op->modifiesIndex(i);
      if (modifies && runsEachMicroBatch(op)) return op;
    }
  }
  return nullptr;
}

popart::PipelineStage stageOf(Value tensor) {
  const Op* writer = tensor->hasProducer() ? tensor->getProducer() : modifierOf(tensor);
  if (writer != nullptr) return stageOf(*writer);
  const std::vector<Op*>& readers = tensor->getConsumers();
  if (readers.empty()) return 0;
  return stageOf(*std::ranges::min(readers, {}, [](const Op* op) { return stageOf(*op); }));
}

}  // namespace abele
