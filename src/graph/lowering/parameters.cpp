#include "graph/lowering/parameters.hpp"

#include <algorithm>

#include "graph/ir/op_lowering.hpp"

namespace abele {

Array Parameters::read(const TensorId& id) const {
  const Entry& entry = at(id);
  return permuted(entry.storage, inversePermutation(entry.memoryOrder));
}

Array Parameters::copyOf(const TensorId& id) const {
  const Array value = read(id);
  return value.bytes() == at(id).storage.bytes() ? value.clone() : value;
}

void Parameters::write(const TensorId& id, const Array& value) {
  const TensorInfo info(value.type(), value.shape());
  if (!owns(id)) {
    entries_[id] = {info, axisRange(0, info.rank()), value};
    return;
  }
  const Entry& entry = at(id);
  require(info == entry.info, "'{}' is {}, but was given as {}", id, toString(entry.info),
          toString(info));
  const Array ordered = permuted(value, entry.memoryOrder);
  std::copy_n(ordered.bytes(), ordered.byteSize(), entry.storage.bytes());
}

Parameters::Entry Parameters::allocate(Value variable) {
  const Axes order = preferredOrder(variable).value_or(axisRange(0, variable.rank()));
  return {variable.info(), order, Array(variable.type(), pick(variable.shape(), order)), true};
}

void Parameters::adopt(const TensorId& id, Entry entry) { entries_[id] = std::move(entry); }

Array Parameters::reordered(const Array& constant, const Axes& order) {
  return copies_.derive(constant, fmt::format("{}", order),
                        [&] { return permuted(constant, order); });
}

std::int64_t Parameters::ownedBytes() const {
  std::int64_t bytes = copies_.bytes();
  for (const auto& [id, entry] : entries_) bytes += entry.isOwned ? entry.info.nbytes() : 0;
  return bytes;
}

}  // namespace abele
