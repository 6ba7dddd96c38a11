// A custom operator, y = limit * tanh(x / limit), as a library that a program loads.

#include <popart/opmanager.hpp>
#include <popart/opserialiser.hpp>
#include <popart/popx/opxmanager.hpp>
#include <popops/ElementWise.hpp>

namespace {

namespace expr = popops::expr;

const popart::OperatorIdentifier softClipId{"example", "SoftClip", 1};
const popart::OperatorIdentifier softClipGradId{"example", "SoftClipGrad", 1};

/// Takes the gradient of y and y itself, and gives the gradient of x.
class SoftClipGradOp : public popart::Op {
 public:
  SoftClipGradOp(const Settings& inherited, float bound)
      : Op(softClipGradId, inherited), limit(bound) {}

  std::unique_ptr<Op> clone() const override { return std::make_unique<SoftClipGradOp>(*this); }
  void setup() override { outInfo(0) = inInfo(0); }

  const std::vector<popart::GradInOutMapper>& gradInputInfo() const override {
    static const std::vector<popart::GradInOutMapper> inputs{{0, 0, popart::GradOpInType::GradOut},
                                                             {1, 0, popart::GradOpInType::Out}};
    return inputs;
  }
  const std::map<int, int>& gradOutToNonGradIn() const override {
    static const std::map<int, int> outputs{{0, 0}};
    return outputs;
  }

  float limit;
};

class SoftClipOp : public popart::Op {
 public:
  explicit SoftClipOp(const popart::OpCreatorInfo& info)
      : Op(info.opid, info.settings),
        limit(info.attributes.getAttribute<popart::Attributes::Float>("limit", 1)) {}

  std::unique_ptr<Op> clone() const override { return std::make_unique<SoftClipOp>(*this); }
  void setup() override {
    if (limit <= 0) throw popart::error("'limit' must be positive");
    outInfo(0) = inInfo(0);
  }
  void appendAttributes(popart::OpSerialiserBase& serialiser) const override {
    serialiser.appendAttribute("limit", limit);
  }
  std::vector<std::unique_ptr<Op>> getGradOps() override {
    std::vector<std::unique_ptr<Op>> ops;
    ops.push_back(std::make_unique<SoftClipGradOp>(settings, limit));
    return ops;
  }

  float limit;
};

class SoftClipOpx : public popart::popx::Opx {
 public:
  SoftClipOpx(popart::Op* op, popart::popx::Devicex* device) : Opx(op, device) {
    verifyOp<SoftClipOp>(op, {softClipId});
  }

  void grow(poplar::program::Sequence& program) const override {
    const float limit = getOp<SoftClipOp>().limit;
    setOutTensor(0, popops::map(graph(), expr::Tanh(expr::_1 / limit) * limit, {getInTensor(0)},
                                program, debugContext()));
  }
};

class SoftClipGradOpx : public popart::popx::Opx {
 public:
  using Opx::Opx;

  void grow(poplar::program::Sequence& program) const override {
    const float limit = getOp<SoftClipGradOp>().limit;
    setOutTensor(0, popops::map(graph(), expr::_1 - expr::_1 * expr::Square(expr::_2 / limit),
                                {getInTensor(0), getInTensor(1)}, program, debugContext()));
  }
};

using popart::OpDefinition;
const OpDefinition::DataTypes floats{popart::DataType::FLOAT16, popart::DataType::FLOAT};
const OpDefinition definition({OpDefinition::Inputs({{"x", floats}}),
                               OpDefinition::Outputs({{"y", floats}}),
                               OpDefinition::Attributes({{"limit", {"*"}}})});

const popart::OpCreator<SoftClipOp> opCreator(popart::OpDefinitions({{softClipId, definition}}),
                                              [](const popart::OpCreatorInfo& info) {
                                                return std::make_unique<SoftClipOp>(info);
                                              });
const popart::popx::OpxCreator<SoftClipOpx> opxCreator({softClipId});
const popart::popx::OpxCreator<SoftClipGradOpx> gradOpxCreator(softClipGradId);

}  // namespace
