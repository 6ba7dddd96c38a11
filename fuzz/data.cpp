// The readers of data, and all that lies between them and a model's step. `--target` chooses one.

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <map>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "data/demands.hpp"
#include "data/predictions.hpp"
#include "data/preprocessor.hpp"
#include "data/tables/table.hpp"
#include "frame.hpp"
#include "support/scratch_folder.hpp"
#include "train/losses/losses.hpp"
#include "train/options/checks.hpp"
#include "train/run/checksum.hpp"

namespace abele::fuzz {
namespace {

constexpr std::int64_t classes = 3;
const OnnxDimension anySize;

const ScratchFolder folder;

/// Nothing is compiled, so only its input matters.
OnnxModel modelFor(std::vector<OnnxDimension> sample) {
  sample.insert(sample.begin(), anySize);
  return {.opsets = {{"", 17}},
          .graph = {.nodes = {{"Identity", {"x"}, {"y"}}},
                    .inputs = {{"x", DataType::FLOAT, sample}},
                    .outputs = {{"y"}}}};
}

const OnnxModel ofNumbers = modelFor({});
const OnnxModel ofRows = modelFor({anySize});
const OnnxModel ofPictures = modelFor({{3}, {5}, {6}});
const OnnxModel ofGreyPictures = modelFor({{4}, {4}});

/// Visits batches as an epoch does. Large samples are sound, and would only be slow.
void forEachBatch(const data::Samples& samples,
                  const std::function<void(const data::Batch&)>& visit) {
  constexpr std::int64_t size = 4;
  if (elementCount(samples.feeds.front().sampleShape) > 1 << 14) return;
  for (std::int64_t first = 0; first < samples.count; first += size) {
    const Axes rows = axisRange(first, std::min(first + size, samples.count));
    visit({.samples = rows, .size = size, .draw = data::Draw{}});
  }
}

void trainOn(const Dataset& data, const OnnxModel& model, const TrainerOptions& options,
             data::Preprocessor& preprocessor) {
  static const train::Model rows(ofRows);
  static const train::Network network(rows, {"y"}, train::Mode::Training);
  const Dataset prepared = preprocessor.learnFrom(data);
  const OnnxModel saved = data::withPreprocessing(model, preprocessor.record());
  expect(accepts([&] { data::preprocessingOf(saved); }), "what is recorded can be read");

  const data::Samples samples(prepared, model.graph.fedInputs());
  forEachBatch(samples, [&](const data::Batch& batch) { samples.gather(batch); });
  // The network returns its input, so this gives its output the width that the loss needs.
  const Array scores(DataType::FLOAT, {1, options.loss == data::crossEntropyName ? classes : 1});
  const data::Samples scored(Dataset({{"x", scores}}), ofRows.graph.fedInputs());
  const train::Batching batching(network, scored, 1, train::Batching::Outputs::PerSample);
  const train::Lengths lengths(network, scored, batching);
  train::BalancedWeights balanced;
  const auto loss = train::makeLoss(network, batching, lengths, prepared, samples, options,
                                    {train::Portion::Whole, balanced});
  forEachBatch(samples, [&](const data::Batch& batch) { loss->gather(batch); });
}

void predictFor(const Dataset& data, const OnnxModel& model,
                const data::Preprocessor& preprocessor) {
  const data::Samples samples(preprocessor.inputs(data), model.graph.fedInputs());
  forEachBatch(samples, [&](data::Batch batch) {
    batch.draw.reset();
    samples.gather(batch);
  });
  const std::int64_t width = preprocessor.record().loss == data::crossEntropyName ? classes : 1;
  data::predictionTable(data, Array(DataType::FLOAT, {samples.count, width}), {"y"},
                        preprocessor.record());
}

/// As `abele train --val-split` and then `abele run` do.
void feed(const Dataset& data, const OnnxModel& model, TrainerOptions options) {
  options.loss = train::chosenLoss(model, options);
  data::Preprocessor preprocessor(model.graph.fedInputs(), model, {options.loss});
  std::pair parts(data, data);
  accepts([&] { parts = data.split(0.3); });
  accepts([&] { trainOn(parts.first, model, options, preprocessor); });
  accepts([&] { preprocessor.inputsAndLabels(parts.second); });
  accepts([&] { predictFor(data, model, preprocessor); });
}

/// The input's size chooses the loss, which leaves all its bytes to the file.
void use(const Dataset& data, std::size_t size, std::initializer_list<const OnnxModel*> models) {
  constexpr std::array losses = {"cross-entropy", "binary-cross-entropy", "mse"};
  const std::string loss = losses[size % losses.size()];
  data.memoryHeld();
  accepts([&] { data::demandedOutput(data, loss, std::nullopt); });
  accepts([&] { data::demandedInput(data, {}); });
  for (const OnnxModel* model : models) feed(data, *model, {.loss = loss});
}

void useArrays(const Dataset& data, std::size_t size) {
  data.arrays();
  use(data, size, {&ofNumbers, &ofRows, &ofGreyPictures});
  const auto augmented = std::make_shared<Dataset::Contents>(data.contents());
  augmented->options.crop = true;
  use(Dataset(augmented), size, {&ofPictures});
}

std::uint32_t wordAt(std::string_view bytes, std::size_t at, std::size_t width = 4) {
  std::uint32_t word = 0;
  if (at < bytes.size()) bytes.copy(reinterpret_cast<char*>(&word), width, at);
  return word;
}

std::uint32_t checksumOf(std::string_view bytes) {
  train::Checksum checksum;
  checksum.add(bytes.data(), bytes.size());
  return checksum.value();
}

/// Sets the checksum of each stored member, in the archive's directory.
std::string sealedZip(std::string bytes) {
  for (std::size_t entry = 0; (entry = bytes.find("PK\1\2", entry)) != std::string::npos; ++entry) {
    const std::size_t header = wordAt(bytes, entry + 42);
    const std::size_t start =
        header + 30 + wordAt(bytes, header + 26, 2) + wordAt(bytes, header + 28, 2);
    if (entry + 46 > bytes.size() || start > bytes.size() || bytes[entry + 10] != 0) continue;
    const std::uint32_t sum = checksumOf(bytes.substr(start, wordAt(bytes, entry + 20)));
    std::memcpy(&bytes[entry + 16], &sum, sizeof sum);
  }
  return bytes;
}

/// Sets the checksum of each chunk.
std::string sealedPng(std::string bytes) {
  for (std::size_t chunk = 8; bytes.starts_with("\x89PNG") && chunk < bytes.size();) {
    const std::size_t end = chunk + 8 + __builtin_bswap32(wordAt(bytes, chunk));
    if (end + 4 > bytes.size()) break;
    const std::uint32_t sum =
        __builtin_bswap32(checksumOf(bytes.substr(chunk + 4, end - chunk - 4)));
    std::memcpy(&bytes[end], &sum, sizeof sum);
    chunk = end + 4;
  }
  return bytes;
}

Dataset loaded(const std::string& name, std::string_view bytes, const DataOptions& options = {}) {
  return Dataset::load(folder.write(name, bytes), options);
}

void npy(const std::string& bytes) {
  const DataOptions labelled{.labels = folder / "data.npy"};
  accepts([&] { useArrays(loaded("data.npy", bytes), bytes.size()); });
  static const std::string inputs = [] {
    saveNpz(folder / "inputs.npz", {{"x", Array(DataType::FLOAT, {6, 2})}});
    return folder / "inputs.npz";
  }();
  use(Dataset::load(inputs, labelled), bytes.size(), {&ofRows});
}

/// Files must agree with themselves in size, so mutation seldom changes their shapes. Here it does.
void arrays(const std::string& bytes) {
  constexpr std::array types = {DataType::UINT8, DataType::INT64, DataType::FLOAT};
  std::size_t taken = 0;
  const auto next = [&] { return wordAt(bytes, taken++, 1); };
  Arrays arrays;
  for (const char* name : {"x", "labels", "other"}) {
    const DataType type = types[next() % types.size()];
    Shape shape(next() % 5);
    for (std::int64_t& size : shape) size = next() % 32;
    if (elementCount(shape) > 1000) return;
    arrays[name] = Array(type, shape);
  }
  const Array& labels = arrays.at("labels");
  std::generate_n(labels.bytes(), labels.byteSize(),
                  [&] { return static_cast<std::byte>(next()); });
  useArrays(Dataset(arrays), bytes.size());
}

/// What the bytes start with chooses the format.
void csv(const std::string& bytes) {
  if (bytes.starts_with("PAR1")) return;  // That is for Arrow to parse.
  const Dataset data = loaded("data.csv", bytes);
  const std::vector<std::string> names = data.contents().table->names();
  const auto targeted = std::make_shared<Dataset::Contents>(data.contents());
  targeted->options.targets = {names.back()};
  if (bytes.size() % 4 == 1) targeted->options.ignore = {names.front()};
  if (bytes.size() % 4 == 2) targeted->options.categorical = {names.front()};
  use(Dataset(targeted), bytes.size(), {&ofRows});
}

void picture(const std::string& bytes) {
  const Dataset data = loaded("data.png", sealedPng(bytes), {.flip = true, .crop = true});
  feed(data, bytes.size() % 2 == 0 ? ofPictures : ofGreyPictures, {});
}

void metadata(const std::string& bytes) {
  static const Dataset table =
      loaded("data.csv", "id,area,tree,label\n1,2.5,a,0\n2,-4,b,1\n3,7,c,2\n4,7,a,1\n");
  static const Dataset pixels = Dataset({{"x", Array(DataType::UINT8, {4, 7, 9})},
                                         {"labels", Array::of<int>({4}, {0, 1, 2, 1})}})
                                    .withClassNames({"a", "b", "c"});
  OnnxModel model = ofRows;
  model.metadata["abele.data"] = bytes;
  feed(table, model, {});
  model.graph.inputs.front().shape.reset();
  feed(pixels, model, {});
}

using Target = std::function<void(const std::string& bytes)>;

Target fileOfArrays(const std::string& name) {
  return [name](const std::string& bytes) { useArrays(loaded(name, bytes), bytes.size()); };
}

const std::map<std::string, Target> targets = {
    {"npy", npy},
    {"npz", [](const std::string& bytes) { fileOfArrays("data.npz")(sealedZip(bytes)); }},
    {"idx", fileOfArrays("data.idx")},
    {"safetensors", fileOfArrays("data.safetensors")},
    {"arrays", arrays},
    {"csv", csv},
    {"picture", picture},
    {"metadata", metadata},
};

Target target;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** words) {
  const std::string name = flag("target", *words);
  require(targets.contains(name), "--target must name a reader, and is '{}'", name);
  target = targets.at(name);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  accepts([&] { target(std::string(bytesOf(data, size))); });
  return 0;
}

}  // namespace abele::fuzz
