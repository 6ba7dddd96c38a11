#pragma once

#include "abele/error.hpp"

namespace poputil {

/// A mistake in a call to any of PopLibs.
struct poplibs_error : abele::Error {
  using abele::Error::Error;
};

}  // namespace poputil
