#include "train/run/digests.hpp"

#include <algorithm>
#include <chrono>

#include "core/error.hpp"
#include "models/inference_mode.hpp"
#include "train/run/checksum.hpp"

namespace abele::train {
namespace {

/// Of what a model or data means, however its file was written. Checkpoints store it, so the same
/// input must give the same digest for ever.
class Digester {
 public:
  template <class... Parts>
  void addAll(const Parts&... parts) {
    (add(parts), ...);
  }

  std::string text() const { return fmt::format("{:08x}", checksum_.value()); }

 private:
  void add(std::monostate /*unread*/) {}
  void add(std::int64_t number) { checksum_.add(&number, sizeof number); }
  void add(double number) { checksum_.add(&number, sizeof number); }

  void add(const std::string& text) {
    add(std::int64_t{std::ssize(text)});
    checksum_.add(text.data(), text.size());
  }

  template <class T>
  void add(const std::vector<T>& list) {
    add(std::int64_t{std::ssize(list)});
    for (const T& item : list) add(item);
  }

  void add(const Array& array) {
    addAll(static_cast<std::int64_t>(array.type()), array.shape());
    if (array) checksum_.add(array.bytes(), array.byteSize());
  }

  void add(const OnnxNode& node) {
    addAll(node.domain, node.type, node.inputs, node.outputs);
    for (const auto& [name, attribute] : node.attributes) {
      add(name);
      std::visit([&](const auto& value) { add(value); }, attribute);
    }
  }

  void add(const OnnxValue& value) { add(value.name); }
  void add(const OnnxInitializer& initializer) { addAll(initializer.name, initializer.value); }
  void add(const std::shared_ptr<const OnnxGraph>& graph) { add(*graph); }
  void add(const OnnxGraph& graph) { addAll(graph.nodes, graph.outputs, graph.initializers); }

  Checksum checksum_;
};

/// Of the inputs and of the labels, each from every so many samples.
std::string digestOfEvery(const LossPass& pass, std::int64_t inputStride,
                          std::int64_t labelStride) {
  Digester digest;
  const std::int64_t count = pass.sampleCount();
  for (std::int64_t sample = 0; sample < count; sample += inputStride) {
    for (const auto& [name, array] : pass.inputsOf(sample)) digest.addAll(array);
  }
  for (std::int64_t sample = 0; sample < count; sample += labelStride)
    digest.addAll(pass.labelsOf(sample));
  return digest.text();
}

std::int64_t fullStride(const LossPass& pass) {
  std::int64_t bytesEach = 0;
  for (const auto& [name, array] : pass.inputsOf(0)) bytesEach += array.byteSize();
  return (pass.sampleCount() * bytesEach >> 28) + 1;
}

/// At most 64 samples, and under 1% of them.
std::int64_t briefStride(const LossPass& pass) {
  return std::max<std::int64_t>(128, pass.sampleCount() / 64 + 1);
}

}  // namespace

std::string digestOf(const Model& model) {
  OnnxModel written = model.toOnnx([&](Value weight) { return model.valueOf(weight->id); });
  spellOutAdapters(written.graph, model.graph, model.choice.adapters.sites(), ownDomain);
  const auto isFrozenNorm = [&](const OnnxNode& node) {
    return node.type == "BatchNormalization" && node.inputs.size() > 3 &&
           model.choice.keptStatistics.contains(node.inputs[3]);
  };
  Digester digest;
  digest.addAll(models::inInferenceMode(std::move(written), isFrozenNorm).graph);
  return digest.text();
}

std::string digestOf(const LossPass& pass) { return digestOfEvery(pass, fullStride(pass), 1); }

std::string lossDigestOf(const LossPass& pass) {
  const std::string definition = pass.lossDefinition();
  Digester digest;
  digest.addAll(definition);
  return definition.empty() ? "" : digest.text();
}

RunIdentity::RunIdentity(std::vector<Setting> settings, const std::string& modelDigest,
                         const TrainerOptions& trainer, const LossPass& training,
                         const LossPass* validation)
    : common_(std::move(settings)), training_(training), validation_(validation) {
  const Model& model = training.network().model();
  const bool usesBatchStatistics = std::ranges::any_of(
      model.graph.ops(), [&](const ModelOp* op) { return model.choice.usesBatchStatistics(*op); });
  // Options may edit the model and shape the data, so those come first, and get the blame.
  common_.insert(
      common_.end(),
      {{"model", modelDigest, Setting::Digest},
       {"accumulate", usesBatchStatistics ? fmt::to_string(trainer.accumulation.value_or(1)) : ""},
       {"samples", fmt::to_string(training.sampleCount())},
       {"loss function", lossDigestOf(training), Setting::Digest}});
}

const std::string& RunIdentity::option(std::string_view name) const {
  return std::ranges::find(common_, name, &Setting::name)->value;
}

const std::vector<Setting>& RunIdentity::full() {
  if (!full_.empty()) return full_;
  std::vector<Setting> all = common_;
  all.push_back({"data", digestOf(training_), Setting::Digest});
  all.push_back({"val", validation_ != nullptr ? digestOf(*validation_) : "", Setting::Digest});
  return full_ = std::move(all);
}

const std::vector<Setting>& RunIdentity::brief() {
  if (!brief_.empty()) return brief_;
  const auto glanceAt = [&](const LossPass& pass) {
    const std::int64_t stride = briefStride(pass);
    const double ratio = static_cast<double>(stride) / static_cast<double>(fullStride(pass));
    const auto start = std::chrono::steady_clock::now();
    std::string digest = digestOfEvery(pass, stride, stride);
    estimate_ +=
        ratio * std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return digest;
  };
  std::vector<Setting> all = common_;
  all.push_back({briefName, glanceAt(training_), Setting::Digest});
  all.push_back({"few-val", validation_ != nullptr ? glanceAt(*validation_) : "", Setting::Digest});
  return brief_ = std::move(all);
}

}  // namespace abele::train
