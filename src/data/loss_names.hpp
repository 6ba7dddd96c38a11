// The built-in losses by name. The loss decides whether labels are classes or quantities.

#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace abele::data {

inline constexpr std::string_view crossEntropyName = "cross-entropy";
inline constexpr std::string_view binaryCrossEntropyName = "binary-cross-entropy";
inline constexpr std::string_view squaredErrorName = "mse";
inline constexpr std::string_view absoluteErrorName = "l1";
inline constexpr std::string_view huberName = "huber";
inline constexpr std::array builtInLossNames{crossEntropyName, binaryCrossEntropyName,
                                             squaredErrorName, absoluteErrorName, huberName};
/// Stands for a loss function in a model's metadata, which cannot hold it.
inline constexpr std::string_view functionLossName = "user-function";

inline bool isBuiltInLoss(std::string_view name) {
  return std::ranges::count(builtInLossNames, name) > 0;
}

inline bool comparesClasses(std::string_view name) {
  return name == crossEntropyName || name == binaryCrossEntropyName;
}

/// One entry of the option `loss`.
struct NamedLoss {
  /// A built-in loss, or else a scalar of the model.
  std::string kind;
  /// Empty if the entry is only a kind.
  std::string output = {};
  double weight = 1;
  /// The array or column after the @, if there is one.
  std::string labels = {};

  /// Where its labels are looked for first.
  const std::string& labelsName() const { return labels.empty() ? output : labels; }
};

/// Of one kind, or of a list such as "digit=cross-entropy,size=mse:0.5@sizes". Never empty.
std::vector<NamedLoss> lossesIn(std::string_view text);
/// The first loss has the say on the classes' names, the accuracy and the other figures.
inline std::string firstLossKind(std::string_view text) { return lossesIn(text).front().kind; }

/// The parts between commas, without the spaces around them.
std::vector<std::string> commaSeparated(std::string_view text);

}  // namespace abele::data
