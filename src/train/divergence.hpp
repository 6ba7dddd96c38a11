// Finding out where a NaN came from.

#pragma once

#include <string>

#include "abele/error.hpp"
#include "data/samples.hpp"
#include "train/sessions.hpp"

namespace abele::train {

/// A loss or a weight has stopped being finite. The message is a clause that says which, and why.
class Diverged : public Error {
 public:
  Diverged(const std::string& what, bool byUpdate) : Error(what), byUpdate(byUpdate) {}

  /// Whether an earlier step did the harm, by leaving a weight that is not finite.
  bool byUpdate;
};

/// What a user can do about it.
inline constexpr const char* divergenceAdvice =
    "lower the learning rate, clip the gradients' norm, or check the data for very large values";

enum class Finiteness { Finite, Infinite, NaN };

/// That of the worst element.
Finiteness finitenessOf(const Array& array);

struct Culprit {
  /// Such as "node 'log' (Log) made the first NaN". Empty if all was finite.
  std::string clause;
  bool isWeight = false;
};

/// How much of a step to run again. Only Backward may change a weight.
enum class Replay { Inference, Forward, Backward };

/// Runs a step of a model whose first output is a loss, and looks at what each node makes.
Culprit findCulprit(const Sessions& sessions, const OnnxModel& model, const Batch& batch,
                    const Arrays& inputs, Replay replay);

}  // namespace abele::train
