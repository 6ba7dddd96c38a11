#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "popart/dataflow.hpp"
#include "popart/devicemanager.hpp"
#include "popart/graph.hpp"
#include "popart/inputshapeinfo.hpp"
#include "popart/optimizer.hpp"
#include "popart/patterns/patterns.hpp"
#include "popart/scheduler_requireoptimal.hpp"
#include "popart/sessionoptions.hpp"

namespace abele {

class ModelGraph;

/// How batch norms and dropouts act, whatever their nodes say.
struct LayerModes {
  bool allEvaluate = false;
  /// The running means of the batch norms that keep their statistics.
  std::set<std::string> keptStatistics;
  /// Whether a running variance moves towards the unbiased estimate, as PyTorch's does.
  bool unbiasedVariance = false;
};

}  // namespace abele

namespace popart {

/// A model on its way to a program: the graph, and all that decides how it is transformed.
class Ir {
 public:
  enum class ExecutionMode { Inference, Training };

  Ir();
  Ir(const Ir&) = delete;
  Ir& operator=(const Ir&) = delete;
  ~Ir();

  void setOnnxModel(abele::OnnxModel model) {
    model_ = std::move(model);
    imported_.reset();
  }
  void setDataFlow(DataFlow dataFlow) { dataFlow_ = std::move(dataFlow); }
  void setInputShapeInfo(InputShapeInfo shapes) { inputShapes_ = std::move(shapes); }
  void setUserOptions(SessionOptions options) { options_ = std::move(options); }
  void setPatterns(Patterns patterns) { patterns_ = std::move(patterns); }
  void setDeviceInfo(const DeviceInfo& device) { device_ = device; }
  void setExecutionMode(ExecutionMode mode) { mode_ = mode; }
  void setOptimizer(const Optimizer& optimizer) { optimizer_ = optimizer.clone(); }
  void setFinalLoss(TensorId loss) { loss_ = std::move(loss); }

  const abele::OnnxModel& getModel() const { return model_; }
  const DataFlow& getDataFlow() const { return dataFlow_; }
  const SessionOptions& getSessionOptions() const { return options_; }
  const Patterns& getPatterns() const { return patterns_; }
  /// The CPU device, until another is set.
  const DeviceInfo* getDeviceInfo() const { return &device_; }
  bool isTraining() const { return mode_ == ExecutionMode::Training; }
  const Optimizer& getOptimizer() const;
  const TensorId& getFinalLossId() const { return loss_; }
  bool isAnchored(const TensorId& id) const { return dataFlow_.isAnchored(id); }

  /// Adds the model's inputs and initializers to the main graph.
  void registerInputTensors();
  /// Adds the model's nodes, and folds constants.
  void constructForwards();
  /// Does both, and then applies every transform in order.
  void prepare();
  void applyTransform(std::size_t transformId, Graph& graph);

  Graph& getMainGraph() { return graph_; }
  const Graph& getMainGraph() const { return graph_; }
  /// A subgraph, for a CallOp to run. The calls in a model need none: importing inlines them.
  Graph& createGraph(const std::string& name);
  /// The main graph, and then the subgraphs.
  std::vector<const Graph*> getAllGraphs() const;
  const Graph::Ops& getMainGraphOps() const { return graph_.getOps(); }
  const Tensors& getMainGraphTensors() const { return graph_.getTensors(); }
  Tensor* getTensor(const TensorId& id) const { return graph_.getTensor(id); }
  bool containsTensor(const TensorId& id) const { return graph_.getTensors().contains(id); }
  std::vector<Op*> getOpSchedule(const OpsBeforeKey& constraints = {},
                                 RequireOptimalSchedule = RequireOptimalSchedule::No) const;

  /// Logs the ops in order, at the Info level.
  void logIr() const;

  /// The Variables that hold the optimizer's settings, with how each is worked out.
  std::map<TensorId, abele::OptimizerScalar> optimizerScalars;
  abele::LayerModes layerModes;
  /// What tells the next op that draws random numbers from all others.
  std::uint64_t nextRandomKey = 0;

 private:
  abele::ModelGraph& imported();

  abele::OnnxModel model_;
  /// From its first use until the forward pass is made.
  std::shared_ptr<abele::ModelGraph> imported_;
  DataFlow dataFlow_;
  InputShapeInfo inputShapes_;
  SessionOptions options_;
  Patterns patterns_;
  DeviceInfo device_{DeviceType::Cpu, 1};
  ExecutionMode mode_ = ExecutionMode::Training;
  std::unique_ptr<Optimizer> optimizer_;
  TensorId loss_;
  Graph graph_;
  std::vector<std::unique_ptr<Graph>> subgraphs_;
};

}  // namespace popart
