#include "program/builder.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "core/error.hpp"

namespace abele::program {
namespace {

/// Whether all entries along the axis are the same elements, so that a shift by one changes none.
bool repeatsAlong(const View& view, std::int64_t axis) {
  const std::int64_t size = view.shape()[axis];
  if (size <= 1 || !view.isBroadcast()) return false;
  const auto fields = [](const Piece& x) {
    return std::tie(x.variable, x.offset, x.position, x.loops);
  };
  return std::ranges::equal(view.slice(axis, 0, size - 1).pieces(),
                            view.slice(axis, 1, size).pieces(), {}, fields, fields);
}

bool isEmpty(const View& view) { return view.size() == 0; }

std::vector<View> permuted(std::vector<View> views, const Axes& order) {
  for (View& view : views) view = view.permute(order);
  return views;
}

/// A loop order with the reduced axes side by side, as near to the order of memory as that allows.
Axes reductionOrder(const View& input, const Axes& axes) {
  const auto isKept = [&](std::int64_t axis) { return std::ranges::count(axes, axis) == 0; };
  Axes order = input.memoryOrder();
  const auto ones = std::ranges::stable_partition(
      order, [&](std::int64_t axis) { return input.shape()[axis] != 1; });
  // The innermost run of kept axes stays inside the reduction, and all other kept axes go outside.
  auto innerKept = ones.begin();
  while (innerKept != order.begin() && isKept(innerKept[-1])) --innerKept;
  std::stable_partition(order.begin(), innerKept, isKept);
  return order;
}

/// Brings the rows to the front of a loop order. A reduction over them takes all its axes there.
Axes withRowsFirst(Axes order, std::int64_t rowAxis, const Axes& reduced = {}) {
  const auto isReduced = [&](std::int64_t axis) { return std::ranges::count(reduced, axis) > 0; };
  if (isReduced(rowAxis)) std::ranges::stable_partition(order, isReduced);
  std::ranges::stable_partition(order, [&](std::int64_t axis) { return axis == rowAxis; });
  return order;
}

void requireIndependent(const Step& parallel, const std::vector<Variable>& variables) {
  struct Uses {
    std::vector<const Region*> reads;
    std::vector<const Region*> writes;
  };
  std::unordered_map<VariableId, Uses> earlier;
  for (const Sequence& body : parallel.bodies) {
    forEachStep(body, [&](const Step& step) {
      const auto requireApart = [&](const Region& region,
                                    const std::vector<const Region*>& others) {
        require(
            std::ranges::none_of(others, [&](auto* other) { return mayOverlap(region, *other); }),
            "{}: '{}' is written by one body and used by another, at the step '{}'", parallel.name,
            variables[region.variable].name, step.name);
      };
      for (const Region& input : step.inputs) requireApart(input, earlier[input.variable].writes);
      for (const Region& output : step.outputs) {
        requireApart(output, earlier[output.variable].reads);
        requireApart(output, earlier[output.variable].writes);
      }
    });
    forEachStep(body, [&](const Step& step) {
      for (const Region& input : step.inputs) earlier[input.variable].reads.push_back(&input);
      for (const Region& output : step.outputs) earlier[output.variable].writes.push_back(&output);
    });
  }
}

}  // namespace

Sequence Builder::build(std::vector<Variable>& variables, const Body& body) {
  Builder builder(variables);
  body(builder);
  return std::move(builder.steps_);
}

View Builder::temporary(DataType type, const Shape& shape, const Axes& order,
                        const std::string& name) {
  variables_.push_back({name, type, elementCount(shape)});
  return wholeVariable(static_cast<VariableId>(variables_.size() - 1), type, shape, order);
}

View Builder::temporary(DataType type, const Shape& shape, const std::string& name) {
  return temporary(type, shape, axisRange(0, std::ssize(shape)), name);
}

VariableId Builder::initialised(const Array& values, const std::string& name) {
  variables_.push_back({name, values.type(), values.size(), Variable::Kind::Ordinary, values});
  return static_cast<VariableId>(variables_.size() - 1);
}

void Builder::useLiveRows(LiveRows rows, const View& count, const std::string& name) {
  expect(rows.bound > 1 && count.type() == DataType::INT64 && count.size() == 1,
         "one INT64 that counts up to two rows or more");
  liveCount_ = readable(count.reshape({1}), Layout::Dense, name);
  live_ = rows;
}

void Builder::map(const Expression& expression, const std::vector<Expression::Id>& results,
                  const std::vector<View>& inputs, const std::vector<View>& outputs,
                  const std::string& name) {
  expect(!outputs.empty() && outputs.size() == results.size(), "an output for each result");
  const View& first = outputs[0];
  const auto sameShape = [&](const View& view) { return view.shape() == first.shape(); };
  expect(std::ranges::all_of(inputs, sameShape) && std::ranges::all_of(outputs, sameShape),
         "operands of one shape");
  if (isEmpty(first)) return;

  Map map{.expression = expression, .extent = {.outer = first.size()}};
  for (std::size_t i = 0; i < results.size(); ++i) {
    expect(expression[results[i]].type == outputs[i].type(), "outputs of their results' types");
    map.results.push_back({results[i]});
  }
  const std::optional<std::int64_t> rowAxis = rowAxisOf(first.shape());
  const Axes order = rowAxis ? withRowsFirst(first.memoryOrder(), *rowAxis) : first.memoryOrder();
  add(std::move(map), Layout::Flat, permuted(inputs, order), permuted(outputs, order), name,
      rowAxis);
}

void Builder::copy(const View& source, const View& destination, const std::string& name) {
  Expression expression;
  const Expression::Id value =
      expression.cast(expression.input(0, source.type()), destination.type());
  const std::optional<LiveRows> live = std::exchange(live_, {});
  map(expression, {value}, {source.reshape(destination.shape())}, {destination}, name);
  live_ = live;
}

void Builder::fill(const View& destination, double value, const std::string& name) {
  Expression expression;
  const Expression::Id constant = expression.constant(value, destination.type());
  const std::optional<LiveRows> live = std::exchange(live_, {});
  map(expression, {constant}, {}, {destination}, name);
  live_ = live;
}

void Builder::reduce(Reducer reducer, const View& input, const Axes& axes, const View& output,
                     const std::string& name) {
  const Axes kept = otherAxes(axes, input.rank());
  expect(output.type() == input.type() && output.shape() == pick(input.shape(), kept),
         "an output of the input's type, without the reduced axes");
  if (isEmpty(input)) {
    fill(output, identityOf(reducer, input.type()), name);
    return;
  }
  if (input.size() == output.size()) {
    copy(input, output, name);
    return;
  }

  const std::optional<std::int64_t> rowAxis = rowAxisOf(input.shape());
  Axes order = reductionOrder(input, axes);
  if (rowAxis) order = withRowsFirst(order, *rowAxis, axes);
  Map map;
  Axes outputOrder;
  for (const std::int64_t axis : order) {
    const auto place = std::ranges::find(kept, axis);
    if (place == kept.end()) {
      map.extent.reduced *= input.shape()[axis];
    } else {
      (map.reduces() ? map.extent.inner : map.extent.outer) *= input.shape()[axis];
      outputOrder.push_back(place - kept.begin());
    }
  }
  map.results = {{map.expression.input(0, input.type()), reducer}};
  add(std::move(map), Layout::Flat, {input.permute(order)}, {output.permute(outputOrder)}, name,
      rowAxis);
}

void Builder::compute(Operation operation, const std::vector<View>& inputs,
                      const std::vector<View>& outputs, const std::string& name) {
  if (!outputs.empty() && std::ranges::all_of(outputs, isEmpty)) return;
  if (std::ranges::any_of(inputs, isEmpty)) {
    for (const View& output : outputs) fill(output, 0, name);
    return;
  }
  if (std::holds_alternative<MatMul>(operation)) {
    multiply(inputs, outputs[0], name);
  } else if (std::holds_alternative<Gather>(operation)) {
    add(std::move(operation), Layout::Strided, inputs, outputs, name,
        rowAxisOf(outputs[0].shape()));
  } else {
    add(std::move(operation), Layout::Dense, inputs, outputs, name);
  }
}

void Builder::multiply(const std::vector<View>& inputs, const View& output,
                       const std::string& name) {
  const std::optional<std::int64_t> rowAxis =
      live_ ? rowAxisOf(concatenated(output.shape(), {inputs[0].shape().back()})) : std::nullopt;
  if (!rowAxis || *rowAxis >= output.rank() - 2) {
    add(MatMul{}, Layout::Strided, inputs, {output}, name, rowAxis);
    return;
  }
  const Axes order = movingAxis(output.rank(), *rowAxis, 0);
  add(MatMul{}, Layout::Strided, permuted(inputs, order), {output.permute(order)}, name, 0);
}

void Builder::scatter(Scatter scatter, const View& table, const View& indices, const View& updates,
                      const std::string& name) {
  if (isEmpty(updates) || isEmpty(table)) return;
  const Region held = readable(table, Layout::Strided, name);
  const Region target =
      *View(held).broadcastTo(concatenated({table.shape()[0]}, updates.shape())).asRegion();
  Step step{scatter, {target}, {target}, {}, name};
  for (const View& view : {indices, updates}) {
    Region region = readable(view, Layout::Strided, name);
    if (mayOverlap(region, target)) {
      const Region original = std::exchange(region, staging(view, name));
      copyRegion(original, region, name);
    }
    step.inputs.push_back(std::move(region));
  }
  limit(step, rowAxisOf(updates.shape()));
  steps_.push_back(std::move(step));
  if (!fit(table, Layout::Strided)) copyBack(held, table, name);
}

void Builder::vertices(Vertices vertices, const std::vector<VariableId>& operands,
                       std::size_t written, const std::string& name) {
  Step step{.operation = std::move(vertices), .name = name};
  for (const VariableId id : operands) {
    expect(variables_[id].kind != Variable::Kind::Index, "operands that have memory");
    step.inputs.push_back(Region::dense(id, variables_[id].type, {variables_[id].size}));
  }
  step.outputs.assign(step.inputs.begin(), step.inputs.begin() + written);
  steps_.push_back(std::move(step));
}

void Builder::collective(Collective collective, const View& input, const View& output,
                         const std::string& name) {
  if (!isEmpty(output)) add(std::move(collective), Layout::Dense, {input}, {output}, name);
}

void Builder::hostCall(HostCall call, const std::vector<View>& inputs,
                       const std::vector<View>& outputs, const std::string& name) {
  add(call, Layout::Dense, inputs, outputs, name);
}

void Builder::discard(const View& view) {
  for (const Piece& piece : view.pieces()) {
    const Region region = piece.source(view.type());
    if (isWhole(region, variables_[piece.variable])) steps_.push_back({Discard{}, {}, {region}});
  }
}

void Builder::repeat(std::int64_t count, const Body& body, const std::string& name) {
  if (count == 1) {
    body(*this);
  } else if (count > 1) {
    steps_.push_back({Repeat{count}, {}, {}, {build(variables_, body)}, name});
  }
}

void Builder::whileTrue(const Body& condition, const View& predicate, const Body& body,
                        const std::string& name) {
  Region flag;
  Sequence test = build(variables_, [&](Builder& builder) {
    condition(builder);
    flag = builder.readable(predicate.reshape({}), Layout::Dense, name);
  });
  steps_.push_back({While{}, {flag}, {}, {std::move(test), build(variables_, body)}, name});
}

void Builder::switchOn(const View& control, std::vector<std::int64_t> cases,
                       const std::vector<Body>& bodies, const std::string& name) {
  expect(bodies.size() == cases.size() + 1, "a body for each case, and a default");
  Step step{Switch{std::move(cases)}, {readable(control.reshape({}), Layout::Dense, name)}};
  for (const Body& body : bodies) step.bodies.push_back(build(variables_, body));
  step.name = name;
  steps_.push_back(std::move(step));
}

void Builder::parallel(const std::vector<Body>& bodies, const std::string& name) {
  if (bodies.empty()) return;
  Step step{.operation = Parallel{}, .name = name};
  for (const Body& body : bodies) step.bodies.push_back(build(variables_, body));
  requireIndependent(step, variables_);
  steps_.push_back(std::move(step));
}

std::optional<std::int64_t> Builder::rowAxisOf(const Shape& points) const {
  if (!live_) return std::nullopt;
  expect(live_->axis < std::ssize(points) && points[live_->axis] == live_->bound,
         "points with an axis for the live rows");
  return live_->axis;
}

void Builder::limit(Step& step, std::optional<std::int64_t> rowAxis) const {
  if (!rowAxis || !live_) return;
  step.live = {step.as<Map>() != nullptr ? 0 : *rowAxis, live_->bound};
  step.inputs.push_back(liveCount_);
}

void Builder::add(Operation operation, Layout layout, const std::vector<View>& inputs,
                  const std::vector<View>& outputs, const std::string& name,
                  std::optional<std::int64_t> rowAxis) {
  Step step{.operation = std::move(operation), .name = name};
  for (const View& input : inputs) step.inputs.push_back(readable(input, layout, name));
  limit(step, rowAxis);

  const Collective* collective = step.as<Collective>();
  const bool worksInPlace =
      step.as<Map>() != nullptr || (collective != nullptr && collective->reducer != Reducer::None);
  const auto isUsable = [&](const Region& output) {
    const auto overlaps = [&](const Region& other) { return mayOverlap(output, other); };
    const auto clashes = [&](const Region& in) {
      return overlaps(in) && !(worksInPlace && in == output);
    };
    return std::ranges::none_of(step.inputs, clashes) &&
           std::ranges::none_of(step.outputs, overlaps);
  };
  std::vector<std::pair<Region, View>> staged;
  for (const View& output : outputs) {
    expect(!output.isBroadcast(), "an output that repeats no element");
    std::optional<Region> region = fit(output, layout);
    if (!region || !isUsable(*region)) {
      region = layout == Layout::Flat ? staging(output, name).coalesced() : staging(output, name);
      staged.emplace_back(*region, output);
    }
    step.outputs.push_back(*std::move(region));
  }
  steps_.push_back(std::move(step));
  for (const auto& [region, output] : staged) copyBack(region, output, name);
}

std::optional<Region> Builder::fit(const View& view, Layout layout) {
  if (layout == Layout::Flat) return view.asFlatRegion();
  const std::optional<Region> flat = view.asFlatRegion();
  if (flat && flat->isDense()) {
    return Region::dense(flat->variable, flat->type, view.shape(), flat->offset);
  }
  return layout == Layout::Strided ? view.asRegion() : std::nullopt;
}

Region Builder::readable(const View& view, Layout layout, const std::string& name) {
  const std::optional<Region> region = fit(view, layout);
  if (region &&
      (layout == Layout::Flat || variables_[region->variable].kind != Variable::Kind::Index)) {
    return *region;
  }
  // A lookup's table is broadcast to all the indices, and must not be stored for each of them.
  for (std::int64_t axis = 0; layout == Layout::Strided && axis < view.rank(); ++axis) {
    if (!repeatsAlong(view, axis)) continue;
    const View once(readable(view.slice(axis, 0, 1), layout, name));
    return *once.broadcastTo(view.shape()).asRegion();
  }
  const Region staged = staging(view, name);
  if (view.pieces().size() > 1) steps_.push_back({Discard{}, {}, {staged}});
  for (const Piece& piece : view.pieces()) {
    copyRegion(piece.source(view.type()), piece.destination(staged.variable, view.type()), name);
  }
  return layout == Layout::Flat ? staged.coalesced() : staged;
}

Region Builder::staging(const View& view, const std::string& name) {
  variables_.push_back({name, view.type(), view.size()});
  return Region::dense(static_cast<VariableId>(variables_.size() - 1), view.type(), view.shape());
}

void Builder::copyRegion(const Region& source, const Region& destination, const std::string& name) {
  Map map{.extent = {.outer = source.size()}};
  map.results = {{map.expression.input(0, source.type)}};
  steps_.push_back({std::move(map), {source.coalesced()}, {destination.coalesced()}, {}, name});
}

void Builder::copyBack(const Region& staged, const View& view, const std::string& name) {
  for (const Piece& piece : view.pieces()) {
    copyRegion(piece.destination(staged.variable, view.type()), piece.source(view.type()), name);
  }
}

}  // namespace abele::program
