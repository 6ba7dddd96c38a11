// Threads, Parallel and replicas.

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

#include "core/error.hpp"
#include "cpu/threads.hpp"
#include "cpu/workspace.hpp"
#include "support/machine.hpp"
#include "support/random.hpp"

namespace abele::test {
namespace {

using program::Builder;
using program::Collective;
using program::Opcode;
using program::Reducer;
using program::View;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using enum DataType;

void addOne(Builder& builder, const View& in, const View& out) {
  program::Expression e;
  const auto sum = e.apply(Opcode::Add, {e.input(0, in.type()), e.constant(1, in.type())});
  builder.map(e, {sum}, {in}, {out}, "add one");
}

void loopForEver(Machine& machine, Builder& builder) {
  const auto nothing = [](Builder&) {};
  builder.whileTrue(nothing, machine.variable(Array::of<int>({}, {1})), nothing, "for ever");
}

/// Ends only if all its runs are under way at once.
void meetOnThreads(int threads) {
  std::latch all(threads);
  cpu::parallelFor(threads, threads, [&](auto...) { all.arrive_and_wait(); });
}

TEST(Threads, CoverEachIndexOnceWhenNested) {
  std::vector<int> visits(60);
  for (int turn = 0; turn < 200; ++turn) {
    cpu::parallelFor(3, 3, [&](std::int64_t outer, std::int64_t, int) {
      cpu::parallelFor(20, 1 + turn % 4, [&](std::int64_t begin, std::int64_t end, int) {
        for (std::int64_t i = begin; i < end; ++i) ++visits[outer * 20 + i];
      });
    });
  }
  EXPECT_THAT(visits, Each(200));
}

TEST(Threads, BalanceTakesEachIndexOnceAndOnlyFromPreparedRuns) {
  for (int threads = 1; threads <= 5; ++threads) {
    for (const int count : {0, 3, 7, 1000}) {
      std::vector<int> prepared(count);
      std::vector<int> visits(count);
      const auto prepare = [&](std::int64_t begin, std::int64_t end, int) {
        std::fill(prepared.begin() + begin, prepared.begin() + end, 1);
      };
      cpu::balancedFor(count, threads, prepare, [&](std::int64_t begin, std::int64_t end, int) {
        for (std::int64_t i = begin; i < end; ++i) visits[i] += prepared[i];
      });
      EXPECT_THAT(visits, Each(1)) << count << " on " << threads << " threads";
    }
  }
}

TEST(Threads, BalanceGivesTheWorkOfAStalledThreadToAnother) {
  std::latch stalled(1);
  std::latch lastDone(1);
  std::vector<int> doneBy(64, -1);
  cpu::balancedFor(64, 2, [&](std::int64_t begin, std::int64_t end, int thread) {
    if (begin == 0) stalled.wait();
    if (begin == 32) {
      stalled.count_down();
      lastDone.wait();
    }
    std::fill(doneBy.begin() + begin, doneBy.begin() + end, thread);
    if (end == 64) lastDone.count_down();
  });
  EXPECT_EQ(doneBy[32], 1);
  EXPECT_EQ(doneBy[63], 0);
}

TEST(Threads, BalanceLeavesNoWorkBehindAFailure) {
  EXPECT_THROW(cpu::balancedFor(1000, 2, [](auto...) { throw Error("failed"); }), Error);
  std::atomic<std::int64_t> visits = 0;
  cpu::balancedFor(10, 2,
                   [&](std::int64_t begin, std::int64_t end, int) { visits += end - begin; });
  EXPECT_EQ(visits, 10);
}

TEST(Workspaces, KeepEachThreadsPartInPlaceAndTheLanesApart) {
  const cpu::WorkspaceSize each{.sharedBytes = 100, .bytesPerThread = 200, .threads = 2};
  cpu::WorkspaceSize all{.sharedBytes = 10, .bytesPerThread = 1000, .threads = 6};
  all.cover(each.times(3));
  const Array memory(UINT8, {all.bytes()});
  const cpu::Workspace workspace(memory.bytes(), all);
  std::vector<int> users(all.bytes());
  const auto use = [&](const std::byte* start, std::int64_t bytes) {
    for (std::int64_t i = 0; i < bytes; ++i) ++users.at(start + i - memory.bytes());
  };
  for (int lane = 0; lane < 3; ++lane) {
    const cpu::Workspace part = workspace.lane(lane, each);
    use(part.shared(), each.sharedBytes);
    for (int thread = 0; thread < 2; ++thread) {
      EXPECT_EQ(part.of(thread), workspace.of(2 * lane + thread));
      use(part.of(thread), each.bytesPerThread);
    }
  }
  EXPECT_EQ(std::ranges::max(users), 1);
}

TEST(Threads, StartAfreshInAForkedProcess) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "ThreadSanitizer allows no new threads after a fork";
#endif
  meetOnThreads(3);
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    meetOnThreads(3);
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Parallel, CallsTheHostOneAtATimeAndInEachBodysOrder) {
  Machine machine;
  std::vector<Builder::Body> bodies;
  bodies.reserve(3);
  for (int i = 0; i < 3; ++i) {
    bodies.emplace_back([&, i](Builder& b) {
      const View count = machine.zeros(INT32, {});
      const auto turn = [&](Builder& inner) {
        inner.hostCall({i}, {count}, {}, "report");
        addOne(inner, count, count);
      };
      b.repeat(20, turn, "turns");
    });
  }
  machine.add([&](Builder& b) { b.repeat(5, [&](Builder& in) { in.parallel(bodies, ""); }, ""); });
  for (const int threads : {1, 2, 3, 6}) {
    std::atomic<int> inside = 0;
    std::array<int, 3> calls{};
    machine.load(threads).run(0, [&](std::int64_t body, auto in, auto) {
      EXPECT_EQ(++inside, 1);
      std::this_thread::yield();
      EXPECT_EQ(*reinterpret_cast<const int*>(in[0]), calls[body]++);
      --inside;
    });
    EXPECT_THAT(calls, Each(100));
  }
}

TEST(Parallel, EndsEveryBodyWhenOneThrows) {
  Machine machine;
  machine.add([&](Builder& b) {
    b.parallel({[&](Builder& in) { loopForEver(machine, in); },
                [](Builder& in) { in.hostCall({}, {}, {}, "throw"); }},
               "");
  });
  runtime::Executor& executor = machine.load(2);
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_THAT([&] { executor.run(0, [](auto...) { throw std::domain_error("mine"); }); },
                ThrowsMessage<std::domain_error>("mine"));
  }
}

TEST(Parallel, RefusesBodiesThatRace) {
  Machine machine;
  const View x = machine.zeros(FLOAT, {4});
  const auto write = [&](Builder& b) { b.fill(x.slice(0, 0, 3), 1, "write"); };
  const auto read = [&](Builder& b) {
    b.copy(x.slice(0, 2, 4), machine.zeros(FLOAT, {2}), "read");
  };
  for (const std::vector<Builder::Body>& bodies :
       {std::vector<Builder::Body>{write, read}, {read, write}, {write, write}}) {
    EXPECT_THAT([&] { machine.add([&](Builder& b) { b.parallel(bodies, "stages"); }); },
                ThrowsMessage<Error>(HasSubstr("stages: 'zeros' is written by one body")));
  }
}

TEST(Parallel, ReusesMemoryWithinABodyButNotBetweenBodies) {
  Machine machine;
  const auto chain = [&](Builder& b) {
    View x = machine.zeros(FLOAT, {16, 16});
    for (int i = 0; i < 10; ++i) {
      const View next = i < 9 ? machine.hidden(FLOAT, {16, 16}) : machine.zeros(FLOAT, {16, 16});
      b.compute(program::MatMul{}, {x, x}, {next}, "square");
      x = next;
    }
  };
  machine.add([&](Builder& b) {
    b.parallel({chain, chain, chain}, "");
    chain(b);
  });
  EXPECT_EQ(machine.load().compiled().memory.arenaBytes, 3 * 2 * 1024);
}

TEST(Parallel, GivesTheSameBitsWhenBodiesTakeTurns) {
  Random random(3);
  Machine machine;
  const View input = machine.variable(random.array(FLOAT, {8, 16, 16, 8}, -1, 1));
  const View gradient = machine.variable(random.array(FLOAT, {8, 15, 15, 8}, -1, 1));
  const View results = machine.zeros(FLOAT, {2, 2, 2, 8, 8});
  // Its sums are split between the threads that it is given.
  const program::Conv conv{program::Conv::Pass::WeightGradient,
                           {{2, 2}, {1, 1}, {1, 1}, {0, 0}, {0, 0}}};
  const auto into = [&](int i) -> Builder::Body {
    return [&, i](Builder& b) {
      b.compute(conv, {gradient, input}, {results.slice(0, i, i + 1).reshape({2, 2, 8, 8})}, "");
    };
  };
  machine.run([&](Builder& b) { b.parallel({into(0), into(1)}, ""); });
  const Array inTurns = machine.read(results);
  machine.load(2).run(0);
  EXPECT_TRUE(sameBits(machine.read(results), inTurns));
}

/// Three replicas, on as many threads as the parameter says.
class Replicas : public testing::TestWithParam<int> {
 protected:
  Replicas() { machine.module.replicas = 3; }

  /// `values` has a row for each replica.
  View perReplica(const Array& values) {
    const View view = machine.variable(values.rows(0, 1), Machine::Kind::Constant);
    machine.module.variables.back().data = values;
    machine.module.variables.back().perReplica = true;
    return view.reshape({view.size()});
  }

  void run(const runtime::Host& host = {}) {
    if (executor == nullptr) executor = &machine.load(GetParam());
    executor->run(0, std::vector(3, host));
  }

  /// Each replica's in turn.
  std::vector<float> values(const View& view) const {
    const Array all(view.type(), {3, view.size()});
    for (int i = 0; i < 3; ++i) executor->read(view, all.rows(i, i + 1).bytes(), i);
    return all.toVector<float>();
  }

  const Collective sum{Collective::Kind::AllReduce, {3, {0, 1, 2}}, Reducer::Add};
  Machine machine;
  runtime::Executor* executor = nullptr;
};

INSTANTIATE_TEST_SUITE_P(OnThreads, Replicas, testing::Values(1, 2, 3, 6));

TEST_P(Replicas, AddInTheOrderOfThePeers) {
  const View x = perReplica(Array::of<float>({3, 2}, {1e8, 1, 1, 1e8, -1e8, -1e8}));
  const View forwards = machine.zeros(FLOAT, {2});
  const View backwards = machine.zeros(FLOAT, {2});
  machine.add([&](Builder& b) {
    b.collective(sum, x, forwards, "");
    b.collective({sum.kind, {3, {2, 1, 0}}, Reducer::Add}, x, backwards, "");
  });
  run();
  EXPECT_THAT(values(forwards), Each(0));
  EXPECT_THAT(values(backwards), ElementsAre(0, 1, 0, 1, 0, 1));
}

TEST_P(Replicas, ReduceInPlaceInsideTheBodiesOfAParallel) {
  const View start = perReplica(Array::of<float>({3, 1}, {0, 1, 2}));
  const View x = machine.zeros(FLOAT, {3, 1000});
  const auto row = [&](int i) -> Builder::Body {
    return [&, i](Builder& b) {
      const View own = x.slice(0, i, i + 1);
      addOne(b, own, own);
      b.collective(sum, own, own, "");
    };
  };
  machine.add([&](Builder& b) {
    b.copy(start.broadcastTo(x.shape()), x, "");
    b.repeat(4, [&](Builder& in) { in.parallel({row(0), row(1), row(2)}, ""); }, "");
  });
  run();
  EXPECT_THAT(values(x), Each((((6 + 1) * 3 + 1) * 3 + 1) * 3));
}

TEST_P(Replicas, StartEachRunFromTheFirstOnesExternals) {
  const Array storage = Array::of<float>({1}, {10});
  const View external = machine.variable(storage, Machine::Kind::External);
  const View total = machine.zeros(FLOAT, {1});
  machine.add([&](Builder& b) {
    addOne(b, external, external);
    b.collective(sum, external, total, "");
  });
  run();
  EXPECT_THAT(values(total), Each(33));
  storage.data<float>()[0] += 9;
  run();
  EXPECT_THAT(values(total), Each(63));
}

TEST_P(Replicas, AllEndWhenOneFailsAndCanRunAgain) {
  const View index = perReplica(Array::of<int>({3, 1}, {0, 1, 2}));
  const View total = machine.zeros(INT32, {1});
  machine.add([&](Builder& b) {
    b.hostCall({}, {index}, {}, "");
    b.collective(sum, index, total, "");
  });
  for (int failing = 0; failing < 3; ++failing) {
    const auto host = [&](std::int64_t, auto in, auto) {
      if (*reinterpret_cast<const int*>(in[0]) == failing) throw std::domain_error("mine");
    };
    EXPECT_THAT([&] { run(host); }, ThrowsMessage<std::domain_error>("mine"));
  }
  run([](auto...) {});
  EXPECT_THAT(values(total), Each(3));
}

TEST_P(Replicas, SayWhenOneMissesACollective) {
  const View index = perReplica(Array::of<int>({3, 1}, {0, 1, 2}));
  const auto reduce = [&](Builder& b) {
    b.collective(sum, index, machine.zeros(INT32, {1}), "sum");
  };
  machine.add([&](Builder& b) { b.switchOn(index, {1}, {[](Builder&) {}, reduce}, ""); });
  EXPECT_THAT([&] { run(); },
              ThrowsMessage<Error>(testing::AllOf(HasSubstr("'sum'"), HasSubstr("its end"))));
}

}  // namespace
}  // namespace abele::test
