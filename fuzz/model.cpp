// Loads a model, compiles it and runs one step.
//
// A model brings its own data: an input that is also an initializer is fed that value. Its IR
// version, which Abele does not read, picks what is done with it.

#include <sys/resource.h>

#include <algorithm>

#include "abele/dataset.hpp"
#include "abele/inspection.hpp"
#include "abele/trainer.hpp"
#include "core/limits.hpp"
#include "frame.hpp"
#include "graph/ir/uses.hpp"
#include "model_mutator.hpp"
#include "popart/adam.hpp"
#include "popart/tensornames.hpp"
#include "support/scratch_folder.hpp"
#include "support/small_model.hpp"

namespace abele::fuzz {
namespace {

enum class Task : std::uint8_t { Infer, Fold, Train, TrainMixed, TrainInParts, UseTrainer, Count };

/// Abele then refuses a model that is merely large, so that it takes no time.
void capMemory() {
  rlimit limit{};
  ::getrlimit(RLIMIT_RSS, &limit);
  limit.rlim_cur = heldMemory() + (8 << 20);
  ::setrlimit(RLIMIT_RSS, &limit);
}

/// Takes the inputs' values out of the model, but for those that decide shapes or are to train.
Arrays takeFeeds(OnnxModel& model, bool leavesFloats) {
  const ModelGraph graph(model);
  const TensorSet fixed = staticInputsOf(graph.ops());
  Arrays feeds;
  std::erase_if(model.graph.initializers, [&](const OnnxInitializer& each) {
    const auto input = std::ranges::find(model.graph.inputs, each.name, &OnnxValue::name);
    if (input == model.graph.inputs.end() || !each.value ||
        fixed.contains(graph.find(each.name).get()))
      return false;
    if (leavesFloats && isFloat(each.value.type()) && input != model.graph.inputs.begin()) {
      return false;
    }
    input->type = each.value.type();
    input->shape.emplace();
    for (const std::int64_t size : each.value.shape()) input->shape->push_back({size});
    return feeds.emplace(each.name, each.value).second;
  });
  return feeds;
}

void addLoss(OnnxModel& model) {
  std::vector<std::string> terms;
  const auto add = [&](const char* type, std::vector<std::string> inputs, const std::string& name,
                       Attributes attributes) {
    model.graph.nodes.push_back(
        {type, std::move(inputs), {name}, std::move(attributes), {}, std::string(ownDomain)});
  };
  for (const OnnxValue& output : model.graph.outputs) {
    add("Cast", {output.name}, output.name + "/float", {{"to", 1}});
    // With a weight in it, the sum of a huge constant is not computed on import.
    add("Add", {output.name + "/float", "the offset"}, output.name + "/moved", {});
    terms.push_back(output.name + "/sum");
    add("ReduceSum", {output.name + "/moved"}, terms.back(), {{"keepdims", 0}});
  }
  model.graph.initializers.push_back({"the offset", Array(DataType::FLOAT, {})});
  add("Sum", terms, "the loss", {});
}

/// A sound model may compute for long. It is compiled, and not run.
bool isBrief(const popart::Ir& ir) {
  double work = 0;
  for (const Value tensor : ir.getMainGraphTensors().getAll()) {
    const bool slides = tensor.producer("Pool") || tensor.producer("Convolution");
    const Shape window = slides ? Node(*tensor->getProducer()).ints("kernel_shape") : Shape();
    double size = 1;
    for (const std::int64_t each : concatenated(tensor.shape(), window)) {
      size *= static_cast<double>(std::max<std::int64_t>(each, 1));
    }
    work += size;
  }
  return work < 1 << 18;
}

std::unique_ptr<popart::Session> sessionFor(OnnxModel model, const Arrays& feeds, Task task) {
  std::vector<TensorId> anchors;
  anchors.reserve(model.graph.outputs.size());
  for (const OnnxValue& output : model.graph.outputs) anchors.push_back(output.name);
  popart::SessionOptions options;
  if (task == Task::Infer || task == Task::Fold) {
    return popart::InferenceSession::createFromOnnxModel(model, {1, anchors}, test::cpu());
  }
  if (task == Task::TrainMixed) options.mixedPrecision = DataType::BFLOAT16;
  if (task == Task::TrainInParts) options.autoRecomputation = popart::RecomputationType::Standard;
  for (const auto& [name, value] : feeds) {
    if (isFloat(value.type()) && task == Task::Train) anchors.push_back(popart::getGradId(name));
  }
  addLoss(model);
  return popart::TrainingSession::createFromOnnxModel(model, {1, anchors}, "the loss",
                                                      popart::Adam(popart::OptimizerParameters()),
                                                      test::cpu(), {}, options);
}

void useTrainer(const OnnxModel& model, Arrays feeds) {
  accepts([&] { inspect(model); });
  TrainerOptions options{.loss = "mse", .threads = 1};
  if (model.graph.nodes.size() % 3 == 2) options.loraRank = 2;
  if (model.graph.initializers.size() % 3 == 2) options.classes = 3;
  Trainer trainer(model, options);
  const Arrays predictions = trainer.predict(Dataset(feeds));
  if (!predictions.empty()) feeds["labels"] = predictions.begin()->second;
  trainer.trainBatch(Dataset(feeds));
  trainer.model().serialize();
}

void use(OnnxModel model) {
  const auto task = static_cast<Task>(model.irVersion % static_cast<int>(Task::Count));
  const Arrays feeds = task == Task::Fold ? Arrays() : takeFeeds(model, task != Task::Infer);
  bool mayRun = true;
  accepts([&] {
    const auto session = sessionFor(model, feeds, task == Task::UseTrainer ? Task::Infer : task);
    mayRun = isBrief(session->getIr());
    if (task == Task::UseTrainer) return;
    session->prepareDevice();
    session->weightsFromHost();
    if (mayRun) test::run(*session, feeds);
  });
  if (mayRun && task == Task::UseTrainer) useTrainer(model, feeds);
}

/// Returns 0 if the result is of no use.
std::size_t written(const OnnxModel& model, std::uint8_t* data, std::size_t room) {
  const std::string bytes = model.serialize();
  if (bytes.size() > room) return 0;
  std::ranges::copy(bytes, data);
  return bytes.size();
}

}  // namespace
}  // namespace abele::fuzz

using namespace abele;
using namespace abele::fuzz;

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const ScratchFolder folder;
  static const std::string external = folder.write("weights", std::string(100, 1));
  capMemory();
  accepts([&] { use(OnnxModel::load(folder.write("model.onnx", bytesOf(data, size)))); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  ModelMutator mutator(seed);
  std::size_t length = 0;
  if (seed % 8 != 0) {
    accepts([&] {
      OnnxModel model = OnnxModel::parse(bytesOf(data, size));
      mutator.mutate(model);
      length = written(model, data, room);
    });
  }
  return length > 0 ? length : LLVMFuzzerMutate(data, size, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t firstSize,
                                                 const std::uint8_t* second, std::size_t secondSize,
                                                 std::uint8_t* data, std::size_t room,
                                                 unsigned seed) {
  std::size_t length = 0;
  accepts([&] {
    OnnxModel model = OnnxModel::parse(bytesOf(first, firstSize));
    ModelMutator(seed).cross(model, OnnxModel::parse(bytesOf(second, secondSize)));
    length = written(model, data, room);
  });
  return length;
}
