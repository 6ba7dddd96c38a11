#include "popart/session/synthetic_io.hpp"

#include <map>
#include <random>
#include <span>

namespace abele {
namespace {

using popart::SyntheticDataMode;
using popart::TensorId;

Array madeUp(const popart::TensorInfo& info, SyntheticDataMode mode, std::mt19937& engine) {
  if (mode == SyntheticDataMode::Zeros || !isFloat(info.dataType())) {
    return {info.dataType(), info.shape()};
  }
  std::normal_distribution<float> normal;
  std::uniform_real_distribution<float> uniform(-1, 1);
  const Array values(DataType::FLOAT, info.shape());
  for (float& value : std::span(values.data<float>(), values.size())) {
    value = mode == SyntheticDataMode::RandomNormal ? normal(engine) : uniform(engine);
  }
  return values.as(info.dataType());
}

class SyntheticIO : public popart::IStepIO {
 public:
  explicit SyntheticIO(const popart::Ir& ir) {
    std::mt19937 engine;
    for (const popart::Tensor* input :
         ir.getMainGraphTensors().getOfType(popart::TensorType::Stream)) {
      inputs_[input->id] = madeUp(input->info, ir.getSessionOptions().syntheticDataMode, engine);
    }
    for (const TensorId& id : ir.getDataFlow().anchors()) {
      const popart::TensorInfo& info = ir.getTensor(id)->info;
      anchors_[id] = Array(info.dataType(), info.shape());
    }
  }

  popart::ConstVoidData in(const TensorId& id, std::int64_t /*numElements*/,
                           bool /*prefetch*/) override {
    const Array& values = inputs_.at(id);
    return {values.bytes(), {values.type(), values.shape()}};
  }
  void inComplete(const TensorId& /*id*/, std::int64_t /*numElements*/) override {}
  popart::MutableVoidData out(const TensorId& id, std::int64_t /*numElements*/) override {
    const Array& scratch = anchors_.at(id);
    return {scratch.bytes(), {scratch.type(), scratch.shape()}};
  }
  void outComplete(const TensorId& /*id*/) override {}

 private:
  std::map<TensorId, Array> inputs_;
  std::map<TensorId, Array> anchors_;
};

}  // namespace

std::unique_ptr<popart::IStepIO> syntheticIO(const popart::Ir& ir) {
  return std::make_unique<SyntheticIO>(ir);
}

}  // namespace abele
