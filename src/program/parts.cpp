#include "program/parts.hpp"

#include <algorithm>

#include "program/cost.hpp"

namespace abele::program {
namespace {

/// Cuts the first `axes` axes, taken together in row-major order.
std::optional<Cut> cutLeading(const Region& region, std::size_t axes, std::int64_t count) {
  Cut cut{region, {}};
  for (std::size_t axis = 0; axis < axes && count > 1; ++axis) {
    const std::int64_t pieces = std::min(count, region.shape[axis]);
    if (count % pieces != 0 || region.shape[axis] % pieces != 0) return std::nullopt;
    count /= pieces;
    cut.first.shape[axis] /= pieces;
    cut.grid.shape.push_back(pieces);
    cut.grid.strides.push_back(cut.first.shape[axis] * region.strides[axis]);
  }
  cut.grid = cut.grid.coalesced();
  return count == 1 ? std::optional(cut) : std::nullopt;
}

/// All the rows of a product take the whole of their right matrix.
std::optional<Cut> cutRightOperand(Region matrices, std::int64_t rows, std::int64_t count) {
  const auto batchAxes = std::ssize(matrices.shape) - 2;
  matrices.shape.insert(matrices.shape.begin() + batchAxes, rows);
  matrices.strides.insert(matrices.strides.begin() + batchAxes, 0);
  std::optional<Cut> cut = cutLeading(matrices, batchAxes + 1, count);
  if (cut) {
    cut->first.shape.erase(cut->first.shape.begin() + batchAxes);
    cut->first.strides.erase(cut->first.strides.begin() + batchAxes);
  }
  return cut;
}

bool isLookup(const Step& step) {
  return step.as<Gather>() != nullptr || step.as<Scatter>() != nullptr;
}

bool isTable(const Step& step, const Region& operand) {
  return isLookup(step) && operand.shape.size() > step.inputs[1].shape.size();
}

/// A lookup of one entry, as a loop makes in each turn. Each part takes a piece of every entry.
std::optional<Cut> cutLookup(const Step& step, Region region, std::int64_t count) {
  const bool hasOneIndex = bytesOf(step.inputs[1]) == sizeOf(step.inputs[1].type);
  if (!hasOneIndex || step.outputs[0].isBroadcast()) return std::nullopt;
  const bool hasEntries = isTable(step, region);
  if (hasEntries) {
    std::ranges::rotate(region.shape, region.shape.begin() + 1);
    std::ranges::rotate(region.strides, region.strides.begin() + 1);
  }
  std::optional<Cut> cut = cutLeading(region, step.inputs[1].shape.size(), count);
  if (cut && hasEntries) {
    std::ranges::rotate(cut->first.shape, cut->first.shape.end() - 1);
    std::ranges::rotate(cut->first.strides, cut->first.strides.end() - 1);
  }
  return cut;
}

std::optional<Cut> cutOperand(const Step& step, const Region& region, std::int64_t count) {
  const bool isSecond = step.inputs.size() > 1 && &region == &step.inputs[1];
  if (const auto* map = step.as<Map>()) {
    if (map->extent.outer % count != 0) return std::nullopt;
    std::optional<Cut> cut = cutLeading(region, region.shape.size(), count);
    if (cut) cut->first = cut->first.coalesced();
    return cut;
  }
  if (step.as<MatMul>() != nullptr) {
    return isSecond ? cutRightOperand(region, step.inputs[0].shape.end()[-2], count)
                    : cutLeading(region, region.shape.size() - 1, count);
  }
  if (isLookup(step)) return cutLookup(step, region, count);
  if (const auto* conv = step.as<Conv>(); conv != nullptr) {
    if (conv->pass == Conv::Pass::WeightGradient) return std::nullopt;
    return isSecond ? Cut{region, {.shape = {count}, .strides = {0}}}
                    : cutLeading(region, 1, count);
  }
  return step.as<Pool>() != nullptr ? cutLeading(region, 1, count) : std::nullopt;
}

}  // namespace

bool Cut::isShared() const { return spacing() == 0; }

std::optional<std::int64_t> Cut::spacing() const {
  return grid.shape.size() == 1 ? std::optional(grid.strides[0]) : std::nullopt;
}

std::optional<std::vector<Cut>> cutsOf(const Step& step, std::int64_t count) {
  if (step.outputs.empty() || step.live) return std::nullopt;
  std::vector<Cut> cuts;
  for (const std::vector<Region>* regions : {&step.inputs, &step.outputs}) {
    for (const Region& region : *regions) {
      std::optional<Cut> cut = cutOperand(step, region, count);
      if (!cut) return std::nullopt;
      cut->bytes = bytesOf(cut->first) / (isTable(step, region) ? region.shape[0] : 1);
      cuts.push_back(*std::move(cut));
    }
  }
  return cuts;
}

const Step* partsOfEachTurn(const Step& loop, const std::vector<Variable>& variables) {
  if (loop.as<Repeat>() == nullptr) return nullptr;
  const Sequence& body = loop.bodies[0];
  const auto parts = std::ranges::find_if(body, &Step::as<Parts>);
  if (parts == body.end()) return nullptr;
  const auto partsUse = [&](const Region& region, std::vector<Region> Step::* side) {
    return std::ranges::any_of(parts->bodies[0], [&](const Step& step) {
      return std::ranges::count(step.*side, region.variable, &Region::variable) > 0;
    });
  };
  const auto isApart = [&](const Region& region) { return !partsUse(region, &Step::outputs); };
  const auto counts = [&](const Step& step) {
    // Any other number would be dead during the parts, and might share memory with them.
    const auto isCounter = [&](const Region& output) {
      return variables[output.variable].size == 1 && isApart(output) &&
             (partsUse(output, &Step::inputs) || std::ranges::count(step.inputs, output) > 0);
    };
    return step.as<Map>() != nullptr && step.as<Map>()->size() == 1 && !step.live &&
           std::ranges::all_of(step.inputs, isApart) &&
           std::ranges::all_of(step.outputs, isCounter);
  };
  return std::ranges::count_if(body, counts) + 1 == std::ssize(body) ? &*parts : nullptr;
}

Operation partOf(Operation operation, std::int64_t count) {
  if (auto* map = std::get_if<Map>(&operation)) map->extent.outer /= count;
  return operation;
}

}  // namespace abele::program
