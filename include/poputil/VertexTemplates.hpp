#pragma once

#include <sstream>
#include <string>

#include "poplar/Type.hpp"

namespace poputil {

/// templateVertex("V", FLOAT, true, 3) is "V<float,true,3>".
template <class... Arguments>
std::string templateVertex(const std::string& name, const Arguments&... arguments) {
  if constexpr (sizeof...(arguments) == 0) {
    return name;
  } else {
    std::ostringstream text;
    text << std::boolalpha << name;
    char separator = '<';
    ((text << separator << arguments, separator = ','), ...);
    return text.str() + '>';
  }
}

}  // namespace poputil
