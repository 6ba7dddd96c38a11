#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "graph/ir/functions.hpp"

namespace abele {

/// An op as its definition sees it. Errors need not name the node: the caller adds that.
class Node {
 public:
  Node(const Op& op) : op_(op) {}

  const Op& op() const { return op_; }
  Graph& graph() const { return op_.getGraph(); }
  /// The version of the operator's domain that the model imports.
  std::int64_t opset() const { return op_.opid.version; }

  /// None if it is optional and absent.
  Value input(std::size_t index = 0) const;
  Values inputs() const;
  /// Outputs exist for the gradient and the lowering. Until then, only their number is known.
  Value output(std::size_t index = 0) const { return op_.outTensor(index); }
  std::int64_t outputCount() const { return std::ssize(op_.output->slots); }

  // Without a fallback, the attribute is required.
  const Attributes& attributes() const { return op_.attributes; }
  bool has(std::string_view name) const { return op_.attributes.contains(name); }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, std::optional<double> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  Shape ints(std::string_view name, std::optional<Shape> fallback = {}) const;
  std::vector<double> reals(std::string_view name,
                            std::optional<std::vector<double>> fallback = {}) const;
  Array array(std::string_view name) const;
  /// A string that must be one of the choices.
  std::string oneOf(std::string_view name, std::initializer_list<std::string_view> choices,
                    std::optional<std::string> fallback = {}) const;
  /// A type, by ONNX's number for it.
  DataType dataType(std::string_view name, std::optional<DataType> fallback = {}) const;

  /// The "axis" attribute, counted from the front of the first input.
  std::int64_t axis(std::optional<std::int64_t> fallback = {}) const;

 private:
  const Op& op_;
};

/// Counts an axis in [-rank, rank) from the front, and refuses any other.
std::int64_t normaliseAxis(std::int64_t axis, std::int64_t rank);
/// Also refuses an axis that is named twice.
Axes normaliseAxes(Axes axes, std::int64_t rank);

/// FLOAT for the 16-bit floats, and otherwise the type itself.
DataType computeType(DataType type);

void requireFloat(Value value);
void requireSameType(Value a, Value b);
Shape requireBroadcast(const Shape& a, const Shape& b);

}  // namespace abele
