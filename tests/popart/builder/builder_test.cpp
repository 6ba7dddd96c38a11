#include "popart/builder.hpp"

#include <gmock/gmock.h>

#include "popart/graphcoreoperators.hpp"
#include "support/scratch_folder.hpp"

namespace popart {
namespace {

using abele::OnnxGraph;
using abele::OnnxModel;
using abele::OnnxNode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const OperatorIdentifier unknownOperator{"com.example", "Mystery"};

auto failsWith(const char* text) { return testing::ThrowsMessage<error>(HasSubstr(text)); }

class BuilderTest : public testing::Test {
 protected:
  OnnxModel model() const { return OnnxModel::parse(builder->getModelProto()); }
  OnnxNode lastNode() const { return model().graph.nodes.back(); }

  template <class T>
  T lastAttribute(const char* name) const {
    return std::get<T>(lastNode().attributes.at(name));
  }

  OnnxGraph lastSubgraph(const char* name) const {
    return *lastAttribute<std::shared_ptr<const OnnxGraph>>(name);
  }

  TensorId weight(const Shape& shape, const DebugContext& name = {}) {
    const std::vector<float> ones(abele::elementCount(shape), 1);
    return builder->addInitializedInputTensor({ones.data(), {"FLOAT", shape}}, name);
  }

  std::unique_ptr<Builder> builder = Builder::create();
  AiOnnxOpset9 onnx = builder->aiOnnxOpset9();
  AiGraphcoreOpset1 graphcore = builder->aiGraphcoreOpset1();
  TensorId x = builder->addInputTensor("FLOAT", {2, 4});
};

TEST_F(BuilderTest, NamesFollowScopesAndOpTypes) {
  EXPECT_EQ(x, "input");
  EXPECT_EQ(builder->addInputTensor("FLOAT", {}, "input/2"), "input/2");
  EXPECT_EQ(builder->addUntypedInputTensor(), "input/1");
  EXPECT_EQ(builder->addUntypedInputTensor(), "input/3");
  EXPECT_EQ(weight({1}), "init_input");
  EXPECT_EQ(onnx.mul({x, x}), "Mul:0");
  EXPECT_EQ(lastNode().name, "");
  EXPECT_EQ(onnx.mul({x, x}, "square"), "Mul:0/1");
  EXPECT_EQ(lastNode().name, "square");

  builder->pushNameScope("enc");
  builder->pushNameScope("0");
  EXPECT_EQ(weight({1}, "w"), "enc/0/w");
  EXPECT_EQ(graphcore.l1loss({x}, 0.1F), "enc/0/L1:0");
  EXPECT_EQ(lastNode().name, "enc/0/L1");
  builder->popNameScope();
  EXPECT_THAT(onnx.split({x}, 2, 0, {}, "halves"), ElementsAre("enc/Split:0", "enc/Split:1"));
  EXPECT_EQ(lastNode().name, "enc/halves");
  builder->popNameScope();
  EXPECT_THROW(builder->popNameScope(), error);
}

TEST_F(BuilderTest, TheModelHoldsCopiedWeightsAndTypedOutputs) {
  std::vector<float> values(12, 3);
  const TensorId w = builder->addInitializedInputTensor({values.data(), {"FLOAT", {4, 3}}});
  values.assign(12, 0);
  const TensorId product = onnx.matmul({x, w});
  builder->addOutputTensor(onnx.cast({product}, "FLOAT16"));
  builder->setGraphName("net");

  const OnnxGraph graph = model().graph;
  EXPECT_THAT(model().opsets, ElementsAre(std::pair("", 9)));
  EXPECT_EQ(graph.name, "net");
  EXPECT_THAT(graph.initializers.at(0).value.toVector<float>(), testing::Each(3));
  EXPECT_EQ(graph.outputs.at(0).type, DataType::FLOAT16);
  EXPECT_EQ(graph.outputs.at(0).shape.value().at(1).size, 3);
  EXPECT_THAT(builder->getInputTensorIds(), ElementsAre(x, w));
  EXPECT_THAT(builder->getTrainableTensorIds(), ElementsAre(w));
  EXPECT_THAT(builder->getValueTensorIds(), ElementsAre(product));
  EXPECT_THAT(builder->getOutputTensorIds(), ElementsAre("Cast:0"));
  EXPECT_TRUE(builder->isInitializer(w));
  EXPECT_FALSE(builder->isInitializer(x));
  EXPECT_EQ(builder->getTensorDtypeString("Cast:0"), "float16");
}

TEST_F(BuilderTest, RequiredAttributesComeFirstAndEachGroupIsAlphabetical) {
  const TensorId image = builder->addInputTensor("FLOAT", {1, 4, 8, 8});
  const TensorId conv =
      onnx.conv({image, weight({6, 2, 3, 3})}, {1, 1}, 2, {}, {1, 1, 1, 1}, {2, 1});
  EXPECT_THAT(builder->getTensorShape(conv), ElementsAre(1, 6, 4, 8));
  EXPECT_THAT(builder->getAllNodeAttributeNames(conv),
              ElementsAre("dilations", "group", "pads", "strides"));
  EXPECT_THAT(builder->getTensorShape(onnx.maxpool({conv}, 1, {2, 2}, {}, 0, {2, 2})[0]),
              ElementsAre(1, 6, 2, 4));
  EXPECT_THAT(builder->getTensorShape(onnx.slice({x}, {4}, {1}, {1})), ElementsAre(2, 3));
  EXPECT_THAT(builder->getTensorShape(onnx.reducesum({x})), ElementsAre(1, 1));
  EXPECT_THAT(builder->getTensorShape(onnx.reducesum({x}, Shape{1}, 0)), ElementsAre(2));
  EXPECT_THAT(builder->getTensorShape(builder->reshape_const(onnx, {x}, {-1})), ElementsAre(8));
  onnx.leakyrelu({x});
  EXPECT_EQ(lastAttribute<double>("alpha"), 0.01F);
}

TEST(BuilderOpsets, EachHasItsOwnSignaturesAndAModelUsesOne) {
  const auto builder = Builder::create();
  const TensorId image = builder->addInputTensor("FLOAT", {1, 1, 5, 5});
  builder->checkpointOutput({image});
  const TensorId pooled = builder->aiOnnxOpset11().averagepool({image}, {2, 2}, 1, 0, {}, {2, 2});
  EXPECT_EQ(builder->getInt64NodeAttribute("ceil_mode", pooled), 1);
  EXPECT_THAT([&] { builder->aiOnnxOpset6().relu({image}); },
              failsWith("uses opset 11 of ai.onnx"));
  EXPECT_EQ(OnnxModel::parse(builder->getModelProto()).opsets.at(""), 11);
}

TEST_F(BuilderTest, AMistakeThrowsAtOnceAndChangesNothing) {
  const TensorId w = weight({3});
  const TensorId labels = builder->addInputTensor("INT32", {2, 4});
  const std::string before = builder->getModelProto();
  EXPECT_THAT([&] { onnx.add({x, "nowhere"}); }, failsWith("'nowhere'"));
  EXPECT_THAT([&] { onnx.add({x, w}, "sum"); }, failsWith("node 'sum'"));
  EXPECT_THAT([&] { onnx.add({x, labels}); }, failsWith("INT32"));
  EXPECT_THAT([&] { onnx.cast({x}, "FLOAT17"); }, failsWith("FLOAT17"));
  EXPECT_THAT([&] { builder->addOutputTensor("nowhere"); }, failsWith("'nowhere'"));
  EXPECT_THAT([&] { builder->getTensorShape("nowhere"); }, failsWith("'nowhere'"));
  EXPECT_THAT([&] { builder->addInputTensor("FLOAT", {-1}); }, failsWith("negative"));
  EXPECT_THAT([&] { builder->addInitializedInputTensor({}); }, failsWith("ConstVoidData"));
  EXPECT_THAT([&] { builder->customOp(unknownOperator, 1, {}, {x}, {}); }, failsWith("is taken"));
  EXPECT_THAT([&] { builder->customOp(unknownOperator, 1, {}, 1, {{"a", nullptr}}); },
              failsWith("attribute 'a'"));
  EXPECT_EQ(builder->getModelProto(), before);
  EXPECT_EQ(onnx.add({x, x}), "Add:0");
}

TEST_F(BuilderTest, WhatCannotBeCheckedIsBuiltAndHasNoShape) {
  const auto expectUnknown = [&](const TensorId& id, const char* reason) {
    const TensorId later = onnx.add({id, x});
    EXPECT_THAT([&] { builder->getTensorShape(later); }, failsWith(reason));
  };
  expectUnknown(builder->customOp(unknownOperator, 1, {x}, 1, {})[0], "operator Mystery");
  expectUnknown(builder->addUntypedInputTensor("any"), "input 'any' has no fixed type");
  expectUnknown(onnx.reshape({x, builder->addInputTensor("INT64", {2}, "sizes")}), "'sizes'");
  EXPECT_EQ(model().graph.nodes.size(), 5);
}

TEST_F(BuilderTest, CustomOpsTakeEveryKindOfAttribute) {
  const std::int8_t seven = 7;
  builder->customOp(Onnx::CustomOperators::RemoteStore, 1, {x}, 0, {{"bufferid", 3}});
  EXPECT_EQ(lastAttribute<std::int64_t>("bufferid"), 3);
  EXPECT_THAT(lastNode().outputs, IsEmpty());
  builder->customOp(unknownOperator, 4, {x, "", x}, {"a", "b", "c"},
                    {{"flag", true},
                     {"rate", 0.25},
                     {"text", "words"},
                     {"sizes", std::vector{1, 2}},
                     {"scales", std::vector{0.5F}},
                     {"names", std::vector<std::string>{"p"}},
                     {"table", ConstVoidData(&seven, {"INT8", {}})}});
  EXPECT_EQ(model().opsets.at("com.example"), 4);
  EXPECT_TRUE(builder->getBoolNodeAttribute("flag", {"a", "b", "c"}));
  EXPECT_EQ(builder->getFloatNodeAttribute("rate", "b"), 0.25F);
  EXPECT_EQ(builder->getStringNodeAttribute("text", "a"), "words");
  EXPECT_THAT(builder->getInt64VectorNodeAttribute("sizes", "a"), ElementsAre(1, 2));
  EXPECT_THAT(builder->getFloatVectorNodeAttribute("scales", "a"), ElementsAre(0.5F));
  EXPECT_THAT(builder->getStringVectorNodeAttribute("names", "a"), ElementsAre("p"));
  EXPECT_THAT(lastAttribute<abele::Array>("table").toVector<int>(), ElementsAre(7));
  EXPECT_THAT([&] { builder->getInt64NodeAttribute("rate", "a"); }, failsWith("an integer"));
}

TEST_F(BuilderTest, GraphcoreAttributesAreNamedAsTheParameters) {
  graphcore.nllloss({x, builder->addInputTensor("INT32", {2})}, ReductionType::NoReduction, 3,
                    true);
  EXPECT_EQ(lastNode().domain, "ai.graphcore");
  EXPECT_EQ(lastNode().type, "Nll");
  EXPECT_EQ(lastAttribute<std::string>("reduction"), "None");
  EXPECT_EQ(lastAttribute<std::int64_t>("ignoreIndex"), 3);
  EXPECT_EQ(lastAttribute<std::int64_t>("inputIsLogProbability"), 1);
  graphcore.l1loss({x}, 0.5F);
  EXPECT_EQ(lastAttribute<std::string>("reduction"), "Mean");
  EXPECT_EQ(lastAttribute<double>("lambda"), 0.5);
  EXPECT_EQ(graphcore.groupnormalization({x, weight({4}), weight({4})}, 2).size(), 3);
  EXPECT_EQ(lastAttribute<std::int64_t>("num_groups"), 2);
}

TEST_F(BuilderTest, ChangingAnAttributeChangesTheShapesAfterIt) {
  const TensorId flat = onnx.flatten({x});
  const TensorId y = onnx.relu({flat});
  EXPECT_THAT([&] { builder->addNodeAttribute("axis", 0, flat); }, failsWith("already has"));
  builder->removeNodeAttribute("axis", flat);
  EXPECT_THAT([&] { builder->removeNodeAttribute("axis", flat); }, failsWith("no attribute"));
  builder->addNodeAttribute("axis", 0, flat);
  EXPECT_THAT(builder->getTensorShape(y), ElementsAre(1, 8));
  EXPECT_THAT([&] { builder->virtualGraph({flat, y}, 0); }, failsWith("no node"));
  EXPECT_THAT([&] { builder->virtualGraph(x, 0); }, failsWith("no node"));
}

TEST_F(BuilderTest, AnnotationsAreStoredUnderPopartsNames) {
  builder->addInputTensor("FLOAT", {1}, ReplicatedStreamMode::Broadcast, "shared");
  EXPECT_EQ(model().metadata.at("__replicated_stream_mode/shared"), "0");

  const TensorId y = onnx.matmul({x, weight({4, 4})});
  builder->virtualGraph(y, 1);
  builder->pipelineStage({y}, 2);
  builder->executionPhase(std::set{y}, 3);
  builder->recomputeOutputInBackwardPass(y);
  builder->setInplacePreferences(y, {{"ReluInplace", 10}});
  builder->setSerializeMatMul({y}, "output_channels", 2, false);
  builder->setAvailableMemoryProportion(y, 0.5F);
  EXPECT_EQ(builder->getPartialsType(y), "FLOAT");
  builder->setPartialsType(y, "HALF");
  EXPECT_EQ(lastAttribute<std::int64_t>("__ipu_number"), 1);
  EXPECT_EQ(lastAttribute<std::int64_t>("__pipeline_stage"), 2);
  EXPECT_EQ(lastAttribute<std::int64_t>("__execution_phase"), 3);
  EXPECT_EQ(lastAttribute<std::int64_t>("__recompute_output_in_backward_pass"), 2);
  EXPECT_EQ(lastAttribute<std::int64_t>("__serialize_matmul_factor"), 2);
  EXPECT_EQ(lastAttribute<double>("__available_memory"), 0.5);
  EXPECT_EQ(lastAttribute<std::string>("__partials_type"), "HALF");
  EXPECT_THAT(lastAttribute<std::vector<double>>("__inplace_op_priorities"), ElementsAre(10));
  EXPECT_TRUE(builder->getRecomputeOutputInBackwardPass(y));
  EXPECT_THAT([&] { builder->setSerializeMatMul(y, "rows"); }, failsWith("'rows'"));
}

TEST_F(BuilderTest, ScopedAttributesGoToNewNodesButDoNotUndoACheckpoint) {
  builder->setAttribute(sVirtualGraphAttribute, 1);
  builder->setAttribute(sRecomputeOutputAttribute, static_cast<int>(RecomputeType::Recompute));
  EXPECT_EQ(builder->getVirtualGraph(), 1);
  const TensorId inside = onnx.relu({x});
  const TensorId kept = builder->checkpointOutput({inside}).at(0);
  builder->clearAttribute(sVirtualGraphAttribute);
  EXPECT_EQ(kept, "Identity:0");
  EXPECT_EQ(builder->getVirtualGraph(kept), 1);
  EXPECT_TRUE(builder->getRecomputeOutputInBackwardPass(inside));
  EXPECT_FALSE(builder->getRecomputeOutputInBackwardPass(kept));
  EXPECT_FALSE(builder->nodeHasAttribute(sVirtualGraphAttribute, onnx.relu({x})));
  EXPECT_THAT([&] { builder->getVirtualGraph(); }, failsWith("not set"));
}

TEST_F(BuilderTest, ParentInputsAreArgumentsOfACallAndAreCapturedByAnIf) {
  const TensorId first = onnx.relu({x});
  Builder& body = builder->createSubgraphBuilder();
  body.addInputTensorFromParentGraph(x);
  const TensorId inner = body.aiOnnxOpset9().relu({x});
  body.addOutputTensor(body.aiOnnxOpset9().concat({inner, first}, 0));
  EXPECT_EQ(inner, "Relu:0/1");
  EXPECT_EQ(onnx.relu({x}), "Relu:0/2");
  EXPECT_THAT([&] { onnx.relu({inner}); }, failsWith("no tensor"));
  EXPECT_THAT([&] { body.addInputTensorFromParentGraph(inner); }, failsWith("no graph around"));

  EXPECT_THAT(builder->getTensorShape(graphcore.call({first}, 1, body)[0]), ElementsAre(4, 4));
  EXPECT_EQ(lastSubgraph("callee").inputs.size(), 1);
  const TensorId condition = builder->addInputTensor("BOOL", {});
  EXPECT_THAT(builder->getTensorShape(onnx.logical_if({condition}, 1, body, body)[0]),
              ElementsAre(4, 4));
  EXPECT_THAT(lastSubgraph("then_branch").inputs, IsEmpty());
  EXPECT_THAT([&] { graphcore.call({x, x}, 1, body); }, failsWith("passes 2 arguments"));
  EXPECT_THAT([&] { graphcore.call({x}, 2, body); }, failsWith("has 1 outputs"));
}

TEST_F(BuilderTest, ALoopTakesItsBodyAsItStands) {
  Builder& body = builder->createSubgraphBuilder();
  body.addInputTensor("INT64", {});
  body.addOutputTensor(body.addInputTensor("BOOL", {}));
  body.addOutputTensor(body.aiOnnxOpset9().add({body.addUntypedInputTensor(), x}));
  onnx.loop({builder->addInputTensor("INT64", {}), "", x}, 1, body);
  body.aiOnnxOpset9().relu({x});
  EXPECT_EQ(lastSubgraph("body").inputs.size(), 3);
  EXPECT_EQ(lastSubgraph("body").nodes.size(), 1);
}

TEST_F(BuilderTest, AModelCanBeContinuedFromBytesOrAFile) {
  const TensorId y = onnx.matmul({x, weight({4, 3})});
  const abele::ScratchFolder folder;
  builder->saveModelProto(folder / "m.onnx");
  for (const std::string& source : {builder->getModelProto(), folder / "m.onnx"}) {
    const auto next = Builder::createFromOnnxModel(source);
    EXPECT_EQ(next->getModelProto(), builder->getModelProto());
    EXPECT_THAT(next->getTensorShape(y), ElementsAre(2, 3));
    EXPECT_EQ(next->aiOnnxOpset9().matmul({x, "init_input"}), "MatMul:0/1");
  }
  EXPECT_THAT([&] { Builder::createFromOnnxModel(folder / "gone"); }, failsWith("No such file"));
}

}  // namespace
}  // namespace popart
