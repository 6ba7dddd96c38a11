#include "popart/stepio.hpp"

#include "core/error.hpp"
#include "graph/lowering/host_data.hpp"

namespace popart {

using abele::require;

MutableVoidData StepIO::Buffer::peek(const TensorId& id, std::int64_t count) const {
  require<runtime_error>(position + count <= static_cast<std::int64_t>(array->nelms()),
                         "the buffer for '{}' has {} elements, which is not a multiple of {}", id,
                         array->nelms(), count);
  return {static_cast<std::byte*>(array->data()) + position * sizeOf(array->dataType()),
          {array->dataType(), {count}}};
}

void StepIO::Buffer::advance(std::int64_t count) {
  position += count;
  if (position == static_cast<std::int64_t>(array->nelms())) position = 0;
}

StepIO::StepIO(const std::map<TensorId, IArray&>& inputs,
               const std::map<TensorId, IArray&>& outputs) {
  for (const auto& [id, array] : inputs) inputs_.emplace(id, Buffer{&array});
  for (const auto& [id, array] : outputs) outputs_.emplace(id, Buffer{&array});
}

ConstVoidData StepIO::in(const TensorId& id, std::int64_t numElements, bool /*prefetch*/) {
  const MutableVoidData next = inputs_.at(id).peek(id, numElements);
  return {next.data, next.info};
}

void StepIO::inComplete(const TensorId& id, std::int64_t numElements) {
  inputs_.at(id).advance(numElements);
}

MutableVoidData StepIO::out(const TensorId& id, std::int64_t numElements) {
  Buffer& buffer = outputs_.at(id);
  MutableVoidData next = buffer.peek(id, numElements);
  buffer.advance(numElements);
  return next;
}

void StepIO::beginRun(const Transfers& inputs, const Transfers& anchors) {
  check(inputs_, inputs, "input");
  check(outputs_, anchors, "anchor");
}

void StepIO::check(Buffers& buffers, const Transfers& transfers, const char* role) const {
  for (const auto& [id, whole] : transfers) {
    const auto found = buffers.find(id);
    require<runtime_error>(found != buffers.end(), "the StepIO has no buffer for {} '{}'", role,
                           id);
    const IArray& array = *found->second.array;
    abele::requireHostType(id, whole.dataType(), array.dataType());
    if (!runtimeAssertsEnabled()) continue;
    require<runtime_error>(static_cast<std::int64_t>(array.nelms()) == whole.nelms(),
                           "{} '{}' needs {} elements for a run, as in {}, but its buffer has the "
                           "shape {}",
                           role, id, whole.nelms(), whole.shape(), array.shape());
    found->second.position = 0;
  }
}

}  // namespace popart
