// The compiler's passes and the threads change no bit of what any program does.

#include <gtest/gtest.h>

#include <cmath>

#include "core/error.hpp"
#include "program/print.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Expression;
using program::Opcode;
using program::Reducer;
using program::View;
using enum DataType;

/// Writes random programs over matrices of one size. Mostly a step reads recent results and writes
/// a new variable, as lowered models do, and now and then it does something awkward.
class Author {
 public:
  Author(Machine& machine, std::uint64_t seed) : machine_(machine), random_(seed) {
    shape_ = random_.oneOf(std::vector<Shape>{{4, 4}, {2, 6}, {3, 5}, {8, 8}, {40, 32}});
    type_ = random_.oneOf(std::array{FLOAT, FLOAT, FLOAT, FLOAT16, INT32});
    constant_ = machine_.variable(random_.array(type_, shape_, -3, 3), Machine::Kind::Constant);
    for (int i = 0; i < 3; ++i)
      visible.push_back(machine_.variable(random_.array(type_, shape_, -3, 3)));
    pool_ = visible;
    for (std::int64_t i = random_.between(1, 3); i > 0; --i) {
      pool_.resize(random_.chance(0.7) ? visible.size() : pool_.size());
      machine_.add([&](Builder& b) {
        steps(b, random_.between(3, 14), 0);
        b.copy(source(), random_.oneOf(visible), "result");
      });
    }
  }

  std::vector<View> visible;

 private:
  View recent() {
    const std::int64_t back = random_.below(random_.chance(0.7) ? 2 : std::ssize(pool_));
    return pool_[pool_.size() - 1 - back];
  }

  /// The same elements in another order.
  View shuffled(const View& view) {
    switch (random_.below(12)) {
      case 0: return view.reverse(random_.below(2));
      case 1: return view.reshape({shape_[1], shape_[0]}).permute({1, 0});
      case 2: {
        const std::int64_t axis = random_.below(2);
        return concat(std::array{view.slice(axis, 1, shape_[axis]), view.slice(axis, 0, 1)}, axis);
      }
      default: return view;
    }
  }

  View source() {
    switch (random_.below(14)) {
      case 0: return constant_;
      case 1: return recent().slice(random_.below(2), 1, 2).broadcastTo(shape_);
      case 2: {
        const View top = recent().slice(0, 0, 1);
        return concat(std::array{top, recent().slice(0, 1, shape_[0])}, 0);
      }
      default: return shuffled(recent());
    }
  }

  View fresh() {
    if (random_.chance(0.9)) return pool_.emplace_back(machine_.hidden(type_, shape_));
    // Two matrices that share a variable.
    const View both = machine_.hidden(type_, {2 * shape_[0], shape_[1]});
    pool_.push_back(both.slice(0, 0, shape_[0]));
    return pool_.emplace_back(both.slice(0, shape_[0], 2 * shape_[0]));
  }

  View target() { return shuffled(random_.chance(0.65) ? fresh() : recent()); }

  void map(Builder& b) {
    Expression e;
    std::vector<View> inputs;
    std::vector<Expression::Id> nodes;
    for (std::int64_t i = 0, count = random_.between(1, 3); i < count; ++i) {
      inputs.push_back(source());
      nodes.push_back(e.input(i, type_));
    }
    if (random_.chance(0.1)) {
      nodes.push_back(e.cast(e.input(std::ssize(inputs), INT64), type_));
      inputs.push_back(machine_.index(shape_));
    }
    if (random_.chance(0.3)) nodes.push_back(e.constant(random_.uniform(-2, 2), type_));
    for (std::int64_t i = random_.between(1, 3); i > 0; --i) {
      const Expression::Id x = nodes.back();
      const Expression::Id y = random_.oneOf(nodes);
      switch (random_.below(7)) {
        case 0: nodes.push_back(e.apply(isFloat(type_) ? Opcode::Tanh : Opcode::Not, {x})); break;
        case 1:
          nodes.push_back(
              e.cast(e.cast(x, random_.oneOf(std::array{FLOAT16, DOUBLE, INT8})), type_));
          break;
        case 2:
          nodes.push_back(e.apply(Opcode::Select, {e.apply(Opcode::Less, {x, y}), nodes[0], y}));
          break;
        default:
          nodes.push_back(
              e.apply(random_.oneOf(std::array{Opcode::Add, Opcode::Subtract, Opcode::Multiply,
                                               Opcode::Divide, Opcode::Max}),
                      {x, y}));
      }
    }
    std::vector<Expression::Id> results{nodes.back()};
    std::vector<View> outputs{target()};
    if (random_.chance(0.3)) {
      results.push_back(random_.oneOf(nodes));
      outputs.push_back(target());
    }
    b.map(e, results, inputs, outputs, "map");
  }

  void reduce(Builder& b) {
    const std::int64_t axis = random_.below(2);
    const View in = source();
    const Shape kept{shape_[1 - axis]};
    const View out = random_.chance(0.7) ? machine_.hidden(type_, kept)
                                         : target().slice(axis, 0, 1).reshape(kept);
    b.reduce(random_.chance(0.6) ? Reducer::Add : Reducer::Max, in, {axis}, out, "reduce");
    b.copy(out.repeat(axis, shape_[axis]), target(), "spread");
  }

  void writeInParts(Builder& b) {
    const std::int64_t axis = random_.below(2);
    const std::int64_t rest = shape_[axis] - 1;
    const View first = source().slice(axis, 0, 1);
    const View second = source().slice(axis, 0, rest);
    const View out = target();
    const bool completes = random_.chance(0.5);
    if (completes && std::ranges::none_of(concat(std::array{first, second}, axis).pieces(),
                                          [&](const auto& piece) {
                                            return piece.variable == out.pieces()[0].variable;
                                          })) {
      b.discard(out);
    }
    if (completes) b.copy(first, out.slice(axis, 0, 1), "first part");
    b.copy(second, out.slice(axis, 1, rest + 1), "second part");
  }

  void matMul(Builder& b) {
    const View square = machine_.hidden(type_, {shape_[0], shape_[0]});
    b.compute(program::MatMul{}, {source(), source().permute({1, 0})}, {square}, "gram");
    b.compute(program::MatMul{}, {square, source()}, {target()}, "product");
  }

  void lookUp(Builder& b) {
    const View indices = machine_.hidden(INT32, shape_);
    b.copy(source(), indices, "indices");
    const View values = source();
    constexpr auto skip = program::OutOfRange::Skip;
    if (random_.chance(0.5)) {
      b.compute(program::Gather{skip}, {values.repeat(1, shape_[0]), indices}, {target()},
                "gather");
    } else {
      const Reducer reducer = random_.chance(0.5) ? Reducer::Add : Reducer::None;
      b.scatter({reducer, skip}, target().repeat(1, 1), indices, values, "scatter");
    }
  }

  /// A few steps on some of the rows or columns. Only the live ones are read afterwards.
  void onLiveRows(Builder& b) {
    const std::int64_t axis = random_.below(2);
    const View count = machine_.hidden(INT64, {});
    Expression e;
    const auto some = e.apply(Opcode::Abs, {e.cast(e.cast(e.input(0, type_), INT8), INT64)});
    const auto within = e.apply(Opcode::Remainder, {some, e.integer(shape_[axis] + 1, INT64)});
    b.map(e, {within}, {source().reshape({elementCount(shape_)}).slice(0, 0, 1).reshape({})},
          {count}, "count");

    const Shape kept{shape_[1 - axis]};
    const View total = machine_.hidden(type_, kept);
    View rows = source();
    b.useLiveRows({axis, shape_[axis]}, count, "rows");
    for (std::int64_t i = random_.between(1, 4); i > 0; --i) {
      View other = random_.chance(0.5) ? source() : rows;
      if (random_.chance(0.3)) {
        const View sums = machine_.hidden(type_, {shape_[axis]});
        b.reduce(Reducer::Add, rows, {1 - axis}, sums, "within rows");
        other = sums.repeat(1 - axis, kept[0]);
      }
      Expression f;
      const auto result = f.apply(random_.oneOf(std::array{Opcode::Add, Opcode::Multiply}),
                                  {f.input(0, type_), f.input(1, type_)});
      const View next = machine_.hidden(type_, shape_);
      b.map(f, {result}, {rows, other}, {next}, "live map");
      rows = next;
    }
    b.reduce(random_.chance(0.6) ? Reducer::Add : Reducer::Max, rows, {axis}, total, "over rows");
    b.useAllRows();

    Expression g;
    const auto isLive = g.apply(Opcode::Less, {g.input(0, INT64), g.input(1, INT64)});
    const auto chosen = g.apply(Opcode::Select, {isLive, g.input(2, type_), g.input(3, type_)});
    b.map(g, {chosen},
          {machine_.index({shape_[axis]}).repeat(1 - axis, kept[0]), count.broadcastTo(shape_),
           rows, total.repeat(axis, shape_[axis])},
          {target()}, "live or total");
  }

  void control(Builder& b, int depth) {
    const auto body = [&](Builder& inner) { steps(inner, random_.between(0, 3), depth + 1); };
    const View counter = machine_.hidden(INT8, {});
    const std::int64_t kind = random_.below(3);
    if (kind == 0) {
      b.repeat(random_.between(2, 3), body, "repeat");
    } else if (kind == 1) {
      b.copy(source().reshape({elementCount(shape_)}).slice(0, 0, 1), counter, "choice");
      b.switchOn(counter, {0, 1}, {body, body, body}, "switch");
    } else {
      b.fill(counter, static_cast<double>(random_.between(1, 3)), "turns");
      Expression e;
      const auto less = e.apply(Opcode::Subtract, {e.input(0, INT8), e.integer(1, INT8)});
      const auto condition = [&](Builder& inner) {
        inner.map(e, {less}, {counter}, {counter}, "count");
        body(inner);
      };
      b.whileTrue(condition, counter, body, "while");
    }
  }

  /// Each body has the use of some matrices of its own, and all write into one more in parts.
  void parallel(Builder& b, int depth) {
    const std::int64_t count = random_.between(2, 3);
    const View joint = machine_.hidden(type_, {count * shape_[0], shape_[1]});
    const auto partOf = [&](std::int64_t i) {
      return joint.slice(0, i * shape_[0], (i + 1) * shape_[0]);
    };
    std::vector<std::vector<View>> pools(count);
    for (std::vector<View>& pool : pools) {
      for (int i = 0; i < 2; ++i) {
        pool.push_back(machine_.hidden(type_, shape_));
        if (random_.chance(0.9)) b.copy(source(), pool.back(), "hand over");
      }
    }
    if (random_.chance(0.8)) b.discard(joint);
    std::vector<Builder::Body> bodies;
    bodies.reserve(count);
    for (std::int64_t i = 0; i < count; ++i) {
      bodies.emplace_back([&, i](Builder& inner) {
        std::swap(pool_, pools[i]);
        steps(inner, random_.between(0, 6), depth + 1);
        inner.copy(source(), partOf(i), "hand back");
        std::swap(pool_, pools[i]);
      });
    }
    ++parallelDepth_;
    b.parallel(bodies, "parallel");
    --parallelDepth_;
    for (std::int64_t i = 0; i < count; ++i) {
      b.copy(random_.chance(0.5) ? partOf(i) : random_.oneOf(pools[i]), target(), "collect");
    }
  }

  void steps(Builder& b, std::int64_t count, int depth) {
    for (; count > 0; --count) {
      const std::int64_t kind = random_.below(24);
      if (kind < 4) {
        const View from = source();
        b.copy(from, target(), "copy");
      } else if (kind < 6) {
        reduce(b);
      } else if (kind < 7) {
        writeInParts(b);
      } else if (kind < 8 && isFloat(type_)) {
        matMul(b);
      } else if (kind < 9) {
        lookUp(b);
      } else if (kind < 11 && parallelDepth_ == 0) {
        b.hostCall({elementCount(shape_) * std::int64_t(sizeOf(type_))}, {source()}, {target()},
                   "host");
      } else if (kind < 14 && depth < 2) {
        control(b, depth);
      } else if (kind < 15 && depth < 2) {
        parallel(b, depth);
      } else if (kind >= 22) {
        onLiveRows(b);
      } else {
        map(b);
      }
    }
  }

  Machine& machine_;
  Random random_;
  Shape shape_;
  DataType type_;
  View constant_;
  std::vector<View> pool_;
  /// Host calls stay outside a Parallel, where they would have no one order.
  int parallelDepth_ = 0;
};

/// All that the host can see of some runs. A host call's function is its operands' size in bytes.
std::vector<std::string> observe(Machine& machine, runtime::Executor& executor,
                                 const std::vector<View>& visible) {
  const DataType type = visible[0].type();
  std::vector<std::string> seen;
  const auto record = [&](const Array& values) {
    // Which NaN an operation gives is the one thing that is not promised.
    const Array wide = values.as(DOUBLE);
    double* x = wide.data<double>();
    std::replace_if(x, x + wide.size(), [](double v) { return std::isnan(v); }, std::nan(""));
    seen.emplace_back(reinterpret_cast<const char*>(x), wide.byteSize());
  };
  Random random(0);
  for (int turn = 0; turn < 5; ++turn) {
    executor.run(random.below(std::ssize(machine.module.programs)), [&](std::int64_t bytes, auto in,
                                                                        auto out) {
      // Writing first shows up an output that shares its input's memory.
      std::copy_n(random.array(type, visible[0].shape(), -3, 3).bytes(), bytes, out[0]);
      record(Array::copyOf(type, visible[0].shape(), in[0]));
    });
    for (const View& view : visible) record(machine.read(view));
    machine.write(random.oneOf(visible), random.array(type, visible[0].shape(), -3, 3));
  }
  return seen;
}

struct Census {
  std::int64_t steps = 0;
  std::int64_t fusedReductions = 0;
  std::int64_t fusedLiveMaps = 0;
  std::int64_t locals = 0;
  std::int64_t bytes = 0;

  void add(const compiler::CompiledModule& compiled) {
    bytes += compiled.memory.arenaBytes + compiled.memory.persistentBytes;
    for (const program::Sequence& sequence : compiled.module.programs) {
      forEachStep(sequence, [&](const program::Step& step) {
        const auto* map = step.as<program::Map>();
        const auto* parts = step.as<program::Parts>();
        parts != nullptr ? locals += std::ssize(parts->locals) : ++steps;
        fusedReductions += map != nullptr && map->reduces() && map->expression.nodes().size() > 1;
        fusedLiveMaps += map != nullptr && step.live && map->expression.nodes().size() > 3;
      });
    }
  }
};

TEST(RandomPrograms, GiveTheSameBitsWithAndWithoutThePasses) {
  constexpr int programs = 500;
  Census plain;
  Census optimised;
  for (int seed = 0; seed < programs; ++seed) {
    Machine machine;
    const Author author(machine, seed);
    runtime::Executor& first = machine.load(1, {.optimise = false});
    plain.add(first.compiled());
    const std::vector<std::string> expected = observe(machine, first, author.visible);
    runtime::Executor& second = machine.load(
        1 + seed % 4, {.threads = 1 + seed % 3, .cacheBytes = 32 << seed % 9, .partRows = 1});
    optimised.add(second.compiled());
    ASSERT_TRUE(observe(machine, second, author.visible) == expected)
        << "seed " << seed << "\n"
        << toString(machine.module) << "became\n"
        << toString(second.compiled().module);
  }
  // The programs gave the passes work to do.
  EXPECT_LT(optimised.steps, plain.steps * 0.8);
  EXPECT_LT(optimised.bytes, plain.bytes * 0.7);
  EXPECT_GT(optimised.fusedReductions, programs / 20);
  EXPECT_GT(optimised.fusedLiveMaps, programs / 20);
  EXPECT_GT(optimised.locals, programs / 20);
}

}  // namespace
}  // namespace abele::test
