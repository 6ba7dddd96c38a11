#include <sstream>

#include "poplar/codelets/package.hpp"
#include "poplar/footprint.hpp"
#include "poputil/VertexTemplates.hpp"
#include "support/graph_test.hpp"
#include "support/scratch_folder.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;
using namespace poplar;
using namespace poplar::program;
using ::testing::ElementsAre;
using CompilationError = graph_program_compilation_error;

class Codelets : public test::GraphTest {
 public:
  Codelets() { ::setenv("XDG_CACHE_HOME", folder.path().c_str(), 1); }

  VertexRef add(const std::string& type, ArrayRef<Graph::ConnectionDesc> connections = {}) {
    const VertexRef vertex = graph.addVertex(set, type, connections);
    graph.setTileMapping(vertex, 1);
    return vertex;
  }

  std::vector<fs::path> cached() const {
    return {fs::directory_iterator(folder / "abele/codelets"), fs::directory_iterator()};
  }

  ScratchFolder folder;
  ComputeSet set = graph.addComputeSet("set");
};

/// Its tests share a cache in the build folder, so that the file is compiled once.
class Vertices : public Codelets {
 public:
  Vertices() {
    ::setenv("XDG_CACHE_HOME", TEST_CACHE, 1);
    graph.addCodelets(TEST_SOURCES "/poplar/vertices.codelet");
    prog.add(Execute(set));
  }

  VertexRef affine(const Tensor& in, const Tensor& out) {
    return add("Affine", {{"in", in}, {"out", out}, {"scale", 2}, {"shift", 0.5}});
  }
};

TEST_F(Vertices, SeeAnyViewAsAnAlignedRow) {
  const Tensor in = counting(FLOAT, {2, 3});
  const Tensor out = counting(FLOAT, {10});
  affine(in.transpose().flatten().slice(0, 4), out.slice(0, 8).subSample(2, 0).reverse(0));
  affine(concat(in[1].slice(2, 3), in[0].slice(0, 1)), concat(out.slice(1, 2), out.slice(8, 9)));
  affine(in[1].slice(0, 1), out.slice(3, 4));
  // It writes only the first of its outputs.
  affine(in[0].slice(2, 3), out.slice(5, 8).subSample(2, 0));
  EXPECT_THAT(values(out), ElementsAre(8.5, 10.5, 2.5, 6.5, 6.5, 4.5, 0.5, 7, 0.5, 9));
}

TEST_F(Vertices, ReadTheValuesFromBeforeTheSet) {
  constexpr std::size_t count = 300;
  constexpr std::size_t size = 4 * count;
  const Tensor ring = counting(FLOAT, {size});
  const Tensor twice = concat(ring, ring);
  for (std::size_t i = 0; i < size; i += 4)
    affine(twice.slice(i + 6, i + 10), ring.slice(i, i + 4));
  prog.add(Execute(set));
  const std::vector<double> got = values(ring);
  for (std::size_t i = 0; i < size; ++i) ASSERT_EQ(got[i], (i + 12) % size * 4 + 1.5) << i;
}

TEST_F(Vertices, KeepWhatOtherStepsWroteAroundThem) {
  const Tensor source = counting(FLOAT, {4});
  const Tensor part = graph.clone(source);
  const Tensor copy = graph.clone(source);
  const Tensor result = graph.clone(source);
  affine(copy.slice(2, 4), part.slice(0, 2));
  prog = Sequence(Copy(source, part), Copy(source, copy), Execute(set), Copy(part, result));
  EXPECT_THAT(values(result), ElementsAre(4.5, 6.5, 2, 3));
}

TEST_F(Vertices, KeepTheirStateUntilLoad) {
  const Tensor total = input(INT, {}, {0});
  const VertexRef counter = add("Counter", {{"total", total}});
  graph.setInitialValue(counter["extras"], std::vector{100, 0});
  graph.setInitialValue(counter["extras"][1], 200);
  graph.setInitialValue<int>(counter["table"], {1, 1000});
  graph.setPerfEstimate(counter, 7);
  EXPECT_EQ(graph.getPerfEstimate(counter).cycles, 7);
  EXPECT_EQ(graph.getFieldSize(counter["extras"]), 2);
  prog.add(Repeat(2, Execute(set)));
  graph.createHostRead("total", total);
  Engine engine = loaded();
  for (int load = 0; load < 2; ++load) {
    int got = 0;
    engine.loadAndRun(device);
    engine.readTensor("total", &got, &got + 1);
    EXPECT_EQ(got, 5 + 6 + 7 + 3 * 1300);
  }
}

TEST_F(Vertices, TakeListsAndRunEachWorker) {
  const Tensor rows = counting(INT, {8, 2});
  const Tensor sums = counting(INT, {8});
  const VertexRef vertex = add("lists::Sums", {{"rows", rows}, {"sums", sums}});
  for (std::size_t i = 0; i < 8; ++i) graph.connect(vertex["more"][i], rows[i].slice(0, i % 2));
  graph.setFieldSize(vertex["more"], 8);
  EXPECT_THAT(values(sums), ElementsAre(1, 103, 209, 307, 417, 511, 25, 115));
}

TEST_F(Vertices, AreFoundByAnySpellingOfTheirTemplateArguments) {
  const Tensor halves = input(HALF, {2}, {1.5, 0});
  const Tensor shorts = input(UNSIGNED_SHORT, {2}, {1, 0});
  add(poputil::templateVertex("ns::Generic", HALF, "ns::Op::Negate", true, 3),
      {{"in", halves[0]}, {"out", halves[1]}});
  add(poputil::templateVertex("ns::Generic", UNSIGNED_SHORT, "ns::Op::Add", false, 200),
      {{"in", shorts[0]}, {"out", shorts[1]}});
  EXPECT_THAT(values(halves), ElementsAre(1.5, -3));
  EXPECT_THAT(values(shorts), ElementsAre(1, 201));
  EXPECT_TRUE(graph.hasCodelet("::ns::Generic< uint16_t, ns::Op::Add, false, 200u >"));
  EXPECT_FALSE(graph.hasCodelet("ns::Generic<short,ns::Op::Add,false,200>"));
}

TEST_F(Vertices, HaveHalvesShortVectorsAndPrintf) {
  const Tensor out = counting(FLOAT, {5});
  add("Shorts<float2>", {{"in", input(HALF, {4}, {1, 4, 9, 16})}, {"out", out}});
  ::testing::internal::CaptureStdout();
  const std::vector<double> got = values(out);
  EXPECT_EQ(::testing::internal::GetCapturedStdout(), "4.0 4\n");
  EXPECT_THAT(got, ElementsAre(65505, 2, 4, 6, 8));
}

TEST_F(Vertices, EndTheRunWhenTheyFail) {
  const Tensor value = input(INT, {}, {1});
  add("Check", {{"value", value}});
  EXPECT_REFUSED(values(value), application_runtime_error,
                 "(Check) in compute set 'set': assertion 'value != 1'");
  graph.setInitialValue(value, 2);
  EXPECT_REFUSED(values(value), application_runtime_error, "returned false");
}

TEST_F(Vertices, RefuseBadConnections) {
  const Tensor matrix = counting(FLOAT, {4, 4});
  EXPECT_REFUSED(add("lists::Base"), unknown_vertex_type, "\"Affine\"");
  const VertexRef vertex = graph.addVertex(set, "Affine");
  EXPECT_REFUSED(graph.connect(vertex["x"], matrix), unknown_field, "\"shift\"");
  EXPECT_REFUSED(graph.connect(vertex["in"], matrix), graph_connection_error, "rank 1");
  EXPECT_REFUSED(graph.connect(vertex["in"], counting(INT, {1})), graph_connection_error,
                 "takes float");
  EXPECT_REFUSED(graph.connect(vertex["in"][0], matrix[0]), index_error, "not an entry");
  EXPECT_REFUSED(graph.connect(vertex["out"], matrix[0].slice(0, 1).broadcast(2, 0)),
                 graph_connection_error, "repeats");
  EXPECT_REFUSED(Graph().setTileMapping(vertex, 0), poplar_error, "not made by this graph");
  EXPECT_REFUSED(loaded(), invalid_tile_mapping, "vertex 0 (Affine)");
  graph.setTileMapping(vertex, 0);
  EXPECT_REFUSED(loaded(), graph_connection_error,
                 "'in' of vertex 0 (Affine) in compute set 'set' is not connected");
  graph.connect(vertex["in"], matrix[0]);
  graph.connect(vertex["out"], matrix.transpose()[1]);
  graph.connect(vertex["shift"], 1);
  affine(matrix[0], matrix.transpose()[2]);
  loaded();
  affine(matrix[0], matrix[3].slice(2, 4));
  EXPECT_REFUSED(loaded(), graph_connection_error,
                 "element 14 of 'input' is connected to two outputs: one of vertex 1");
  graph.connect(vertex["shift"], 2);
  EXPECT_REFUSED(loaded(), graph_connection_error, "connected twice");
}

constexpr std::string_view smallSource = R"(
#include "value.h"
extern "C" int helper();
struct Set : poplar::Vertex {
  poplar::Output<int> out;
  void compute() { out = VALUE + EXTRA + helper(); }
};)";

TEST_F(Codelets, AreCachedByContentAndOutliveTheirSourcesInAPackage) {
  fs::create_directories(folder / "src/a b; c");
  const std::string source = folder.write("src/set.cpp", smallSource);
  const std::string helper = folder.write("src/helper.c", "int helper(void) { return 100; }");
  folder.write("src/a b; c/value.h", "#define VALUE 20");
  const std::string flags = "-O1 -D EXTRA=3 -I '" + folder / "src/a b; c" + "'";
  Graph().addCodelets({source, helper}, flags);
  const fs::path entry = cached().at(0);

  codelets::Sources sources{{{source}, {helper, true}}};
  sources.addFlags(flags);
  const std::string package = folder.write("set.gp", pack(codelets::Workshop(6), sources));
  const auto written = fs::last_write_time(entry);
  EXPECT_TRUE(Graph().addCodelets(package));
  EXPECT_EQ(fs::last_write_time(entry), written);
  EXPECT_EQ(cached().size(), 1);

  fs::resize_file(entry, fs::file_size(entry) / 2);
  Graph other;
  EXPECT_TRUE(other.addCodelets(package));
  EXPECT_FALSE(other.addCodelets({source, helper}, flags));

  folder.write("src/a b; c/value.h", "#define VALUE 40");
  EXPECT_TRUE(other.addCodelets({source, helper}, flags));
  EXPECT_REFUSED(other.addVertex(other.addComputeSet(), "Set"), unknown_vertex_type, "two calls");

  fs::remove_all(folder / "src");
  graph.addCodelets(package);
  const Tensor out = input(INT, {}, {0});
  add("Set", {{"out", out}});
  prog.add(Execute(set));
  EXPECT_THAT(values(out), ElementsAre(123));
}

TEST_F(Codelets, RefuseDamagedPackages) {
  const auto sealed = [](const std::string& records) {
    return records + "end 32\n" + codelets::digestOf(records) + "\n";
  };
  const auto open = [&](const std::string& bytes) {
    return unpack(codelets::Workshop(6), folder.write("x.gp", bytes));
  };
  // Format 1, which every release must read.
  const std::string good =
      sealed("ABELE-GP 1\nflag 3\n-DA\nc++ 5\na.cpp\nfile 5\na.cpp\ntext 2\n;\n\n");
  EXPECT_THAT(open(good).flags, ElementsAre("-DA"));
  EXPECT_EQ(codelets::digestOf(""), "99aa06d3014798d86001c324468d497f");
  for (std::size_t i = 0; i < good.size(); ++i) {
    EXPECT_THROW(open(good.substr(0, i)), CompilationError) << i;
    EXPECT_THROW(open(std::string(good).replace(i, 1, "7" + std::string(good[i] == '7', '7'))),
                 CompilationError)
        << i;
  }
  EXPECT_REFUSED(open(sealed("ABELE-GP 2\n")), CompilationError, "has format 2");
  EXPECT_REFUSED(open(sealed("ABELE-GP 1\nfile 4\n../a\ntext 0\n\n")), CompilationError,
                 "leads out");
  EXPECT_REFUSED(graph.addCodelets(folder.write("ipu.gp", "ELF")), CompilationError,
                 "not made by Abele's popc");
}

TEST_F(Codelets, ReportWhatCannotBeCompiled) {
  const auto compile = [&](const std::string& text, const std::string& flags = "") {
    std::stringstream source(text);
    graph.addCodelets(source, flags);
  };
  EXPECT_REFUSED(compile("\nint x = nowhere;"), CompilationError, "stream.cpp:2:9: error");
  EXPECT_REFUSED(compile("void f() { asm(\"f32v2add $a0:1, $a2:3, $a4:5\"); }"), CompilationError,
                 "has IPU assembly");
  EXPECT_REFUSED(graph.addCodelets("fast.S"), CompilationError, "'fast.S' is IPU assembly");
  EXPECT_REFUSED(graph.addCodelets(folder / "absent.cpp"), CompilationError, "absent.cpp");
  EXPECT_REFUSED(compile("", "--emit-llvm"), CompilationError, "'--emit-llvm' is not supported");
  EXPECT_REFUSED(compile("", "-I 'open"), CompilationError, "do not close");
}

TEST_F(Codelets, FootprintsSweepColumnsAsOneRun) {
  const Tensor matrix = graph.addVariable(FLOAT, {1'000'000, 8});
  Footprint footprint;
  for (std::size_t i = 0; i < 8; ++i) footprint.add(viewOf(matrix.slice(i, i + 1, 1)).pieces()[0]);
  std::vector<std::int64_t> ends;
  std::move(footprint).sweep([&](const ElementRun& run) { ends.push_back(run.end); });
  EXPECT_THAT(ends, ElementsAre(8'000'000));
}

TEST_F(Codelets, MappingAPartTwiceDoesNotMapTheRest) {
  const Tensor matrix = graph.addVariable(FLOAT, {4, 2}, "matrix");
  graph.setTileMapping(matrix.transpose()[0], 0);
  graph.setTileMapping(matrix.transpose()[0], 1);
  EXPECT_REFUSED(loaded(), invalid_tile_mapping, "'matrix'");
  graph.setTileMapping(matrix.transpose()[1], 1);
  EXPECT_NO_THROW(loaded());
}

TEST_F(Vertices, AreStoredWithTheirExecutable) {
  const Tensor out = counting(FLOAT, {3});
  const Tensor total = counting(INT, {});
  affine(counting(FLOAT, {3}).reverse(0), out);
  add("Check", {{"value", total}});
  const VertexRef counter = add("Counter", {{"total", total}, {"step", 2}});
  graph.setFieldSize(counter["extras"], 0);
  graph.createHostRead("out", out);
  std::stringstream stream;
  compileGraph(graph, {prog, Repeat(2, prog)}).serialize(stream);

  // An empty cache, so the code comes from the stream, and is loaded at another address.
  ::setenv("XDG_CACHE_HOME", folder.path().c_str(), 1);
  Engine engine(Executable::deserialize(stream));
  EXPECT_EQ(cached().size(), 1);
  engine.loadAndRun(device);
  std::vector<float> got(3);
  engine.readTensor("out", got.data(), got.data() + 3);
  EXPECT_THAT(got, ElementsAre(4.5, 2.5, 0.5));
  EXPECT_REFUSED(engine.run(1), application_runtime_error, "vertex 1 (Check) in compute set 'set'");
}

}  // namespace
}  // namespace abele
