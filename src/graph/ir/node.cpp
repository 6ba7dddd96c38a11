#include "graph/ir/node.hpp"
#include "core/limits.hpp"

#include <algorithm>
#include <type_traits>
#include <utility>
#include <variant>

namespace abele {
namespace {

/// Reads an attribute as T. One that came from a constant input is an Array.
template <class T>
T read(const Attributes& attributes, std::string_view name, std::optional<T> fallback,
       std::string_view kind) {
  const auto found = attributes.find(name);
  if (found == attributes.end()) {
    require(fallback.has_value(), "'{}' is required", name);
    return *std::move(fallback);
  }
  if (const T* value = std::get_if<T>(&found->second)) return *value;
  if (const Array* array = std::get_if<Array>(&found->second)) {
    require(array->size() <= mostNodes, "'{}' must be {}, but has {} elements", name, kind,
            array->size());
    if constexpr (std::is_arithmetic_v<T>) {
      if (array->size() == 1) return array->toVector<T>()[0];
    } else if constexpr (std::is_same_v<T, Shape>) {
      if (!isFloat(array->type()) || array->size() == 0) return array->toVector<std::int64_t>();
    } else if constexpr (std::is_same_v<T, std::vector<double>>) {
      return array->toVector<double>();
    }
  }
  fail("'{}' must be {}", name, kind);
}

}  // namespace

Value Node::input(std::size_t index) const {
  return index < op_.input->slots.size() ? op_.input->slots[index] : nullptr;
}

Values Node::inputs() const {
  return std::vector<Value>(op_.input->slots.begin(), op_.input->slots.end());
}

std::int64_t Node::integer(std::string_view name, std::optional<std::int64_t> fallback) const {
  // Exporters write the largest integer for "no limit". This one means the same, and leaves room
  // for an operator to add a few.
  constexpr std::int64_t far = std::int64_t{1} << 60;
  return std::clamp(read(attributes(), name, fallback, "one integer"), -far, far);
}

bool Node::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

double Node::real(std::string_view name, std::optional<double> fallback) const {
  return read(attributes(), name, fallback, "one float");
}

std::string Node::text(std::string_view name, std::optional<std::string> fallback) const {
  return read(attributes(), name, std::move(fallback), "a string");
}

Shape Node::ints(std::string_view name, std::optional<Shape> fallback) const {
  return read(attributes(), name, std::move(fallback), "a list of integers");
}

std::vector<double> Node::reals(std::string_view name,
                                std::optional<std::vector<double>> fallback) const {
  return read(attributes(), name, std::move(fallback), "a list of floats");
}

Array Node::array(std::string_view name) const {
  const auto found = attributes().find(name);
  require(found != attributes().end(), "'{}' is required", name);
  const auto* tensor = std::get_if<Array>(&found->second);
  require(tensor != nullptr, "'{}' must be a tensor", name);
  return *tensor;
}

std::string Node::oneOf(std::string_view name, std::initializer_list<std::string_view> choices,
                        std::optional<std::string> fallback) const {
  std::string given = text(name, std::move(fallback));
  if (std::ranges::count(choices, given) > 0) return given;
  const std::string_view* last = choices.end() - 1;
  fail("'{}' must be {} or {}, but is {}", name, fmt::join(choices.begin(), last, ", "), *last,
       given);
}

DataType Node::dataType(std::string_view name, std::optional<DataType> fallback) const {
  return fallback && !has(name) ? *fallback : dataTypeFromOnnx(integer(name));
}

std::int64_t Node::axis(std::optional<std::int64_t> fallback) const {
  return normaliseAxis(integer("axis", fallback), input().rank());
}

std::int64_t normaliseAxis(std::int64_t axis, std::int64_t rank) {
  require(-rank <= axis && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Axes normaliseAxes(Axes axes, std::int64_t rank) {
  requireRank(rank);
  for (std::int64_t& axis : axes) axis = normaliseAxis(axis, rank);
  require(std::ssize(otherAxes(axes, rank)) == rank - std::ssize(axes), "axes {} name one twice",
          axes);
  return axes;
}

DataType computeType(DataType type) {
  return isFloat(type) && sizeOf(type) < sizeof(float) ? DataType::FLOAT : type;
}

void requireFloat(Value value) {
  require(isFloat(value.type()), "the input must be floating point, but is {}", value.type());
}

void requireSameType(Value a, Value b) {
  require(a.type() == b.type(), "the inputs must have one type, but are {} and {}", a.type(),
          b.type());
}

Shape requireBroadcast(const Shape& a, const Shape& b) {
  std::optional<Shape> shape = broadcastShape(a, b);
  require(shape.has_value(), "shapes {} and {} do not broadcast", a, b);
  return *std::move(shape);
}

}  // namespace abele
