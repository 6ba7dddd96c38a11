// An operator's case is described once. The harness checks its values in each float type, and its
// gradients against finite differences in double.

#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "core/shape.hpp"

namespace abele::test {

/// Doubles to index, for writing references as plain loops.
struct Grid {
  Shape shape;
  std::vector<double> values;

  /// Broadcasts: the index may have further leading axes, and any value along an axis of size 1.
  double operator()(const Shape& index) const;
};

Grid tabulate(const Shape& shape, const std::function<double(const Shape& index)>& element);
void forEachIndex(const Shape& shape, const std::function<void(const Shape& index)>& visit);

struct Input {
  enum class Role { Absent, Fed, Constant };

  Role role = Role::Absent;
  /// DOUBLE stands for each float type in turn.
  Array value;
  /// Whether its gradient is checked.
  bool trained = false;
};

/// Seeded values in the range.
Input floats(const Shape& shape, double lowest = -2, double highest = 2);
Input floatsOf(const Shape& shape, const std::vector<double>& values);
/// A float input that the operator deliberately passes no gradient to.
Input frozen(Input input);
Input integers(const Shape& shape, const std::vector<std::int64_t>& values,
               DataType type = DataType::INT64);
Input bools(const Shape& shape, const std::vector<std::int64_t>& values);
/// Known when the model is compiled.
Input known(Input input);
Input knownList(const std::vector<std::int64_t>& values);

using Reference = std::function<std::vector<Grid>(const std::vector<Grid>& inputs)>;

/// The outputs, worked out by hand.
Reference are(std::vector<Grid> outputs);
/// One output: the function of the broadcast inputs' elements.
Reference pointwise(double (*function)(double));
Reference pointwise(double (*function)(double, double));

struct Case {
  /// A type such as "ai.graphcore:L1" names its domain.
  std::string type;
  std::vector<Input> inputs;
  Reference reference;
  Attributes attributes;
  std::int64_t opset = 20;
  /// Any further outputs deliberately pass no gradient.
  std::size_t differentiableOutputs = 99;
};

void check(const std::vector<Case>& cases);

struct Refusal {
  std::string type;
  std::vector<Input> inputs;
  /// What the error must say, besides the node's type.
  std::string message;
  Attributes attributes;
  int outputs = 1;
};

void checkRefused(const std::vector<Refusal>& refusals);

}  // namespace abele::test
