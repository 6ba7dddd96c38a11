#include "train/weights/lora.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "models/weight_draws.hpp"
#include "train/weights/head.hpp"
#include "train/weights/patterns.hpp"
#include "train/weights/plain_ops.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

bool multiplies(const Use& use) {
  const std::optional<MatrixUse> found = asMatrixUse(use);
  return found && found->role != MatrixRole::Table && !isPartOfAdapter(*use.op);
}

bool readsPlainly(const Use& use) {
  return use.op->is({"MatMul", "Gemm", "Gather"}) && findStored(use.op->operand(use.input));
}

/// The first reader at which an adapter cannot act as if it were merged.
std::optional<Use> obstacleAmong(const std::vector<Use>& readers) {
  std::optional<DataType> type;
  for (const Use& reader : readers) {
    const std::optional<MatrixUse> use = asMatrixUse(reader);
    if (!use || reader.op->isNested || use->end->isNested || use->type != type.value_or(use->type))
      return reader;
    if (use->role != MatrixRole::Table && findWeight(use->other)) return reader;
    type = use->type;
  }
  return std::nullopt;
}

/// Without patterns it leaves out heads and embeddings, whose adapters would be as wide as a
/// vocabulary, and matrices that are no weights.
std::set<std::string> matricesToAdapt(const ModelGraph& model,
                                      const std::vector<std::string>& patterns,
                                      const Recovery& recovery) {
  std::vector<WeightInfo> matrices;
  for (const Value stored : model.initializers()) {
    const std::vector<Use> readers = readersOfMatrix(stored);
    if (std::ranges::none_of(readers, multiplies)) continue;
    if (recovery.onlyGuesses() && !std::ranges::all_of(readers, readsPlainly)) continue;
    WeightInfo& matrix = matrices.emplace_back(describeWeight(model, stored));
    for (const Use& reader : readers) matrix.users.push_back(reader.op->label);
  }
  require(!matrices.empty(), "LoRA adapts the weights of matrix products, and the model has none");
  std::set<std::string> names = weightsMatching(patterns, matrices, "adapt");
  for (const std::string& name : names) {
    if (const std::optional<Use> obstacle = obstacleAmong(readersOfMatrix(model.find(name)))) {
      fail("LoRA cannot adapt '{}', since merging would also change the {} node '{}'", name,
           obstacle->op->type(), obstacle->op->label);
    }
  }
  if (!patterns.empty()) return names;

  std::set<const ModelOp*> heads;
  for (const OnnxValue& output : model.outline().graph.outputs)
    heads.insert(findHead(model.find(output.name)));
  const auto isInner = [&](const Use& use) { return multiplies(use) && !heads.contains(use.op); };
  for (const WeightInfo& matrix : matrices) {
    const Value stored = model.find(matrix.name);
    if (isFloat(stored.type()) && !recovery.onlyGuesses() && !recovery.judge(stored).reason.empty())
      continue;
    const std::vector<Use> readers = readersOfMatrix(stored);
    if (std::ranges::all_of(readers, isInner) && !obstacleAmong(readers)) names.insert(matrix.name);
  }
  require(!names.empty(),
          "LoRA leaves out a model's head and its embeddings, and this model has no other "
          "matrix; name the weights to adapt, such as '{}'",
          matrices.front().name);
  return names;
}

/// Two factors, whose product is what a site's would gain if its matrix were scale * B A more. The
/// scale meets the smallest tensor. `inputs` end with the other factor, A and B.
std::pair<Value, Value> lowRankFactors(const AdapterSite& site, const Values& inputs) {
  const auto last = inputs.end() - 3;
  const Value other = site.transposesOther ? transpose(last[0], {1, 0}) : last[0];
  const Value left = site.transposesAdapter ? transpose(last[1], {1, 0}) : last[2];
  const Value right = site.transposesAdapter ? transpose(last[2], {1, 0}) : last[1];
  const Value scale = constant(other.graph(), site.scale.as(left.type()));
  if (site.role == MatrixRole::LeftFactor) return {left, matMul(right, other) * scale};
  const Value narrow = site.role == MatrixRole::Table ? gather(left, other) : matMul(other, left);
  return {narrow * scale, right};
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

Adapters::Adapters(ModelGraph& model, const TrainerOptions& options, const Recovery& recovery) {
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

  const std::set<std::string> names = matricesToAdapt(model, options.loraWeights, recovery);
  for (const std::string& name : names) {
    for (const Use& reader : readersOfMatrix(model.find(name))) makePlain(model, *reader.op);
  }
  models::WeightDraws draws(options.seed, "lora");
  for (const std::string& name : names) {
    std::vector<MatrixUse> uses;
    for (const Use& reader : readersOfMatrix(model.find(name))) {
      const std::optional<MatrixUse> use = asMatrixUse(reader);
      require(use.has_value(), "LoRA cannot adapt '{}' in {}", name, reader.op->str());
      uses.push_back(*use);
    }
    const MatrixUse& first =
        *std::ranges::find_if(uses, [](const auto& use) { return use.role != MatrixRole::Table; });
    const std::int64_t in = first.inputCount();
    const Array a = draws.next(first.type, {rank, in}, in);
    const Array b(first.type, {first.outputCount(), rank});
    const Adapter& adapter = adapters_[name] = {
        .inputsFirst = first.inputsFirst(),
        .merges = sizeOf(first.type) > 2 && std::ranges::none_of(uses, &MatrixUse::isConverted),
        .a = model.addInitializer(name + ".lora_A", a)->id,
        .b = model.addInitializer(name + ".lora_B", b)->id};
    for (const MatrixUse& use : uses) attach(use, adapter);
  }
}

void Adapters::attach(const MatrixUse& use, const Adapter& adapter) {
  ModelOp& op = *use.end;
  const AdapterSite site{.role = use.role,
                         .other = use.other->id,
                         .transposesOther = use.transposesOther,
                         .transposesAdapter = adapter.inputsFirst != use.transposes,
                         .scale = Array::of({}, std::vector{scale_ * use.factor}).as(use.type),
                         .a = adapter.a,
                         .b = adapter.b};
  for (const std::string& name : {site.other, site.a, site.b}) {
    op.input->slots.push_back(nullptr);
    op.getGraph().setInput(&op, std::ssize(op.input->slots) - 1, op.getGraph().getTensor(name));
  }
  if (site.role == MatrixRole::InnerFactor) {
    // No sum can be put inside the op, but x W + p q is the one product [x p] [W; q].
    op.changedOperands = [site](Values inputs) {
      const auto [p, q] = lowRankFactors(site, inputs);
      inputs[0] = concat({inputs[0], p}, -1);
      inputs[1] = concat({inputs[1], q}, 0);
      inputs.resize(inputs.size() - 3);
      return inputs;
    };
  } else {
    op.addend = [site](const Values& inputs) {
      const auto [p, q] = lowRankFactors(site, inputs);
      return matMul(p, q);
    };
  }
  sites_.emplace(op.result()->id, site);
}

std::vector<std::string> Adapters::names() const {
  std::vector<std::string> names;
  for (const auto& [weight, adapter] : adapters_) names.insert(names.end(), {adapter.a, adapter.b});
  return names;
}

bool Adapters::mergesInto(const std::string& weight) const {
  return adapters_.contains(weight) && adapters_.at(weight).merges;
}

Array Adapters::merged(const std::string& weight, const Parameters& parameters) const {
  if (!mergesInto(weight)) return parameters.read(weight);
  const auto& [inputsFirst, merges, a, b] = adapters_.at(weight);
  return plusProduct(parameters.read(weight), scale_,
                     elementsOf(parameters.read(inputsFirst ? a : b), inputsFirst),
                     elementsOf(parameters.read(inputsFirst ? b : a), inputsFirst));
}

void Adapters::prepareToSave(OnnxGraph& graph, const ModelGraph& model) const {
  std::set<std::string> merging;
  for (const auto& [weight, adapter] : adapters_) {
    if (adapter.merges) merging.insert({adapter.a, adapter.b});
  }
  std::erase_if(graph.initializers, [&](const auto& each) { return merging.contains(each.name); });
  AdapterSites kept = sites_;
  std::erase_if(kept, [&](const auto& site) { return merging.contains(site.second.a); });
  spellOutAdapters(graph, model, kept);
}

}  // namespace abele::train
