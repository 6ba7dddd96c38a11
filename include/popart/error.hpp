#pragma once

#include "abele/error.hpp"

namespace popart {

using error = abele::Error;
using internal_error = abele::InternalError;

/// A mistake that shows while a session runs, such as a buffer of the wrong size.
class runtime_error : public error {
 public:
  using error::error;
};

}  // namespace popart
