#include "graph/ir/size_ranges.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <span>
#include <unordered_map>

#include "graph/ir/evaluate.hpp"
#include "graph/ir/op_lowering.hpp"
#include "graph/ir/registry.hpp"

namespace abele {
namespace {

/// A longer tensor has one range for all its elements.
constexpr std::int64_t longestSizeList = 64;
using Ranges = std::vector<SizeRange>;

/// Gives its input, which is from 0 to the attribute "bound".
const Operator countView{
    .name = "Count",
    .domain = ownDomain,
    .infer = likeInput,
    .lower = [](const Node&, Lowering& l) { return l.inputs[0]; },
    .isView = true,
};

SizeRange exactly(double number) { return {number, number}; }
bool isExact(const SizeRange& range) { return range.least == range.most; }

SizeRange hullOf(const SizeRange& a, const SizeRange& b) {
  return {std::min(a.least, b.least), std::max(a.most, b.most)};
}

SizeRange sumOfRanges(const SizeRange& a, const SizeRange& b) {
  if (isExact(a) && !isExact(b)) return sumOfRanges(b, a);
  if (!isExact(b)) return {a.least + b.least, a.most + b.most};
  return {a.least + b.least, a.most + b.least, a.source, a.index, a.factor, a.offset + b.least};
}

SizeRange productOfRanges(const SizeRange& a, const SizeRange& b) {
  if (isExact(a) && !isExact(b)) return productOfRanges(b, a);
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  const auto [least, most] = std::minmax({times(a.least, b.least), times(a.least, b.most),
                                          times(a.most, b.least), times(a.most, b.most)});
  if (!isExact(b)) return {least, most};
  return {least, most, a.source, a.index, a.factor * b.least, a.offset * b.least};
}

SizeRange differenceOfRanges(const SizeRange& a, const SizeRange& b) {
  const std::optional<std::int64_t> gap = a.above(b);
  if (gap) return exactly(static_cast<double>(*gap));
  return sumOfRanges(a, productOfRanges(b, exactly(-1)));
}

SizeRange quotientOfRanges(const SizeRange& a, const SizeRange& b) {
  if (!isExact(b) || b.least <= 0) return {};
  return {std::trunc(a.least / b.least), std::trunc(a.most / b.least)};
}

SizeRange largerOfRanges(const SizeRange& a, const SizeRange& b) {
  if (a.least >= b.most || b.least >= a.most) return a.least >= b.most ? a : b;
  return {std::max(a.least, b.least), std::max(a.most, b.most)};
}

SizeRange smallerOfRanges(const SizeRange& a, const SizeRange& b) {
  if (a.most <= b.least || b.most <= a.least) return a.most <= b.least ? a : b;
  return {std::min(a.least, b.least), std::min(a.most, b.most)};
}

SizeRange equalityOfRanges(const SizeRange& a, const SizeRange& b) {
  if (a.most < b.least || b.most < a.least) return exactly(0);
  return isExact(a) && isExact(b) ? exactly(1) : SizeRange{0, 1};
}

SizeRange orderOfRanges(const SizeRange& a, const SizeRange& b) {
  return {a.most < b.least ? 1.0 : 0.0, a.least < b.most ? 1.0 : 0.0};
}

using RangeRule = SizeRange (*)(const SizeRange&, const SizeRange&);

RangeRule rangeRuleOf(std::string_view type) {
  static const std::map<std::string_view, RangeRule> rules{
      {"Add", sumOfRanges},         {"ReduceSum", sumOfRanges},
      {"Mul", productOfRanges},     {"ReduceProd", productOfRanges},
      {"Maximum", largerOfRanges},  {"ReduceMax", largerOfRanges},
      {"Minimum", smallerOfRanges}, {"ReduceMin", smallerOfRanges},
      {"Sub", differenceOfRanges},  {"Div", quotientOfRanges},
      {"And", smallerOfRanges},     {"Or", largerOfRanges},
      {"Equal", equalityOfRanges},  {"Less", orderOfRanges},
  };
  const auto found = rules.find(type);
  return found != rules.end() ? found->second : nullptr;
}

class RangeFinder {
 public:
  const Ranges& of(Value value) {
    if (const auto known = known_.find(value.get()); known != known_.end()) return known->second;
    const bool isShort = value.size() <= longestSizeList;
    Ranges ranges;
    if (value->isConstant() && isShort) {
      for (const double number : evaluate(value)[0].toVector<double>())
        ranges.push_back(std::isfinite(number) ? exactly(number) : SizeRange());
    } else if (value->hasProducer() && value.size() > 0 && depth_ < deepest) {
      ++depth_;
      ranges = computed(*value->getProducer(), value);
      --depth_;
    }
    const SizeRange any = value.type() == DataType::BOOL ? SizeRange{0, 1} : SizeRange();
    ranges.resize(isShort ? value.size() : 1, any);
    for (std::int64_t i = 0; i < std::ssize(ranges) && isShort && !isFloat(value.type()); ++i) {
      if (!ranges[i].source) ranges[i] = {ranges[i].least, ranges[i].most, value, i};
    }
    return known_[value.get()] = std::move(ranges);
  }

 private:
  static constexpr int deepest = 64;

  SizeRange hull(Value value) {
    const Ranges& all = of(value);
    return all.empty() ? SizeRange() : std::accumulate(all.begin(), all.end(), all[0], hullOf);
  }

  /// What element i of the result takes from an input that is broadcast to it.
  SizeRange at(Value input, Value result, std::int64_t i) {
    if (result.size() > longestSizeList) return hull(input);
    if (input.size() == 1) return of(input)[0];
    return input.size() == result.size() ? of(input)[i] : hull(input);
  }

  /// Empty if nothing is known.
  Ranges computed(const Node& n, Value result) {
    const std::string& type = n.op().opid.type;
    if (type == "Count") return {{0, static_cast<double>(n.integer("bound")), n.input()}};
    if (type == "Check" || type == "Identity" || type == "Reshape") return of(n.input());
    if (type == "Cast") return converted(n.input(), result.type());
    // Floats round, so only what they are cast from counts.
    if (!n.input() || isFloat(n.input().type()) || isFloat(result.type())) return {};
    const RangeRule rule = rangeRuleOf(type);
    if (rule != nullptr && type.starts_with("Reduce")) return reduced(n, result, rule);
    if (rule == nullptr && type != "Where" && type != "Clamp") return moved(n, result);

    Ranges ranges(result.size() <= longestSizeList ? result.size() : 1);
    for (std::int64_t i = 0; i < std::ssize(ranges); ++i) {
      const auto input = [&](std::size_t index) { return at(n.input(index), result, i); };
      if (rule != nullptr) {
        ranges[i] = rule(input(0), input(1));
      } else if (type == "Clamp") {
        ranges[i] = smallerOfRanges(largerOfRanges(input(0), input(1)), input(2));
      } else {
        ranges[i] =
            isExact(input(0)) ? input(input(0).least != 0 ? 1 : 2) : hullOf(input(1), input(2));
      }
    }
    return ranges;
  }

  Ranges converted(Value input, DataType type) {
    using enum DataType;
    if (type == input.type()) return of(input);
    if (type != INT64 && type != INT32 && type != FLOAT && type != DOUBLE) return {};
    Ranges ranges = of(input);
    for (SizeRange& range : ranges) {
      if (isFloat(type)) range = {range.least, range.most};
      if (isFloat(input.type()) && !isFloat(type))
        range = {std::trunc(range.least), std::trunc(range.most)};
    }
    return ranges;
  }

  Ranges reduced(const Node& n, Value result, RangeRule rule) {
    const Value x = n.input();
    const bool isLive = n.op().definition->isCounted;
    if (x.size() == 0) return {};
    if (result.size() == 1 && x.size() <= longestSizeList && !isLive) {
      const Ranges& all = of(x);
      return {std::accumulate(all.begin() + 1, all.end(), all[0], rule)};
    }
    if (rule == productOfRanges || (isLive && rule != sumOfRanges)) return {};
    const std::int64_t each = x.size() / result.size();
    const auto terms = static_cast<double>(rule == sumOfRanges ? each : 1);
    const SizeRange all = productOfRanges(hull(x), {isLive ? 0 : terms, terms});
    return Ranges(result.size() <= longestSizeList ? result.size() : 1, {all.least, all.most});
  }

  /// An op that only moves elements shows where they go when it is given their numbers.
  Ranges moved(const Node& n, Value result) {
    const Op& op = n.op();
    const bool joins = op.opid.type == "Concat";
    const bool picks = op.opid.type == "Take" && n.input(1)->isConstant();
    const bool views = op.definition->isView && op.isPure() && op.opid.type != "BitCast";
    if (op.definition->isCounted || !(joins || picks || views)) return {};
    const bool isShort = std::max(result.size(), n.input().size()) <= longestSizeList;
    if (!isShort) {
      return joins ? Ranges()
                   : Ranges(result.size() <= longestSizeList ? result.size() : 1, hull(n.input()));
    }
    Values inputs = n.inputs();
    Ranges sources;
    for (Value& input : std::span(inputs).first(joins ? inputs.size() : 1)) {
      const Shape numbers = axisRange(std::ssize(sources), std::ssize(sources) + input.size());
      std::ranges::copy(of(input), std::back_inserter(sources));
      input = constant(n.graph(), Array::of(input.shape(), numbers));
    }
    const Values outputs =
        instantiate(n.graph(), *op.definition, n.opset(), inputs, n.attributes(), n.outputCount());
    const auto slot = std::ranges::find(op.output->slots, result.get()) - op.output->slots.begin();
    Ranges ranges;
    for (const std::int64_t i : evaluate(outputs[slot])[0].toVector<std::int64_t>())
      ranges.push_back(sources[i]);
    return ranges;
  }

  std::unordered_map<const popart::Tensor*, Ranges> known_;
  int depth_ = 0;
};

}  // namespace

std::optional<std::int64_t> SizeRange::known() const {
  if (!isExact(*this) || least != std::trunc(least)) return std::nullopt;
  return static_cast<std::int64_t>(std::clamp(least, -0x1p60, 0x1p60));
}

std::optional<std::int64_t> SizeRange::above(const SizeRange& other) const {
  if (isExact(*this) && isExact(other)) return exactly(least - other.least).known();
  const bool follows = source && source == other.source && index == other.index;
  return follows && factor == other.factor ? exactly(offset - other.offset).known() : std::nullopt;
}

Value boundedBy(Value count, std::int64_t most) {
  return count->isConstant() ? count : call(countView, count, {{"bound", most}});
}

std::vector<SizeRange> rangesIn(Value list) {
  require(list.size() <= longestSizeList,
          "'{}' must be a short list of sizes, but has the shape {}", list->id, list.shape());
  return RangeFinder().of(list);
}

Array valueIfFixed(Value list) {
  if (!isInteger(list.type()) || list.size() > longestSizeList) return {};
  Shape numbers;
  for (const SizeRange& range : rangesIn(list)) {
    const std::optional<std::int64_t> number = range.known();
    if (!number) return {};
    numbers.push_back(*number);
  }
  return Array::of(list.shape(), numbers).as(list.type());
}

}  // namespace abele
