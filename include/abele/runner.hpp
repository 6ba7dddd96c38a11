#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"

namespace abele {

/// Runs a model as it stands, on whole inputs of any shapes. Unlike a Trainer, it knows nothing of
/// samples and batches.
///
/// The model is compiled for each new set of shapes, and for each new value of an input that
/// decides a shape, such as a Reshape's second. The latest versions are kept, and share the
/// weights.
class Runner {
 public:
  /// Unless set, there is a thread for each core.
  explicit Runner(OnnxModel model, std::optional<int> threads = std::nullopt);
  Runner(Runner&&) noexcept;
  Runner& operator=(Runner&&) noexcept;
  ~Runner();

  /// The model's outputs, in order. An input may also override an initializer of its name.
  std::vector<Array> run(const Arrays& inputs);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace abele
