#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "abele/figures.hpp"
#include "train/passes/data_passes.hpp"

namespace abele::train {

/// What the outcomes of a loss are about.
struct OutcomeForm {
  /// 0 if they are quantities.
  std::int64_t classes = 0;
  /// 0 if there are no outcomes.
  std::int64_t columns = 0;
  /// Of the classes if there is one column of those, and else of the columns. May be too few.
  std::vector<std::string> names = {};

  bool isOneChoice() const { return classes > 0 && columns == 1; }
  /// How many classes or quantities get figures of their own.
  std::int64_t partCount() const { return isOneChoice() ? classes : columns; }
  std::string nameOf(std::int64_t part) const;
};

/// Data that comes as batches has no form until the first has come.
using FormSource = std::function<std::optional<OutcomeForm>()>;

/// Turns outcomes into figures.
class Tally {
 public:
  explicit Tally(FormSource source) : source_(std::move(source)) {}

  void add(const Outcome& outcome);
  Figures figures();

 private:
  struct Counts {
    std::int64_t labelled = 0;
    std::int64_t predicted = 0;
    std::int64_t right = 0;
  };

  struct Errors {
    std::int64_t count = 0;
    /// Labels are summed as distances from this, so that a large mean loses no digits.
    double first = 0;
    double labels = 0;
    double squaredLabels = 0;
    double absolute = 0;
    double squared = 0;
  };

  struct Scored {
    float score;
    std::uint32_t column : 31;
    std::uint32_t isYes : 1;
  };

  static_assert(sizeof(Scored) < bytesOfScores(1), "a deque adds a little");

  void addClass(const Outcome& outcome);
  void addQuantity(const Outcome& outcome);
  /// By column.
  std::vector<std::optional<double>> areasUnderCurves();
  Figures classFigures();
  Figures quantityFigures() const;

  FormSource source_;
  std::optional<OutcomeForm> form_;
  std::vector<Counts> counts_;
  std::vector<Errors> errors_;
  std::deque<Scored> scored_;
  bool hasAllScores_ = true;
};

/// One pass in inference mode. All ranks must call it together, and get the same result.
Metrics measureWithFigures(const DataPasses& data, const FormSource& form,
                           const LossPass::Listener& listener = nullptr);

}  // namespace abele::train
