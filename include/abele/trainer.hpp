#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/error.hpp"
#include "abele/figures.hpp"
#include "abele/inspection.hpp"
#include "abele/onnx_model.hpp"
#include "abele/profile.hpp"
#include "abele/run_options.hpp"
#include "abele/symbolic.hpp"

namespace abele {

/// Each follows its namesake in PyTorch, defaults included.
enum class OptimizerKind { Sgd, Adam, AdamW };

struct TrainerOptions {
  /// "cross-entropy", "binary-cross-entropy", "mse", "l1", "huber", the name of a scalar that the
  /// model computes, or a list of OUTPUT=KIND[:WEIGHT][@LABELS] such as "a=l1,b=mse:0.5". Unless
  /// set, the one that the model's metadata records for its head, or else cross-entropy.
  std::string loss;
  /// The tensor that a built-in loss compares with the labels. Needed if there are several outputs.
  std::string output;
  /// For cross-entropy, where the shapes of the output and the labels leave it open.
  std::optional<int> classAxis;
  /// For cross-entropy: the part of each label that is spread evenly over all classes.
  double labelSmoothing = 0;
  /// For cross-entropy: the label that counts for nothing. Unless set, -100.
  std::optional<std::int64_t> ignoreIndex;

  // A pattern such as "layer4.*" covers the whole name of a weight, or of a node that uses it. One
  // that matches nothing is an error. abele::inspect shows what they choose.

  /// If there are any, only the weights that they match are trained. A name in full also trains
  /// what is left out by default, such as a position table.
  std::vector<std::string> train;
  /// The weights to leave as they are. A batch norm that is frozen keeps its statistics too.
  std::vector<std::string> freeze;
  /// The tied weights of which each user gets a copy.
  std::vector<std::string> untie;
  /// Takes the arrays in Constant nodes for weights.
  bool trainConstants = false;

  /// Gives the model's last layer new weights, drawn from the seed, for this many classes.
  std::optional<std::int64_t> classes;
  /// Freezes the model, and trains an adapter of this rank beside each of its matrices W. Those are
  /// the weights "W.lora_A" and "W.lora_B". A new head, and what `train` matches, are trained too.
  std::optional<std::int64_t> loraRank;
  /// W acts as W + (alpha / rank) B A. Unless set, the rank.
  std::optional<double> loraAlpha;
  /// Patterns for the matrices to adapt. Unless there are any, all but heads and embeddings.
  std::vector<std::string> loraWeights;

  OptimizerKind optimizer = OptimizerKind::Adam;
  double learningRate = 0.001;
  /// For SGD only. Unless set, 0.
  std::optional<double> momentum;
  /// Unless set, 0.01 for AdamW and 0 for the others.
  std::optional<double> weightDecay;
  /// Scales all gradients down together, to at most this L2 norm, as PyTorch's clip_grad_norm_.
  std::optional<double> clipNorm;

  /// Samples in a step. Unless set, 64, or the model's own size if it runs at no other.
  std::optional<std::int64_t> batchSize;
  /// Such as "state=1", or "memory=none" for an input that every batch gets whole. Needed only
  /// where neither the names of the model's axes nor its graph tell which axis holds the samples.
  std::vector<std::string> sampleAxes;
  /// Decides the order of the samples, and dropout.
  std::uint64_t seed = 0;
  /// Unless set, one for each core.
  std::optional<int> threads;

  // These apply to training. Unless the model has a batch norm or dropout, they change results only
  // by rounding. A batch is divided into `accumulation * replicas` micro-batches.

  /// Micro-batches that run one after another. Unless set, 1, or enough to fill the pipeline.
  std::optional<std::int64_t> accumulation;
  /// Parts of the model that work at the same time, each on its share of the cores.
  int pipelineStages = 1;
  /// Copies of the model that work at the same time, each on its share of the cores.
  int replicas = 1;
  /// Keeps few activations, and computes the others again in the backward pass.
  bool recompute = false;
  /// The most bytes that a program may hold which only loads a model and data, trains and saves.
  /// `train` turns on recomputation, and chooses the accumulation unless that is set, so as to fit
  /// in the least time. If nothing fits, it throws an error with the smallest budget that would.
  std::optional<std::int64_t> memoryBudget;
  /// FLOAT16 or BFLOAT16 computes a float model's products and activations in that type. Weights
  /// stay float. FLOAT16 brings automatic loss scaling, which skips a step that overflows.
  DataType precision = DataType::FLOAT;

  /// If set, this is minimised, and `loss` only gives the accuracy and the other figures. `output`
  /// may then list tensors, with commas.
  LossFunction lossFunction;
  /// One for each class, as PyTorch's `weight`. For binary cross-entropy, those of no and yes.
  std::vector<double> classWeights;
  /// Weighs each class by the inverse of its share of the training data instead.
  bool balanceClasses = false;
  /// The error at which Huber's loss turns from a square into a line. Unless set, 1.
  std::optional<double> huberDelta;
  /// For Adam and AdamW only. Unless set, {0.9, 0.999} and 1e-8.
  std::vector<double> betas;
  std::optional<double> eps;
};

/// What a memory budget has chosen.
struct MemoryPlan {
  /// In a batch, over all replicas.
  std::int64_t microBatches = 1;
  /// Validation, `evaluate` and `predict` also run on this many samples at a time.
  std::int64_t microBatchSize = 0;
  bool recompute = false;
  /// A bound on the memory that is held at any one time.
  std::int64_t peakBytes = 0;
};

/// One of several losses.
struct LossPart {
  double loss = 0;
  /// What the whole loss multiplies it by.
  double weight = 1;
  /// What its mean divides by: the number of its terms, or the sum of their class weights.
  double divisor = 0;
};

/// Means over all terms of the loss, so a short batch counts for less.
struct Metrics {
  double loss = 0;
  /// From 0 to 1. Only the cross-entropies have one.
  std::optional<double> accuracy;
  std::int64_t samples = 0;
  /// Compiling is not counted.
  double seconds = 0;
  /// What the means are over: the labels that count, or the samples for a model's own loss.
  std::int64_t terms = 0;
  /// Only `evaluate` and validation measure these.
  Figures figures = {};
  /// With several losses or with class weights, each loss in the order given.
  std::vector<LossPart> parts = {};
};

struct Progress {
  /// Counts from 1.
  int epoch = 0;
  int epochs = 0;
  /// For Batches, 0 until the epoch has ended.
  std::int64_t samplesPerEpoch = 0;
  /// Of this epoch so far. Each batch is measured before its update.
  Metrics training;
  /// If there is validation data: at the end of an epoch, and every `validateEvery` steps.
  std::optional<Metrics> validation;
  /// The steps of the run so far, and what the last of them used.
  std::int64_t step = 0;
  double learningRate = 0;
  /// Only FLOAT16 has one.
  std::optional<double> lossScale;
  /// Whether `validation` is better than every earlier one.
  bool best = false;

  bool endsEpoch() const { return training.samples == samplesPerEpoch; }
};

/// Data that comes a batch at a time. Training takes one step on each, in the order that they come.
struct Batches {
  /// Gives the next batch, or nothing at the end.
  using Next = std::function<std::optional<Dataset>()>;

  /// Called at the start of each pass over the data.
  std::function<Next()> begin;
  /// The batches in a pass, if that is known. A cosine schedule needs it.
  std::optional<std::int64_t> count = std::nullopt;
  /// What errors call it.
  std::string description = "the data";
};

using TrainerData = std::variant<Batches, Dataset>;

/// A loss or a weight has stopped being finite. The message names the node that is to blame, or
/// the array and the sample.
class Divergence : public Error {
 public:
  using Error::Error;
};

/// Trains, evaluates and runs an ONNX model.
///
///     abele::Trainer trainer(abele::OnnxModel::load("model.onnx"));
///     trainer.train(abele::Dataset::load("train.npz"), 2);
///     trainer.save("trained.onnx");
///
/// The model is compiled when a call first needs it, once for each shape of batch. A call checks
/// all its data before it changes a weight, and throws an Error for what is wrong. Nothing is
/// printed but warnings. No call writes over a file that the Trainer has read, or has written for
/// another purpose, except that a saved model may replace the given one. Use a Trainer from one
/// thread at a time.
class Trainer {
 public:
  /// Called after each step, and may call the Trainer. Returning false stops training.
  using Observer = std::function<bool(const Progress&)>;

  /// Training copies each weight that it changes, and lets the given one go. So a model that is
  /// moved in is in memory once.
  explicit Trainer(OnnxModel model, TrainerOptions options = {});
  Trainer(Trainer&&) noexcept;
  Trainer& operator=(Trainer&&) noexcept;
  ~Trainer();

  /// Each epoch uses every sample once, in a new order. A later call carries on, with the
  /// optimizer's state. Returns the last report of each whole epoch, also of those before a
  /// checkpoint. Throws a Divergence if training diverges. With Batches the observer is called once
  /// more as they end, and a checkpoint or a budget is refused.
  std::vector<Progress> train(const TrainerData& data, const RunOptions& run,
                              const std::optional<TrainerData>& validation = std::nullopt,
                              const Observer& observer = nullptr);
  std::vector<Progress> train(const TrainerData& data, int epochs = 1,
                              const std::optional<TrainerData>& validation = std::nullopt,
                              const Observer& observer = nullptr);
  /// The report of the last run's best validation. It has no figures for single classes.
  std::optional<Progress> best() const;
  /// With a memory budget, what `train` has chosen before its first step. Later calls keep to it.
  std::optional<MemoryPlan> memoryPlan() const;
  /// Takes one step on all these samples, whatever the options' batch size. Refuses a budget.
  Metrics trainBatch(const Dataset& batch);

  /// These run in inference mode: batch norm uses its running statistics, and nothing drops out.
  Metrics evaluate(const TrainerData& data);
  /// Computes the named tensors, or else all outputs. The data needs only the inputs they need.
  Arrays predict(const Dataset& data, const std::vector<std::string>& outputs = {});
  /// The same for ragged data. An output that follows the samples' lengths is a list, with an array
  /// for each sample at its own length.
  RaggedArrays predictRagged(const Dataset& data, const std::vector<std::string>& outputs = {});
  /// Writes a CSV file with a row for each sample: its class and the probability of each, or the
  /// quantities predicted. `output` is needed if the model has several.
  void savePredictions(const Dataset& data, const std::string& path,
                       const std::string& output = "");
  /// The model's inputs that need data.
  const std::vector<OnnxValue>& inputs() const;
  /// The data as the model is fed it, by input.
  Arrays inputsFor(const Dataset& data) const;
  /// In the order of the model's scores, if its metadata or the data it was trained on names them.
  std::vector<std::string> classNames() const;
  /// Whether its metadata or its training has settled how a table becomes its input.
  bool takesTables() const;
  /// The gradients of the loss that `evaluate` gives, for the named inputs, weights or tensors in
  /// between, or else for all that are trained. The samples run as one batch, and no weight
  /// changes.
  Arrays gradients(const Dataset& batch, const std::vector<std::string>& tensors = {});

  /// These time the first batch of `train`, or of `predict`, for about a second. They compile it
  /// anew on a copy of the weights, so they change nothing.
  Profile profile(const Dataset& data);
  Profile profilePrediction(const Dataset& data);

  /// The option `learningRate`, which a schedule scales. A new one holds from the next step on,
  /// also if an Observer sets it, and may be 0.
  double learningRate() const;
  void setLearningRate(double rate);

  /// What abele::inspect says of the weights, with the options that this Trainer has.
  const std::vector<WeightInfo>& weightInfo() const;
  /// A copy of each floating-point initializer.
  Arrays weights() const;
  /// Sets those that are named, and keeps the optimizer's state. An error sets none.
  void setWeights(const Arrays& weights);

  /// The given model with the current weights, in inference mode. Adapters are merged into them,
  /// or written as nodes beside a quantised or 16-bit matrix.
  /// Its metadata records the loss, and the class names and preprocessing taken from the data.
  OnnxModel model() const;
  /// Writes model(). The file is never left half-written. If a trained model cannot be written
  /// there, the error says where it has been put instead.
  void save(const std::string& path) const;
  /// For a loop of your own: all that later steps depend on, and a `note` such as your place in the
  /// data. That is the weights, the optimizer's state, the learning rate and the random state.
  void saveCheckpoint(const std::string& path, const std::string& note = "") const;
  /// Returns the note. It needs the same model and options, and otherwise changes nothing.
  std::string loadCheckpoint(const std::string& path);
  /// Writes one page of HTML on the last call of `train`, which had this data. Unless that
  /// diverged, it evaluates the validation data, or else the training data, and calls `profile`.
  void saveReport(const std::string& path, const TrainerData& data,
                  const std::optional<TrainerData>& validation = std::nullopt);

  /// `check` is called before each batch of any call, and may throw to end that call.
  void setInterruptCheck(std::function<void()> check);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace abele
