// Each pass fires where it should, and holds back where it must.

#include "compiler/passes.hpp"

#include <gmock/gmock.h>

#include "program/builder.hpp"
#include "program/print.hpp"

namespace abele::compiler {
namespace {

using program::Builder;
using program::Opcode;
using program::Reducer;
using program::View;
using testing::ElementsAre;

constexpr std::int64_t matrixBytes = 8 * 8 * sizeof(float);

program::VariableId idOf(const View& view) { return view.pieces()[0].variable; }

void negate(Builder& builder, const View& in, const View& out, const std::string& name) {
  program::Expression e;
  const auto result = e.apply(Opcode::Negate, {e.input(0, in.type())});
  builder.map(e, {result}, {in}, {out}, name);
}

void square(Builder& builder, const View& in, const View& out, const std::string& name) {
  builder.compute(program::MatMul{}, {in, in}, {out}, name);
}

class Passes : public testing::Test {
 protected:
  View variable(bool visible, const Shape& shape = {8, 8}) {
    module.variables.push_back({.size = elementCount(shape), .hostVisible = visible});
    const auto id = static_cast<program::VariableId>(module.variables.size() - 1);
    return View(program::Region::dense(id, DataType::FLOAT, shape));
  }

  void add(const Builder::Body& body) {
    module.programs.push_back(Builder::build(module.variables, body));
  }

  /// The names of the first program's steps, after a pass.
  std::vector<std::string> after(void (*pass)(program::Module&)) {
    pass(module);
    std::vector<std::string> names;
    forEachStep(module.programs[0], [&](const program::Step& step) { names.push_back(step.name); });
    return names;
  }

  std::int64_t offsetOf(const View& view) const {
    return planMemory(module, true).placements[idOf(view)].offset;
  }

  program::Module module;
  View in = variable(true);
  View out = variable(true);
  View x = variable(false);
  View y = variable(false);
  View z = variable(false);
};

TEST_F(Passes, DropsWhatIsUnreadOrOverwritten) {
  add([&](Builder& b) {
    negate(b, in, x, "feeds the unread");
    square(b, x, y, "unread");
    negate(b, in, out, "overwritten");
    square(b, in, out, "result");
    b.fill(out.slice(0, 0, 1), 0, "part");
    b.hostCall({}, {}, {z}, "host");
  });
  EXPECT_THAT(after(dropDeadSteps), ElementsAre("result", "part", "host"));
}

TEST_F(Passes, KeepsWhatALaterTurnOrAnotherProgramReads) {
  add([&](Builder& b) {
    b.fill(x, 1, "start");
    b.repeat(
        2,
        [&](Builder& body) {
          negate(body, x, out, "use");
          negate(body, in, x, "carry");
        },
        "loop");
    b.fill(y, 2, "state");
  });
  add([&](Builder& b) { negate(b, y, out, "reader"); });
  EXPECT_THAT(after(dropDeadSteps), ElementsAre("start", "loop", "use", "carry", "state"));
}

TEST_F(Passes, ElidesCopiesIntoAndOutOfTemporaries) {
  add([&](Builder& b) {
    b.copy(in, x, "copy in");
    square(b, x, y, "square");
    b.copy(y, out, "copy out");
  });
  ASSERT_THAT(after(elideCopies), ElementsAre("square"));
  EXPECT_EQ(module.programs[0][0].inputs[0].variable, idOf(in));
  EXPECT_EQ(module.programs[0][0].outputs[0].variable, idOf(out));
}

TEST_F(Passes, KeepsACopyWhoseOtherSideIsStillInUse) {
  add([&](Builder& b) {
    b.copy(in, x, "snapshot");
    b.fill(in, 0, "clear");
    square(b, x, y, "square");
    square(b, out, in, "read old");
    b.copy(y, out, "publish");
  });
  EXPECT_THAT(after(elideCopies),
              ElementsAre("snapshot", "clear", "square", "read old", "publish"));
}

TEST_F(Passes, RecomputesACheapValueAndDoesNotStoreIt) {
  add([&](Builder& b) {
    square(b, in, x, "product");
    negate(b, x, y, "cheap");
    negate(b, y, z, "first use");
    square(b, z, in, "other");
    negate(b, y, out, "second use");
  });
  recomputeCheapValues(module);
  ASSERT_THAT(after(dropDeadSteps), ElementsAre("product", "first use", "other", "second use"));
  EXPECT_EQ(module.programs[0].back().inputs[0].variable, idOf(x));
}

TEST_F(Passes, LoadsAValueWhoseSourceHasChanged) {
  add([&](Builder& b) {
    negate(b, in, x, "cheap");
    b.fill(in, 0, "clear");
    negate(b, x, out, "use");
  });
  recomputeCheapValues(module);
  EXPECT_THAT(after(dropDeadSteps), ElementsAre("cheap", "clear", "use"));
}

TEST_F(Passes, KeepsWhatOnlyOneBranchOverwrites) {
  const auto overwrite = [&](const View& one, const std::string& name) {
    return [this, one, name](Builder& b) {
      negate(b, in, one, name);
      negate(b, in, z, name + " of z");
    };
  };
  add([&](Builder& b) {
    for (const View& view : {x, y}) b.fill(view, 1, "may be read");
    b.fill(z, 1, "overwritten by both");
    b.switchOn(variable(true, {}), {0}, {overwrite(x, "first"), overwrite(y, "second")}, "if");
    b.hostCall({}, {x, y, z}, {}, "host");
  });
  EXPECT_THAT(after(dropDeadSteps), ElementsAre("may be read", "may be read", "if", "first",
                                                "first of z", "second", "second of z", "host"));
}

TEST_F(Passes, FusesAChainIntoItsReductionAndStoresNothingElse) {
  const View sums = variable(true, {8});
  add([&](Builder& b) {
    negate(b, in, x, "a");
    negate(b, x, y, "b");
    b.reduce(Reducer::Add, y, {1}, sums, "sum");
  });
  const CompiledModule compiled = compile(module);
  ASSERT_EQ(compiled.module.programs[0].size(), 1);
  EXPECT_EQ(kindOf(compiled.module.programs[0][0]), "Reduce");
  EXPECT_EQ(compiled.module.programs[0][0].outputs.size(), 1);
  EXPECT_EQ(compiled.memory.arenaBytes, 0);
}

TEST_F(Passes, FusesOnlyPointForPoint) {
  const View sums = variable(false, {8});
  add([&](Builder& b) {
    negate(b, in, x, "a");
    b.reduce(Reducer::Add, x.reverse(1), {1}, sums, "reversed");
    negate(b, sums.repeat(1, 8), out, "needs whole sums");
  });
  EXPECT_THAT(after(fuseMaps), ElementsAre("a", "reversed", "needs whole sums"));
}

TEST_F(Passes, DoesNotDelayAMapPastAWriteToItsInput) {
  add([&](Builder& b) {
    negate(b, in, x, "a");
    square(b, out, in, "overwrite");
    negate(b, x, out, "b");
  });
  EXPECT_THAT(after(fuseMaps), ElementsAre("a", "overwrite", "b"));
}

TEST_F(Passes, ReusesTheBytesOfADeadTemporary) {
  add([&](Builder& b) {
    square(b, in, x, "a");
    square(b, x, y, "b");
    square(b, y, z, "c");
    square(b, z, out, "d");
  });
  EXPECT_EQ(planMemory(module, true).arenaBytes, 2 * matrixBytes);
  EXPECT_NE(offsetOf(x), offsetOf(y));
  EXPECT_EQ(planMemory(module, false).persistentBytes, 5 * matrixBytes);
}

TEST_F(Passes, WorksInPlaceOnlyWhenAMapReadsInOrder) {
  add([&](Builder& b) {
    square(b, in, x, "a");
    negate(b, x, y, "in order");
    negate(b, y.permute({1, 0}), z, "transposed");
    square(b, z, out, "d");
  });
  EXPECT_EQ(offsetOf(x), offsetOf(y));
  EXPECT_NE(offsetOf(y), offsetOf(z));
}

TEST_F(Passes, HoldsWhatALoopReadsUntilItEnds) {
  add([&](Builder& b) {
    square(b, in, x, "before");
    b.repeat(
        2,
        [&](Builder& body) {
          negate(body, x, y, "last read");
          square(body, y, z, "later");
          square(body, z, out, "result");
        },
        "loop");
  });
  EXPECT_EQ(planMemory(module, true).arenaBytes, 3 * matrixBytes);
}

TEST_F(Passes, WhatWaitsForACollectiveGoesLast) {
  const program::Collective sum{.peers = {{0, 1}, {0, 1}}, .reducer = Reducer::Add};
  const View weight = variable(true);
  const View total = variable(false);
  add([&](Builder& b) {
    b.collective(sum, in, total, "sum");
    b.hostCall({}, {total}, {}, "show the sum");
    b.compute(program::MatMul{}, {total, weight}, {out}, "read the sum");
    negate(b, in, weight, "overwrite what that reads");
    b.hostCall({}, {in}, {}, "show the input");
    square(b, in, x, "independent");
    b.collective(sum, x, x, "second sum");
  });
  EXPECT_THAT(after(delayCollectiveResults),
              ElementsAre("sum", "independent", "second sum", "show the sum", "read the sum",
                          "overwrite what that reads", "show the input"));
}

}  // namespace
}  // namespace abele::compiler
