#include "graph/onnx/model_stream.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <functional>
#include <istream>
#include <numeric>
#include <utility>

namespace abele {
namespace {

namespace io = google::protobuf::io;
using Wire = google::protobuf::internal::WireFormatLite;

bool isBytesField(std::uint32_t tag, int number) {
  return tag == Wire::MakeTag(number, Wire::WIRETYPE_LENGTH_DELIMITED);
}

/// The type of the elements, if this field holds all that the message so far calls for, as they
/// lie in memory. Only floats are large enough to matter. Otherwise UNDEFINED.
DataType liftableType(const proto::TensorProto& tensor, std::uint32_t tag, int length) {
  const auto type = static_cast<DataType>(tensor.data_type());
  const bool isPlain = isBytesField(tag, proto::TensorProto::kRawDataFieldNumber) ||
                       (type == DataType::FLOAT && tensor.float_data_size() == 0);
  const bool isWeight =
      type == DataType::FLOAT || type == DataType::FLOAT16 || type == DataType::BFLOAT16;
  const double count =
      std::accumulate(tensor.dims().begin(), tensor.dims().end(), 1.0, std::multiplies<double>());
  const bool fits = isWeight && count * static_cast<double>(sizeOf(type)) == length &&
                    std::ranges::all_of(tensor.dims(), [](std::int64_t size) { return size > 0; });
  return isPlain && fits ? type : DataType::UNDEFINED;
}

class Parser {
 public:
  Parser(std::istream& stream, LiftedElements& lifted) : file_(&stream), lifted_(lifted) {}

  bool parse(proto::ModelProto& model) {
    return readFields([&](std::uint32_t tag) {
      if (!isBytesField(tag, proto::ModelProto::kGraphFieldNumber)) return merge(tag, model);
      return readNested([&] { return parse(*model.mutable_graph()); });
    });
  }

 private:
  bool parse(proto::GraphProto& graph) {
    return readFields([&](std::uint32_t tag) {
      // A node can take two bytes in the file, and takes hundreds here.
      require(graph.node_size() <= mostNodes, "it has more nodes than the limit of {}", mostNodes);
      requireRoomToGrow("the next part of it");
      if (!isBytesField(tag, proto::GraphProto::kInitializerFieldNumber)) return merge(tag, graph);
      return readNested([&] { return parse(*graph.add_initializer()); });
    });
  }

  bool parse(proto::TensorProto& tensor) {
    return readFields([&](std::uint32_t tag) {
      const bool holdsData = isBytesField(tag, proto::TensorProto::kRawDataFieldNumber) ||
                             isBytesField(tag, proto::TensorProto::kFloatDataFieldNumber);
      return holdsData ? readNested([&] { return readData(tag, tensor); }) : merge(tag, tensor);
    });
  }

  bool readData(std::uint32_t tag, proto::TensorProto& tensor) {
    const int length = input_.BytesUntilLimit();
    const DataType type = liftableType(tensor, tag, length);
    if (type != DataType::UNDEFINED && !lifted_.contains(&tensor)) {
      const Array elements(type, Shape(tensor.dims().begin(), tensor.dims().end()));
      lifted_[&tensor] = elements;
      return input_.ReadRaw(elements.bytes(), length);
    }
    std::string bytes;
    return input_.ReadString(&bytes, length) &&
           mergeWritten(tensor, [&](io::CodedOutputStream& out) {
             Wire::WriteBytes(Wire::GetTagFieldNumber(tag), std::exchange(bytes, {}), &out);
             return true;
           });
  }

  bool readFields(const std::function<bool(std::uint32_t tag)>& readField) {
    while (const std::uint32_t tag = input_.ReadTag()) {
      if (!readField(tag)) return false;
    }
    return input_.ConsumedEntireMessage();
  }

  bool readNested(const std::function<bool()>& read) {
    int length = 0;
    if (!input_.ReadVarintSizeAsInt(&length)) return false;
    const io::CodedInputStream::Limit outer = input_.PushLimit(length);
    const bool whole =
        input_.BytesUntilLimit() == length && read() && input_.BytesUntilLimit() == 0;
    input_.PopLimit(outer);
    return whole;
  }

  bool merge(std::uint32_t tag, google::protobuf::MessageLite& message) {
    return mergeWritten(
        message, [&](io::CodedOutputStream& out) { return Wire::SkipField(&input_, tag, &out); });
  }

  static bool mergeWritten(google::protobuf::MessageLite& message,
                           const std::function<bool(io::CodedOutputStream&)>& write) {
    std::string field;
    {
      io::StringOutputStream sink(&field);
      io::CodedOutputStream out(&sink);
      if (!write(out)) return false;
    }
    return message.MergeFromString(field);
  }

  io::IstreamInputStream file_;
  io::CodedInputStream input_{&file_};
  LiftedElements& lifted_;
};

}  // namespace

bool parseModel(std::istream& stream, proto::ModelProto& model, LiftedElements& lifted) {
  return Parser(stream, lifted).parse(model) && stream.eof();
}

}  // namespace abele
