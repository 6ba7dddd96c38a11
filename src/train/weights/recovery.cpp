#include "train/weights/recovery.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "train/weights/fixed_values.hpp"
#include "train/weights/value_traits.hpp"

namespace abele::train {
namespace {

constexpr std::int64_t firstOpsetWithExpand = 8;
constexpr std::int64_t firstOpsetWithTrainingMode = 14;

constexpr std::string_view mayBeBuffer = "is trained, but may be a buffer; --freeze leaves it";
constexpr std::string_view mayBeParameter =
    "is not trained, but may be a parameter; --train trains it";
constexpr std::string_view mayBeCopies =
    "is trained as one weight in all its layers, but they may have been copies; --untie parts them";

bool mentionsAny(const std::string& name, std::initializer_list<const char*> words) {
  return std::ranges::any_of(
      words, [&](const char* word) { return name.find(word) != std::string::npos; });
}

bool passesValuesOn(const ModelOp& op) { return keepsElements(op) || op.is({"Expand", "Tile"}); }

/// An embedding starts with random rows, but for zeros in that of its padding. A last layer that is
/// tied to it then changes that row, so the model's metadata remembers which it was.
std::optional<std::int64_t> guessPaddingRow(Value table, ModelGraph& model) {
  const std::string key = "abele.padding_row." + table->id;
  std::map<std::string, std::string>& metadata = model.outline().metadata;
  if (const auto known = metadata.find(key); known != metadata.end()) {
    std::int64_t row = -1;
    std::from_chars(known->second.data(), known->second.data() + known->second.size(), row);
    return row;
  }
  if (table.shape()[1] == 1 || !looksLearnt(table->data)) return std::nullopt;
  const std::optional<std::int64_t> row = onlyRowOfZeros(table->data);
  if (row) metadata[key] = std::to_string(*row);
  return row;
}

/// What the framework's calls did in training, and their nodes do not say.
void restoreCalls(ModelGraph& model, const ExportRecord& record) {
  for (ModelOp* op : model.ops()) {
    if (op->isNested) continue;
    for (std::size_t i = 0; i < op->operandCount; ++i) {
      if (op->operand(i) && record.isDetached({op, i})) op->detached.push_back(i);
    }
    if (op->type() == "BatchNormalization" && op->opid.version >= firstOpsetWithTrainingMode &&
        record.wasTraining(*op))
      op->attributes["training_mode"] = std::int64_t{1};
    if (op->type() != "Gather" || op->attributeOr<std::int64_t>("axis", 0) != 0) continue;
    const Value table = sourceOf(op->operand(), isIdentity);
    if (!table || !isFloat(table.type()) || table.rank() != 2 || table.size() == 0) continue;
    std::optional<std::int64_t> row = record.paddingRowOf(*op);
    if (!row) row = guessPaddingRow(table, model);
    if (row >= 0) op->paddingRow = row;
  }
}

/// The inverse of each function that an exporter may fold into a parameter, such as a temperature.
struct Activation {
  std::string_view call;
  const char* type;
  double (*inverse)(double);
};

constexpr auto foldedActivations = std::to_array<Activation>({
    {"exp", "Exp", [](double y) { return std::log(y); }},
    {"sigmoid", "Sigmoid", [](double y) { return std::log(y / (1 - y)); }},
    {"tanh", "Tanh", [](double y) { return std::atanh(y); }},
});

}  // namespace

Recovery::Recovery(ModelGraph& model) : onlyGuesses_(false) {
  const std::unique_ptr<ExportRecord> record = readRecord(model);
  restoreCalls(model, *record);
  origins_ = separateMerged(model, *record);
  for (const Value weight : weightsOf(model)) undoActivation(model, weight);
  for (const Value stored : Values(model.initializers())) {
    if (origins_.contains(stored->id)) undoRepetition(model, stored);
  }
  for (const Value kept : joinCopies(model, weightsOf(model), origins_)) {
    const auto looksUp = [](const Use& use) { return use.op->type() == "Gather"; };
    if (originOf(kept).kind != Origin::Parameter && std::ranges::none_of(usesOf(kept), looksUp))
      origins_[kept->id].mayBeCopies = true;
  }
}

Origin Recovery::originOf(Value stored) const {
  const auto found = origins_.find(stored->id);
  return found == origins_.end() ? Origin() : found->second;
}

Values Recovery::weightsOf(const ModelGraph& model) const {
  Values weights = model.initializers();
  std::erase_if(weights, [&](Value each) {
    return !origins_.contains(each->id) || !judge(each).reason.empty();
  });
  return weights;
}

Verdict Recovery::judge(Value stored) const {
  if (onlyGuesses_) return {kindOfFixedValue(stored), byStructure};
  const Origin::Kind kind = originOf(stored).kind;
  if (kind == Origin::Parameter) return {{}, byRecord};
  if (kind == Origin::Buffer) return {"a buffer", byRecord};
  if (kind == Origin::Computed) return {"a constant", byRecord};

  const std::string& name = stored->id;
  const bool isNamed = kind == Origin::Named;
  const std::vector<Use> uses = usesOf(stored, passesValuesOn);
  const auto hasRole = [&](const Use& use) { return !roleOf(stored, use).empty(); };
  if (!uses.empty() && std::ranges::all_of(uses, hasRole)) {
    const std::string_view role = roleOf(stored, uses.front());
    // Nobody names a state of zeros but to learn it.
    return isNamed && role == initialState ? Verdict{{}, byStructure, mayBeBuffer}
                                           : Verdict{role, bySpecification};
  }

  const std::string_view guess = kindOfFixedValue(stored);
  const bool soundsFixed = mentionsAny(name, {"eps", "mask", "mean", "std", "var"});
  if (guess == singleNumber && isNamed && !soundsFixed) return {{}, byStructure, mayBeBuffer};
  // PyTorch's older exporter gives such a name to what it works out from parameters or buffers.
  const bool mayBeLearnt = guess == singleNumber
                               ? name.starts_with("onnx::")
                               : guess == meanOrDivisor && isNamed && !soundsFixed;
  if (!guess.empty()) return {guess, byStructure, mayBeLearnt ? mayBeParameter : ""};
  if (!mentionsAny(name, {"weight", "bias"}) && isRegular(stored->data)) {
    const auto filters = [](const Use& use) { return use.op->is({"Conv", "ConvTranspose"}); };
    const bool isFixed = !isNamed || mentionsAny(name, {"grid", "anchor", "coord"}) ||
                         std::ranges::any_of(uses, filters);
    return isFixed ? Verdict{"a regular pattern", byStructure, isNamed ? mayBeParameter : ""}
                   : Verdict{{}, byStructure, mayBeBuffer};
  }
  if (originOf(stored).mayBeCopies) return {{}, byStructure, mayBeCopies};
  const bool soundsLearnt =
      mentionsAny(name, {"weight", "bias", "token", "emb", "gamma", "beta", "scale", "proj"});
  return {{}, byStructure, isNamed && !soundsLearnt ? mayBeBuffer : ""};
}

void Recovery::unfold(ModelGraph& model, Value stored, const std::string& type, const Array& source,
                      const Values& settings) {
  const Origin origin = originOf(stored);
  Values operands =
      model.addInitializer(origin.names.size() == 1 ? origin.names.front() : stored->id, source);
  const std::string name = operands.front()->id;
  origins_[name] = origin;
  model.otherNames[name] = model.otherNames[stored->id];
  model.otherNames[name].insert(stored->id);
  operands.insert(operands.end(), settings.begin(), settings.end());
  model.derive(stored, type, operands);
}

void Recovery::undoActivation(ModelGraph& model, Value stored) {
  const Origin origin = originOf(stored);
  const std::string call = stored->id.substr(0, stored->id.find('_'));
  const auto* activation = std::ranges::find(foldedActivations, call, &Activation::call);
  if (activation == foldedActivations.end() || !origin.isSoleSource) return;
  std::vector<double> values = stored->data.toVector<double>();
  std::ranges::transform(values, values.begin(), activation->inverse);
  if (std::ranges::all_of(values, [](double x) { return std::isfinite(x); }))
    unfold(model, stored, activation->type, Array::of(stored.shape(), values).as(stored.type()));
}

/// At a fixed batch an exporter stores a class token, or a learnt state, once for each sample.
void Recovery::undoRepetition(ModelGraph& model, Value stored) {
  const Origin origin = originOf(stored);
  const bool mayBeFolded =
      !origin.isIntact && (origin.kind == Origin::Parameter || origin.kind == Origin::Unknown);
  const auto opset = model.outline().opsets.find("");
  if (!mayBeFolded || stored.rank() < 2 || opset == model.outline().opsets.end() ||
      opset->second < firstOpsetWithExpand)
    return;
  const std::vector<Use> uses = usesOf(stored, keepsElements);
  const auto isState = [](const Use& use) {
    return use.op->is({"RNN", "GRU", "LSTM"}) && use.input >= 5;
  };
  const auto isLayers = [&](const Use& use) {
    return !isState(use) && use.input > 0 && takesWeight(use);
  };
  if (uses.empty() || std::ranges::any_of(uses, isLayers)) return;

  Array first = stored->data;
  for (std::int64_t axis = 0; axis + 1 < stored.rank(); ++axis) {
    if (stored.shape()[axis] > 1 && repeatsAlong(first, axis)) first = firstAlong(first, axis);
  }
  if (first.size() == stored.size()) return;
  if (first.size() == 1 || !looksLearnt(first) || isRegular(first)) {
    // Equal values repeat along every axis, so they count only where the samples would be.
    const bool joins = uses.front().op->type() == "Concat" || stored->id.starts_with("expand");
    const std::int64_t axis = isState(uses.front()) ? 1 : 0;
    if (origin.kind != Origin::Parameter || (!joins && axis == 0) || stored.shape()[axis] == 1 ||
        !repeatsAlong(stored->data, axis))
      return;
    first = firstAlong(stored->data, axis);
  }
  const Value shape =
      model.addInitializer(stored->id + ".shape", Array::of({stored.rank()}, stored.shape()));
  unfold(model, stored, "Expand", first, shape);
}

}  // namespace abele::train
