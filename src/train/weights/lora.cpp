#include "train/weights/lora.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/weight_draws.hpp"
#include "train/weights/head.hpp"
#include "train/weights/patterns.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

bool multiplies(const Use& use) { return use.input < 2 && use.op->is({"MatMul", "Gemm"}); }

bool looksUpRows(const Use& use) {
  return use.op->type() == "Gather" && use.input == 0 &&
         use.op->attributeOr<std::int64_t>("axis", 0) == 0;
}

bool transposesInput(const ModelOp& op, std::size_t input) {
  return op.attributeOr<std::int64_t>(input == 0 ? "transA" : "transB", 0) != 0;
}

/// Whether the use works on the transpose of the matrix as it is stored.
bool isFlipped(const Use& use) {
  return findStored(use.op->operand(use.input)).value().transposed !=
         transposesInput(*use.op, use.input);
}

std::vector<Use> usesOfMatrix(Value weight) { return usesOf(weight, isIdentityOrTranspose); }

/// Whether an adapter can act there as if it were merged.
bool canFollow(const Use& use) {
  if (use.op->isNested || !use.op->operand(0) || !use.op->operand(1) || !use.op->result())
    return false;
  return looksUpRows(use) || (multiplies(use) && !findStored(use.op->operand(1 - use.input)));
}

/// Without patterns it leaves out heads and embeddings, whose adapters would be as wide as a
/// vocabulary.
std::set<std::string> matricesToAdapt(const ModelGraph& model,
                                      const std::vector<std::string>& patterns) {
  std::vector<WeightInfo> matrices;
  for (const Value stored : model.initializers()) {
    if (isFloat(stored.type()) && stored.rank() == 2 &&
        std::ranges::any_of(usesOfMatrix(stored), multiplies)) {
      matrices.push_back(describeWeight(model, stored));
    }
  }
  require(!matrices.empty(), "LoRA adapts the weights of MatMul and Gemm, and the model has none");
  std::set<std::string> names = weightsMatching(patterns, matrices, "adapt");
  for (const std::string& name : names) {
    for (const Use& use : usesOfMatrix(model.find(name))) {
      require(canFollow(use),
              "LoRA cannot adapt '{}', since merging would also change the {} node '{}'", name,
              use.op->type(), use.op->label);
    }
  }
  if (!patterns.empty()) return names;

  std::set<const ModelOp*> heads;
  for (const OnnxValue& output : model.outline().graph.outputs)
    heads.insert(findHead(model.find(output.name)));
  const auto isInner = [&](const Use& use) {
    return multiplies(use) && canFollow(use) && !heads.contains(use.op);
  };
  for (const WeightInfo& matrix : matrices) {
    if (std::ranges::all_of(usesOfMatrix(model.find(matrix.name)), isInner))
      names.insert(matrix.name);
  }
  require(!names.empty(),
          "LoRA leaves out a model's head and its embeddings, and this model has no other "
          "matrix; name the weights to adapt, such as '{}'",
          matrices.front().name);
  return names;
}

/// What an op would add to its result if its matrix were scale * B A more. That product is never
/// made, and the scale meets the smallest tensor.
Value lowRankChange(const AdapterSite& site, Value other, Value a, Value b) {
  const Value left = site.transposesAdapter ? transpose(a, {1, 0}) : b;
  const Value right = site.transposesAdapter ? transpose(b, {1, 0}) : a;
  const Value scale = constant(other.graph(), site.scale);
  if (site.looksUpRows) return matMul(gather(left, other) * scale, right);
  if (site.transposesOther) other = transpose(other, {1, 0});
  return site.input == 1 ? matMul(matMul(other, left) * scale, right)
                         : matMul(left, matMul(right, other) * scale);
}

std::vector<double> elementsOf(const Array& matrix, bool transposed) {
  std::vector<double> elements = matrix.toVector<double>();
  if (!transposed) return elements;
  const std::int64_t rows = matrix.shape()[0];
  const std::int64_t columns = matrix.shape()[1];
  std::vector<double> flipped(elements.size());
  for (std::int64_t i = 0; i < matrix.size(); ++i) {
    flipped[i % columns * rows + i / columns] = elements[i];
  }
  return flipped;
}

/// weight + scale * left * right, in double and a row at a time.
Array plusProduct(const Array& weight, double scale, const std::vector<double>& left,
                  const std::vector<double>& right) {
  const std::int64_t columns = weight.shape()[1];
  const std::int64_t rank = std::ssize(right) / columns;
  Array result(weight.type(), weight.shape());
  for (std::int64_t i = 0; i < weight.shape()[0]; ++i) {
    const Array row = weight.rows(i, i + 1).as(DataType::DOUBLE).clone();
    double* sums = row.data<double>();
    for (std::int64_t k = 0; k < rank; ++k) {
      const double factor = scale * left[i * rank + k];
      const double* terms = &right[k * columns];
      for (std::int64_t j = 0; j < columns; ++j) sums[j] += factor * terms[j];
    }
    const Array rounded = row.as(weight.type());
    std::copy_n(rounded.bytes(), rounded.byteSize(), result.rows(i, i + 1).bytes());
  }
  return result;
}

}  // namespace

Adapters::Adapters(ModelGraph& model, const TrainerOptions& options) {
  if (!options.loraRank) {
    require(!options.loraAlpha && options.loraWeights.empty(),
            "LoRA's alpha and weights apply only if it has a rank");
    return;
  }
  const std::int64_t rank = *options.loraRank;
  require(rank >= 1, "LoRA's rank must be at least 1, and is {}", rank);
  const double alpha = options.loraAlpha.value_or(rank);
  require(std::isfinite(alpha) && alpha > 0, "LoRA's alpha must be positive, and is {}", alpha);
  scale_ = alpha / static_cast<double>(rank);

  models::WeightDraws draws(options.seed, "lora");
  for (const std::string& name : matricesToAdapt(model, options.loraWeights)) {
    const Value weight = model.find(name);
    const std::vector<Use> uses = usesOfMatrix(weight);
    const Use first = *std::ranges::find_if(uses, multiplies);
    const bool inputsFirst = (first.input == 1) != isFlipped(first);
    const std::int64_t in = weight.shape()[inputsFirst ? 0 : 1];
    const std::int64_t out = weight.shape()[inputsFirst ? 1 : 0];
    const Value a =
        model.addInitializer(name + ".lora_A", draws.next(weight.type(), {rank, in}, in));
    const Value b = model.addInitializer(name + ".lora_B", Array(weight.type(), {out, rank}));
    adapters_[name] = {inputsFirst, a->id, b->id};
    for (const Use& use : uses) attach(use, adapters_[name], weight.type());
  }
}

void Adapters::attach(const Use& use, const Adapter& adapter, DataType type) {
  ModelOp& op = *use.op;
  const AdapterSite site{
      .input = use.input,
      .looksUpRows = looksUpRows(use),
      .transposesOther = transposesInput(op, 1 - use.input),
      .transposesAdapter = adapter.inputsFirst != isFlipped(use),
      .scale = Array::of({}, std::vector{scale_ * op.attributeOr("alpha", 1.0)}).as(type),
      .a = adapter.a,
      .b = adapter.b};
  for (const std::string& name : {site.a, site.b}) {
    op.input->slots.push_back(nullptr);
    op.getGraph().setInput(&op, std::ssize(op.input->slots) - 1, op.getGraph().getTensor(name));
  }
  op.addend = [site](const Values& inputs) {
    return lowRankChange(site, inputs[1 - site.input], inputs[inputs.size() - 2], inputs.back());
  };
  sites_.emplace(op.result()->id, site);
}

std::vector<std::string> Adapters::names() const {
  std::vector<std::string> names;
  for (const auto& [weight, adapter] : adapters_) names.insert(names.end(), {adapter.a, adapter.b});
  return names;
}

Array Adapters::merged(const std::string& weight, const Parameters& parameters) const {
  if (!adapts(weight)) return parameters.read(weight);
  const auto& [inputsFirst, a, b] = adapters_.at(weight);
  return plusProduct(parameters.read(weight), scale_,
                     elementsOf(parameters.read(inputsFirst ? a : b), inputsFirst),
                     elementsOf(parameters.read(inputsFirst ? b : a), inputsFirst));
}

}  // namespace abele::train
