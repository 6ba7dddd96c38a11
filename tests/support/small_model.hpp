#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abele/onnx_model.hpp"
#include "popart/session.hpp"

namespace abele::test {

using Arrays = std::map<std::string, Array>;

/// Writes a model node by node.
struct SmallModel {
  explicit SmallModel(std::int64_t opset = 18) {
    model.opsets = {{"", opset}, {"ai.graphcore", 1}};
  }

  SmallModel& input(const std::string& name, DataType type, const Shape& shape) {
    std::vector<OnnxDimension> dimensions;
    dimensions.reserve(shape.size());
    for (const std::int64_t size : shape) dimensions.push_back({size});
    model.graph.inputs.push_back({name, type, dimensions});
    return *this;
  }

  SmallModel& initializer(const std::string& name, Array value) {
    model.graph.initializers.push_back({name, std::move(value)});
    return *this;
  }

  SmallModel& constant(const std::string& name, Array value) {
    return node("Constant", {}, {name}, {{"value", std::move(value)}});
  }

  /// A type such as "ai.graphcore:L1" names its domain.
  SmallModel& node(const std::string& type, std::vector<std::string> inputs,
                   std::vector<std::string> outputs, Attributes attributes = {}) {
    const std::size_t colon = type.find(':');
    model.graph.nodes.push_back(
        {.type = type.substr(colon + 1),
         .inputs = std::move(inputs),
         .outputs = std::move(outputs),
         .attributes = std::move(attributes),
         .domain = colon == std::string::npos ? "" : type.substr(0, colon)});
    return *this;
  }

  OnnxModel model;
};

inline std::shared_ptr<popart::DeviceInfo> cpu() {
  return popart::DeviceManager::createDeviceManager().createCpuDevice();
}

template <class Session>
std::unique_ptr<Session> prepared(std::unique_ptr<Session> session) {
  session->prepareDevice();
  session->weightsFromHost();
  return session;
}

/// Runs the session once, and returns its anchors.
inline Arrays run(popart::Session& session, const Arrays& inputs) {
  Arrays anchors;
  for (const std::string& id : session.getIr().getDataFlow().anchors()) {
    const popart::TensorInfo info = session.getAnchorInfo(id);
    anchors[id] = Array(info.dataType(), info.shape());
  }
  std::vector<std::unique_ptr<popart::ArrayWrapper>> wrappers;
  const auto wrap = [&](const Arrays& arrays) {
    std::map<std::string, popart::IArray&> wrapped;
    for (const auto& [id, array] : arrays) {
      wrapped.emplace(id, *wrappers.emplace_back(std::make_unique<popart::ArrayWrapper>(array)));
    }
    return wrapped;
  };
  popart::StepIO io(wrap(inputs), wrap(anchors));
  session.run(io);
  return anchors;
}

/// The device's weights and optimizer state.
inline Arrays weightsOf(const popart::Session& session) {
  Arrays weights;
  for (const auto& each : session.getModel(true).graph.initializers)
    weights[each.name] = each.value;
  return weights;
}

}  // namespace abele::test
