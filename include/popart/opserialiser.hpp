#pragma once

#include <map>
#include <string>

#include "popart/logging.hpp"

namespace popart {

/// Collects, as text, what Op::appendAttributes shows of an op.
class OpSerialiserBase {
 public:
  template <class T>
  void appendAttribute(const std::string& name, const T& value) {
    attributes[name] = logging::toText(value);
  }

  std::map<std::string, std::string> attributes;
};

}  // namespace popart
