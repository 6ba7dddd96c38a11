#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace abele {

/// How the learning rate falls over a run. Cosine and Step are PyTorch's CosineAnnealingLR, taken
/// at each step, and StepLR, taken at each epoch.
enum class Schedule { Constant, Cosine, Step };

/// What makes one validation better than another. abele::Figures defines the later ones.
enum class Monitor { Loss, Accuracy, Precision, Recall, F1, Auc, Mae, Rmse, R2 };

/// What belongs to one call of Trainer::train. docs/runs.md has the details.
struct RunOptions {
  int epochs = 1;

  Schedule schedule = Schedule::Constant;
  /// Over these first steps the learning rate rises in a line, from 1 / warmupSteps of its value.
  std::int64_t warmupSteps = 0;
  /// For Cosine: where the learning rate ends. Unless set, 0.
  std::optional<double> minLearningRate;
  /// For Step, which needs it: the epochs between two falls.
  std::optional<int> decayEvery;
  /// For Step: what each fall multiplies the learning rate by. Unless set, 0.1.
  std::optional<double> decayFactor;

  /// Ends the run after this many validations in a row that are no better than the best.
  std::optional<int> patience;
  /// Ends the run with the weights of its best validation.
  bool keepBest = false;
  Monitor monitor = Monitor::Loss;

  /// A file for all that the run needs to go on. It is written after each epoch, every
  /// `checkpointMinutes`, and when an observer or an exception ends the run. Meanwhile signals such
  /// as SIGINT are held back until the step has ended and the file is written, and then take their
  /// usual course.
  std::string checkpoint;
  /// Unless set, 5. The checkpoint beside `out` then keeps a pace of its own.
  std::optional<double> checkpointMinutes;
  /// Goes on from the checkpoint, if there is one. Without this, an existing file is refused.
  bool resume = false;
  /// Resumes even if the learning rate, its schedule, weight decay, clipping or patience differ.
  bool allowChanges = false;

  /// A file that gets a line of JSON for each step and each epoch.
  std::string log;

  /// Where the model is saved when the run ends. Until then, unless `checkpoint` names another, a
  /// run on data that is given whole keeps a checkpoint beside it. The same run goes on from that
  /// unasked, and another one starts afresh. Both log a warning.
  std::string out;

  /// Validates after every so many steps too, besides after each epoch.
  std::optional<std::int64_t> validateEvery;
  /// The class or the quantity whose figure is monitored. Unless set, the mean of all.
  std::string monitorClass;
};

}  // namespace abele
