#include "train/weights/classifiers.hpp"

#include "graph/ir/uses.hpp"
#include "graph/onnx/names.hpp"

namespace abele::train {
namespace {

/// Null unless the op that computes the value has one of these types.
const ModelOp* computedBy(Value value, std::initializer_list<std::string_view> types,
                          const Passes& passes = keepsElements) {
  const ModelOp* op = makerOf(sourceOf(value, passes));
  return op != nullptr && op->is(types) ? op : nullptr;
}

/// [1 - p, p], where p is a sigmoid.
bool joinsBothClasses(const ModelOp& concat) {
  const ModelOp* complement = computedBy(concat.operand(0), {"Sub"});
  const ModelOp* sigmoid = computedBy(concat.operand(1), {"Sigmoid"});
  if (concat.operandCount != 2 || complement == nullptr || sigmoid == nullptr) return false;
  return computedBy(complement->operand(1), {"Sigmoid"}) == sigmoid;
}

/// Sigmoids over their sum. They may be written 1 / (1 + e^-x), and an Add may guard against 0 / 0.
bool dividesBySum(const ModelOp& division) {
  const auto passes = [](const ModelOp& op) { return keepsElements(op) || op.is({"Add"}); };
  const ModelOp* sigmoids = computedBy(division.operand(0), {"Sigmoid", "Reciprocal"}, passes);
  const ModelOp* total = computedBy(division.operand(1), {"ReduceSum"}, passes);
  return sigmoids != nullptr && total != nullptr && total->operand() == sigmoids->result();
}

std::vector<std::string> spelled(const Shape& numbers) {
  std::vector<std::string> names;
  for (const std::int64_t number : numbers) names.push_back(std::to_string(number));
  return names;
}

}  // namespace

bool holdsProbabilities(Value value) {
  const ModelOp* op = makerOf(sourceOf(value, [](const ModelOp& each) {
    return keepsElements(each) ||
           (each.is({"Normalizer"}) && each.attributeOr<std::string>("norm", "") == "L1");
  }));
  if (op == nullptr) return false;
  if (op->is({"LinearClassifier"}))
    return op->attributeOr<std::string>("post_transform", "NONE") != "NONE";
  if (op->is({"TreeEnsembleClassifier"})) return true;
  if (op->is({"Concat"})) return joinsBothClasses(*op);
  if (op->is({"Div"})) return dividesBySum(*op);
  return op->is({"Softmax", "Sigmoid"});
}

std::vector<std::string> classesListedIn(const ModelGraph& model) {
  std::vector<std::string> classes;
  for (const ModelOp* op : model.ops()) {
    if (op->is({"LinearClassifier", "TreeEnsembleClassifier", "ZipMap"})) {
      const Shape numbers =
          op->attributeOr("classlabels_ints", op->attributeOr("classlabels_int64s", Shape()));
      classes = op->attributeOr("classlabels_strings", spelled(numbers));
    } else if (op->is({"ArrayFeatureExtractor"}) &&
               computedBy(op->operand(1), {"ArgMax"}) != nullptr) {
      const Value list = op->operand();
      if (list && list->data && isInteger(list.type()))
        classes = spelled(list->data.toVector<std::int64_t>());
    }
  }
  return classes;
}

std::vector<std::string> outputsWithScores(const ModelGraph& model) {
  std::vector<std::string> names = outputNames(model.outline());
  if (names.size() != 2) return names;
  const auto isClass = [&](const std::string& name) {
    const Value source = sourceOf(model.find(name), keepsElements);
    const ModelOp* op = makerOf(source);
    if (op == nullptr) return false;
    if (op->is({"ArrayFeatureExtractor"})) return computedBy(op->operand(1), {"ArgMax"}) != nullptr;
    return op->is({"ArgMax", "LinearClassifier", "TreeEnsembleClassifier"}) &&
           source == op->result();
  };
  if (isClass(names[0]) != isClass(names[1])) std::erase_if(names, isClass);
  return names;
}

}  // namespace abele::train
