#include "gcl/Collectives.hpp"
#include "poputil/exceptions.hpp"
#include "support/graph_test.hpp"

namespace {

using namespace gcl;
using namespace poplar;
using enum CollectiveOperator;
using poputil::poplibs_error;
using ::testing::Each;
using ::testing::ElementsAre;

class Collectives : public abele::test::GraphTest {
 public:
  Collectives() { graph = Graph(Target::createIPUTarget(4, 2, "ipu2"), replication_factor(4)); }

  /// Gives each of the four replicas its quarter of the values.
  Tensor given(const Type& type, const abele::Shape& shape, const std::vector<double>& values) {
    Tensor tensor = counting(type, shape);
    const std::string handle = std::to_string(writes_.size());
    graph.createHostWrite(handle, tensor);
    writes_[handle] = abele::Array::of({std::ssize(values)}, values).as(type.dataType());
    return tensor;
  }

  /// Each replica's in turn.
  std::vector<double> all(const Tensor& tensor) {
    const std::string handle = std::to_string(reads_++);
    graph.createHostRead(handle, tensor);
    Engine engine = loaded();
    for (const auto& [name, values] : writes_) {
      engine.writeTensor(name, values.bytes(), values.bytes() + values.byteSize());
    }
    engine.run();
    const abele::Array values(tensor.elementType().dataType(), {4, abele::viewOf(tensor).size()});
    engine.readTensor(handle, values.bytes(), values.bytes() + values.byteSize());
    return values.toVector<double>();
  }

 private:
  std::map<std::string, abele::Array> writes_;
  int reads_ = 0;
};

TEST_F(Collectives, ReduceWithEachOperator) {
  const Tensor x = given(FLOAT, {}, {1, -2, 3, 8});
  for (const auto& [op, expected] :
       {std::pair{ADD, 10.}, {MEAN, 2.5}, {MUL, -48}, {MIN, -2}, {MAX, 8}, {SQUARE_ADD, 78}}) {
    EXPECT_THAT(all(allReduceCrossReplica(graph, x, op, prog, "name")), Each(expected));
  }
  EXPECT_THAT(all(allReduceCrossReplica(graph, x, LOCAL, prog)), ElementsAre(1, -2, 3, 8));
  const Tensor flags = given(BOOL, {}, {1, 0, 1, 1});
  EXPECT_THAT(all(allReduceCrossReplica(graph, flags, LOGICAL_AND, prog)), Each(0));
  EXPECT_THAT(all(allReduceCrossReplica(graph, flags, LOGICAL_OR, prog)), Each(1));
}

TEST_F(Collectives, CombineHalvesInFloat) {
  const Tensor x = given(HALF, {}, {60000, 60000, 60000, 60000});
  EXPECT_THAT(all(allReduceCrossReplica(graph, x, MEAN, prog)), Each(60000));
}

TEST_F(Collectives, ReduceAViewInPlaceWithinGroups) {
  const Tensor x = given(INT, {2, 2}, {1, 2, 3, 4, 10, 20, 30, 40, 0, 0, 1, 0, 0, 5, 0, 0});
  allReduceInPlaceCrossReplica(graph, x.transpose(), ADD, prog, {CommGroupType::CONSECUTIVE, 2});
  EXPECT_THAT(all(x), ElementsAre(11, 22, 33, 44, 11, 22, 33, 44, 0, 5, 1, 0, 0, 5, 1, 0));
}

TEST_F(Collectives, ScatterPaddedParts) {
  const Tensor x = given(FLOAT, {3}, {1, 2, 3, 10, 20, 30, 100, 200, 300, 0, 0, 7});
  EXPECT_THAT(all(reduceScatterCrossReplica(graph, x, ADD, prog)), ElementsAre(111, 222, 340, 0));
  EXPECT_THAT(all(reduceScatterCrossReplica(graph, x, ADD, prog, {CommGroupType::ORTHOGONAL, 2})),
              ElementsAre(101, 202, 10, 20, 303, 0, 37, 0));
}

TEST_F(Collectives, GatherAndBroadcastWithinGroups) {
  const Tensor x = given(INT, {1}, {5, 6, 7, 8});
  const Tensor gathered = allGatherCrossReplica(graph, x, prog, {CommGroupType::ORTHOGONAL, 2});
  EXPECT_THAT(gathered.shape(), ElementsAre(2, 1));
  EXPECT_THAT(all(gathered), ElementsAre(5, 7, 6, 8, 5, 7, 6, 8));
  EXPECT_THAT(all(broadcastCrossReplica(graph, x, prog, {CommGroupType::CONSECUTIVE, 2}, 1)),
              ElementsAre(6, 6, 8, 8));
}

TEST_F(Collectives, RefuseWhatHasNoMeaning) {
  const Tensor x = counting(INT, {2, 2});
  EXPECT_REFUSED(allGatherCrossReplica(graph, x, prog, {CommGroupType::CONSECUTIVE, 3}),
                 poplibs_error, "4 replicas cannot form groups of 3");
  EXPECT_REFUSED(allReduceCrossReplica(graph, x, MEAN, prog), poplibs_error, "MEAN takes floats");
  EXPECT_REFUSED(allReduceCrossReplica(graph, x, LOGICAL_OR, prog), poplibs_error, "take bool");
  EXPECT_REFUSED(reduceScatterCrossReplica(graph, x, ADD, prog), poplibs_error, "rank 1");
  EXPECT_REFUSED(broadcastCrossReplica(graph, x, prog, {}, 4), poplibs_error, "no member 4");
}

}  // namespace
