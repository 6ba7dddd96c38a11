#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/ir/functions.hpp"
#include "graph/ir/term.hpp"
#include "popart/ir.hpp"
#include "popart/optimizer.hpp"

namespace abele {

/// The hyper-parameters of one weight. It notes whether all that were read are const.
class Hyperparameters {
 public:
  Hyperparameters(const popart::Ir& ir, TensorId weight) : ir_(ir), weight_(std::move(weight)) {}

  double operator[](const std::string& key);
  /// What a gradient must be divided by: the loss scale, times the micro-batches of a mean.
  double gradientScale();

  bool allConst() const { return allConst_; }
  bool readGradientScale() const { return readGradientScale_; }

 private:
  const popart::Ir& ir_;
  TensorId weight_;
  bool allConst_ = true;
  bool readGradientScale_ = false;
};

/// The scalar's value with the Ir's present optimizer, as a FLOAT.
Array currentValue(const popart::Ir& ir, const OptimizerScalar& scalar);

/// What the loss's own gradient is.
Value lossScale(Graph& graph, DataType type);
/// The name of the Variable that it is read from, unless it is const.
TensorId lossScaleId(DataType type);
/// The Variables among the optimizer's scalars that take the loss scale out of a gradient.
Values inverseLossScales(const Graph& graph);

/// A new Variable, or the model's initializer of that name: a saved model holds its state so.
Value savedOrNew(Graph& graph, const TensorId& id, const Array& initial);

/// The Variable <prefix><weight>, shaped like the weight and of its type if `type` is UNDEFINED.
/// It starts as the model's initializer of that name, or else as `initial`, or else as zeros, for
/// which it holds no data.
Value stateOf(Value weight, std::string_view prefix, DataType type, const Array& initial = {});

/// Adds each micro-batch's part to the Variable `sum`, which is cleared after the batch. Returns
/// it, and moves `settings` to where it is complete.
Value accumulate(Value sum, Value part, Op::Settings& settings);

/// What an optimizer writes its rule with. Arithmetic is in float, or in double for such a weight.
/// It is done on Terms, which become an op only when they are settled.
class WeightUpdate {
 public:
  using Formula = std::function<double(Hyperparameters&)>;

  WeightUpdate(Value weight, Value gradient, Op::Settings settings);

  const TensorId& id() const { return weight_->id; }
  const Op::Settings& settings() const { return settings_; }
  Hyperparameters hyperparameters() const { return {weight_.graph().getIr(), id()}; }
  /// Whether the hyper-parameter is 0 and must stay so.
  bool isOff(const std::string& key) const;

  Term weight() const { return read(weight_); }
  const Shape& shape() const { return weight_.shape(); }
  const Array& initialWeight() const { return weight_->data; }
  /// Summed over micro-batches and replicas, and still scaled.
  Value gradient() const { return gradient_; }
  /// Ends the rule.
  void setWeight(const Term& value);

  /// A number if the formula reads only const values. Otherwise it is a Variable whose name
  /// starts with `name`, shared by the weights that have no values of their own.
  Term scalar(std::string_view name, const Formula& formula) const;
  /// The hyper-parameter itself.
  Term scalar(std::string_view name, const std::string& key) const;
  /// The gradient with the scale taken out.
  Term unscaledGradient(std::string_view name) const;

  /// See stateOf. Read it with read(), and write it with store().
  Value state(std::string_view prefix, DataType type, const Array& initial = {}) const {
    return stateOf(weight_, prefix, type, initial);
  }
  /// Counts this update, and returns how many there have been.
  Term countStep();
  Term read(Value value) const;
  /// Returns the value. The variable gets it at the next settling.
  Term store(Value variable, Term value);
  /// Computes the terms, and what has been stored so far, in one op. All must have one shape.
  Values settle(std::vector<Term> terms);

  /// What norm clipping scales.
  Term proposal;
  /// If there is one, a BOOL that says whether anything is stored.
  Value condition;

 private:
  Value weight_;
  Value gradient_;
  Op::Settings settings_;
  /// The Variables that wait for a value, and those values.
  Values targets_;
  std::vector<Term> stored_;
};

/// scale * x, and x + scale * y, less the work that a constant scale makes needless.
Term scaled(const Term& scale, const Term& x);
Term addScaled(const Term& x, const Term& scale, const Term& y);

}  // namespace abele
