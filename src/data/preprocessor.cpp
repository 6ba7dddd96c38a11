#include "data/preprocessor.hpp"

#include <algorithm>
#include <charconv>
#include <map>
#include <span>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/distributions.hpp"
#include "data/loss_names.hpp"
#include "data/output_labels.hpp"
#include "data/pictures/folder.hpp"
#include "data/tables/features.hpp"
#include "data/tables/format.hpp"
#include "data/tables/names.hpp"
#include "data/tables/targets.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// Only a model's metadata could hold more, and that is not worth filling in.
constexpr std::int64_t mostNumberedClasses = 1 << 20;

/// The size of an output that has one axis besides that of the samples.
std::optional<std::int64_t> declaredWidth(const OnnxModel& model, const std::string& name) {
  const std::vector<OnnxValue>& outputs = model.graph.outputs;
  const auto output = name.empty() && outputs.size() == 1
                          ? outputs.begin()
                          : std::ranges::find(outputs, name, &OnnxValue::name);
  if (output == outputs.end() || !output->shape || output->shape->empty()) return std::nullopt;
  std::int64_t width = 1;
  for (std::size_t axis = 1; axis < output->shape->size(); ++axis) {
    const std::int64_t size = (*output->shape)[axis].size.value_or(0);
    if (size < 1 || (size > 1 && width > 1)) return std::nullopt;
    width *= size;
  }
  return width;
}

bool comparesQuantities(const std::string& loss) {
  return isBuiltInLoss(loss) && loss != crossEntropyName && loss != binaryCrossEntropyName;
}

bool isNumberBelow(const std::string& name, std::int64_t limit) {
  std::int64_t number = -1;
  std::from_chars(name.data(), name.data() + name.size(), number);
  return 0 <= number && number < limit && std::to_string(number) == name;
}

/// Empty unless all are whole numbers, and some differ from their position.
std::map<std::int64_t, std::int64_t> positionsOf(const std::vector<std::string>& classes) {
  std::map<std::int64_t, std::int64_t> positions;
  bool differs = false;
  for (std::int64_t i = 0; i < std::ssize(classes); ++i) {
    std::int64_t number = 0;
    std::from_chars(classes[i].data(), classes[i].data() + classes[i].size(), number);
    if (std::to_string(number) != classes[i]) return {};
    positions[number] = i;
    differs |= number != i;
  }
  if (!differs) positions.clear();
  return positions;
}

}  // namespace

bool namesClasses(const Table& table, const std::vector<std::string>& targets,
                  const std::string& loss) {
  if (loss == crossEntropyName) return targets.size() == 1;
  return (loss == binaryCrossEntropyName || loss == functionLossName) && targets.size() == 1 &&
         table.columns()[table.column(targets.front(), targetReason)].isText();
}

Preprocessor::Preprocessor(std::vector<OnnxValue> inputs, const OnnxModel& model,
                           const Objective& objective)
    : inputs_(std::move(inputs)),
      padding_(objective.padding),
      losses_(objective.loss),
      loss_(firstLossKind(losses_)),
      record_(preprocessingOf(model)),
      pictures_(objective.hasWeights) {
  const std::string named = lossesIn(losses_).front().output;
  const std::string& output = named.empty() ? objective.output : named;
  if (isBuiltInLoss(loss_)) classCount_ = declaredWidth(model, output);
  if (!output.empty()) record_.classes = recordForOutput(record_, output).classes;
  std::erase_if(inputs_, [](const OnnxValue& input) { return input.name == labelsArray; });
  if (classCount_ == 1 && (loss_ == binaryCrossEntropyName || record_.classes.size() == 2)) {
    classCount_ = 2;
  }
  // Names for another number of classes are those of a head that has been replaced elsewhere.
  if (objective.hasNewHead || (classCount_ && classCount_ != std::ssize(record_.classes)))
    record_.classes.clear();
  if (objective.hasNewHead || !isBuiltInLoss(loss_) || comparesQuantities(loss_)) return;
  positions_ = positionsOf(objective.classes);
  if (record_.classes.empty()) record_.classes = objective.classes;
}

Dataset Preprocessor::learnFrom(const Dataset& data) {
  Preprocessor changed = *this;
  changed.record_.loss = losses_;
  if (comparesQuantities(loss_)) changed.record_.classes.clear();
  Dataset prepared = changed.prepare(data, Use::Training);
  *this = std::move(changed);
  return prepared;
}

Dataset Preprocessor::inputsAndLabels(const Dataset& data) const {
  return Preprocessor(*this).prepare(data, Use::Evaluation);
}

Dataset Preprocessor::inputs(const Dataset& data) const {
  return Preprocessor(*this).prepare(data, Use::Prediction);
}

Dataset Preprocessor::prepare(const Dataset& data, Use use) {
  const auto contents = std::make_shared<Dataset::Contents>(data.contents());
  if (contents->table) {
    addTable(*contents, use);
  } else {
    if (contents->folder && use != Use::Prediction) selectLabelled(*contents);
    if (inputs_.size() == 1 || mustBePictures(*contents))
      pictures_.feed(*contents, onlyInput(*contents), record_, use == Use::Training);
    addMasks(*contents, padding_);
  }
  if (use != Use::Prediction && takesUsualLabels(losses_, *contents)) {
    Source& labels = contents->valuesOf(labelsArray);
    const std::vector<std::string>& names = contents->classNames;
    // One-hot or soft labels have a column for each class.
    const std::int64_t columns = classCount_ && labels.shape().size() == 2 ? labels.shape()[1] : 1;
    if (!names.empty()) {
      chooseClasses(*contents);
      if (columns == 1 || columns != std::ssize(names)) {
        renumberLabels(*contents);
      } else if (names != record_.classes) {
        labels = withColumnsFor(record_.classes, labels, names, contents->description);
      }
    } else if (!positions_.empty() && columns == 1) {
      lookUpLabels(*contents);
    }
  }
  if (use != Use::Prediction && contents->table)
    addNamedTargets(losses_, record_.table->targets, *contents);
  contents->options = {};
  contents->table = nullptr;
  contents->folder = nullptr;
  return Dataset(contents);
}

const OnnxValue& Preprocessor::onlyInput(const Dataset::Contents& contents) const {
  require(inputs_.size() == 1, "{} feeds a model with one input, and this one has {}",
          contents.description, inputs_.size());
  return inputs_.front();
}

void Preprocessor::addTable(Dataset::Contents& contents, Use use) {
  const OnnxValue& input = onlyInput(contents);
  const DataOptions& options = contents.options;
  if (record_.table) {
    contents.table = namedFor(*record_.table, contents.table, options, use != Use::Prediction);
    record_.table = amendFormat(*record_.table, *contents.table, options);
  }
  const Table& table = *contents.table;
  std::vector<std::string> targets = record_.table ? record_.table->targets : options.targets;
  require(use == Use::Prediction || !isBuiltInLoss(losses_) || !targets.empty(),
          "name the column of {} to predict with --target; it has {}", contents.description,
          cited(table.names()));
  if (use == Use::Prediction) targets.clear();
  const std::vector<std::int64_t> rows = rowsWithTargets(table, options, targets, record_.classes);
  selectRows(contents, rows);

  const std::optional<std::int64_t> declared =
      input.shape && input.shape->size() == 2 ? input.shape->back().size : std::nullopt;
  if (!record_.table) {
    record_.table = chooseFormat(table, options, rows, declared);
    // A model that has not been trained on a table gets the numbers as they are.
    measure(*record_.table, table, contents.samples(), options.rawNumbers || use != Use::Training);
  }
  const std::int64_t width = record_.table->width();
  if (declared.value_or(width) != width) {
    std::vector<std::string> names;
    for (const Feature& feature : record_.table->features) names.push_back(feature.name);
    fail(
        "the model takes {} numbers, but {} gives {}, from the columns {}, where text gives one "
        "for each of its values, and numbers with gaps give two; --ignore some, or make a model to "
        "fit with 'abele new --data'",
        declared.value_or(0), contents.description, width, cited(names));
  }
  contents.sources[input.name] = featuresOf(contents.table, *record_.table, rows);
  if (!targets.empty()) addTargets(contents, rows);
}

void Preprocessor::addTargets(Dataset::Contents& contents, Indices rows) const {
  const std::vector<std::string> targets = usualTargets(losses_, record_.table->targets);
  if (targets.empty()) return;
  if (namesClasses(*contents.table, targets, loss_)) {
    auto [labels, names] = targetClasses(*contents.table, targets.front(), rows, record_.classes);
    contents.sources[labelsArray] = Source(labels);
    contents.classNames = std::move(names);
  } else {
    contents.sources[labelsArray] = Source(targetValues(*contents.table, targets));
    if (loss_ == crossEntropyName) contents.classNames = targets;
  }
}

void Preprocessor::lookUpLabels(Dataset::Contents& contents) const {
  Source& source = contents.valuesOf(labelsArray);
  source.requireConvertible(DataType::INT64, fmt::format("the labels of {}", contents.description));
  const Array labels = source.whole().as(DataType::INT64).clone();
  for (std::int64_t& label : std::span(labels.data<std::int64_t>(), labels.size())) {
    const auto found = positions_.find(label);
    if (found == positions_.end() && label < 0) continue;  // The loss ignores or refuses it.
    require(found != positions_.end(), "{} has the label {}, and the model's classes are {}",
            contents.description, label, cited(record_.classes));
    label = found->second;
  }
  source = Source(labels);
  contents.classNames = record_.classes;
}

void Preprocessor::chooseClasses(const Dataset::Contents& contents) {
  std::vector<std::string> names = contents.classNames;
  require(!comparesQuantities(loss_), "the labels of {} are classes, and the loss {} needs numbers",
          contents.description, loss_);
  if (!record_.classes.empty()) return;
  const std::int64_t count = classCount_.value_or(std::ssize(names));
  if (count <= mostNumberedClasses &&
      std::ranges::all_of(names, [&](const auto& name) { return isNumberBelow(name, count); })) {
    names.clear();
    for (std::int64_t label = 0; label < count; ++label) names.push_back(std::to_string(label));
  }
  require(
      std::ssize(names) == count,
      "{0} has {1} classes ({2}), and the model has {3}; give it a new head with --classes {1}{4}",
      contents.description, names.size(), cited(names), count,
      contents.table ? ", or predict a quantity with --loss mse" : "");
  warnOfLookalikes(contents.description, names);
  record_.classes = std::move(names);
}

void Preprocessor::renumberLabels(Dataset::Contents& contents) const {
  const std::vector<std::string>& names = contents.classNames;
  if (names == record_.classes) return;
  const std::map<std::string, std::int64_t> numbers = numbered(record_.classes);
  Source& source = contents.valuesOf(labelsArray);
  source.requireConvertible(DataType::INT64, fmt::format("the labels of {}", contents.description));
  const Array labels = source.whole().as(DataType::INT64).clone();
  for (std::int64_t i = 0; i < labels.size(); ++i) {
    std::int64_t& label = labels.data<std::int64_t>()[i];
    if (label < 0) continue;  // The loss ignores or refuses it.
    require(label < std::ssize(names), "{} has the label {}, and names only {} classes",
            contents.description, label, names.size());
    const auto found = numbers.find(names[label]);
    if (found == numbers.end()) {
      fail("{}{} has the class {}, and the model knows only {}; --classes trains a new head",
           contents.description,
           contents.table ? fmt::format(", row {}", contents.table->rowNumber(i)) : "",
           cited(names[label]), cited(record_.classes));
    }
    label = found->second;
  }
  source = Source(labels);
  contents.classNames = record_.classes;
}

}  // namespace abele::data
