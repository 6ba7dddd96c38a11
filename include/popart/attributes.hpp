#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "abele/onnx_model.hpp"

namespace popart {

/// A node's attributes, as a custom operator reads them.
class Attributes {
 public:
  using Int = std::int64_t;
  using Ints = std::vector<std::int64_t>;
  using Float = float;
  using Floats = std::vector<float>;
  using String = std::string;
  using Strings = std::vector<std::string>;

  explicit Attributes(abele::Attributes values) : values_(std::move(values)) {}

  bool hasAttribute(const std::string& name) const { return values_.count(name) != 0; }
  /// T is one of the six types above. Throws if the attribute is absent or of another type.
  template <class T>
  T getAttribute(const std::string& name) const;
  template <class T>
  T getAttribute(const std::string& name, const T& fallback) const {
    return hasAttribute(name) ? getAttribute<T>(name) : fallback;
  }

 private:
  abele::Attributes values_;
};

}  // namespace popart
