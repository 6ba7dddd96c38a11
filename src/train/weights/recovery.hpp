// Undoing what exporting did to a model's weights, so that it trains as it did in its framework.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "train/weights/ties.hpp"

namespace abele::train {

/// Whether a stored tensor is a weight.
struct Verdict {
  /// Why it is not. Empty if it is.
  std::string_view reason;
  std::string_view evidence;
  /// What else it may be, if the file cannot tell.
  std::string_view doubt;
};

inline constexpr std::string_view byOptions = "the options";
inline constexpr std::string_view byRecord = "the exporter's record";
inline constexpr std::string_view bySpecification = "ONNX's specification";
inline constexpr std::string_view byStructure = "its uses and values";

class Recovery {
 public:
  /// Changes nothing, and judges by uses and values alone.
  Recovery() = default;
  /// Separates the weights that were merged, joins those that were stored twice, takes repetitions
  /// and activations out of folded ones, and stops the gradients that the framework stopped.
  explicit Recovery(ModelGraph& model);

  bool onlyGuesses() const { return onlyGuesses_; }
  /// For an initializer of floats that a gradient could move.
  Verdict judge(Value stored) const;
  /// What the file recorded under its name is not about this new tensor.
  void forget(Value fresh) { origins_.erase(fresh->id); }

 private:
  Origin originOf(Value stored) const;
  Values weightsOf(const ModelGraph& model) const;
  /// Puts an op on `source`, which becomes the weight, in the place of `stored`.
  void unfold(ModelGraph& model, Value stored, const std::string& type, const Array& source,
              const Values& settings = {});
  void undoRepetition(ModelGraph& model, Value stored);
  void undoActivation(ModelGraph& model, Value stored);

  bool onlyGuesses_ = true;
  Origins origins_;
};

}  // namespace abele::train
