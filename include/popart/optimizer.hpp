#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "popart/clipnormsettings.hpp"
#include "popart/debugcontext.hpp"
#include "popart/optimizervalue.hpp"
#include "popart/tensorinfo.hpp"

namespace abele {

class Hyperparameters;
class WeightUpdate;

/// A number that an update uses, worked out from the hyper-parameters of a weight, or the defaults.
struct OptimizerScalar {
  std::string weight;
  std::function<double(Hyperparameters&)> formula;
};

}  // namespace abele

namespace popart {

enum class WeightDecayMode {
  /// Added to the update, as in AdamW.
  Decay,
  /// Added to the gradient.
  L2Regularization,
};

/// Hyper-parameters by name, each a value and whether it is const.
using OptimizerParameters = std::map<std::string, std::pair<float, bool>>;

/// The hyper-parameters and the update rule. docs/training.md gives the formulas.
class Optimizer {
 public:
  virtual ~Optimizer() = default;
  virtual std::unique_ptr<Optimizer> clone() const = 0;
  /// "SGD", "Adam" or "Adaptive".
  std::string type_s() const { return name_; }

  /// Gives one weight values of its own. The keys drop "default", as in "learningRate".
  void insertSpecific(const TensorId& weight, const OptimizerParameters& parameters);
  bool hasSpecific() const { return !specifics_.empty(); }
  bool hasSpecific(const TensorId& weight) const { return specifics_.count(weight) != 0; }
  std::vector<TensorId> weightsWithSpecifics() const;

  /// By a key without "default". With no weight, or one that has no value of its own: the default.
  OptimizerValue value(const std::string& key, const TensorId& weight = {}) const;
  OptimizerValue lossScaling() const { return value("lossScaling"); }
  const std::vector<ClipNormSettings>& getClipNormSettings() const { return clipping_; }
  /// The type that gradients are accumulated in. UNDEFINED is the weight's own.
  DataType accumulatorType() const { return accumulatorType_; }

  /// Throws unless `other` differs from this optimizer only in values that are not const.
  void validReplacement(const Optimizer& other) const;

  /// The rule, in two halves. Between them, what the first has proposed may be clipped.
  virtual void propose(abele::WeightUpdate& update) const = 0;
  virtual void apply(abele::WeightUpdate& update) const = 0;

 protected:
  using Values = std::map<std::string, OptimizerValue>;

  Optimizer(std::string name, Values defaults, const OptimizerParameters& parameters,
            std::vector<ClipNormSettings> clipping, DataType accumulatorType);
  static OptimizerParameters named(const std::map<std::string, OptimizerValue>& values);
  void insertValues(const TensorId& weight, const Values& values);

  /// The choices, other than hyper-parameters, that shape the update.
  virtual std::vector<int> structure() const = 0;

 private:
  void set(Values& values, const std::string& key, OptimizerValue value) const;

  std::string name_;
  Values defaults_;
  std::map<TensorId, Values> specifics_;
  std::vector<ClipNormSettings> clipping_;
  DataType accumulatorType_;
};

}  // namespace popart
