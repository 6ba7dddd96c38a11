#include "train/steps/network.hpp"

#include <gtest/gtest.h>

#include <memory>

namespace abele::train {
namespace {

TEST(Network, KeepsOnlyItsRecentTrials) {
  OnnxModel file{.opsets = {{"", 17}}};
  file.graph = {.nodes = {{"Relu", {"x"}, {"y"}}},
                .inputs = {{"x", DataType::FLOAT, std::vector<OnnxDimension>{{.symbol = "N"}}}},
                .outputs = {{"y"}}};
  const Model model(file);
  const Network network(model, {"y"}, Mode::Inference);
  const Dataset data({{"x", Array::of<float>({2}, {1, 2})}});
  const data::SampleLayout samples(data, network.inputs(), {});

  const std::shared_ptr<const Trial> first = network.trial(samples, 2);
  EXPECT_EQ(network.trial(samples, 2), first);
  for (std::int64_t size = 3; size < 5000; ++size) network.trial(samples, size);
  EXPECT_EQ(first.use_count(), 1);
  EXPECT_EQ(first->outputs.at("y").shape, Shape{2});
}

}  // namespace
}  // namespace abele::train
