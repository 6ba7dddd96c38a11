#pragma once

#include <string>

#include "abele/array.hpp"
#include "poplar/PrintTensor.hpp"

namespace abele {

/// "title: [1 2 3]", with a line for each row of a higher rank and no newline at the end.
std::string tensorText(const std::string& title, const Array& values,
                       const poplar::PrintTensorFmt& format);

}  // namespace abele
