#pragma once

#include <functional>
#include <string>
#include <vector>

#include "program/module.hpp"
#include "program/view.hpp"

namespace abele::program {

/// Turns operations on arbitrary views into steps that keep the rules in operations.hpp.
///
/// An operand that a step cannot take as it is, because it has several pieces, has the wrong
/// strides or overlaps an input, goes through a temporary. So every call acts as if it read all its
/// inputs before writing, and empty views are welcome.
class Builder {
 public:
  using Body = std::function<void(Builder&)>;

  /// Temporaries are added to `variables`.
  explicit Builder(std::vector<Variable>& variables) : variables_(variables) {}

  /// Builds one sequence.
  static Sequence build(std::vector<Variable>& variables, const Body& body);

  /// A new variable whose axes lie in memory in `order`, or in row-major order.
  View temporary(DataType type, const Shape& shape, const Axes& order, const std::string& name);
  View temporary(DataType type, const Shape& shape, const std::string& name);
  /// A new flat variable that starts as `values`.
  VariableId initialised(const Array& values, const std::string& name);

  /// Until `useAllRows`, each map, reduction, MatMul, Gather and Scatter works on the first `count`
  /// entries of one axis of its points. That may be any axis of the views that it is given. Copies,
  /// fills and other steps still take all rows.
  void useLiveRows(LiveRows rows, const View& count, const std::string& name);
  void useAllRows() { live_.reset(); }

  /// outputs[i] = node results[i] of the expression. All views have one shape.
  void map(const Expression& expression, const std::vector<Expression::Id>& results,
           const std::vector<View>& inputs, const std::vector<View>& outputs,
           const std::string& name);
  /// Copies in row-major order, casting if the types differ. Only the sizes must be equal.
  void copy(const View& source, const View& destination, const std::string& name);
  void fill(const View& destination, double value, const std::string& name);
  /// `output` has the input's type, and its shape less `axes`.
  void reduce(Reducer reducer, const View& input, const Axes& axes, const View& output,
              const std::string& name);

  /// Any step that has no method of its own. If an input is empty, the outputs are zeros.
  void compute(Operation operation, const std::vector<View>& inputs,
               const std::vector<View>& outputs, const std::string& name);
  /// `table` has the rank of `indices` and `updates` plus one, and is broadcast against them here.
  void scatter(Scatter scatter, const View& table, const View& indices, const View& updates,
               const std::string& name);
  /// The set may write the first `written` of its operands.
  void vertices(Vertices vertices, const std::vector<VariableId>& operands, std::size_t written,
                const std::string& name);
  void collective(Collective collective, const View& input, const View& output,
                  const std::string& name);
  void hostCall(HostCall call, const std::vector<View>& inputs, const std::vector<View>& outputs,
                const std::string& name);
  /// Marks the variables that the view covers wholly in one piece as holding nothing.
  void discard(const View& view);

  void repeat(std::int64_t count, const Body& body, const std::string& name);
  void whileTrue(const Body& condition, const View& predicate, const Body& body,
                 const std::string& name);
  /// `bodies` has one entry per case, and then the default.
  void switchOn(const View& control, std::vector<std::int64_t> cases,
                const std::vector<Body>& bodies, const std::string& name);
  /// Throws if one body may write what another touches. An empty body still counts as a share.
  void parallel(const std::vector<Body>& bodies, const std::string& name);

 private:
  /// What an operation needs of its operands.
  enum class Layout { Flat, Strided, Dense };

  /// `rowAxis` is that of the step's points, if it is to work on the live rows.
  void add(Operation operation, Layout layout, const std::vector<View>& inputs,
           const std::vector<View>& outputs, const std::string& name,
           std::optional<std::int64_t> rowAxis = {});
  void multiply(const std::vector<View>& inputs, const View& output, const std::string& name);
  /// The axis of the live rows, if there are any. The points must have room for them.
  std::optional<std::int64_t> rowAxisOf(const Shape& points) const;
  void limit(Step& step, std::optional<std::int64_t> rowAxis) const;
  static std::optional<Region> fit(const View& view, Layout layout);
  Region readable(const View& view, Layout layout, const std::string& name);
  Region staging(const View& view, const std::string& name);
  void copyRegion(const Region& source, const Region& destination, const std::string& name);
  void copyBack(const Region& staged, const View& view, const std::string& name);

  std::vector<Variable>& variables_;
  Sequence steps_;
  std::optional<LiveRows> live_;
  Region liveCount_;
};

}  // namespace abele::program
