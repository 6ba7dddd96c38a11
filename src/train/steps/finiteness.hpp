#pragma once

#include <string>

#include "abele/array.hpp"
#include "abele/error.hpp"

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

}  // namespace abele::train
