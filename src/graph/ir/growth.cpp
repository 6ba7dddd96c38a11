#include "graph/ir/growth.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "graph/ir/evaluate.hpp"

namespace abele {
namespace {

constexpr Growth unknownGrowth{.isFree = false};

/// One tensor's shape, or a list of sizes that it holds, in both graphs.
struct Twins {
  Shape first;
  Shape second;

  std::int64_t rank() const { return std::ssize(first); }
  bool grows() const { return first != second; }
  bool isFixed(std::int64_t axis) const {
    return 0 <= axis && axis < rank() && first[axis] == second[axis];
  }
  /// How many elements lie before the first axis that grows.
  std::int64_t extentBeforeGrowth() const {
    return elementCount({first.begin(), std::ranges::mismatch(first, second).in1});
  }
};

class Operands {
 public:
  Operands(const ModelOp& op, const Graph& first, const Graph& second, std::int64_t samples = 1)
      : op_(op), graphs_{&first, &second}, samples_(samples) {}

  /// Empty for a tensor that is absent.
  Twins shapesOf(Value value) const {
    const auto [a, b] = find(value);
    return a && b ? Twins{a.shape(), b.shape()} : Twins{};
  }

  Growth growth() const {
    if (op_.type() == "Reshape") return ofReshape();
    if (op_.bodyOutputCount > 0) {
      const auto grows = [&](Value input) { return shapesOf(input).grows(); };
      return {.isFree = std::ranges::none_of(op_.input->slots, grows)};
    }
    std::vector<Twins> operands;
    for (std::size_t i = 0; i < op_.operandCount; ++i) {
      const bool isSetting =
          std::ranges::count(op_.definition->staticInputs, i, &Operator::StaticInput::index) > 0;
      operands.push_back(isSetting || !op_.readsValuesOf(i) ? Twins{} : shapesOf(op_.operand(i)));
    }
    if (op_.type() == "Expand") operands.push_back(sizesIn(op_.operand(1)));

    Growth all;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      for (std::int64_t axis = 0; axis < operands[i].rank(); ++axis) {
        for (std::size_t j = 0; j < operands.size() && !operands[i].isFixed(axis); ++j) {
          const Growth own = i == j ? alone(operands[i], axis) : between(operands, i, axis, j);
          if (own.fixedAt) return own;
          all.isFree &= own.isFree;
        }
      }
    }
    return all;
  }

 private:
  std::array<Value, 2> find(Value value) const {
    if (!value || Graph::isAnonymous(value.get())) return {};
    return {graphs_[0]->getTensors().find(value->id), graphs_[1]->getTensors().find(value->id)};
  }

  /// Empty unless the value is a list of sizes that is known.
  Twins sizesIn(Value value) const {
    const auto [a, b] = find(value);
    if (!a || !b || !a->isConstant() || !b->isConstant() || a.size() > 64 || a.size() != b.size())
      return {};
    return {evaluate(a)[0].toVector<std::int64_t>(), evaluate(b)[0].toVector<std::int64_t>()};
  }

  /// For an axis that has the extent `has` in the first graph, and must have `needs`.
  Growth heldTo(double needs, double has) const {
    const double samples = needs * static_cast<double>(samples_) / has;
    if (!(1 <= samples && samples < 0x1p53) || samples != std::floor(samples)) return unknownGrowth;
    return {false, static_cast<std::int64_t>(samples)};
  }

  Growth ofReshape() const {
    const Twins x = shapesOf(op_.operand(0));
    const Twins target = sizesIn(op_.operand(1));
    // Negative if a size is left open.
    const auto productOf = [&](const Shape& sizes, const Shape& input) {
      double product = 1;
      for (std::size_t i = 0; i < sizes.size(); ++i)
        product *= sizes[i] == 0 && i < input.size() ? input[i] : sizes[i];
      return product;
    };
    const auto fits = [&](const Shape& sizes, const Shape& input) {
      const double product = productOf(sizes, input);
      const auto count = static_cast<double>(elementCount(input));
      return product < 0 ? std::fmod(count, product) == 0 : count == product || count == 0;
    };
    if (fits(target.first, x.first) && fits(target.second, x.second)) return {};
    if (!x.grows() || target.grows() || target.first.empty()) return unknownGrowth;
    const double product = productOf(target.first, x.first);
    return product > 0 ? heldTo(product, elementCount(x.first)) : heldTo(target.first[0], samples_);
  }

  /// What the op's settings ask of an axis that grows.
  Growth alone(const Twins& x, std::int64_t axis) const {
    const auto isIt = [&](std::int64_t named) { return named == axis || named == axis - x.rank(); };
    if (op_.type() == "Squeeze") {
      const Axes axes = op_.attributeOr("axes", sizesIn(op_.operand(1)).first);
      return std::ranges::any_of(axes, isIt) ? heldTo(1, x.first[axis]) : Growth{};
    }
    const bool cuts = op_.is({"Split", "SplitToSequence", "TopK"});
    if (!cuts || !isIt(op_.attributeOr<std::int64_t>("axis", op_.type() == "TopK" ? -1 : 0)))
      return {};
    const Twins sizes = sizesIn(op_.operand(1));
    const Shape parts = op_.attributeOr("split", sizes.first);
    if (op_.type() != "Split" || sizes.grows()) return unknownGrowth;
    return heldTo(std::accumulate(parts.begin(), parts.end(), 0.0), x.first[axis]);
  }

  /// What operand `j` asks of an axis of operand `i` that grows.
  Growth between(const std::vector<Twins>& operands, std::size_t i, std::int64_t axis,
                 std::size_t j) const {
    const Twins& x = operands[i];
    const Twins& other = operands[j];
    const auto meets = [&](std::int64_t own) {
      return other.isFixed(own) ? heldTo(other.first[own], x.first[axis]) : Growth{};
    };
    const auto broadcastsWith = [&](std::int64_t own) {
      return other.isFixed(own) && other.first[own] == 1 ? Growth{} : meets(own);
    };
    const std::int64_t aligned = axis - x.rank() + other.rank();
    if (op_.definition->broadcasts || op_.is({"Expand", "PRelu"})) return broadcastsWith(aligned);
    if (op_.is({"MatMul", "Gemm"})) {
      if (i == 2) return {.isFree = operands[0].grows()};
      if (axis == summedAxis(i, x)) return j < 2 ? meets(summedAxis(j, other)) : Growth{};
      if (j == 2) return broadcastsWith(other.rank() - 2 + static_cast<std::int64_t>(i));
      return axis < x.rank() - 2 ? broadcastsWith(aligned) : Growth{};
    }
    if (op_.type() == "Concat") {
      const auto joined = op_.attributeOr<std::int64_t>("axis", 0);
      return joined == axis || joined == axis - x.rank() ? Growth{} : meets(axis);
    }
    if (op_.is({"RNN", "GRU", "LSTM"}) && i == 0 && axis < 2) {
      const bool isSamples = axis == 1 - op_.attributeOr<std::int64_t>("layout", 0);
      return !isSamples ? Growth{} : j == 4 ? meets(0) : j == 5 || j == 6 ? meets(axis) : Growth{};
    }
    if (other.grows() || other.rank() == 0 || (op_.is({"RNN", "GRU", "LSTM"}) && i >= 4)) return {};
    if (op_.type() == "Gather") {
      const auto along = op_.attributeOr<std::int64_t>("axis", 0);
      return {.isFree = i == 1 || (along != axis && along != axis - x.rank())};
    }
    // The weights of a layer meet the channels, which are on axis 1 or last.
    const auto mentions = [&](const char* word) {
      return op_.type().find(word) != std::string::npos;
    };
    const bool isOverLast = mentions("LayerNorm") || mentions("RMSNorm") || mentions("MatMulNBits");
    return {.isFree = axis + 1 < x.rank() &&
                      (isOverLast || (axis == 0 && (other.rank() == 1 || mentions("Conv"))))};
  }

  std::int64_t summedAxis(std::size_t operand, const Twins& x) const {
    const bool isTransposed =
        op_.attributeOr<std::int64_t>(operand == 0 ? "transA" : "transB", 0) != 0;
    return std::max<std::int64_t>(x.rank() - ((operand == 0) != isTransposed ? 1 : 2), 0);
  }

  const ModelOp& op_;
  std::array<const Graph*, 2> graphs_;
  std::int64_t samples_;
};

}  // namespace

Growth growthOf(const ModelOp& op, const Graph& first, const Graph& second, std::int64_t samples) {
  return Operands(op, first, second, samples).growth();
}

bool changesRank(const ModelOp& op, const Graph& first, const Graph& second) {
  return std::ranges::any_of(op.output->slots, [&](Value result) {
    const Twins shapes = Operands(op, first, second).shapesOf(result);
    return shapes.first.size() != shapes.second.size();
  });
}

bool mixesSamples(const ModelOp& op, const Graph& first, const Graph& second) {
  if (op.type() != "Reshape") return false;
  const Operands operands(op, first, second);
  const Twins before = operands.shapesOf(op.operand());
  return before.grows() &&
         before.extentBeforeGrowth() != operands.shapesOf(op.result()).extentBeforeGrowth();
}

}  // namespace abele
