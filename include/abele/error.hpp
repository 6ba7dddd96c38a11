#pragma once

#include <stdexcept>

namespace abele {

/// A mistake in a model, a file or a call. The message names the place, the rule and the values.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A bug in Abele itself.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace abele
