// Resumes a run from a checkpoint, and trains it to the end. `--corpus` names a folder for seeds.

#include <cmath>
#include <fstream>

#include "abele/trainer.hpp"
#include "core/files.hpp"
#include "frame.hpp"
#include "support/scratch_folder.hpp"
#include "train/run/checksum.hpp"

namespace abele::fuzz {
namespace {

const ScratchFolder folder;

Array wave(const Shape& shape) {
  std::vector<float> values(elementCount(shape));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = std::cos(static_cast<float>(i));
  return Array::of(shape, values);
}

/// It has each kind of state: a weight, moments, random numbers and a loss scale.
Trainer makeTrainer() {
  const OnnxGraph graph{
      .nodes = {{"Dropout", {"x", "ratio", "training"}, {"d"}}, {"MatMul", {"d", "w"}, {"y"}}},
      .inputs = {{"x", DataType::FLOAT, std::vector<OnnxDimension>{{.symbol = "N"}, {2}}}},
      .outputs = {{"y"}},
      .initializers = {{"w", wave({2, 2})},
                       {"ratio", Array::of<float>({}, {0.25})},
                       {"training", Array::of<bool>({}, {true})}}};
  return Trainer({.opsets = {{"", 17}}, .graph = graph},
                 {.batchSize = 2, .threads = 1, .precision = DataType::FLOAT16});
}

const Dataset data({{"x", wave({4, 2})}, {"labels", Array::of<int>({4}, {0, 1, 1, 0})}});

const RunOptions run{.epochs = 3,
                     .schedule = Schedule::Cosine,
                     .patience = 2,
                     .keepBest = true,
                     .checkpoint = folder / "run.ckpt",
                     .checkpointMinutes = 0,
                     .resume = true,
                     .allowChanges = true,
                     .log = folder / "run.jsonl"};

/// The checkpoints of a run as it goes, without their checksums.
void writeSeeds(const std::string& corpus) {
  makeTrainer().train(data, run, data, [&](const Progress& progress) {
    if (progress.step == 1) return true;  // The first is written after this call.
    const std::string bytes = readFile(run.checkpoint);
    std::ofstream(corpus + "/seed" + std::to_string(progress.step), std::ios::binary)
        << bytes.substr(0, bytes.size() - sizeof(std::uint32_t));
    return true;
  });
}

void resume(std::string bytes) {
  // One serves for all inputs, so that it compiles once. A checkpoint replaces all its state.
  static Trainer trainer = makeTrainer();
  train::Checksum checksum;
  checksum.add(bytes.data(), bytes.size());
  const std::uint32_t sum = checksum.value();
  folder.write("run.ckpt", bytes.append(reinterpret_cast<const char*>(&sum), sizeof sum));
  try {
    trainer.train(data, run, data);
  } catch (const Divergence&) {
    // It draws the history. That of a run which has ended well would also time steps for a second.
    trainer.saveReport(folder / "report.html", data);
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** words) {
  if (const std::string corpus = flag("corpus", *words); !corpus.empty()) writeSeeds(corpus);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  accepts([&] { resume(std::string(bytesOf(data, size))); });
  return 0;
}

}  // namespace abele::fuzz
