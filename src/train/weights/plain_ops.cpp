#include "train/weights/plain_ops.hpp"

#include <utility>

#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

class PlainNodes {
 public:
  PlainNodes(ModelGraph& model, const ModelOp& op) : model_(model), op_(op), old_(nodeOf(op)) {}

  /// None if the op is plain already.
  std::vector<OnnxNode> write() && {
    if (op_.type() == "QGemm") {
      quantizedGemm();
    } else if (op_.type() == "QAttention") {
      quantizedAttention();
    } else if (op_.type() == "FusedGemm") {
      fusedGemm();
    } else if (isQLinear(op_)) {
      qLinear();
    }
    if (!nodes_.empty()) nodes_.back().outputs = old_.outputs;
    return std::move(nodes_);
  }

 private:
  void qLinear() {
    const std::string type = plainTypeOf(op_);
    require(op_.attributeOr<std::int64_t>("channels_last", 0) == 0,
            "{} has its channels last, which {} cannot", op_.str(), type);
    old_.attributes.erase("channels_last");
    old_.attributes.erase("opset");
    const bool isConv = type == "Conv";
    std::vector<std::string> inputs{real(0, 1, 2)};
    if (op_.operandCount > 5) inputs.push_back(real(3, 4, 5, isConv ? 0 : -1));
    const std::size_t outputScale = 3 * inputs.size();
    if (isConv && op_.operand(8)) inputs.push_back(realBias(8));
    quantize(addMain(type, std::move(inputs)), outputScale);
  }

  /// Its bias counts in the steps of the product, so alpha scales both.
  void quantizedGemm() {
    const bool columnsFirst = op_.attributeOr<std::int64_t>("transB", 0) != 0;
    std::vector<std::string> inputs{real(0, 1, 2), real(3, 4, 5, columnsFirst ? 0 : 1)};
    if (op_.operand(6)) inputs.push_back(realBias(6));
    old_.attributes["beta"] = op_.attributeOr("alpha", 1.0);
    const std::string result = addMain("Gemm", std::move(inputs));
    if (op_.operand(7)) quantize(result, 7);
  }

  void quantizedAttention() {
    addMain("Attention", {real(0, 3, 6), real(1, 4, 7, 1), input(2), input(5), input(8)});
    nodes_.back().domain = old_.domain;
  }

  void fusedGemm() {
    Attributes parameters;
    for (const std::string name : {"alpha", "beta", "gamma"}) {
      if (auto entry = old_.attributes.extract("activation_" + name))
        parameters[name] = std::move(entry.mapped());
    }
    old_.attributes.erase("activation");
    const std::string result = addMain("Gemm", old_.inputs);
    const auto activation = op_.attributeOr<std::string>("activation", "");
    if (!activation.empty()) add(activation, {result}, std::move(parameters));
  }

  std::string input(std::size_t index) const {
    return index < old_.inputs.size() ? old_.inputs[index] : "";
  }

  /// A weight's scale may be a list along `axis`.
  std::string real(std::size_t codes, std::size_t scale, std::size_t zero, std::int64_t axis = 0) {
    return dequantize({input(codes), input(scale), input(zero)}, op_.operand(scale), axis);
  }

  std::string realBias(std::size_t codes) {
    return dequantize({input(codes), add("Mul", {input(1), input(4)})}, op_.operand(4), -1);
  }

  std::string dequantize(std::vector<std::string> inputs, Value scale, std::int64_t axis) {
    std::string result = add("DequantizeLinear", std::move(inputs));
    if (!scale || scale.size() <= 1) return result;
    nodes_.back().attributes["axis"] = axis;
    // Before opset 13 only ONNX Runtime's own operator has an axis.
    if (auto& opsets = model_.outline().opsets; opsets[""] < 13)
      nodes_.back().domain = opsets.try_emplace("com.microsoft", 1).first->first;
    return result;
  }

  void quantize(const std::string& values, std::size_t scale) {
    add("QuantizeLinear", {values, input(scale), input(scale + 1)});
  }

  /// The node that keeps the op's name and attributes.
  std::string addMain(const std::string& type, std::vector<std::string> inputs) {
    std::string result = add(type, std::move(inputs), old_.attributes);
    nodes_.back().name = old_.name;
    nodes_.back().rest = old_.rest;
    return result;
  }

  std::string add(const std::string& type, std::vector<std::string> inputs,
                  Attributes attributes = {}) {
    while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
    std::string result = model_.unusedName(fmt::format("{}/{}:{}", op_.label, type, nodes_.size()));
    nodes_.push_back({type, std::move(inputs), {result}, std::move(attributes)});
    return result;
  }

  ModelGraph& model_;
  const ModelOp& op_;
  OnnxNode old_;
  std::vector<OnnxNode> nodes_;
};

}  // namespace

void replaceOp(ModelGraph& model, ModelOp& op, const std::vector<OnnxNode>& nodes) {
  const std::vector<std::string> read = nodeOf(op).inputs;
  model.rewrite(op, nodes);
  for (const std::string& name : read) model.dropIfUnread(model.find(name));
}

void makePlain(ModelGraph& model, ModelOp& op) {
  const std::vector<OnnxNode> nodes = PlainNodes(model, op).write();
  if (!nodes.empty()) replaceOp(model, op, nodes);
}

}  // namespace abele::train
