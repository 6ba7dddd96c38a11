#include <sstream>

#include "poplar/CycleCount.hpp"
#include "support/graph_test.hpp"

namespace abele {
namespace {

using namespace poplar;
using namespace poplar::program;
using ::testing::ElementsAre;

class StoredExecutable : public test::GraphTest {
 public:
  std::string stored() {
    std::ostringstream stream;
    compileGraph(graph, {prog, ErrorProgram("bad", x[0])}).serialize(stream);
    return stream.str();
  }

  static Executable restored(const std::string& bytes) {
    std::istringstream stream(bytes);
    return Executable::deserialize(stream);
  }

  Tensor x = counting(INT, {4});
};

TEST_F(StoredExecutable, KeepsValuesControlFlowAndAllThatTheHostReaches) {
  const RemoteBuffer buffer = graph.addRemoteBuffer("rows", INT, 2, 3);
  const HostFunction twice = graph.addHostFunction("twice", {{INT, 1}}, {{INT, 1}});
  prog.add(Copy(graph.addHostToDeviceFIFO("in", INT, 1), x[0]));
  prog.add(Repeat(3, Call(twice, {x[0]}, {x[0]})));
  prog.add(If(x[1], Copy(x.slice(0, 2), buffer, x[2]), Abort("never")));
  prog.add(PrintTensor("x", x, PrintTensorFmt(1000, 3, 75, 8, {}, ',')));
  prog.add(Copy(x[0], graph.addDeviceToHostFIFO("out", INT, 1)));
  cycleCount(graph, prog, 0);
  graph.createHostWrite("last", x[3]);
  graph.createHostRead("x", concat(x.slice(3, 4), x.slice(0, 2).reverse(0)));

  std::istringstream stream(stored() + "more");
  Engine engine(Executable::deserialize(stream));
  std::string rest;
  stream >> rest;
  EXPECT_EQ(rest, "more");

  int in = 5;
  int out = 0;
  std::ostringstream printed;
  engine.load(device);
  EXPECT_REFUSED(engine.run(), stream_connection_error, "'in' is not connected");
  engine.connectStream("in", &in);
  engine.connectStream("out", &out);
  engine.connectHostFunction("twice", 0, [](ArrayRef<const void*> from, ArrayRef<void*> to) {
    *static_cast<int*>(to[0]) = 2 * *static_cast<const int*>(from[0]);
  });
  engine.setPrintStream(printed);
  engine.writeTensor("last", &in, &in + 1);
  engine.run();

  std::vector<int> got(3);
  engine.readTensor("x", got.data(), got.data() + 3);
  EXPECT_THAT(got, ElementsAre(5, 1, 40));
  engine.copyFromRemoteBuffer("rows", got.data(), 2);
  EXPECT_THAT(got, ElementsAre(40, 1, 40));
  EXPECT_EQ(out, 40);
  EXPECT_EQ(printed.str(), "x: [40, 1, 2, 5]\n");
  EXPECT_REFUSED(engine.run(1), application_runtime_error, "bad: 40");
}

TEST_F(StoredExecutable, IsTheSameWhenStoredAgain) {
  prog.add(Switch(x[0], {{1, Copy(x.reverse(0), x)}}));
  graph.createHostRead("x", x);
  const std::string bytes = stored();
  std::ostringstream again;
  restored(bytes).serialize(again);
  EXPECT_EQ(again.str(), bytes);
}

TEST_F(StoredExecutable, IsRefusedIfDamagedOrFromAnotherBuild) {
  const std::string bytes = stored();
  const auto withChangeAt = [&](std::size_t at) {
    std::string changed = bytes;
    changed[at] ^= 1;
    return changed;
  };
  EXPECT_REFUSED(restored(""), poplar_error, "no executable of Abele's");
  EXPECT_REFUSED(restored(bytes.substr(0, bytes.size() - 1)), poplar_error, "cut short");
  EXPECT_REFUSED(restored(withChangeAt(bytes.size() / 2)), poplar_error, "damaged");
  EXPECT_REFUSED(restored(withChangeAt(bytes.find('+') + 1)), poplar_error, "is from Abele");
  std::ostringstream stream;
  EXPECT_REFUSED(Executable().serialize(stream), poplar_error, "empty");
}

}  // namespace
}  // namespace abele
