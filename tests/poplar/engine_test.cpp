#include <sstream>

#include "poplar/CycleCount.hpp"
#include "support/graph_test.hpp"

namespace {

using namespace poplar;
using namespace poplar::program;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class ProgramTest : public abele::test::GraphTest {
 public:
  /// Moves the elements one place towards the front, so that a tensor can count runs.
  static Program rotate(const Tensor& t) {
    return Copy(concat(t.slice(1, t.dim(0)), t.slice(0, 1)), t);
  }

  std::string printed(const Program& print) {
    prog = Sequence(print);
    std::ostringstream text;
    Engine engine = loaded();
    engine.setPrintTensorStream(text);
    engine.run();
    return text.str();
  }
};
using EngineTest = ProgramTest;

TEST_F(ProgramTest, CopyReadsAllBeforeItWrites) {
  const Tensor t = counting(FLOAT, {2, 2});
  const Tensor row = counting(FLOAT, {4});
  prog.add(Copy(t.transpose(), t));
  prog.add(Copy(row.slice(0, 3), row.slice(1, 4)));
  EXPECT_THAT(values(t), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(values(row), ElementsAre(0, 0, 1, 2));
}

TEST_F(ProgramTest, RefusesIllFormedPrograms) {
  const Tensor t = counting(FLOAT, {4});
  EXPECT_REFUSED(Copy(t, t.slice(0, 3)), control_program_error, "3 elements of float");
  EXPECT_REFUSED(Copy(t, t.reinterpret(INT), false, "mine"), control_program_error, "mine");
  EXPECT_REFUSED(Copy(t[0], graph.addConstant(FLOAT, {}, 1)), control_program_error, "constant");
  EXPECT_REFUSED(If(t, prog, prog), control_program_error, "one element");
  EXPECT_REFUSED(Switch(t[0], prog), control_program_error, "integer");
  EXPECT_REFUSED(Engine(Graph(), Copy(t, t)), poplar_error, "another graph");
}

TEST_F(ProgramTest, AddTakesASnapshot) {
  const Tensor t = counting(INT, {9});
  Sequence inner{rotate(t)};
  prog.add(inner);
  inner.add(rotate(t));
  const std::vector<Program> sliced{inner};
  prog.add(sliced[0]);
  prog.add(prog);
  EXPECT_THAT(values(t[0]), ElementsAre(6));
}

TEST_F(ProgramTest, LongAndDeepSequencesDoNotOverflowTheStack) {
  int emitted = 0;
  Sequence step;
  abele::append(step, [&](abele::program::Builder&) { ++emitted; });
  for (int i = 0; i < 100000; ++i) {
    prog.add(step);
    prog = Sequence{step, prog};
  }
  loaded();
  EXPECT_EQ(emitted, 200000);
}

TEST_F(ProgramTest, RepeatsAndCalls) {
  const Tensor t = counting(INT, {9});
  const Function function = graph.addFunction(rotate(t));
  prog = {Repeat(3, Repeat(2, Call(function))), Repeat(0, Call(function)), Block(Call(function)),
          Sync(SyncType::INTERNAL)};
  EXPECT_THAT(values(t[0]), ElementsAre(7));
}

TEST_F(ProgramTest, LoopsRunTheConditionBeforeEachTest) {
  const Tensor flags = input(FLOAT, {5}, {0, 0.5, 2, 0, 1});
  const Tensor count = counting(INT, {9});
  prog.add(RepeatWhileTrue(rotate(flags), flags[0], rotate(count)));
  EXPECT_THAT(values(count[0]), ElementsAre(2));
  prog.add(RepeatWhileFalse(Sequence(), flags[0], Sequence{rotate(flags), rotate(count)}));
  EXPECT_THAT(values(count[0]), ElementsAre(3));
}

TEST_F(ProgramTest, BranchesChooseOneBody) {
  const Tensor control = input(UNSIGNED_INT, {3}, {0, 4294967295, 5});
  const Tensor marks = counting(INT, {4});
  const Tensor out = input(INT, {5}, {9, 9, 9, 9, 9});
  const auto mark = [&](int value, int place) { return Copy(marks[value], out[place]); };
  for (int i = 0; i < 2; ++i) prog.add(If(control[i], mark(1, i), mark(0, i)));
  for (int i = 0; i < 3; ++i) {
    prog.add(Switch(control[i], {{0, mark(1, 2 + i)}}, mark(3, 2 + i)).add(-1, mark(2, 2 + i)));
  }
  EXPECT_THAT(values(out), ElementsAre(0, 1, 1, 2, 3));

  prog.add(Switch::switchWithBoundsChecking(control[2], {{0, Sequence()}}));
  EXPECT_REFUSED(loaded().run(), application_runtime_error, "no case matches: 5");
}

TEST_F(ProgramTest, SwitchesNeedNoDefault) {
  const Tensor t = input(INT, {3}, {0, 7, 9});
  const Copy first(t[1], t[2]);
  prog = {Switch(t[0], {{0, first}}), Switch::switchWithUnreachableDefault(t[2]).add(7, rotate(t))};
  EXPECT_THAT(values(t), ElementsAre(7, 7, 0));
}

TEST_F(ProgramTest, WriteUndefKeepsWhatIsWrittenAfterIt) {
  const Tensor from = counting(INT, {2});
  const Tensor t = graph.clone(from);
  prog = {WriteUndef(t), Copy(from[1], t[0]), Copy(from[0], t[1])};
  EXPECT_THAT(values(t), ElementsAre(1, 0));
}

TEST_F(ProgramTest, AbortsEndTheRunAndLeaveTheEngineUsable) {
  const Tensor flags = input(BOOL, {2}, {0, 1});
  prog = {rotate(flags), AbortOnCondition(flags[0], "odd run", "check")};
  Engine engine = loaded();
  EXPECT_REFUSED(engine.run(), application_runtime_error, "check: odd run");
  EXPECT_NO_THROW(engine.run());
}

TEST_F(ProgramTest, PrintsTensors) {
  EXPECT_EQ(printed(PrintTensor("v", input(FLOAT, {2}, {1, 1.5}))), "v: [1.0000000 1.5000000]\n");
  EXPECT_EQ(printed(PrintTensor("t", input(INT, {3}, {6, 9, 12}))), "t: [ 6  9 12]\n");
  EXPECT_EQ(printed(PrintTensor(input(HALF, {}, {2048 * 16}))), "32768.0000000\n");
  EXPECT_EQ(printed(PrintTensor("m", counting(INT, {2, 2, 2}))),
            "m: [[[0 1]\n     [2 3]]\n\n    [[4 5]\n     [6 7]]]\n");
  EXPECT_EQ(printed(PrintTensor("", counting(INT, {3, 4}), PrintTensorFmt(5, 1))),
            "[[ 0 ...  3]\n ...\n [ 8 ... 11]]\n");
  EXPECT_EQ(printed(PrintTensor("", counting(INT, {5}), PrintTensorFmt(0, 0, 7))),
            "[0 1 2\n 3 4]\n");
  const PrintTensorFmt listed(0, 0, 0, 3, PrintTensorFmt::FloatFormat::Auto, ',', '{', '}');
  EXPECT_EQ(printed(PrintTensor("", input(FLOAT, {2}, {1, 5000}), listed)),
            "{1.00e+00,5.00e+03}\n");
}

TEST_F(ProgramTest, CycleCountLiesBetweenTheStampsAroundIt) {
  const Tensor t = counting(INT, {2});
  Sequence timed{rotate(t)};
  const Tensor count = cycleCount(graph, timed, 0);
  const Tensor before = cycleStamp(graph, prog, 0);
  prog.add(timed);
  const Tensor after = cycleStamp(graph, prog, 0);
  const auto words = result(concat({before, count, after})).toVector<std::uint64_t>();
  const auto cycles = [&](int i) { return words[2 * i] | words[2 * i + 1] << 32; };
  EXPECT_GT(cycles(0), 0);
  EXPECT_LE(cycles(0) + cycles(1), cycles(2));
  EXPECT_THAT(values(t), ElementsAre(1, 0));
}

TEST_F(EngineTest, VariablesPersistUntilTheNextLoad) {
  const Tensor t = counting(INT, {3});
  graph.createHostRead("t", t);
  graph.createHostWrite("t", t.reverse(0));
  Engine engine(compileGraph(graph, {Sequence(), rotate(t)}), {{"abele.threads", "1"}});
  std::vector<int> host{7, 8, 9};
  const auto read = [&] {
    engine.readTensor("t", host.data(), host.data() + 3);
    return host;
  };
  EXPECT_REFUSED(engine.run(), application_runtime_error, "load");
  engine.load(device);
  engine.writeTensor<int>("t", host);
  engine.run(1);
  engine.run(0);
  EXPECT_THAT(read(), ElementsAre(8, 7, 9));
  engine.loadAndRun(device, 1);
  EXPECT_THAT(read(), ElementsAre(1, 2, 0));

  EXPECT_REFUSED(engine.run(2), application_runtime_error, "no program 2");
  EXPECT_REFUSED(engine.readTensor("u", &host[0], &host[1]), tensor_io_state_error, "'u'");
  EXPECT_REFUSED(engine.readTensor("t", &host[0], &host[1]), tensor_io_state_error, "12 bytes");
  std::ostringstream summary;
  engine.printProfileSummary(summary, {{"showVarStorage", "true"}});
  EXPECT_THAT(summary.str(), HasSubstr("12 persistent \"input\""));
  EXPECT_THAT(summary.str(), HasSubstr("Program 1: 2 runs"));
}

TEST_F(EngineTest, StreamsUsePointersRingsAndCallbacks) {
  const Tensor t = counting(INT, {2});
  const DataStream in = graph.addHostToDeviceFIFO("in", INT, 2);
  const DataStream out = graph.addDeviceToHostFIFO("out", INT, 2);
  prog.add(Repeat(3, Sequence{Copy(in, t), Copy(t.reverse(0), out)}));
  Engine engine = loaded();
  EXPECT_REFUSED(engine.run(), stream_connection_error, "'in' is not connected");

  std::vector<int> source{1, 2, 3, 4};
  std::vector<int> sink(6);
  engine.connectStream("in", source);
  // Nothing is taken from "in" by a run that cannot finish.
  EXPECT_REFUSED(engine.run(), stream_connection_error, "'out' is not connected");
  engine.connectStream("out", sink.data(), sink.data() + 6);
  engine.run();
  EXPECT_THAT(sink, ElementsAre(2, 1, 4, 3, 2, 1));

  std::vector<int> firsts;
  engine.connectStream("in", source.data() + 2);
  engine.connectStreamToCallback("out", [&](void* p) { firsts.push_back(*static_cast<int*>(p)); });
  engine.run();
  EXPECT_THAT(firsts, ElementsAre(4, 4, 4));

  struct Counter : StreamCallback {
    void fetch(void* p) override { std::fill_n(static_cast<int*>(p), 2, next); }
    void complete() override { ++next; }
    int next = 0;
  };
  engine.connectStreamToCallback("in", std::make_unique<Counter>());
  engine.run();
  EXPECT_THAT(firsts, ElementsAre(4, 4, 4, 0, 1, 2));

  EXPECT_REFUSED(engine.connectStream("in", &sink[0], &sink[3]), stream_connection_error, "12");
  EXPECT_REFUSED(engine.connectStream("no", sink), stream_connection_error, "'no'");
  EXPECT_REFUSED(Copy(out, t), control_program_error, "goes to the host");
  EXPECT_REFUSED(graph.addDeviceToHostFIFO("in", INT, 1), graph_object_creation_error, "'in'");
  EXPECT_REFUSED(Engine(graph, Copy(Graph().addHostToDeviceFIFO("in", INT, 1), t[0])),
                 control_program_error, "another graph");
}

TEST_F(EngineTest, RemoteBuffersMoveRows) {
  const RemoteBuffer buffer = graph.addRemoteBuffer("buffer", INT, 2, 3);
  const Tensor rows = input(UNSIGNED_INT, {3}, {2, 1, 3});
  const Tensor t = counting(INT, {2, 2});
  Engine engine(graph, {Sequence{Copy(t, buffer, rows.slice(0, 2)), Copy(buffer, t[0]),
                                 Copy(t[0], buffer, rows[1])},
                        Copy(buffer, t[0], rows[2])});
  std::vector<int> host{8, 9, 0, 0};
  engine.copyToRemoteBuffer(host.data(), "buffer", 0);
  engine.loadAndRun(device);
  engine.copyFromRemoteBuffer("buffer", &host[0], 2);
  engine.copyFromRemoteBuffer("buffer", &host[2], 1);
  EXPECT_THAT(host, ElementsAre(0, 1, 8, 9));
  EXPECT_REFUSED(engine.run(1), application_runtime_error, "no row 3");
}

TEST_F(EngineTest, CallsHostFunctions) {
  const Tensor t = input(INT, {2}, {3, 4});
  const HostFunction product = graph.addHostFunction("product", {{INT, 2}}, {{INT, 1}});
  prog.add(Repeat(2, Call(product, {t}, {t[0]})));
  graph.createHostRead("first", t[0]);
  Engine engine = loaded();
  engine.connectHostFunction("product", 0, [](ArrayRef<const void*> in, ArrayRef<void*> out) {
    const auto* factors = static_cast<const int*>(in[0]);
    *static_cast<int*>(out[0]) = factors[0] * factors[1];
  });
  engine.run();
  int first = 0;
  engine.readTensor("first", &first, &first + 1);
  EXPECT_EQ(first, 48);
  EXPECT_REFUSED(Call(product, {t}, {t}), control_program_error, "2 elements");
}

TEST_F(EngineTest, ChecksOptions) {
  EXPECT_NO_THROW(loaded({{"debug.instrument", "true"}, {"abele.optimise", "false"}}));
  EXPECT_REFUSED(loaded({{"abele.thread", "1"}}), invalid_option, "'abele.thread'");
  EXPECT_REFUSED(loaded({{"abele.threads", "2x"}}), invalid_option, "'2x'");
  EXPECT_REFUSED(loaded({{"abele.optimise", "no"}}), invalid_option, "'no'");
  EXPECT_REFUSED(loaded({{"prng.enableStochasticRounding", "on"}}), invalid_option, "prng");
}

}  // namespace
