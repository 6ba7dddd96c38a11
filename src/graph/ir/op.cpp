#include "popart/op.hpp"

#include <utility>

#include "core/error.hpp"
#include "graph/ir/operator.hpp"

namespace popart {

Op::Op(OperatorIdentifier identifier, Settings inherited)
    : opid(std::move(identifier)),
      settings(std::move(inherited)),
      input(std::make_unique<TensorIndexMap>()),
      output(std::make_unique<TensorIndexMap>()) {}

Op::Op(const Op& other)
    : opid(other.opid),
      settings(other.settings),
      input(std::make_unique<TensorIndexMap>()),
      output(std::make_unique<TensorIndexMap>()),
      pruneable(other.pruneable),
      attributes(other.attributes),
      definition(other.definition) {}

Op::~Op() = default;

std::string Op::str() const { return settings.origin.empty() ? opid.type : settings.origin; }

Ir& Op::getIr() const { return getGraph().getIr(); }

const TensorInfo& Op::inInfo(InIndex index) const { return inTensor(index)->info; }

TensorInfo& Op::outInfo(OutIndex index) {
  return output->hasIndex(index) ? outTensor(index)->info : declaredOutputs_[index];
}

const TensorInfo& Op::outInfo(OutIndex index) const {
  const bool isDeclared = !output->hasIndex(index) && declaredOutputs_.contains(index);
  return isDeclared ? declaredOutputs_.at(index) : outTensor(index)->info;
}

bool Op::modifiesIndex(InIndex index) const { return index == 0 && definition->modifiesInput; }

bool Op::hasSideEffect() const { return definition->hasSideEffect; }

bool Op::isPure() const {
  for (InIndex i = 0; i < std::ssize(input->slots); ++i) {
    if (modifiesIndex(i)) return false;
  }
  return !hasSideEffect();
}

std::unique_ptr<Op> Op::clone() const {
  auto copy = definition->makeOp(opid, settings, attributes);
  copy->pruneable = pruneable;
  copy->attributes = attributes;
  copy->definition = definition;
  return copy;
}

const std::vector<GradInOutMapper>& Op::gradInputInfo() const {
  abele::fail("{} is a gradient op, and must override gradInputInfo", opid.type);
}

const std::map<int, int>& Op::gradOutToNonGradIn() const {
  abele::fail("{} is a gradient op, and must override gradOutToNonGradIn", opid.type);
}

InIndex Op::getSeedInIndex() const {
  abele::fail("{} requires a random seed, and must override getSeedInIndex", opid.type);
}

}  // namespace popart
