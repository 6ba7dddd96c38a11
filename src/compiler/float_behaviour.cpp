// The settings become variables, and each Map is rewritten to obey them. So no kernel and no other
// pass knows of them, and a module pays only for the settings that it may turn on.

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

#include "compiler/passes.hpp"
#include "core/error.hpp"
#include "program/builder.hpp"

namespace abele::compiler {
namespace {

using program::Builder;
using program::Expression;
using program::Map;
using program::Opcode;
using program::Reducer;
using program::Region;
using program::Sequence;
using program::SetFloatBehaviour;
using program::Step;
using program::Variable;
using program::View;
using HalfOverflow = SetFloatBehaviour::HalfOverflow;
using Id = Expression::Id;
using enum Opcode;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr DataType half = DataType::FLOAT16;
constexpr DataType single = DataType::FLOAT;
constexpr DataType word = DataType::UINT64;

enum Fault { Invalid = 1, DivisionByZero, Overflow };

/// The settings, as variables.
struct Registers {
  /// The magnitude that stands for an infinite half.
  View halfLimit;
  View stochastic;
  /// Each holds its Fault if that traps, and otherwise 0.
  View invalid;
  View divisionByZero;
  View overflow;
  View seed;
  /// For each program and each body, how often it has started. So no step runs twice in an epoch,
  /// and bodies that run at the same time share nothing that changes.
  View epochs;
};

/// What some step of the module turns on.
struct Needs {
  bool limit = false;
  bool stochastic = false;
  bool traps = false;
  /// Programs and bodies.
  std::int64_t sequences = 0;
};

double limitFor(HalfOverflow overflow) {
  if (overflow == HalfOverflow::Saturate) return 65504;
  return overflow == HalfOverflow::Infinity ? infinity : std::numeric_limits<double>::quiet_NaN();
}

bool mayRound(const Expression::Node& node) {
  constexpr Opcode exact[] = {Input, Constant, Abs,   Negate,   Sign,   Min,      Max,
                              Ceil,  Floor,    Round, Truncate, Select, RoundEven};
  return isFloat(node.type) && std::ranges::count(exact, node.opcode) == 0;
}

/// Rewrites one Map that does not reduce.
class MapRewriter {
 public:
  MapRewriter(Step& step, const Registers& registers, Needs needs, const View& positions,
              const View& epoch, std::int64_t& roundings)
      : step_(step),
        map_(std::get<Map>(step.operation)),
        registers_(registers),
        needs_(needs),
        positions_(positions),
        epoch_(epoch),
        roundings_(roundings) {}

  /// Returns whether the Map now also writes its worst Fault to `fault`.
  bool run(const Region& fault) {
    for (const Expression::Node& node : map_.expression.nodes()) rewrite(node);
    std::optional<Id> any;
    for (Map::Result& result : map_.results) {
      any = worse(any, faults_[result.node]);
      result.node = values_[result.node];
    }
    map_.expression = std::move(out_);
    if (!any) return false;
    map_.extent = {.reduced = map_.size()};
    map_.results.push_back({*any, map_.reduces() ? Reducer::Max : Reducer::None});
    step_.outputs.push_back(fault);
    return true;
  }

 private:
  void rewrite(const Expression::Node& node) {
    const auto sources = std::span(node.operands).first(arity(node.opcode));
    std::vector<Id> operands;
    std::optional<Id> fault;
    for (const Id source : sources) {
      operands.push_back(values_[source]);
      fault = worse(fault, faults_[source]);
    }
    if (node.opcode == Select && fault) {
      // Formulas guard against faults by selecting, so the side that is not taken has none.
      const auto of = [&](int i) { return faults_[sources[i]].value_or(number(0)); };
      fault = worse(faults_[sources[0]], op(Select, {operands[0], of(1), of(2)}));
    }

    const Id nearest = copyOf(node, operands);
    Id value = nearest;
    if (mayRound(node) && node.type == half) {
      if (needs_.stochastic) value = roundedAtRandom(nearest, inFloat(node.opcode, operands));
      if (needs_.limit) value = limited(value);
    }
    const bool widens = node.opcode == Cast && node.type != half &&
                        sizeOf(node.type) > sizeOf(out_[operands[0]].type);
    if (needs_.traps && mayRound(node) && !widens) {
      fault = worse(fault, faultOf(node.opcode, operands, nearest, value));
    }
    values_.push_back(value);
    faults_.push_back(fault);
  }

  Id copyOf(const Expression::Node& node, const std::vector<Id>& operands) {
    switch (node.opcode) {
      case Input: return out_.input(node.immediate, node.type);
      case Constant:
        return isFloat(node.type) ? out_.constant(node.real(), node.type)
                                  : out_.integer(node.immediate, node.type);
      case Cast: return out_.cast(operands[0], node.type);
      default: return out_.apply(node.opcode, operands);
    }
  }

  Id inFloat(Opcode opcode, std::vector<Id> operands) {
    for (Id& operand : operands) operand = out_.cast(operand, single);
    return opcode == Cast ? operands[0] : out_.apply(opcode, operands);
  }

  /// Takes the half on the other side of `exact` with a chance in proportion to its nearness.
  Id roundedAtRandom(Id nearest, Id exact) {
    const Id here = out_.cast(nearest, single);
    const Id error = op(Subtract, {exact, here});
    // From 0.625 to 1.25 of the gap on either side, so it rounds to the very next half.
    const Id stride =
        op(Max, {op(Multiply, {op(Abs, {here}), number(0x1.4p-11)}), number(0x1p-24)});
    const Id other = out_.cast(op(Add, {here, op(Multiply, {op(Sign, {error}), stride})}), half);
    const Id gap = op(Abs, {op(Subtract, {out_.cast(other, single), here})});
    const Id moves = op(Less, {op(Multiply, {randomUnit(), gap}), op(Abs, {error})});
    return op(Select, {op(And, {read(registers_.stochastic), moves}), other, nearest});
  }

  /// In [0, 1), from the seed, the epoch, the place in the module and the point.
  Id randomUnit() {
    const Id place = op(Random, {read(registers_.seed), out_.integer(roundings_++, word)});
    const Id key = op(Random, {place, read(epoch_)});
    const Id bits = op(Random, {key, out_.cast(read(positions_), word)});
    const Id top = op(ShiftRight, {bits, out_.integer(40, word)});
    return op(Multiply, {out_.cast(top, single), number(0x1p-24)});
  }

  Id limited(Id value) {
    const Id limit = op(Multiply, {op(Sign, {value}), read(registers_.halfLimit)});
    return op(Select, {isInfinite(value), limit, value});
  }

  /// A fault is a NaN or an infinity that no operand accounts for.
  Id faultOf(Opcode opcode, const std::vector<Id>& operands, Id nearest, Id value) {
    Id invalid = op(NotEqual, {value, value});
    Id infinite = isInfinite(nearest);
    for (const Id operand : operands) {
      if (!isFloat(out_[operand].type)) continue;
      invalid = op(And, {invalid, op(Equal, {operand, operand})});
      infinite = op(And, {infinite, op(Not, {isInfinite(operand)})});
    }
    Id cause = read(registers_.overflow);
    if (opcode == Log || opcode == Log1p || opcode == Atanh) {
      cause = read(registers_.divisionByZero);
    } else if (opcode == Divide || opcode == Power) {
      const Id pole = operands[opcode == Divide ? 1 : 0];
      const Id atPole = op(Equal, {pole, out_.constant(0, out_[pole].type)});
      cause = op(Select, {atPole, read(registers_.divisionByZero), cause});
    }
    return op(Max, {op(Select, {invalid, read(registers_.invalid), number(0)}),
                    op(Select, {infinite, cause, number(0)})});
  }

  Id isInfinite(Id x) { return op(Equal, {op(Abs, {x}), out_.constant(infinity, out_[x].type)}); }

  std::optional<Id> worse(std::optional<Id> a, std::optional<Id> b) {
    if (a && b && a != b) return op(Max, {*a, *b});
    return a ? a : b;
  }

  Id read(const View& view) {
    const Region region = *view.broadcastTo({map_.size()}).asFlatRegion();
    const std::int64_t index = std::ranges::find(step_.inputs, region) - step_.inputs.begin();
    if (index == std::ssize(step_.inputs)) step_.inputs.push_back(region);
    return out_.input(index, region.type);
  }

  Id op(Opcode opcode, std::initializer_list<Id> operands) { return out_.apply(opcode, operands); }
  Id number(double value) { return out_.constant(value, single); }

  Step& step_;
  Map& map_;
  const Registers& registers_;
  Needs needs_;
  const View& positions_;
  const View& epoch_;
  std::int64_t& roundings_;
  Expression out_;
  /// By the original node.
  std::vector<Id> values_;
  std::vector<std::optional<Id>> faults_;
};

class ModuleRewriter {
 public:
  ModuleRewriter(program::Module& module, Needs needs) : module_(module), needs_(needs) {
    registers_ = {add(half), add(DataType::BOOL),         add(single), add(single), add(single),
                  add(word), add(word, {needs.sequences})};
    module.variables[registers_.halfLimit.pieces()[0].variable].data =
        Array::of<double>({1}, {infinity}).as(half);
  }

  void rewrite(Sequence& steps) {
    Sequence out;
    const View epoch = registers_.epochs.slice(0, sequences_, sequences_ + 1);
    ++sequences_;
    if (needs_.stochastic) append(out, built([&](Builder& b) { advance(epoch, b); }));
    const bool obeys = needs_.limit || needs_.stochastic || needs_.traps;
    for (Step& step : steps) {
      for (Sequence& body : step.bodies) rewrite(body);
      if (step.as<SetFloatBehaviour>() != nullptr) {
        append(out, built([&](Builder& b) { store(step, b); }));
      } else if (obeys) {
        require(!step.live,
                "{}: floating-point traps, stochastic rounding and saturation do not work on rows "
                "whose number is known only at run time",
                step.name);
        for (Step& part : withRoundingApart(std::move(step))) obey(std::move(part), epoch, out);
      } else {
        out.push_back(std::move(step));
      }
    }
    steps = std::move(out);
  }

 private:
  View add(DataType type, const Shape& shape = {}) {
    return Builder(module_.variables).temporary(type, shape, "floatBehaviour");
  }

  Sequence built(const Builder::Body& body) { return Builder::build(module_.variables, body); }

  static void append(Sequence& steps, Sequence more) {
    std::ranges::move(more, std::back_inserter(steps));
  }

  static void advance(const View& epoch, Builder& b) {
    Expression next;
    const Id sum = next.apply(Add, {next.input(0, word), next.integer(1, word)});
    b.map(next, {sum}, {epoch}, {epoch}, "floatBehaviour");
  }

  void store(const Step& step, Builder& b) const {
    const SetFloatBehaviour& settings = *step.as<SetFloatBehaviour>();
    const auto set = [&](const View& target, std::optional<bool> on, int value) {
      if (on) b.fill(target, *on ? value : 0, step.name);
    };
    set(registers_.stochastic, settings.stochasticRounding, 1);
    set(registers_.invalid, settings.trapInvalid, Invalid);
    set(registers_.divisionByZero, settings.trapDivisionByZero, DivisionByZero);
    set(registers_.overflow, settings.trapOverflow, Overflow);
    if (settings.halfOverflow) {
      b.fill(registers_.halfLimit, limitFor(*settings.halfOverflow), step.name);
    }
    if (!step.inputs.empty()) {
      b.copy(View(step.inputs[0]), registers_.seed, step.name);
      b.fill(registers_.epochs, 0, step.name);
    }
  }

  /// A step that sums halves does so in float anyway. This makes its rounding a Map of its own.
  Sequence withRoundingApart(Step step) {
    auto* map = std::get_if<Map>(&step.operation);
    const bool reduces = map != nullptr && map->reduces();
    const bool sums = reduces || step.as<program::MatMul>() != nullptr ||
                      step.as<program::Conv>() != nullptr || step.as<program::Pool>() != nullptr;
    if (!sums || step.outputs[0].type != half) return {std::move(step)};

    const View output(step.outputs[0]);
    const View wide = add(single, output.shape());
    Sequence steps;
    if (reduces) {
      map->results[0].node = map->expression.cast(map->results[0].node, single);
    } else {
      for (Region& input : step.inputs) {
        const View twin = add(single, input.shape);
        append(steps, built([&](Builder& b) { b.copy(View(input), twin, step.name); }));
        input = *twin.asRegion();
      }
    }
    step.outputs[0] = reduces ? *wide.asFlatRegion() : *wide.asRegion();
    steps.push_back(step);
    append(steps, built([&](Builder& b) { b.copy(wide, output, step.name); }));
    return steps;
  }

  void obey(Step step, const View& epoch, Sequence& out) {
    const Map* map = step.as<Map>();
    if (map == nullptr || map->reduces() ||
        std::ranges::none_of(map->expression.nodes(), mayRound)) {
      out.push_back(std::move(step));
      return;
    }
    const View positions = add(DataType::INT64, {map->size()});
    module_.variables.back().kind = Variable::Kind::Index;
    const Region fault = *add(single).asFlatRegion();
    const bool mayTrap =
        MapRewriter(step, registers_, needs_, positions, epoch, roundings_).run(fault);
    out.push_back(step);
    if (!mayTrap) return;
    const program::Trap trap{{"floating-point trap: invalid operation",
                              "floating-point trap: division by zero",
                              "floating-point trap: overflow"}};
    out.push_back({trap, {fault}, {}, {}, step.name});
  }

  program::Module& module_;
  Needs needs_;
  Registers registers_;
  std::int64_t sequences_ = 0;
  std::int64_t roundings_ = 0;
};

}  // namespace

void applyFloatBehaviour(program::Module& module) {
  bool found = false;
  Needs needs{.sequences = std::ssize(module.programs)};
  for (const Sequence& steps : module.programs) {
    forEachStep(steps, [&](const Step& step) {
      needs.sequences += std::ssize(step.bodies);
      const auto* set = step.as<SetFloatBehaviour>();
      if (set == nullptr) return;
      found = true;
      needs.limit |= set->halfOverflow.value_or(HalfOverflow::Infinity) != HalfOverflow::Infinity;
      needs.stochastic |= set->stochasticRounding == true;
      needs.traps |=
          set->trapInvalid == true || set->trapDivisionByZero == true || set->trapOverflow == true;
    });
  }
  if (!found) return;
  ModuleRewriter rewriter(module, needs);
  for (Sequence& steps : module.programs) rewriter.rewrite(steps);
}

}  // namespace abele::compiler
