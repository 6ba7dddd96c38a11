#include "train/steps/live_outputs.hpp"

#include <algorithm>

#include "graph/ir/extent.hpp"

namespace abele::train {
namespace {

Array firstAlong(const Array& whole, std::int64_t axis, std::int64_t count) {
  Shape shape = whole.shape();
  shape[axis] = count;
  Array part(whole.type(), shape);
  const std::int64_t runs = part.size() == 0 ? 0 : elementCount(pick(shape, axisRange(0, axis)));
  for (std::int64_t run = 0; run < runs; ++run) {
    std::copy_n(whole.bytes() + run * (whole.byteSize() / runs), part.byteSize() / runs,
                part.bytes() + run * (part.byteSize() / runs));
  }
  return part;
}

}  // namespace

std::vector<std::string> withCounts(const popart::Ir& ir, std::vector<std::string> outputs) {
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Extent> extent = extentOf(ir.getTensor(outputs[i]));
    if (extent && std::ranges::count(outputs, extent->count->id) == 0)
      outputs.push_back(extent->count->id);
  }
  return outputs;
}

popart::Ir& reportingCounts(popart::Ir& ir) {
  ir.setDataFlow({1, withCounts(ir, ir.getDataFlow().anchors())});
  return ir;
}

std::vector<Array> atTrueSizes(const popart::Ir& ir, const std::vector<std::string>& outputs,
                               const std::vector<Array>& delivered) {
  const std::vector<std::string> names = withCounts(ir, outputs);
  std::vector<Array> results(delivered.begin(), delivered.begin() + std::ssize(outputs));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<Extent> extent = extentOf(ir.getTensor(outputs[i]));
    if (!extent) continue;
    const Array& count = delivered[std::ranges::find(names, extent->count->id) - names.begin()];
    require(count.size() == 1, "the size of '{}' depends on data, so its batch cannot be divided",
            outputs[i]);
    results[i] = firstAlong(results[i], extent->axis, *count.data<std::int64_t>());
  }
  return results;
}

}  // namespace abele::train
