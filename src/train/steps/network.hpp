#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "abele/dataset.hpp"
#include "data/samples.hpp"
#include "graph/ir/sample_flow.hpp"
#include "train/weights/model.hpp"

namespace abele::train {

struct TensorType {
  DataType type;
  Shape shape;

  auto operator<=>(const TensorType&) const = default;
};

using TensorTypes = std::map<std::string, TensorType>;

/// Of a batch of this size.
TensorTypes inputTypes(const data::SampleLayout& samples, std::int64_t size);

/// How batch norms and dropouts act.
enum class Mode { Training, Inference, AsWritten };

/// What comes of expanding a network for a number of samples. Nothing is lowered or compiled.
struct Trial {
  /// Null unless an op does not take its operands.
  std::exception_ptr refusal;
  /// The sizes that this op was given: those of its operands' axes, and those that it holds.
  Shape sizesAtRefusal;

  TensorTypes outputs;
  /// Those of them whose shape has a bound, for a size that is known only at run time.
  std::vector<std::string> liveOutputs;
  /// By output, but for what batch norms do in training. One sample leaves no trace.
  std::map<std::string, SampleFlow> flows;
  /// Whether they first meet in the range of a dynamic quantisation.
  bool sharesRange = false;
  /// The shape before and after each Reshape of the file, if that declares a number of samples.
  std::vector<std::pair<Shape, Shape>> reshapes;
};

/// The part of a model that computes some of its tensors, in one mode. Copies are cheap.
class Network {
 public:
  /// The model must outlive it. Each op that is `bypassed` passes its operand on.
  Network(const Model& model, std::vector<std::string> outputs, Mode mode,
          std::vector<const ModelOp*> bypassed = {});

  const Model& model() const { return *model_; }
  const std::vector<std::string>& outputs() const { return outputs_; }
  Mode mode() const { return mode_; }
  /// Those that need data.
  std::vector<OnnxValue> inputs() const;
  bool dependsOn(Value tensor) const { return shared_->part.tensors.contains(tensor.get()); }
  bool bypasses(const ModelOp* op) const { return std::ranges::count(bypassed_, op) > 0; }
  /// Whether some batch norm takes its statistics from the batch.
  bool usesBatchStatistics() const { return shared_->usesBatchStatistics; }

  /// Whether some op must know the input's value, as a Reshape must its second. An input of two or
  /// more axes is data: compiling it in would only hide that a shape depends on it.
  bool decidesShapes(const OnnxValue& input) const;
  /// The network with these values compiled in, for inputs or initializers.
  Network withConstants(Arrays values) const;
  /// With the data's value for each input that has no axis of samples: a scalar, or a short list
  /// that decides a shape.
  Network specialisedFor(const Dataset& data) const;
  /// Whether its data cannot be cut into batches, since a value compiled in may speak of all of it.
  bool runsWhole() const { return runsWhole_; }

  /// Gives a weight's value if it is to be a constant, and no array if it is to be a Variable.
  using Weights = std::function<Array(const std::string&)>;
  /// Adds its ops to an empty Ir, for inputs of these types. Those that it does not read become
  /// inputs too, unless the model has them.
  void expandInto(popart::Ir& ir, const TensorTypes& inputs, const Weights& weights) const;

  /// All copies of the network share those that were made last.
  std::shared_ptr<const Trial> trial(const data::SampleLayout& samples, std::int64_t size) const;

  /// The types and the bytes of its constants.
  using ConstantsKey = std::map<std::string, std::pair<TensorType, std::string>>;
  /// Networks of one model that have the same key compute the same.
  using Key = std::tuple<std::vector<std::string>, Mode, std::vector<const ModelOp*>, ConstantsKey>;
  Key key() const { return {outputs_, mode_, bypassed_, constantsKey()}; }

 private:
  using InputAxes = std::map<std::string, std::int64_t>;
  using TrialKey = std::tuple<ConstantsKey, TensorTypes, InputAxes, std::int64_t, bool>;

  /// What all copies have in common.
  struct Shared {
    ModelPart part;
    TensorSet staticInputs;
    bool usesBatchStatistics = false;
    std::map<TrialKey, std::shared_ptr<const Trial>> trials;
    /// An estimate.
    std::size_t bytesOfTrials = 0;
  };

  ConstantsKey constantsKey() const;
  void addSources(popart::Ir& ir, const TensorTypes& inputs, const Weights& weights) const;
  void expand(Graph& graph, const ModelOp& op) const;
  Trial attempt(const TensorTypes& inputs, const InputAxes& axes, std::int64_t size,
                bool hasFixedBatch) const;

  const Model* model_;
  std::vector<std::string> outputs_;
  Mode mode_;
  std::vector<const ModelOp*> bypassed_;
  std::shared_ptr<Shared> shared_;
  Arrays constants_;
  bool runsWhole_ = false;
};

}  // namespace abele::train
