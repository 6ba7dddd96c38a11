#include "train/weights/stored_tensors.hpp"

#include <algorithm>

namespace abele::train {
namespace {

std::optional<StoredTensor> storedBefore(Value value, const Passes& passes) {
  bool transposed = false;
  const Value source = sourceOf(value, [&](const ModelOp& op) {
    transposed ^=
        op.type() == "Transpose" && !std::ranges::is_sorted(op.attributeOr("perm", Shape{1, 0}));
    return passes(op);
  });
  if (!source || !source->data || (transposed && source.rank() != 2)) return std::nullopt;
  return StoredTensor{source, transposed};
}

/// UNDEFINED for codes.
DataType typeAfter(const ModelOp& conversion) {
  if (conversion.type() == "QuantizeLinear") return DataType::UNDEFINED;
  const bool isCast = conversion.type() == "Cast";
  const auto stated = conversion.attributeOr<std::int64_t>(isCast ? "to" : "output_dtype", 0);
  if (stated != 0) return dataTypeFromOnnx(stated);
  return isCast ? DataType::UNDEFINED : typeOfScale(conversion.operand(1));
}

}  // namespace

std::optional<StoredTensor> findStored(Value value) {
  return storedBefore(value, isIdentityOrTranspose);
}

std::optional<StoredWeight> findWeight(Value value) {
  const ModelOp* last = nullptr;
  bool isQuantized = false;
  const std::optional<StoredTensor> stored = storedBefore(value, [&](const ModelOp& op) {
    if (last == nullptr && convertsWeight(op)) last = &op;
    isQuantized |= isQuantization(op);
    return convertsWeight(op) || isIdentityOrTranspose(op);
  });
  if (!stored) return std::nullopt;
  if (last == nullptr) return StoredWeight{*stored, stored->source.type(), false};
  // Integers that are only cast are a table or a mask.
  if (!isQuantized && !isFloat(stored->source.type())) return std::nullopt;
  return StoredWeight{*stored, typeAfter(*last), true};
}

DataType typeOfScale(Value scale) {
  const std::optional<StoredTensor> stored = findStored(scale);
  return stored ? stored->source.type() : DataType::FLOAT;
}

Value beforeQuantization(Value codes) {
  const ModelOp* maker = makerOf(codes);
  const bool rounds = maker != nullptr && maker->is({"QuantizeLinear", "DynamicQuantizeLinear"});
  return rounds ? maker->operand() : Value();
}

}  // namespace abele::train
