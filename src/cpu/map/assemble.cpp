// Translates an Expression into Code: picks routines, hoists what repeats, and assigns registers.

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <numeric>
#include <span>
#include <utility>

#include "cpu/map/code.hpp"

namespace abele::cpu::maps {
namespace {

using program::Expression;
using program::Opcode;
using Node = Expression::Node;

constexpr ValueId noValue = -1;

/// How often a value changes, which decides the stage that computes it.
enum class Rate { Uniform, Periodic, Varying };

std::span<const Expression::Id> operandsOf(const Node& node) {
  return std::span(node.operands).first(arity(node.opcode));
}

bool isRounded(DataType type) { return type == DataType::FLOAT16 || type == DataType::BFLOAT16; }

/// Whether the result is one of the operands but for its sign, and so needs no rounding.
bool isExact(Opcode opcode) {
  return opcode == Opcode::Abs || opcode == Opcode::Negate || opcode == Opcode::Min ||
         opcode == Opcode::Max || opcode == Opcode::Select;
}

class Assembler {
 public:
  Assembler(const program::Map& map, const Binding& binding, Blocking blocking)
      : map_(map),
        nodes_(map.expression.nodes()),
        binding_(binding),
        blockPoints_(std::min(blocking.longest, map.size())),
        loaded_(binding.inputs.size(), noValue),
        computed_(nodes_.size(), noValue) {
    inputs_.reserve(binding.inputs.size());
    for (const Operand& input : binding.inputs) inputs_.emplace_back(input, inputs_.size());
    analyse(blocking.alignment);
  }

  Code finish() && {
    for (std::size_t i = 0; i < map_.results.size(); ++i) {
      const auto [node, reducer] = map_.results[i];
      const bool stored = reducer == program::Reducer::None;
      code_.results.push_back(asBlock(stored ? elementsOf(node) : valueOf(node)));
      if (!stored) continue;
      code_.stores.push_back({Walk(binding_.outputs[i], inputs_.size() + i), code_.results.back()});
    }
    findLastUses();
    allowInPlace();
    findStreams();
    assignRegisters();
    linkChains(code_);
    return std::move(code_);
  }

 private:
  struct Traits {
    Rate rate;
    std::int64_t bytes;
    /// Positions among the varying instructions. Loads come before them all, and results after.
    std::int64_t birth = -1;
    std::int64_t lastUse = -1;
    /// For a uniform value, the value that holds it in every lane.
    ValueId spread = noValue;
  };

  /// Finds each node's rate.
  void analyse(std::int64_t alignment) {
    std::int64_t commonPeriod = stripe;
    for (const Node& node : nodes_) {
      Rate rate = Rate::Uniform;
      if (node.opcode == Opcode::Input) {
        const std::int64_t period = inputs_[node.immediate].period();
        const bool hoisted = period > 0 && alignment % period == 0;
        if (period != 1) rate = hoisted ? Rate::Periodic : Rate::Varying;
        if (hoisted) commonPeriod = std::lcm(commonPeriod, period);
      }
      for (const Expression::Id operand : operandsOf(node)) {
        rate = std::max(rate, rates_[operand]);
      }
      rates_.push_back(rate);
    }

    code_.periodicPoints = blockPoints_;
    if (commonPeriod < blockPoints_ && std::has_single_bit<std::uint64_t>(commonPeriod)) {
      code_.periodicPoints = commonPeriod;
      periodicMask_ = commonPeriod - 1;
    }
  }

  Stage& stageOf(Rate rate) {
    if (rate == Rate::Uniform) return code_.uniform;
    return rate == Rate::Periodic ? code_.periodic : code_.varying;
  }

  ValueId newValue(Rate rate, std::size_t bytes) {
    const std::int64_t mask = rate == Rate::Uniform    ? 0
                              : rate == Rate::Periodic ? periodicMask_
                                                       : -1;
    code_.values.push_back({.mask = mask});
    traits_.push_back({rate, static_cast<std::int64_t>(bytes)});
    return static_cast<ValueId>(traits_.size() - 1);
  }

  ValueId emit(Routine routine, Rate rate, std::size_t bytes,
               const std::vector<ValueId>& operands) {
    Instruction instruction{routine};
    for (const ValueId operand : operands) {
      instruction.in[instruction.arity++] = rate == Rate::Uniform ? operand : inEveryLane(operand);
    }
    instruction.out = newValue(rate, bytes);
    stageOf(rate).instructions.push_back(instruction);
    return instruction.out;
  }

  /// An empty routine leaves the value as it is.
  ValueId convert(Routine routine, ValueId value, DataType result) {
    return routine ? emit(routine, traits_[value].rate, sizeOf(result), {value}) : value;
  }

  ValueId inEveryLane(ValueId value) {
    const Traits traits = traits_[value];
    if (traits.rate != Rate::Uniform) return value;
    if (traits.spread != noValue) return traits.spread;
    const ValueId spread = emit(spreading(traits.bytes), Rate::Uniform, traits.bytes, {value});
    return traits_[value].spread = traits_[spread].spread = spread;
  }

  /// The value with each point of a block written out.
  ValueId asBlock(ValueId value) {
    const Traits traits = traits_[value];
    if (traits.rate == Rate::Varying) return value;
    return emit(copying(traits.bytes), Rate::Varying, traits.bytes, {value});
  }

  /// The node as its type lies in memory. An input's bits are never converted on the way.
  ValueId elementsOf(Expression::Id id) {
    const Node& node = nodes_[id];
    if (node.opcode != Opcode::Input) {
      // Narrowing rounds anyway.
      const bool onlyRounds = node.opcode == Opcode::Cast && isRounded(node.type) &&
                              nodes_[node.operands[0]].type == DataType::FLOAT;
      return convert(narrowing(node.type), valueOf(onlyRounds ? node.operands[0] : id), node.type);
    }
    ValueId& value = loaded_[node.immediate];
    if (value == noValue) {
      value = newValue(rates_[id], sizeOf(node.type));
      stageOf(rates_[id]).loads.push_back({inputs_[node.immediate], value});
    }
    return value;
  }

  ValueId valueOf(Expression::Id id) {
    if (computed_[id] == noValue) computed_[id] = compute(id);
    return computed_[id];
  }

  ValueId compute(Expression::Id id) {
    const Node& node = nodes_[id];
    const DataType type = computedAs(node.type);
    if (node.opcode == Opcode::Input) return convert(widening(node.type), elementsOf(id), type);
    if (node.opcode == Opcode::Constant) return constant(node);
    const DataType operandType = nodes_[operandsOf(node).back()].type;
    if (node.opcode == Opcode::Cast) {
      return convert(cast(operandType, node.type), valueOf(node.operands[0]), type);
    }

    std::vector<ValueId> values;
    for (const Expression::Id operand : operandsOf(node)) values.push_back(valueOf(operand));
    const ValueId result =
        emit(operation(node.opcode, operandType), rates_[id], sizeOf(type), values);
    const bool rounds = isRounded(node.type) && !isExact(node.opcode);
    return rounds ? convert(cast(type, node.type), result, type) : result;
  }

  ValueId constant(const Node& node) {
    const std::size_t bytes = sizeOf(computedAs(node.type));
    const ValueId value = newValue(Rate::Uniform, bytes);
    traits_[value].spread = value;
    code_.values[value].constant = true;
    code_.values[value].home = std::ssize(code_.constants);

    const auto single = static_cast<float>(isFloat(node.type) ? node.real() : node.immediate != 0);
    const auto* bits = bytes == sizeof(float) ? reinterpret_cast<const std::byte*>(&single)
                                              : reinterpret_cast<const std::byte*>(&node.immediate);
    code_.constants.resize(code_.constants.size() + stripe * bytes);
    for (std::int64_t lane = 0; lane < stripe; ++lane) {
      std::memcpy(&code_.constants[code_.values[value].home + lane * bytes], bits, bytes);
    }
    return value;
  }

  std::int64_t afterInstructions() const { return std::ssize(code_.varying.instructions); }

  void findLastUses() {
    for (std::int64_t now = 0; now < afterInstructions(); ++now) {
      const Instruction& instruction = code_.varying.instructions[now];
      traits_[instruction.out].birth = now;
      for (int i = 0; i < instruction.arity; ++i) traits_[instruction.in[i]].lastUse = now;
    }
    for (const ValueId result : code_.results) traits_[result].lastUse = afterInstructions();
  }

  /// An output may be an input's very memory. Then it must not be written while the input is read.
  void allowInPlace() {
    const auto coincide = [](const Access& a, const Access& b) {
      return a.walk.data() == b.walk.data();
    };
    for (Access& load : code_.varying.loads) {
      const auto overwrites = [&](const Access& store) { return coincide(load, store); };
      load.inPlace = traits_[load.value].lastUse < afterInstructions() ||
                     std::ranges::none_of(code_.stores, overwrites);
    }
    for (Access& store : code_.stores) {
      const std::int64_t birth = traits_[store.value].birth;
      const auto isStillRead = [&](const Access& load) {
        return load.inPlace && coincide(load, store) && traits_[load.value].lastUse > birth;
      };
      const auto holdsValue = [&](const Access& other) {
        return other.inPlace && other.value == store.value;
      };
      store.inPlace = birth >= 0 && std::ranges::none_of(code_.varying.loads, isStillRead) &&
                      std::ranges::none_of(code_.stores, holdsValue);
    }
  }

  void findStreams() {
    if (map_.size() < 4 * lookahead) return;
    for (const auto* accesses : {&code_.varying.loads, &code_.stores}) {
      for (const Access& access : *accesses) {
        if (access.inPlace && traits_[access.value].bytes == sizeof(float) &&
            access.walk.find(0, map_.size(), {}) != nullptr) {
          code_.values[access.value].streams = true;
        }
      }
    }
  }

  void assignRegisters() {
    code_.frameBytes = roundUp(std::ssize(code_.values) * sizeof(Source), cacheLine);
    const auto allocate = [&](ValueId value, std::int64_t points) {
      code_.values[value].home = code_.frameBytes;
      code_.frameBytes += roundUp(roundUp(points, granule) * traits_[value].bytes, cacheLine);
    };
    for (ValueId value = 0; value < std::ssize(traits_); ++value) {
      const Traits& traits = traits_[value];
      if (traits.rate == Rate::Uniform && !code_.values[value].constant) {
        allocate(value, traits.spread == value ? stripe : 1);
      }
      if (traits.rate == Rate::Periodic) allocate(value, code_.periodicPoints);
    }
    for (const Access& load : code_.varying.loads) allocate(load.value, blockPoints_);

    // By the size of a value. The register freed last is the likeliest to be in the cache.
    std::map<std::int64_t, std::vector<std::int64_t>> free;
    for (std::int64_t now = 0; now < afterInstructions(); ++now) {
      const Instruction& instruction = code_.varying.instructions[now];
      for (int i = 0; i < instruction.arity; ++i) {
        Traits& operand = traits_[instruction.in[i]];
        if (operand.rate != Rate::Varying || operand.lastUse != now) continue;
        operand.lastUse = -1;
        std::vector<std::int64_t>& homes = free[operand.bytes];
        homes.insert(operand.birth < 0 ? homes.begin() : homes.end(),
                     code_.values[instruction.in[i]].home);
      }
      std::vector<std::int64_t>& homes = free[traits_[instruction.out].bytes];
      if (homes.empty()) {
        allocate(instruction.out, blockPoints_);
      } else {
        code_.values[instruction.out].home = homes.back();
        homes.pop_back();
      }
    }
  }

  const program::Map& map_;
  const std::vector<Node>& nodes_;
  const Binding& binding_;
  std::int64_t blockPoints_;
  std::int64_t periodicMask_ = -1;
  /// By input.
  std::vector<Walk> inputs_;
  std::vector<ValueId> loaded_;
  /// By node.
  std::vector<ValueId> computed_;
  std::vector<Rate> rates_;
  /// By value.
  std::vector<Traits> traits_;
  Code code_;
};

}  // namespace

Code assemble(const program::Map& map, const Binding& binding, Blocking blocking) {
  return Assembler(map, binding, blocking).finish();
}

}  // namespace abele::cpu::maps
