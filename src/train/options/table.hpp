// The flags, the config file, Python's keywords and the checks on checkpoints and ranks read this.

#pragma once

#include <array>
#include <functional>
#include <variant>

#include "abele/new_model.hpp"
#include "abele/trainer.hpp"

namespace abele::train {

/// A field that is given as text, such as "adamw" or "2G".
struct ParsedField {
  std::function<void(const std::string&)> parse;
  /// As the field was when this was made. Empty if it was unset.
  std::string text;
  /// If it takes only these.
  std::vector<std::string> words = {};
  /// If it takes a list, the type of its keyword in Python. The entries are joined with commas.
  std::string listType = {};
};

/// Where an option's value goes. Its type decides how a flag and a keyword are read.
using OptionField = std::variant<bool*, int*, std::int64_t*, std::uint64_t*, double*, std::string*,
                                 std::optional<int>*, std::optional<std::int64_t>*,
                                 std::optional<double>*, std::vector<std::string>*,
                                 std::vector<std::int64_t>*, std::vector<double>*, ParsedField>;

/// An option's part in a checkpoint. Ranks must agree on all options that are not Free.
enum class OptionRole {
  Fixed,       ///< Stored, and a resumed run must not differ in it.
  Adjustable,  ///< Stored, and RunOptions::allowChanges lets it differ.
  Derived,     ///< Fixed, but it may follow from other options, which then get the blame.
  Agreed,      ///< Not stored.
  Free,        ///< Not stored. What it does to the data shows in the data's digest.
};

struct Option {
  /// The flag without its first dashes. Python's keyword has underscores for the others.
  std::string name;
  OptionField field;
  OptionRole role;
  /// optionsOf adds the field's value as the default, unless that is unset, false or 0.
  std::string help;
  /// What the help calls the value. Unless set, its type. For a FILE, Python takes any path.
  std::string value = {};
  /// What is stored and compared. A row gives it only where several values mean the same.
  std::optional<std::string> stored = {};
  std::string heading = {};
};

struct AllOptions {
  TrainerOptions trainer;
  RunOptions run;
  DataOptions data;
  NewModelOptions newModel;
};

/// A command, or a call in Python, takes all the options on a topic or none.
enum class OptionTopic {
  New,
  Batches,
  Data,
  Augmentation,
  Loss,
  Weights,
  Head,
  Update,
  Training,
  Run
};

/// Those on these topics, or else all. They point into `values`.
std::vector<Option> optionsOf(AllOptions& values, const std::vector<OptionTopic>& topics = {});
/// For the kind of model that `abele new` and `new_model` take before their options.
ParsedField modelKindField(ModelKind& kind);

/// What unset options stand for, where both the table and the code that uses them need to know.
namespace defaults {
inline constexpr std::int64_t batchSize = 64;
inline constexpr double decayFactor = 0.1;
inline constexpr double huberDelta = 1;
inline constexpr std::array betas{0.9, 0.999};
inline constexpr double eps = 1e-8;
constexpr double weightDecay(OptimizerKind kind) { return kind == OptimizerKind::AdamW ? 0.01 : 0; }
}  // namespace defaults

}  // namespace abele::train
