// The files here are spelt out in protobuf's wire format, with the field numbers of onnx.proto.

#include "abele/onnx_model.hpp"

#include <gmock/gmock.h>

#include <numeric>

#include "abele/error.hpp"
#include "core/files.hpp"
#include "popart/ir.hpp"
#include "support/scratch_folder.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;
using std::string;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = std::vector<std::int64_t>;

string varint(std::uint64_t value) {
  string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

string field(int number, std::int64_t value) { return varint(number << 3) + varint(value); }

string field(int number, const string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

string repeated(int number, const Numbers& values) {
  string bytes;
  for (const std::int64_t value : values) bytes += field(number, value);
  return bytes;
}

template <class T>
string bytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

string modelWith(const string& graph, const string& more = "") {
  return field(1, 8) + field(8, field(2, 17)) + more + field(7, graph);
}

string weightModel(DataType type, const Shape& shape, const string& data) {
  const string tensor = repeated(1, shape) + field(2, static_cast<int>(type)) + field(8, "w");
  return modelWith(field(5, tensor + data));
}

Array weight(DataType type, const Shape& shape, const string& data) {
  return OnnxModel::parse(weightModel(type, shape, data)).graph.initializers.at(0).value;
}

string int32s(const Numbers& values) { return repeated(5, values); }
string raw(const string& bytes) { return field(9, bytes); }

string external(const std::map<string, string>& entries) {
  string bytes = field(14, 1);
  for (const auto& [key, value] : entries) bytes += field(13, field(1, key) + field(2, value));
  return bytes;
}

void expectRefused(const string& path, const string& cause) {
  EXPECT_THAT([&] { OnnxModel::load(path); },
              ThrowsMessage<Error>(AllOf(HasSubstr(path), HasSubstr(cause))));
}

TEST(OnnxTensors, EveryEncodingIsRead) {
  struct Case {
    DataType type;
    string data;
    std::vector<double> values;
  };
  using enum DataType;
  const std::vector<Case> cases = {
      {FLOAT, raw(bytesOf<float>({1.5, -2})), {1.5, -2}},
      {FLOAT, field(4, bytesOf<float>({1.5, -2})), {1.5, -2}},
      {FLOAT, "", {}},
      {DOUBLE, field(10, bytesOf<double>({0.1, 3})), {0.1, 3}},
      {FLOAT16, int32s({0x3C00, 0xC000, 0x3800}), {1, -2, 0.5}},
      {BFLOAT16, int32s({0x3F80, 0xC000}), {1, -2}},
      {INT8, int32s({-128, 127, 0}), {-128, 127, 0}},
      {UINT8, int32s({255, 0, 0, 0}), {255, 0, 0, 0}},
      {INT16, int32s({-300, 0}), {-300, 0}},
      {UINT16, int32s({65535, 1}), {65535, 1}},
      {INT32, int32s({-70000}), {-70000}},
      {INT64, repeated(7, {-1, 1LL << 40}), {-1, 0x1p40}},
      {UINT32, repeated(11, {0xFFFFFFFF, 2}), {0xFFFFFFFF, 2}},
      {UINT64, repeated(11, {1LL << 62}), {0x1p62}},
      {BOOL, int32s({0, 1, 2}), {0, 1, 1}},
      {BOOL, raw(bytesOf<char>({0, 1, 7})), {0, 1, 1}},
      // As Graphcore's builder packs them.
      {FLOAT16, int32s({0x40003C00, 0x3800}), {1, 2, 0.5}},
      {BOOL, int32s({0x00010001, 1, 0, 0, 0}), {1, 0, 1, 0, 1}},
      {INT8, int32s({0x03FF01, 0, 0}), {1, -1, 3}},
      {UINT16, int32s({0x00020001, 3, 0}), {1, 2, 3}},
      {UINT32, repeated(11, {0x0000000200000001, 0}), {1, 2}},
  };
  for (const auto& [type, data, values] : cases) {
    const Array array = weight(type, {std::ssize(values)}, data);
    EXPECT_EQ(array.type(), type);
    EXPECT_EQ(array.toVector<double>(), values) << type;
  }
}

TEST(OnnxTensors, DataThatDoesNotFitItsShapeIsRefusedByName) {
  const ScratchFolder folder;
  const auto refused = [&](DataType type, const Shape& shape, const string& data, const char* why) {
    const string path = folder.write("m.onnx", weightModel(type, shape, data));
    expectRefused(path, "tensor 'w'");
    expectRefused(path, why);
  };
  refused(DataType::FLOAT, {2}, raw("1234"), "takes 8 bytes, but there are 4");
  refused(DataType::FLOAT, {}, raw("12345"), "takes 4 bytes, but there are 5");
  refused(DataType::INT32, {2}, int32s({1, 2, 3}), "has 2 elements, but there are 3");
  refused(DataType::FLOAT, {1LL << 39}, "", "but there are 0");
  refused(DataType::FLOAT, {-1}, "", "negative");
  refused(DataType::FLOAT, {1LL << 32, 1LL << 32}, "", "too many elements");
  refused(DataType::UINT8, {2}, int32s({1, 300}), "300");
  refused(DataType::UNDEFINED, {1}, raw("1"), "no data type");
}

TEST(OnnxTensors, AnUnknownTypeIsAnErrorOnlyWhereItIsRead) {
  const auto import = [](const string& nodes) {
    popart::Ir ir;
    ir.setOnnxModel(OnnxModel::parse(modelWith(field(5, field(2, 8) + field(8, "words")) + nodes)));
    ir.registerInputTensors();
    ir.constructForwards();
  };
  EXPECT_NO_THROW(import(""));
  EXPECT_THAT(
      [&] { import(field(1, field(1, "words") + field(2, "y") + field(4, "Identity"))); },
      ThrowsMessage<Error>(AllOf(HasSubstr("'words'"), HasSubstr("a type that Abele has"))));
}

TEST(OnnxFiles, WhatIsNotAModelIsRefused) {
  const ScratchFolder folder;
  expectRefused(folder / "missing", "No such file");
  expectRefused(folder.path(), "Is a directory");
  expectRefused(folder.write("empty", ""), "empty");
  expectRefused(folder.write("text", "Not a model at all.\n"), "format");
  const string whole =
      OnnxModel::parse(weightModel(DataType::INT32, {2}, int32s({1, 2}))).serialize();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    expectRefused(folder.write("cut", whole.substr(0, size)), "cut short");
  }
}

TEST(OnnxFiles, BothNamesOfTheDefaultDomainAreOne) {
  const string node = field(1, field(4, "Relu") + field(7, "ai.onnx"));
  const auto importing = [&](int version) {
    return modelWith(node, field(8, field(1, "ai.onnx") + field(2, version)));
  };
  const OnnxModel model = OnnxModel::parse(importing(17));
  EXPECT_THAT(model.opsets, ElementsAre(std::pair("", 17)));
  EXPECT_EQ(model.graph.nodes.at(0).domain, "");
  EXPECT_THAT([&] { OnnxModel::parse(importing(9)); },
              ThrowsMessage<Error>(HasSubstr("both opset 17 and opset 9")));
}

TEST(OnnxFiles, WhatIsNotModelledSurvives) {
  const auto future = [](const string& owner) { return field(99, "future " + owner); };
  const string dimensions = field(1, field(2, "batch") + field(3, "DATA_BATCH")) +
                            field(1, field(1, 3)) + field(1, field(1, -1));
  const string input = field(1, "x") + field(2, field(1, field(1, 1) + field(2, dimensions)));
  const string attributes =
      field(5, field(1, "z") + field(20, 2) + field(3, 7) + field(13, "attribute doc")) +
      field(5, field(1, "a") + field(20, 77) + future("kind"));
  const string graph = field(1, field(4, "Op") + attributes + future("node")) +
                       field(11, input + future("input")) +
                       field(5, field(2, 8) + field(8, "words") + field(6, "a string tensor")) +
                       field(5, field(2, 1) + field(8, "w") + raw("WXYZ") + future("tensor")) +
                       field(13, field(1, "a value_info")) + future("graph");
  const OnnxModel loaded =
      OnnxModel::parse(modelWith(graph, field(25, field(1, "a function")) + future("model")));
  EXPECT_FALSE(loaded.graph.initializers.at(0).value);
  EXPECT_THAT(loaded.graph.initializers.at(1).rest, Not(HasSubstr("WXYZ")));

  const string saved = loaded.serialize();
  for (const char* text : {"DATA_BATCH", "attribute doc", "a string tensor", "a value_info",
                           "a function", "WXYZ", "future kind", "future node", "future input",
                           "future tensor", "future graph", "future model"}) {
    EXPECT_THAT(saved, HasSubstr(text));
  }
  EXPECT_THAT(saved, HasSubstr(dimensions));
  EXPECT_THAT(saved, HasSubstr(field(20, 77)));
  EXPECT_LT(saved.find("attribute doc"), saved.find("future kind"));
  EXPECT_EQ(OnnxModel::parse(saved).serialize(), saved);

  const std::vector<OnnxDimension>& shape = loaded.graph.inputs.at(0).shape.value();
  EXPECT_EQ(shape.at(0).symbol, "batch");
  EXPECT_EQ(shape.at(1).size, 3);
  EXPECT_EQ(shape.at(2).size, std::nullopt);
}

Array ramp(int size, float first) {
  std::vector<float> values(size);
  std::iota(values.begin(), values.end(), first);
  return Array::of({size}, values);
}

/// Has tensors as initializers, as an attribute and in a subgraph.
OnnxModel sampleModel() {
  const auto body =
      std::make_shared<const OnnxGraph>(OnnxGraph{.initializers = {{"inner", ramp(500, 2)}}});
  const Attributes attributes = {{"i", std::int64_t{-3}},     {"f", 0.5},
                                 {"s", string("text")},       {"is", Numbers{}},
                                 {"fs", std::vector{1., 2.}}, {"ss", std::vector<string>{"a", ""}},
                                 {"t", ramp(400, 1)},         {"g", body}};
  return {.opsets = {{"", 11}, {"custom", 1}},
          .graph = {.nodes = {{"Op", {"x", "", "w"}, {"y"}, attributes, "node", "custom"}},
                    .inputs = {{"x"}, {"w"}},
                    .initializers = {{"w", ramp(300, 0)}, {"small", ramp(2, 9)}}},
          .metadata = {{"key", "value"}}};
}

void expectSample(const OnnxModel& model) {
  const OnnxNode& node = model.graph.nodes.at(0);
  const auto values = [](const Array& array) { return array.toVector<float>(); };
  EXPECT_THAT(node.inputs, ElementsAre("x", "", "w"));
  EXPECT_EQ(node.domain, "custom");
  EXPECT_EQ(get<std::int64_t>(node.attributes.at("i")), -3);
  EXPECT_EQ(get<double>(node.attributes.at("f")), 0.5);
  EXPECT_EQ(get<string>(node.attributes.at("s")), "text");
  EXPECT_EQ(get<Numbers>(node.attributes.at("is")), Numbers{});
  EXPECT_THAT(get<std::vector<double>>(node.attributes.at("fs")), ElementsAre(1, 2));
  EXPECT_THAT(get<std::vector<string>>(node.attributes.at("ss")), ElementsAre("a", ""));
  EXPECT_EQ(values(get<Array>(node.attributes.at("t"))), values(ramp(400, 1)));
  const auto body = get<std::shared_ptr<const OnnxGraph>>(node.attributes.at("g"));
  EXPECT_EQ(values(body->initializers.at(0).value), values(ramp(500, 2)));
  EXPECT_EQ(values(model.graph.initializers.at(0).value), values(ramp(300, 0)));
  EXPECT_THAT(values(model.graph.initializers.at(1).value), ElementsAre(9, 10));
  EXPECT_EQ(model.opsets, sampleModel().opsets);
  EXPECT_EQ(model.metadata, sampleModel().metadata);
  EXPECT_THAT(model.graph.fedInputs(), ElementsAre(testing::Field(&OnnxValue::name, "x")));
}

TEST(OnnxFiles, ASavedModelLoadsTheSame) {
  const ScratchFolder folder;
  sampleModel().save(folder / "m.onnx");
  expectSample(OnnxModel::load(folder / "m.onnx"));
  EXPECT_THAT(folder.names(), ElementsAre("m.onnx"));
}

TEST(OnnxFiles, EditsToALoadedModelAreSaved) {
  OnnxModel model = OnnxModel::parse(sampleModel().serialize());
  model.graph.nodes[0].attributes = {{"i", string("now text")}};
  model.graph.initializers[0].value = Array::of<int>({1, 1}, {5});
  model.metadata.clear();
  const OnnxModel saved = OnnxModel::parse(model.serialize());
  ASSERT_EQ(saved.graph.nodes[0].attributes.size(), 1);
  EXPECT_EQ(get<string>(saved.graph.nodes[0].attributes.at("i")), "now text");
  EXPECT_EQ(saved.graph.initializers[0].value.shape(), (Shape{1, 1}));
  EXPECT_TRUE(saved.metadata.empty());
}

TEST(OnnxExternalData, ALargeModelIsSplitAndItsSourceIsNeverOverwritten) {
  const ScratchFolder folder;
  const string path = folder / "m.onnx";
  sampleModel().save(path, 1000);
  sampleModel().save(path, 1000);
  EXPECT_THAT(folder.names(), ElementsAre("m.onnx", "m.onnx.data"));
  EXPECT_LT(fs::file_size(path), 1000);
  const string source = readFile(path + ".data");
  OnnxModel model = OnnxModel::load(path);
  expectSample(model);

  model.graph.initializers[0].value = ramp(300, 7);
  model.save(path, 1000);
  EXPECT_EQ(readFile(path + ".data"), source);
  EXPECT_EQ(OnnxModel::load(path).graph.initializers[0].value.data<float>()[0], 7);
  EXPECT_THAT([&] { OnnxModel::parse(readFile(path)); }, ThrowsMessage<Error>(HasSubstr("path")));
}

TEST(OnnxExternalData, MustLieWithinItsFileAndTheModelsFolder) {
  const ScratchFolder folder;
  fs::create_directories(folder / "model/weights");
  const string outside = folder.write("model.bin", bytesOf<float>({1, 2, 3}));
  folder.write("model/weights/w.bin", bytesOf<float>({1, 2, 3}));
  fs::create_symlink("../model.bin", folder / "model/link");
  const auto model = [&](const std::map<string, string>& entries, std::int64_t size = 2) {
    return folder.write("model/m.onnx", weightModel(DataType::FLOAT, {size}, external(entries)));
  };
  const std::pair<string, string> inside("location", "weights/w.bin");
  const OnnxModel loaded = OnnxModel::load(model({inside, {"offset", "4"}}));
  EXPECT_THAT(loaded.graph.initializers.at(0).value.toVector<float>(), ElementsAre(2, 3));

  for (const string& location : {string("../model.bin"), string("link"), outside}) {
    expectRefused(model({{"location", location}}), "stays in the model's folder");
  }
  expectRefused(model({}), "no valid location");
  expectRefused(model({{"location", "gone"}}), "missing");
  expectRefused(model({inside, {"offset", "8"}}), "has only 12");
  expectRefused(model({inside, {"offset", "18446744073709551615"}}), "has only 12");
  expectRefused(model({inside}, 1LL << 39), "has only 12");
  expectRefused(model({inside, {"offset", "-4"}}), "not a number of bytes");
  expectRefused(model({inside, {"length", "12"}}), "take 8 bytes");
}

TEST(OnnxExternalData, ATensorOfAnUnknownTypeTakesItsDataAlong) {
  const ScratchFolder folder;
  folder.write("w.bin", "8-bit floats");
  const string tensor = field(1, 12) + field(2, 17) + external({{"location", "w.bin"}});
  const OnnxModel model = OnnxModel::load(folder.write("m.onnx", modelWith(field(5, tensor))));
  EXPECT_THAT(model.serialize(), HasSubstr(raw("8-bit floats")));
}

}  // namespace
}  // namespace abele
