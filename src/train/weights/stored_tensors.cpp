#include "train/weights/stored_tensors.hpp"

#include <algorithm>

namespace abele::train {

std::optional<StoredTensor> findStored(Value value) {
  bool transposed = false;
  const Value source = sourceOf(value, [&](const ModelOp& op) {
    transposed ^=
        op.type() == "Transpose" && !std::ranges::is_sorted(op.attributeOr("perm", Shape{1, 0}));
    return isIdentityOrTranspose(op);
  });
  if (!source || !source->data || (transposed && source.rank() != 2)) return std::nullopt;
  return StoredTensor{source, transposed};
}

}  // namespace abele::train
