#include "support/graph_test.hpp"

#include <unordered_set>

#include "poplar/DeviceManager.hpp"
#include "poplar/IPUModel.hpp"
#include "support/random.hpp"

namespace {

using namespace poplar;
using abele::Array;
using abele::test::Random;
using ::testing::ElementsAre;
using Mapping = Graph::TileToTensorMapping;

using TensorTest = abele::test::GraphTest;
using GraphTest = abele::test::GraphTest;
using TileMappingTest = abele::test::GraphTest;

TEST(TypeTest, HasTheNamesOfCxx) {
  EXPECT_EQ("a " + UNSIGNED_SHORT.toString(), "a unsigned short");
  EXPECT_EQ(equivalent_device_type<char>().value, CHAR);
  EXPECT_EQ(equivalent_device_type<signed char>().value, SIGNED_CHAR);
  EXPECT_EQ(equivalent_device_type<const std::uint64_t>().value, UNSIGNED_LONGLONG);
  EXPECT_EQ((std::unordered_set{CHAR, SIGNED_CHAR, CHAR}).size(), 2);
}

TEST(DeviceTest, OffersHardwareAndModelsOfTheSizeAskedFor) {
  const auto devices = DeviceManager::createDeviceManager().getDevices(TargetType::IPU, 2);
  ASSERT_EQ(devices.size(), 1);
  EXPECT_TRUE(devices[0].attach());
  EXPECT_EQ(devices[0].getTarget().getNumTiles(), 2944);
  EXPECT_EQ(devices[0].createVirtualDevice(5).getTarget().getNumTiles(), 10);

  IPUModel model;
  model.tilesPerIPU = 16;
  const Target target = model.createDevice().getTarget();
  EXPECT_EQ(target.getTargetType(), TargetType::IPU_MODEL);
  EXPECT_EQ(target.getNumTiles(), 16);
  EXPECT_EQ(target.getNumWorkerContexts(), 6);
  EXPECT_EQ(target.getVectorWidth(HALF), 4);
  EXPECT_REFUSED(IPUModel("ipu9"), poplar_error, "ipu9");
}

TEST(DeviceTest, ConvertsHalves) {
  const std::vector<float> values{1, -2.5, 65504};
  std::vector<std::uint16_t> bits(3);
  copyFloatToDeviceHalf(Target(), values.data(), bits.data(), 3);
  EXPECT_THAT(bits, ElementsAre(0x3c00, 0xc100, 0x7bff));
  std::vector<double> back(3);
  copyDeviceHalfToDouble(Target(), bits.data(), back.data(), 3);
  EXPECT_THAT(back, ElementsAre(1, -2.5, 65504));
}

TEST_F(TensorTest, ViewsPickTheRightElements) {
  const Tensor t = counting(INT, {2, 3});
  EXPECT_THAT(values(t[1]), ElementsAre(3, 4, 5));
  EXPECT_THAT(values(t.index({1, 2})), ElementsAre(5));
  EXPECT_THAT(values(t.slice(1, 3, 1)), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(values(t.slice({0, 1}, 1)), ElementsAre(0, 3));
  EXPECT_THAT(values(t.slice({1, 0}, {2, 2})), ElementsAre(3, 4));
  EXPECT_THAT(values(t.transpose().flatten()), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(values(t.reverse(1)), ElementsAre(2, 1, 0, 5, 4, 3));
  EXPECT_THAT(values(t.subSample(2, 1)), ElementsAre(0, 2, 3, 5));
  EXPECT_THAT(values(t[0].broadcast(2, 0)), ElementsAre(0, 1, 2, 0, 1, 2));
  EXPECT_THAT(values(t[0].upsample(2, 0)), ElementsAre(0, 0, 1, 1, 2, 2));
  EXPECT_THAT(values(concat(t.slice(2, 3, 1), t, 1)), ElementsAre(2, 0, 1, 2, 5, 3, 4, 5));
  EXPECT_THAT(values(append(t, t[0])), ElementsAre(0, 1, 2, 3, 4, 5, 0, 1, 2));
  const Mapping lists{{{4, 6}, {0, 1}}};
  EXPECT_THAT(values(t.flatten().slices(lists)[0]), ElementsAre(4, 5, 0));
  EXPECT_THAT(values(input(FLOAT, {}, {1}).reinterpret(INT)), ElementsAre(0x3f800000));
}

TEST_F(TensorTest, ViewsHaveTheRightShapes) {
  const Tensor t = graph.addVariable(CHAR, {2, 3, 4, 5});
  EXPECT_THAT(t.dimShuffle({3, 0, 2, 1}).shape(), ElementsAre(5, 2, 4, 3));
  EXPECT_THAT(t.dimShufflePartial({0, 3}, {1, 2}).shape(), ElementsAre(3, 2, 5, 4));
  EXPECT_THAT(t.dimRoll(2).shape(), ElementsAre(4, 2, 3, 5));
  EXPECT_THAT(t.dimRoll(0, 2).shape(), ElementsAre(3, 4, 2, 5));
  EXPECT_THAT(t.flatten(1, 3).shape(), ElementsAre(2, 12, 5));
  EXPECT_THAT(t.reshapePartial(2, 3, {2, 2}).shape(), ElementsAre(2, 3, 2, 2, 5));
  EXPECT_THAT(t.expand({4, 0, 0, 2}).shape(), ElementsAre(1, 1, 2, 3, 1, 4, 5, 1));
  EXPECT_EQ(t.expand({0, 2}).squeeze({0, 3}), t);
  EXPECT_EQ(t.slice(1, 1, 2).numElements(), 0);
  EXPECT_EQ(t[0].elementType(), CHAR);
  EXPECT_EQ(t[0].shapeToString(), "{3,4,5}");
}

TEST_F(TensorTest, KnowsWhatItAliases) {
  const Tensor t = graph.addVariable(FLOAT, {4, 6});
  EXPECT_TRUE(t.slice(1, 3).isContiguous());
  EXPECT_FALSE(t.transpose().isContiguous());
  EXPECT_TRUE(t.transpose().isParallelWriteable());
  EXPECT_TRUE(t.broadcast(2, 0).containsAliases());
  EXPECT_TRUE(concat(t[0].slice(0, 3), t[0].slice(1, 4)).containsAliases());
  EXPECT_FALSE(concat({t[3], t[0].slice(1, 2), t[1]}).containsAliases());
  EXPECT_FALSE(t.slice(0, 3, 1).intersectsWith(t.slice(3, 6, 1)));
  EXPECT_TRUE(t.slice(0, 3, 1).intersectsWith(t[2]));
  EXPECT_TRUE(concat(t[0], graph.addConstant(FLOAT, {1}, 0)).containsConstant());
}

TEST_F(TensorTest, RefusesBadViews) {
  const Tensor t = graph.addVariable(FLOAT, {2, 3});
  EXPECT_REFUSED(t[2], index_error, "index 2 is out of range for a tensor of shape [2, 3]");
  EXPECT_REFUSED(t[0][0][0], index_error, "shape []");
  EXPECT_REFUSED(t.slice(2, 4, 1), index_error, "[2, 4)");
  EXPECT_REFUSED(t.dim(2), index_error, "no dimension 2");
  EXPECT_REFUSED(t.reshape({7}), tensor_creation_error, "[7]");
  EXPECT_REFUSED(t.dimShuffle({0, 0}), tensor_creation_error, "not a permutation");
  EXPECT_REFUSED(t.dimShufflePartial({0, 0}, {0, 1}), tensor_creation_error, "distinct");
  EXPECT_REFUSED(t.squeeze({0}), tensor_creation_error, "is not 1");
  EXPECT_REFUSED(t.reinterpret(HALF), type_error, "float and half");
  EXPECT_REFUSED(concat(t, t.transpose()), tensor_creation_error, "[2, 3] and [3, 2]");
  EXPECT_REFUSED(concat(t, Graph().addVariable(FLOAT, {2, 3})), poplar_error, "another graph");
  EXPECT_REFUSED(Tensor().rank(), poplar_error, "default-constructed");
  EXPECT_REFUSED(graph.addVariable(QUARTER, {1}), type_error, "QUARTER");
}

TEST_F(GraphTest, ConstantsConvertAndBroadcast) {
  const std::vector<int> list{1, 2, 3};
  const Tensor all =
      concat({graph.addConstant(HALF, {2}, 0.5), graph.addConstant(HALF, {3}, list),
              graph.addConstant(HALF, {1}, list.data()), graph.addConstant(HALF, {0}, 4),
              graph.addConstant<float>(HALF, {2}, {7, 8})});
  graph.setTileMapping(all, 0);
  EXPECT_THAT(values(all), ElementsAre(0.5, 0.5, 1, 2, 3, 1, 7, 8));
  EXPECT_REFUSED(graph.addConstant(INT, {2}, list), tensor_creation_error, "3 values");
  EXPECT_REFUSED(graph.setInitialValue(all, 1), poplar_error, "has its values already");
}

TEST_F(GraphTest, InitialValuesGoThroughViewsAndSpareEarlierEngines) {
  const Tensor t = graph.addVariable(INT, {2, 3}, VariableMappingMethod::LINEAR);
  graph.createHostRead("t", t);
  graph.setInitialValue<int>(t.slice(0, 2, 1).transpose(), {1, 2, 3, 4});
  Engine earlier = loaded();
  graph.setInitialValue(t[1], 9);
  EXPECT_THAT(values(t), ElementsAre(1, 3, 0, 9, 9, 9));

  std::vector<int> before(6);
  earlier.load(device);
  earlier.readTensor("t", before.data(), before.data() + 6);
  EXPECT_THAT(before, ElementsAre(1, 3, 0, 2, 4, 0));
}

TEST_F(GraphTest, CloneKeepsOrderAndMapping) {
  const Tensor t = graph.addVariable(FLOAT, {4, 6}, VariableMappingMethod::LINEAR).transpose();
  const Tensor same = graph.clone(CHAR, t);
  EXPECT_EQ(same.elementType(), CHAR);
  EXPECT_TRUE(same.transpose().isContiguous());
  EXPECT_FALSE(same.intersectsWith(t));
  EXPECT_EQ(graph.getTileMapping(same), graph.getTileMapping(t));
  EXPECT_TRUE(graph.clone(t, "", TensorCloneMethod::CREATE_NEW_ORDER).isContiguous());

  const Tensor wide = t.expand({0}).broadcast(3, 0);
  EXPECT_FALSE(graph.clone(wide).containsAliases());
  const Tensor aliased = graph.clone(wide, "", TensorCloneMethod::PRESERVE_ORDER_AND_ALIASES);
  EXPECT_EQ(aliased[0], aliased[2]);
}

TEST_F(GraphTest, ExternalsAndIndicesNeedNoMapping) {
  const Array storage(abele::DataType::INT64, {6});
  const Tensor external = abele::addExternal(graph, storage, {2, 3}, {1, 0}, "external");
  prog.add(program::Copy(abele::indices(graph, {2, 3}), external));
  loaded().run();
  EXPECT_THAT(storage.toVector<int>(), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST_F(TileMappingTest, MatchesAnElementByElementModel) {
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Tensor base = counting(INT, {4, 6, 5});
    const auto anyView = [&] {
      const abele::Axes order = random.permutation(3);
      Tensor view = base.dimShuffle(std::vector<unsigned>(order.begin(), order.end()));
      if (random.chance(0.5)) view = view.reverse(random.below(3));
      if (random.chance(0.5)) view = view.slice(1, 3, random.below(3));
      view = view.flatten();
      return random.chance(0.3) ? concat(view.slice(7, view.numElements()), view.slice(0, 7))
                                : view;
    };

    std::vector<unsigned> tileOf(base.numElements(), 0);
    Tensor view;
    for (int round = 0; round < 4; ++round) {
      view = anyView();
      const std::vector<int> elements = result(view).toVector<int>();
      Mapping mapping(8);
      for (std::size_t begin = 0, end = 0; begin < elements.size(); begin = end) {
        end = std::min<std::size_t>(begin + random.between(1, 30), elements.size());
        if (random.chance(0.1)) continue;
        const unsigned tile = random.below(8);
        mapping[tile].emplace_back(begin, end);
        for (std::size_t i = begin; i < end; ++i) tileOf[elements[i]] = tile;
      }
      graph.setTileMapping(view, mapping);

      const Tensor asked = random.chance(0.5) ? view : anyView();
      std::vector<unsigned> expected;
      for (const int element : result(asked).toVector<int>()) expected.push_back(tileOf[element]);
      std::vector<unsigned> actual(expected.size(), 99);
      const Mapping answer = graph.getTileMapping(asked);
      for (unsigned tile = 0; tile < 8; ++tile) {
        for (const Interval& run : answer[tile])
          std::fill_n(&actual[run.begin()], run.size(), tile);
      }
      ASSERT_EQ(actual, expected);
    }
    graph = Graph(device);
  }
}

TEST_F(TileMappingTest, CostsNothingPerElement) {
  constexpr std::size_t side = 1 << 20;
  const Tensor t = graph.addVariable(FLOAT, {side, side}).transpose();
  const Mapping halves{
      {{0, side * side / 2 + 5}}, {{side * side / 2 + 5, side * side}}, {}, {}, {}, {}, {}, {}};
  graph.setTileMapping(t.flatten().reshape({side, side}), 3);
  EXPECT_THAT(graph.getTileMapping(t.transpose())[3], ElementsAre(Interval(0, side * side)));
  graph.setTileMapping(t, halves);
  EXPECT_EQ(graph.getTileMapping(t), halves);
  EXPECT_EQ(graph.getTileMapping(graph.clone(t)), halves);
}

TEST_F(TileMappingTest, MustBeCompleteAndInRange) {
  const Tensor t = graph.addVariable(FLOAT, {4}, "weights");
  graph.setTileMapping(t.slice(0, 3), 1);
  EXPECT_REFUSED(loaded(), invalid_tile_mapping, "'weights'");
  EXPECT_REFUSED(graph.getTileMapping(t), invalid_tile_mapping, "'weights'");
  EXPECT_THAT(graph.getTileMapping(t, false)[1], ElementsAre(Interval(0, 3)));
  EXPECT_REFUSED(graph.setTileMapping(t, 8), invalid_tile_mapping, "no tile 8");
  const Mapping tooLong{{{0, 5}}};
  EXPECT_REFUSED(graph.setTileMapping(t, tooLong), invalid_tile_mapping, "[0, 5)");
  graph.setTileMapping(t[3], 1);
  EXPECT_THAT(values(t), ElementsAre(0, 0, 0, 0));
}

TEST_F(TileMappingTest, VirtualGraphsRenumberTiles) {
  Graph second = graph.createVirtualGraph(4, 8);
  Graph odd = second.createVirtualGraph(std::vector<unsigned>{3, 1});
  EXPECT_EQ(second.getTarget().getNumIPUs(), 1);
  const Tensor t = odd.addVariable(FLOAT, {2}, VariableMappingMethod::LINEAR);
  EXPECT_THAT(graph.getTileMapping(t)[7], ElementsAre(Interval(0, 1)));
  EXPECT_THAT(second.getTileMapping(t)[1], ElementsAre(Interval(1, 2)));
  EXPECT_EQ(odd.getTopLevelGraph().getTarget().getNumTiles(), 8);
  EXPECT_REFUSED(graph.createVirtualGraph(2).getTileMapping(t), invalid_tile_mapping, "tiles");
  EXPECT_REFUSED(Graph(device, replication_factor(3)), poplar_error, "2 IPUs, but is 3");
}

}  // namespace
