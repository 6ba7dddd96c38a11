#include "train/weights/matrix_uses.hpp"

#include <algorithm>
#include <array>

#include "train/weights/adapter_nodes.hpp"
#include "train/weights/stored_tensors.hpp"

namespace abele::train {
namespace {

/// An operator that multiplies its first operand by a matrix, and where it has its operands.
struct ProductForm {
  std::string_view type;
  std::size_t matrix = 1;
  /// If the matrix is of codes.
  std::optional<std::size_t> scale;
  std::optional<std::size_t> bias;
};

constexpr auto productForms = std::to_array<ProductForm>({
    {.type = "MatMul"},
    {.type = "FusedMatMul"},
    {.type = "Gemm", .bias = 2},
    {.type = "FusedGemm", .bias = 2},
    {.type = "Attention", .bias = 2},
    {.type = "QAttention", .scale = 4, .bias = 2},
    {.type = "MatMulNBits", .scale = 2, .bias = 5},
    {.type = "DynamicQuantizeMatMul", .scale = 2, .bias = 4},
    {.type = "MatMulIntegerToFloat", .scale = 3, .bias = 6},
    {.type = "MatMulInteger"},
    {.type = "QLinearMatMul", .matrix = 3, .scale = 4},
    {.type = "QGemm", .matrix = 3, .scale = 4, .bias = 6},
});

const ProductForm* productFormOf(const ModelOp& op) {
  // ONNX's own Attention has no weights.
  if (op.type() == "Attention" && op.opid.domain.empty()) return nullptr;
  const auto* form = std::ranges::find(productForms, op.type(), &ProductForm::type);
  return form != productForms.end() ? form : nullptr;
}

bool hasFlag(const ModelOp& op, std::string_view name) {
  return op.attributeOr<std::int64_t>(name, 0) != 0;
}

ModelOp* onlyReaderOf(const ModelOp* op, std::string_view type) {
  if (op == nullptr || !op->result()) return nullptr;
  const std::vector<Use> uses = usesOf(op->result());
  const bool fits = uses.size() == 1 && uses.front().op->type() == type;
  return fits && uses.front().op->result() ? uses.front().op : nullptr;
}

/// Fills in what the operators have each in their own way. Returns whether the op can be followed.
bool followProduct(ModelOp& op, MatrixUse& use) {
  if (op.is({"Attention", "QAttention"})) {
    use.role = MatrixRole::InnerFactor;
    use.other = sourceOf(use.other, widensFactor);
  } else if (op.type() == "FusedMatMul") {
    // It may have more than two axes, which only a step knows.
    return !use.transposesOther && !hasFlag(op, "transBatchA") && !hasFlag(op, "transBatchB");
  } else if (op.type() == "MatMulNBits") {
    use.shape = {op.attributeOr<std::int64_t>("N", 0), op.attributeOr<std::int64_t>("K", 0)};
    use.transposes = true;
    return use.shape[0] > 0 && use.shape[1] > 0;
  } else if (op.type() == "MatMulIntegerToFloat") {
    use.other = beforeQuantization(use.other);
  } else if (op.type() == "MatMulInteger") {
    use.other = beforeQuantization(use.other);
    use.type = DataType::FLOAT;
    use.isConverted = true;
    use.end = onlyReaderOf(onlyReaderOf(&op, "Cast"), "Mul");
  }
  return use.end != nullptr;
}

bool passesMatrix(const ModelOp& op) {
  return isIdentityOrTranspose(op) || convertsWeight(op) || widensFactor(op);
}

}  // namespace

std::vector<Use> readersOfMatrix(Value stored) { return usesOf(stored, passesMatrix); }

std::optional<MatrixUse> asMatrixUse(const Use& use) {
  ModelOp& op = *use.op;
  const std::optional<StoredWeight> weight =
      findWeight(sourceOf(op.operand(use.input), widensFactor));
  if (!weight || !op.result()) return std::nullopt;
  const bool isLeft = use.input == 0;
  MatrixUse found{.role = isLeft ? MatrixRole::LeftFactor : MatrixRole::RightFactor,
                  .source = weight->source,
                  .shape = weight->source.shape(),
                  .type = weight->type,
                  .isConverted = weight->isConverted,
                  .transposes = weight->transposed != hasFlag(op, isLeft ? "transA" : "transB"),
                  .other = op.operand(isLeft ? 1 : 0),
                  .transposesOther = hasFlag(op, isLeft ? "transB" : "transA"),
                  .factor = op.attributeOr("alpha", 1.0),
                  .end = &op};
  if (op.type() == "Gather" && isLeft && !hasFlag(op, "axis")) {
    found.role = MatrixRole::Table;
  } else {
    const ProductForm* form = productFormOf(op);
    const bool takesEither = op.is({"MatMul", "Gemm", "FusedMatMul", "FusedGemm"});
    if (form == nullptr || (use.input != form->matrix && !(isLeft && takesEither)))
      return std::nullopt;
    if (form->bias) found.bias = op.operand(*form->bias);
    if (form->scale) {
      found.type = typeOfScale(op.operand(*form->scale));
      found.isConverted = true;
    }
    if (!followProduct(op, found)) return std::nullopt;
  }
  if (!found.other || found.shape.size() != 2 || !isFloat(found.type)) return std::nullopt;
  return found;
}

std::optional<MatrixUse> asLinearLayer(ModelOp& op) {
  const ProductForm* form = productFormOf(op);
  std::optional<MatrixUse> use = form != nullptr ? asMatrixUse({&op, form->matrix}) : std::nullopt;
  return use && use->role == MatrixRole::RightFactor ? use : std::nullopt;
}

}  // namespace abele::train
