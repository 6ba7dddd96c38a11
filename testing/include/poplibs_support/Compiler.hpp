#pragma once

#include <stdexcept>

#define POPLIB_UNREACHABLE() throw std::logic_error("code that should be unreachable was reached")
