#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/profile.hpp"

namespace popart {
class Session;
}

namespace abele::train {

/// A model compiled for inputs of one shape.
class Step {
 public:
  Step(std::shared_ptr<popart::Session> session, std::vector<std::string> outputs)
      : session_(std::move(session)), outputs_(std::move(outputs)) {}

  /// Returns the model's outputs in order, each with the values of all micro-batches. A step of
  /// training ends at a loss that is not finite, before its backward pass and its update.
  std::vector<Array> run(const Arrays& inputs) const;
  /// Of the runs since the last call, if the sessions are timed.
  Profile takeProfile() const;
  const std::shared_ptr<popart::Session>& session() const { return session_; }

 private:
  std::shared_ptr<popart::Session> session_;
  std::vector<std::string> outputs_;
};

/// Runs a timed step again and again, for about a second. The first run, which touches the memory
/// for the first time, does not count.
Profile profileOf(const Step& step, const Arrays& inputs);

}  // namespace abele::train
