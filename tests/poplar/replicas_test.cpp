// Replicated graphs, parallel programs and profiles.

#include <array>
#include <nlohmann/json.hpp>
#include <numeric>
#include <sstream>

#include "core/files.hpp"
#include "support/graph_test.hpp"
#include "support/scratch_folder.hpp"

namespace {

using namespace poplar;
using namespace poplar::program;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

/// Three replicas of two IPUs, on as many threads as the parameter says.
class ReplicatedGraph : public abele::test::GraphTest,
                        public ::testing::WithParamInterface<const char*> {
 public:
  ReplicatedGraph() {
    graph = Graph(Target::createIPUTarget(6, 4, "ipu2"), replication_factor(3));
    index = graph.addReplicationIndexConstant();
    graph.setTileMapping(index, 0);
    t = counting(UNSIGNED_INT, {1});
    graph.createHostRead("t", t);
    graph.createHostWrite("t", t);
  }

  Engine engine() const { return loaded({{"abele.threads", GetParam()}}); }

  static std::vector<unsigned> read(Engine& engine) {
    std::vector<unsigned> values(3);
    engine.readTensor("t", values.data(), values.data() + 3);
    return values;
  }

  Tensor index;
  Tensor t;
};

INSTANTIATE_TEST_SUITE_P(OnThreads, ReplicatedGraph, ::testing::Values("1", "3"));

TEST_P(ReplicatedGraph, GivesEachReplicaItsIndexAndItsPartOfTheTarget) {
  EXPECT_EQ(graph.getReplicationFactor(), 3);
  EXPECT_EQ(graph.getTarget().getNumIPUs(), 2);
  prog.add(Copy(index, t));
  Engine e = engine();
  e.run();
  EXPECT_THAT(read(e), ElementsAre(0, 1, 2));
  unsigned one = 0;
  EXPECT_REFUSED(e.readTensor("t", &one, &one + 1), tensor_io_state_error, "12 bytes");
}

TEST_P(ReplicatedGraph, CopiesBetweenReplicas) {
  prog.add(CrossReplicaCopy(t, t, {{0, 1}, {1, 2}, {2, 0}}));
  Engine e = engine();
  e.writeTensor<unsigned>("t", {10, 11, 12});
  e.run();
  EXPECT_THAT(read(e), ElementsAre(12, 10, 11));
  EXPECT_REFUSED(CrossReplicaCopy(t, t, {{0, 1}, {1, 1}, {2, 0}}), control_program_error,
                 "receive once");
}

TEST_P(ReplicatedGraph, StreamsReplicaByReplicaOrToAllAtOnce) {
  const Tensor pair = counting(INT, {2});
  const auto own = graph.addHostToDeviceFIFO("own", INT, 1);
  const auto all = graph.addHostToDeviceFIFO("all", INT, 1, ReplicatedStreamMode::BROADCAST);
  const auto out = graph.addDeviceToHostFIFO("out", INT, 2);
  prog.add(Repeat(50, Sequence{Copy(own, pair[0]), Copy(all, pair[1]), Copy(pair, out)}));
  std::vector<int> counted(150);
  std::iota(counted.begin(), counted.end(), 0);
  std::vector<int> results(300);
  Engine e = engine();
  e.connectStream("own", counted);
  e.connectStream("all", counted);
  e.connectStream("out", results);
  e.run();
  for (int i = 0; i < 150; ++i) {
    ASSERT_THAT(std::pair(results[2 * i], results[2 * i + 1]), ::testing::Pair(i, i / 3));
  }
  EXPECT_REFUSED(e.connectStream("own", &counted[0], &counted[2]), stream_connection_error,
                 "12 bytes at a time");
  EXPECT_REFUSED(e.connectStreamToCallback("all", 1, [](void*) {}), stream_connection_error,
                 "broadcast");
}

TEST_P(ReplicatedGraph, ConnectsEachReplicaByItself) {
  const auto in = graph.addHostToDeviceFIFO("in", UNSIGNED_INT, 1);
  const RemoteBuffer buffer = graph.addRemoteBuffer("buffer", UNSIGNED_INT, 1);
  prog.add(Sequence{If(index, Copy(in, t), Copy(buffer, t)), Copy(index, buffer)});
  Engine e = engine();
  std::array<unsigned, 3> given{5, 6, 7};
  e.copyToRemoteBuffer(given.data(), "buffer", 0, 0);
  e.connectStream("in", given.data());
  EXPECT_REFUSED(e.run(), application_runtime_error, "each must copy it as often");

  e.copyToRemoteBuffer(given.data(), "buffer", 0, 0);
  e.connectStream("in", 1, &given[2], given.data() + 3);
  EXPECT_REFUSED(e.run(), stream_connection_error, "'in' is not connected");

  e.copyToRemoteBuffer(given.data(), "buffer", 0, 0);
  e.connectStreamToCallback("in", 2, [](void* p) { *static_cast<unsigned*>(p) = 9; });
  e.run();
  EXPECT_THAT(read(e), ElementsAre(5, 7, 9));
  unsigned stored = 0;
  e.copyFromRemoteBuffer("buffer", &stored, 0, 2);
  EXPECT_EQ(stored, 2);
  EXPECT_REFUSED(e.copyFromRemoteBuffer("buffer", &stored, 0, 3), index_error, "no replica 3");
}

TEST_P(ReplicatedGraph, EndsAllWhenOneAborts) {
  prog.add(Switch(index, {{1, Abort("only one")}}));
  prog.add(CrossReplicaCopy(index, t, {{0, 0}, {1, 1}, {2, 2}}));
  EXPECT_REFUSED(engine().run(), application_runtime_error, "only one");
}

class Profiles : public abele::test::GraphTest {
 public:
  Profiles() {
    const Tensor a = counting(FLOAT, {4});
    const Tensor b = counting(FLOAT, {4});
    graph.createHostRead("both", concat(a, b));
    prog.add(Repeat(3, abele::inParallel(
                           {Copy(a[0], a[1], false, "plain"), Copy(b[0], b[1], false, awkward)})));
  }

  const std::string awkward = "a \"quote\"}, \\ and\n</script>";
};

TEST_F(Profiles, TimeStepsOnlyWhenAsked) {
  const auto summary = [&](const OptionFlags& options) {
    Engine engine = loaded(options);
    engine.run();
    engine.run();
    std::ostringstream text;
    engine.printProfileSummary(text);
    return text.str();
  };
  EXPECT_THAT(summary({}), Not(HasSubstr("plain")));
  EXPECT_THAT(summary({{"debug.instrument", "true"}}),
              ContainsRegex(" 6 +[0-9.]+  Copy \"plain\" \\[1\\]"));
}

TEST_F(Profiles, AreWrittenWithTheUsersNamesAsText) {
  const abele::ScratchFolder scratch;
  const std::string folder = scratch / "new/folder";
  const Tensor c = counting(FLOAT, {2});
  graph.createHostRead("c", c);
  prog.add(Copy(c[0], c[1], false, "not UTF-8: \xff"));
  loaded({{"autoReport.all", "true"}, {"autoReport.directory", folder}}).run();

  EXPECT_THAT(abele::readFile(folder + "/profile.txt"), HasSubstr("16 persistent \"input\""));
  const auto trace = nlohmann::json::parse(abele::readFile(folder + "/trace.json"));
  std::map<std::string, std::vector<nlohmann::json>> events;
  for (const auto& event : trace["traceEvents"]) events[event["name"]].push_back(event);
  ASSERT_EQ(events["plain"].size(), 3);
  ASSERT_EQ(events[awkward].size(), 3);
  EXPECT_EQ(events["not UTF-8: \uFFFD"].size(), 1);
  EXPECT_NE(events["plain"][0]["tid"], events[awkward][0]["tid"]);
  EXPECT_LE(events["Repeat"][0]["ts"], events["plain"][0]["ts"]);

  EXPECT_REFUSED(
      loaded({{"autoReport.all", "true"}, {"autoReport.directory", folder + "/trace.json/x"}}),
      invalid_option, "cannot make the folder");
}

}  // namespace
