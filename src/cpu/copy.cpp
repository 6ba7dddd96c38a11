#include "cpu/copy.hpp"

#include <cstring>

#include "cpu/kernel.hpp"
#include "program/region.hpp"

namespace abele::cpu {
namespace {

bool isDense(const Operand& operand) {
  return operand.data != nullptr &&
         program::Region{.shape = operand.shape, .strides = operand.strides}.isDense();
}

}  // namespace

void copyElements(const Operand& from, const Operand& to, int threads) {
  if (isDense(from) && isDense(to)) {
    std::memmove(to.data, from.data, elementCount(from.shape) * sizeOf(from.type));
    return;
  }
  program::Map copy{.extent = {.outer = elementCount(from.shape)}};
  copy.results = {{copy.expression.input(0, from.type)}};
  const std::unique_ptr<Kernel> kernel = makeKernel(copy, {{from}, {to}, threads});
  kernel->run(OwnedWorkspace(kernel->workspaceSize()));
}

Array permuted(const Array& array, const Axes& order) {
  const Shape shape = pick(array.shape(), order);
  const Operand from{array.bytes(), array.type(), shape,
                     pick(rowMajorStrides(array.shape()), order)};
  if (array.size() == 0 || isDense(from)) return array.reshaped(shape);
  Array result(array.type(), shape);
  copyElements(from, {result.bytes(), result.type(), shape, rowMajorStrides(shape)}, 1);
  return result;
}

}  // namespace abele::cpu
