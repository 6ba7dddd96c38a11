#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "abele/profile.hpp"
#include "popart/dataflow.hpp"
#include "popart/devicemanager.hpp"
#include "popart/inputshapeinfo.hpp"
#include "popart/ir.hpp"
#include "popart/optimizer.hpp"
#include "popart/patterns/patterns.hpp"
#include "popart/sessionoptions.hpp"
#include "popart/stepio.hpp"

namespace abele {

class Executable;
class Parameters;

/// A model as a session takes it: loaded already, the path of a file, or a file's bytes.
struct ModelSource {
  ModelSource(OnnxModel loaded) : model(std::move(loaded)) {}
  ModelSource(const std::string& pathOrBytes);
  ModelSource(const char* path) : model(OnnxModel::load(path)) {}

  OnnxModel model;
};

}  // namespace abele

namespace popart {

enum class IrSerializationFormat { JSON };

/// A model compiled for fixed shapes.
///
/// Weights and optimizer state have a copy on the host, in the model's layout, and one on the
/// device, in the layout that the kernels want. A run uses and changes only the device's.
class Session {
 public:
  virtual ~Session();

  /// Makes this session use the other's device copy of the weights, the optimizer state and the
  /// random state, with no transfers. Call it before prepareDevice. The two must not run at once.
  void shareWeightsWith(const Session& other);

  /// Compiles the model, and allocates all the memory that runs will need.
  void prepareDevice();
  void run(IStepIO& stepIO);

  /// The seed of dropout and other random ops, which otherwise comes from the clock.
  void setRandomSeed(std::uint64_t seed);
  std::uint64_t getRandomSeed() const;

  void weightsFromHost();
  void weightsToHost();
  /// These three use the host's copy.
  void readWeights(const WeightsIO& weights) const;
  void writeWeights(const WeightsIO& weights);
  void resetHostWeights(const abele::ModelSource& source,
                        bool ignoreWeightsInModelWithoutCorrespondingHostWeight = false);

  /// The model with the device's weights, and the optimizer's state as further initializers if
  /// asked. It brings the host's copy up to date too, but for what has been written there since
  /// the last transfer.
  abele::OnnxModel getModel(bool withOptimizerState = false) const;
  /// Saves that model with that state. A session made from the file goes on where this one stands.
  void modelToHost(const std::string& path) const;

  /// Abele's own: all that one run leaves for the next. These are the weights that it changes, the
  /// optimizer's state, the loss scale's factor and the random state.
  std::vector<TensorId> getStateIds() const;
  /// Abele's own: the device's copy of one Variable, in the model's layout.
  abele::Array readVariable(const TensorId& id) const;
  void writeVariable(const TensorId& id, const abele::Array& value);

  bool hasInfo(const TensorId& id) const { return ir_->containsTensor(id); }
  TensorInfo getInfo(const TensorId& id) const { return ir_->getTensor(id)->info; }
  /// The buffer that a run needs for an anchor, with leading dimensions of 1 dropped.
  TensorInfo getAnchorInfo(const TensorId& id) const;
  /// Abele's own. Call it after prepareDevice.
  abele::MemorySummary getMemorySummary() const;
  /// Abele's own: gives its temporary and scratch bytes back to the system, until the next run.
  void releaseTemporaries() const;
  /// Abele's own: the mean of the runs since prepareDevice, or since the last call of this.
  /// It needs the engine option "debug.instrument".
  abele::Profile takeProfile();
  const Ir& getIr() const { return *ir_; }
  /// See irdump.hpp, which also draws it.
  std::string serializeIr(IrSerializationFormat format = IrSerializationFormat::JSON) const;
  /// What poplar::Engine::printProfileSummary prints, with the compiled steps and the variables.
  std::string getSummaryReport() const;
  /// In place of Graphcore's pva::Report: the memory and the mean time of the runs since
  /// prepareDevice or takeProfile. It has steps only with the engine option "debug.instrument".
  abele::Profile getReport() const;
  /// The wall-clock time of the last run, in periods of 1.33 GHz, as poplar::cycleCount counts. It
  /// says nothing of an IPU. It needs instrumentWithHardwareCycleCounter, and `id` must be empty.
  std::uint64_t getCycleCount(const std::string& id = "") const;

 protected:
  Session(std::unique_ptr<Ir> ir, std::shared_ptr<DeviceInfo> device);
  abele::Executable& executable(const char* caller) const;

  std::unique_ptr<Ir> ir_;

 private:
  Tensor& hostWeight(const TensorId& id, const TensorInfo& offered) const;

  std::shared_ptr<DeviceInfo> device_;
  std::shared_ptr<abele::Parameters> parameters_;
  std::unique_ptr<abele::Executable> executable_;
  std::unique_ptr<IStepIO> syntheticIO_;
  /// What has been written on the host, and waits for weightsFromHost.
  std::set<TensorId> unsent_;
};

class InferenceSession : public Session {
 public:
  static std::unique_ptr<InferenceSession> createFromOnnxModel(
      abele::ModelSource model, const DataFlow& dataFlow, std::shared_ptr<DeviceInfo> device,
      const InputShapeInfo& inputShapes = {}, const SessionOptions& options = {},
      const Patterns& patterns = {}, const std::string& name = "inference");

 private:
  using Session::Session;
};

class TrainingSession : public Session {
 public:
  /// `loss` names a tensor of one element.
  static std::unique_ptr<TrainingSession> createFromOnnxModel(
      abele::ModelSource model, const DataFlow& dataFlow, const TensorId& loss,
      const Optimizer& optimizer, std::shared_ptr<DeviceInfo> device,
      const InputShapeInfo& inputShapes = {}, const SessionOptions& options = {},
      const Patterns& patterns = {}, const std::string& name = "training");

  /// Changes the hyper-parameters that are not const. Throws if anything else differs.
  void updateOptimizerFromHost(const Optimizer* optimizer);

 private:
  using Session::Session;
};

}  // namespace popart
