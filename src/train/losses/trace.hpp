// One call of a user's loss function, as a graph of its own.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "abele/symbolic.hpp"
#include "graph/ir/sample_flow.hpp"
#include "train/steps/network.hpp"

namespace abele::train {

using symbolic::Symbol;

class Trace {
 public:
  enum class Argument { Output, Labels };
  /// An output of the model, or an array of the data. With no name, the argument's usual one.
  using Input = std::pair<Argument, std::string>;
  /// The type of an input for one sample, and the axis along which more would lie.
  struct Form : TensorType {
    std::int64_t axis = 0;
  };
  /// Fills in an input's name. Throws if there is no such input.
  using Lookup = std::function<Form(Input&)>;

  /// Calls the function for this many samples. `real` is the type of its floats. Throws what the
  /// function throws, or if its result is no loss.
  Trace(const LossFunction& function, Lookup lookUp, DataType real, std::int64_t samples);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// What the function did, in its own terms. Checkpoints store a digest of it, so it never
  /// changes.
  const std::string& text() const { return text_; }
  /// Whether the loss is the mean of a term for each sample, as both traces show it.
  bool isMean(const Trace& ofMoreSamples) const;
  /// Adds its ops to the graph of the inputs. A mean may be given a weight for each sample.
  Value replay(Graph& graph, const std::function<Value(const Input&)>& valueOf,
               Value weights = {}) const;

  // For the operations on Symbols.

  /// The one whose function is running on this thread. Throws if there is none.
  static Trace& current();

  DataType real() const { return real_; }
  std::int64_t samples() const { return samples_; }
  TensorType typeOf(const Symbol& symbol);
  bool isConstant(const Symbol& symbol);
  bool isUnsqueezed(const Symbol& symbol) const { return unsqueezed_.contains(symbol.index_); }
  Symbol named(const Symbol& argument, const std::string& name);
  Symbol converted(const Symbol& symbol, DataType type);
  std::vector<Symbol> apply(const std::string& type, const std::vector<Symbol>& inputs,
                            const Attributes& attributes, std::int64_t outputs);

 private:
  Graph& graph() const;
  Symbol symbolAt(std::int64_t index) const;
  /// `what` goes into the text.
  std::int64_t keep(Value value, const std::string& what);
  /// Its place among the values, which a constant or an argument is given here.
  std::int64_t indexOf(const Symbol& symbol);
  std::int64_t indexOf(Input input);
  void finish(const Symbol& result);
  void followItsSamples();

  std::unique_ptr<popart::Ir> ir_;
  /// Only while the function runs.
  Lookup lookUp_;
  DataType real_;
  std::int64_t samples_;
  std::uint64_t call_;
  Values values_;
  std::map<Input, std::int64_t> inputs_;
  /// That of the samples, by the name of an input's tensor.
  std::map<std::string, std::int64_t> axes_;
  std::set<std::int64_t> unsqueezed_;
  std::string text_;
  /// The function's own, without any that analysing them has added.
  std::vector<const Op*> ops_;
  Value result_;

  SampleFlow flow_;
  /// For each op that sums over the samples, their stride in its input.
  std::map<const Op*, std::int64_t> sums_;
  /// The range of each constant in the samples' terms, and the proportions within each
  /// that their sums meet. A mean has the same for any number of samples.
  std::vector<double> numbers_;
};

}  // namespace abele::train
