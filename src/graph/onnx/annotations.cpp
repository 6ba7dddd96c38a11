#include "graph/onnx/annotations.hpp"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include "core/error.hpp"

namespace abele {
namespace {

// The numbers of fields in onnx.proto.
constexpr int keyField = 1;
constexpr int valueField = 2;
constexpr int producerField = 2;
constexpr int nodeMetadataField = 9;
constexpr int graphValueInfoField = 13;
constexpr int graphMetadataField = 16;
constexpr int valueInfoNameField = 1;
constexpr int valueInfoMetadataField = 4;

Metadata metadataIn(int field, const std::string& message) {
  Metadata metadata;
  for (const std::string& entry : fieldsNumbered(field, message))
    metadata[textIn(keyField, entry)] = textIn(valueField, entry);
  return metadata;
}

}  // namespace

std::vector<std::string> fieldsNumbered(int number, const std::string& message) {
  using Wire = google::protobuf::internal::WireFormatLite;
  google::protobuf::io::CodedInputStream stream(
      reinterpret_cast<const std::uint8_t*>(message.data()), static_cast<int>(message.size()));
  std::vector<std::string> fields;
  while (const std::uint32_t tag = stream.ReadTag()) {
    const bool isWanted = tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
    require(
        isWanted ? Wire::ReadBytes(&stream, &fields.emplace_back()) : Wire::SkipField(&stream, tag),
        "a message of the model is damaged");
  }
  return fields;
}

std::string textIn(int number, const std::string& message) {
  std::vector<std::string> values = fieldsNumbered(number, message);
  return values.empty() ? "" : std::move(values.back());
}

std::string producerOf(const OnnxModel& model) { return textIn(producerField, model.rest); }

Metadata metadataOf(const OnnxGraph& graph) { return metadataIn(graphMetadataField, graph.rest); }

Metadata nodeMetadataIn(const std::string& rest) { return metadataIn(nodeMetadataField, rest); }

std::map<std::string, Metadata> tensorMetadataOf(const OnnxGraph& graph) {
  std::map<std::string, Metadata> tensors;
  for (const std::string& info : fieldsNumbered(graphValueInfoField, graph.rest))
    tensors[textIn(valueInfoNameField, info)] = metadataIn(valueInfoMetadataField, info);
  return tensors;
}

}  // namespace abele
