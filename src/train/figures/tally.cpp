#include "train/figures/tally.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace abele::train {
namespace {

double ratioOf(std::int64_t part, std::int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// Unset if any part has none.
template <class Part, class Field>
std::optional<double> meanOver(const std::vector<Part>& parts, Field Part::* field) {
  double sum = 0;
  for (const Part& part : parts) {
    const std::optional<double> value = part.*field;
    if (!value) return std::nullopt;
    sum += *value;
  }
  return sum / static_cast<double>(parts.size());
}

template <class Entry>
Entry& entryAt(std::vector<Entry>& entries, std::int64_t place) {
  if (place >= std::ssize(entries)) entries.resize(place + 1);
  return entries[place];
}

}  // namespace

std::string OutcomeForm::nameOf(std::int64_t part) const {
  return std::ssize(names) == partCount() && part < partCount() ? names[part]
                                                                : std::to_string(part);
}

void Tally::add(const Outcome& outcome) {
  if (!form_) form_ = source_();
  form_->classes > 0 ? addClass(outcome) : addQuantity(outcome);
}

void Tally::addClass(const Outcome& outcome) {
  const auto label = static_cast<std::int64_t>(outcome.label);
  const auto predicted = static_cast<std::int64_t>(outcome.predicted);
  if (form_->columns == 1) {
    ++entryAt(counts_, label).labelled;
    ++entryAt(counts_, predicted).predicted;
    counts_[label].right += label == predicted ? 1 : 0;
  } else {
    Counts& yes = entryAt(counts_, outcome.column);
    yes.labelled += label;
    yes.predicted += predicted;
    yes.right += label * predicted;
  }
  hasAllScores_ = hasAllScores_ && form_->classes == 2 && std::ssize(scored_) < mostScores &&
                  !std::isnan(outcome.score);
  if (hasAllScores_) {
    scored_.push_back({static_cast<float>(outcome.score),
                       static_cast<std::uint32_t>(outcome.column), label == 1 ? 1U : 0U});
  }
}

void Tally::addQuantity(const Outcome& outcome) {
  Errors& errors = entryAt(errors_, outcome.column);
  if (errors.count++ == 0) errors.first = outcome.label;
  const double distance = outcome.label - errors.first;
  const double error = outcome.predicted - outcome.label;
  errors.labels += distance;
  errors.squaredLabels += distance * distance;
  errors.absolute += std::abs(error);
  errors.squared += error * error;
}

Figures Tally::figures() {
  if (!form_) return {};
  return form_->classes > 0 ? classFigures() : quantityFigures();
}

/// The area is the chance that a yes scores above a no, with a tie counting half.
std::vector<std::optional<double>> Tally::areasUnderCurves() {
  std::vector<std::optional<double>> areas(std::max<std::size_t>(counts_.size(), 1));
  if (!hasAllScores_) return areas;
  const auto key = [](const Scored& each) { return std::tuple(+each.column, each.score); };
  std::ranges::sort(scored_, {}, key);
  for (auto next = scored_.begin(); next != scored_.end();) {
    const std::uint32_t column = next->column;
    double yeses = 0;
    double noes = 0;
    double wins = 0;
    while (next != scored_.end() && next->column == column) {
      double tiedYeses = 0;
      double tiedNoes = 0;
      for (const auto tie = key(*next); next != scored_.end() && key(*next) == tie; ++next)
        ++(next->isYes != 0 ? tiedYeses : tiedNoes);
      wins += tiedYeses * (noes + tiedNoes / 2);
      yeses += tiedYeses;
      noes += tiedNoes;
    }
    if (yeses > 0 && noes > 0) areas[column] = wins / (yeses * noes);
  }
  return areas;
}

Figures Tally::classFigures() {
  const bool isOneChoice = form_->columns == 1;
  const std::vector<std::optional<double>> areas = areasUnderCurves();
  std::vector<ClassFigures> classes;
  for (std::int64_t i = 0; i < std::ssize(counts_); ++i) {
    const auto [labelled, predicted, right] = counts_[i];
    if (isOneChoice && labelled + predicted == 0) continue;
    classes.push_back({.name = form_->nameOf(i),
                       .precision = ratioOf(right, predicted),
                       .recall = ratioOf(right, labelled),
                       .f1 = ratioOf(2 * right, labelled + predicted),
                       .samples = labelled,
                       .auc = areas[isOneChoice ? 0 : i]});
  }
  return {.macroPrecision = meanOver(classes, &ClassFigures::precision),
          .macroRecall = meanOver(classes, &ClassFigures::recall),
          .macroF1 = meanOver(classes, &ClassFigures::f1),
          .auc = meanOver(classes, &ClassFigures::auc),
          .classes = classes};
}

Figures Tally::quantityFigures() const {
  std::vector<QuantityFigures> quantities;
  for (const Errors& errors : errors_) {
    const auto count = static_cast<double>(errors.count);
    const double spread = errors.squaredLabels - errors.labels * errors.labels / count;
    // scikit-learn gives labels that never vary 1 or 0, in place of 0 / 0 or an infinity.
    const double r2 = spread > 0 ? 1 - errors.squared / spread : errors.squared == 0 ? 1 : 0;
    quantities.push_back({.name = form_->nameOf(std::ssize(quantities)),
                          .mae = errors.absolute / count,
                          .rmse = std::sqrt(errors.squared / count),
                          .r2 = errors.count > 1 ? std::optional(r2) : std::nullopt});
  }
  return {.mae = meanOver(quantities, &QuantityFigures::mae),
          .rmse = meanOver(quantities, &QuantityFigures::rmse),
          .r2 = meanOver(quantities, &QuantityFigures::r2),
          .quantities = quantities};
}

Metrics measureWithFigures(const DataPasses& data, const FormSource& form,
                           const LossPass::Listener& listener) {
  Tally tally(form);
  Metrics metrics =
      data.run(std::nullopt, {}, listener, [&](const Outcome& each) { tally.add(each); });
  metrics.figures = tally.figures();
  return metrics;
}

}  // namespace abele::train
