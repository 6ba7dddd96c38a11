// From an OnnxModel to messages. Each starts as its `rest`, and gets the modelled fields added.

#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <filesystem>
#include <ostream>
#include <set>

#include "abele/onnx_model.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "graph/onnx/external_data.hpp"
#include "graph/onnx/messages.hpp"
#include "graph/onnx/saving.hpp"
#include "graph/onnx/value_info.hpp"

namespace abele {
namespace {

/// Smaller tensors stay in the model, where tools that infer shapes look for them.
constexpr std::size_t smallestExternal = 1024;

std::string_view bytesOf(const Array& array) {
  return {reinterpret_cast<const char*>(array.bytes()), array.byteSize()};
}

/// An encoded message that refers to its arrays, so that saving makes no copy of the weights.
class Encoding {
 public:
  explicit Encoding(const google::protobuf::MessageLite& message) : size_(message.ByteSizeLong()) {
    // A larger one is only ever asked for its size.
    if (size_ <= OnnxModel::protobufLimit) parts_.push_back({message.SerializeAsString()});
  }
  Encoding(std::size_t size, Elements elements) : parts_{{{}, std::move(elements)}}, size_(size) {}

  std::size_t size() const { return size_; }

  void addField(int number, Encoding field) {
    using google::protobuf::io::CodedOutputStream;
    constexpr int lengthDelimited = 2;
    std::uint8_t header[16];
    std::uint8_t* end = CodedOutputStream::WriteTagToArray(number << 3 | lengthDelimited, header);
    end = CodedOutputStream::WriteVarint64ToArray(field.size_, end);
    parts_.push_back({std::string(header, end)});
    std::ranges::move(field.parts_, std::back_inserter(parts_));
    size_ += (end - header) + field.size_;
  }

  template <class Sink>
  void emit(const Sink& sink) const {
    for (const Part& part : parts_) sink(part.elements ? bytesOf(part.elements()) : part.bytes);
  }

 private:
  struct Part {
    std::string bytes;
    Elements elements;
  };

  std::vector<Part> parts_;
  std::size_t size_;
};

template <class Message>
Message restored(const std::string& rest) {
  Message message;
  require(message.ParseFromString(rest), "a model's `rest` is not a serialised {}",
          std::string(message.GetTypeName()));
  return message;
}

/// Makes `messages` hold one for each entry. Those it had keep their order and their other fields.
template <class Message, class Map, class KeyOf, class Fill>
void update(Repeated<Message>& messages, const Map& entries, KeyOf keyOf, Fill fill) {
  Repeated<Message> old;
  old.Swap(&messages);
  std::set<std::string> done;
  const auto add = [&](const std::string& key, Message&& message) {
    const auto entry = entries.find(key);
    if (entry == entries.end() || !done.insert(key).second) return;
    fill(message, key, entry->second);
    messages.Add(std::move(message));
  };
  for (Message& message : old) add(std::string(std::invoke(keyOf, message)), std::move(message));
  for (const auto& entry : entries) add(entry.first, Message());
}

void updateStrings(Repeated<proto::StringStringEntryProto>& messages,
                   const std::map<std::string, std::string>& entries) {
  update(messages, entries, &proto::StringStringEntryProto::key,
         [](auto& message, const std::string& key, const std::string& value) {
           message.set_key(key);
           message.set_value(value);
         });
}

void fillShape(proto::TensorShapeProto& message, const std::vector<OnnxDimension>& shape) {
  if (message.dim_size() != std::ssize(shape)) {
    message.clear_dim();
    while (message.dim_size() < std::ssize(shape)) message.add_dim();
  }
  for (int i = 0; i < message.dim_size(); ++i) {
    if (!shape[i].symbol.empty()) message.mutable_dim(i)->set_dim_param(shape[i].symbol);
    if (shape[i].size) message.mutable_dim(i)->set_dim_value(*shape[i].size);
  }
}

proto::ValueInfoProto valueMessage(const OnnxValue& value) {
  auto message = restored<proto::ValueInfoProto>(value.rest);
  message.set_name(value.name);
  const auto tensor = [&] { return message.mutable_type()->mutable_tensor_type(); };
  if (value.type != DataType::UNDEFINED) tensor()->set_elem_type(static_cast<int>(value.type));
  if (value.shape) {
    fillShape(*tensor()->mutable_shape(), *value.shape);
  } else if (message.type().has_tensor_type()) {
    tensor()->clear_shape();
  }
  return message;
}

class Writer {
 public:
  /// With a data file, large tensors go there.
  explicit Writer(const CurrentValue& valueOf, DataFile* dataFile = nullptr)
      : valueOf_(valueOf), dataFile_(dataFile) {}

  Encoding encode(const OnnxModel& model) {
    auto message = restored<proto::ModelProto>(model.rest);
    message.set_ir_version(model.irVersion);
    update(
        *message.mutable_opset_import(), model.opsets,
        [](const auto& opset) { return normalDomain(opset.domain()); },
        [](auto& opset, const std::string& domain, std::int64_t version) {
          if (opset.domain() != domain) opset.set_domain(domain);
          opset.set_version(version);
        });
    updateStrings(*message.mutable_metadata_props(), model.metadata);

    Encoding graph(withoutInitializers(model.graph));
    for (const OnnxInitializer& initializer : model.graph.initializers) {
      const Elements elements = [&valueOf = valueOf_, &initializer] {
        return valueOf(initializer);
      };
      Encoding tensor(withoutRawData(initializer, elements));
      if (isRaw(initializer.value)) {
        tensor.addField(proto::TensorProto::kRawDataFieldNumber,
                        Encoding(initializer.value.byteSize(), elements));
      }
      graph.addField(proto::GraphProto::kInitializerFieldNumber, std::move(tensor));
    }
    // Last, so that a file cut short at any point fails to load.
    Encoding encoding(message);
    encoding.addField(proto::ModelProto::kGraphFieldNumber, std::move(graph));
    return encoding;
  }

 private:
  bool isRaw(const Array& array) const {
    return array && (dataFile_ == nullptr || array.byteSize() < smallestExternal);
  }

  void describe(proto::TensorProto& message, const Array& array, const Elements& elements) {
    if (!array) return;
    message.set_data_type(static_cast<int>(array.type()));
    message.mutable_dims()->Assign(array.shape().begin(), array.shape().end());
    if (isRaw(array)) return;
    message.set_data_location(proto::TensorProto::EXTERNAL);
    updateStrings(*message.mutable_external_data(), dataFile_->add(array.byteSize(), elements));
  }

  void addRawData(proto::TensorProto& message, const Array& array) const {
    if (isRaw(array)) message.mutable_raw_data()->assign(bytesOf(array));
  }

  proto::TensorProto withoutRawData(const OnnxInitializer& initializer, const Elements& elements) {
    auto message = restored<proto::TensorProto>(initializer.rest);
    message.set_name(initializer.name);
    describe(message, initializer.value, elements);
    return message;
  }

  proto::GraphProto withoutInitializers(const OnnxGraph& graph) {
    auto message = restored<proto::GraphProto>(graph.rest);
    if (!graph.name.empty()) message.set_name(graph.name);
    for (const OnnxNode& node : graph.nodes) *message.add_node() = nodeMessage(node);
    for (const OnnxValue& input : graph.inputs) *message.add_input() = valueMessage(input);
    for (const OnnxValue& output : graph.outputs) *message.add_output() = valueMessage(output);
    return message;
  }

  proto::NodeProto nodeMessage(const OnnxNode& node) {
    auto message = restored<proto::NodeProto>(node.rest);
    message.set_op_type(node.type);
    if (!node.name.empty()) message.set_name(node.name);
    if (!normalDomain(node.domain).empty()) message.set_domain(node.domain);
    message.mutable_input()->Assign(node.inputs.begin(), node.inputs.end());
    message.mutable_output()->Assign(node.outputs.begin(), node.outputs.end());
    update(*message.mutable_attribute(), node.attributes, &proto::AttributeProto::name,
           [&](auto& attribute, const std::string& name, const Attribute& value) {
             attribute.set_name(name);
             std::visit([&](const auto& held) { attribute.set_type(fill(attribute, held)); },
                        value);
           });
    return message;
  }

  // Each of these stores one kind of attribute, and returns the kind.
  using Message = proto::AttributeProto;
  using Kind = Message::AttributeType;

  static Kind fill(Message& message, std::monostate) { return message.type(); }

  static Kind fill(Message& message, std::int64_t value) {
    message.set_i(value);
    return Message::INT;
  }

  static Kind fill(Message& message, double value) {
    message.set_f(value);
    return Message::FLOAT;
  }

  static Kind fill(Message& message, const std::string& value) {
    message.set_s(value);
    return Message::STRING;
  }

  static Kind fill(Message& message, const std::vector<std::int64_t>& values) {
    message.mutable_ints()->Assign(values.begin(), values.end());
    return Message::INTS;
  }

  static Kind fill(Message& message, const std::vector<double>& values) {
    for (const double value : values) message.add_floats(value);
    return Message::FLOATS;
  }

  static Kind fill(Message& message, const std::vector<std::string>& values) {
    message.mutable_strings()->Assign(values.begin(), values.end());
    return Message::STRINGS;
  }

  Kind fill(Message& message, const Array& array) {
    describe(*message.mutable_t(), array, [array] { return array; });
    addRawData(*message.mutable_t(), array);
    return Message::TENSOR;
  }

  Kind fill(Message& message, const std::shared_ptr<const OnnxGraph>& graph) {
    require(graph != nullptr, "attribute '{}' holds a null graph", message.name());
    *message.mutable_g() = withoutInitializers(*graph);
    for (const OnnxInitializer& initializer : graph->initializers) {
      proto::TensorProto& tensor = *message.mutable_g()->add_initializer();
      tensor = withoutRawData(initializer, [&initializer] { return initializer.value; });
      addRawData(tensor, initializer.value);
    }
    return Message::GRAPH;
  }

  const CurrentValue& valueOf_;
  DataFile* dataFile_;
};

void write(std::ostream& stream, const Encoding& encoding) {
  encoding.emit([&](std::string_view bytes) { stream << bytes; });
}

/// The data file is in place before the model that names it.
void writePair(const OnnxModel& model, const CurrentValue& valueOf, const std::string& path,
               DataFile dataFile) {
  const Encoding remainder = Writer(valueOf, &dataFile).encode(model);
  require(remainder.size() <= OnnxModel::protobufLimit,
          "cannot write '{}': without its large tensors the model still has {} bytes, and protobuf "
          "allows 2 GB",
          path, remainder.size());
  writeFileAtomically(path, [&](std::ostream& stream) {
    write(stream, remainder);
    if (!stream.flush()) return;
    writeFileAtomically(dataFile.path(), [&](std::ostream& data) { dataFile.write(data); });
  });
}

}  // namespace

UsedFiles filesOf(const OnnxModel& model) {
  UsedFiles files;
  files.addModel(model.file);
  for (const std::string& source : model.dataFiles)
    files.addInput(source, "the model's external data was read from it");
  return files;
}

void saveWithValues(const OnnxModel& model, const CurrentValue& valueOf, const std::string& path,
                    const UsedFiles& used, std::size_t limit) {
  if (const Encoding whole = Writer(valueOf).encode(model);
      whole.size() <= std::min(limit, OnnxModel::protobufLimit)) {
    writeFileAtomically(path, [&](std::ostream& stream) { write(stream, whole); });
  } else {
    const std::string dataPath = dataPathFor(path, used);
    // Two files cannot be replaced at once. So the old model first gives way to a new one whose
    // data has another name. A second link would spare a write, but ONNX refuses data that has one.
    if (std::filesystem::exists(path) && std::filesystem::exists(dataPath)) {
      writePair(model, valueOf, path, DataFile(interimDataPathFor(path)));
      std::error_code ignored;  // This only makes room.
      std::filesystem::remove(dataPath, ignored);
    }
    writePair(model, valueOf, path, DataFile(dataPath));
  }
  removeInterimData(path, used);
}

void OnnxModel::save(const std::string& path, std::size_t limit) const {
  UsedFiles used = filesOf(*this);
  used.addOutput("the model", path, UsedFiles::Content::Model);
  saveWithValues(*this, &OnnxInitializer::value, path, used, limit);
}

std::string OnnxModel::serialize() const {
  const CurrentValue own = &OnnxInitializer::value;
  const Encoding encoding = Writer(own).encode(*this);
  require(encoding.size() <= protobufLimit,
          "the model has {} bytes and protobuf allows 2 GB: save it to a file instead",
          encoding.size());
  std::string serialized;
  serialized.reserve(encoding.size());
  encoding.emit([&](std::string_view bytes) { serialized += bytes; });
  return serialized;
}

void dropValueInfo(OnnxGraph& graph, const std::set<std::string>& tensors) {
  auto message = restored<proto::GraphProto>(graph.rest);
  auto& stated = *message.mutable_value_info();
  const auto isStale = [&](const proto::ValueInfoProto& each) {
    return tensors.contains(each.name());
  };
  stated.erase(std::remove_if(stated.begin(), stated.end(), isStale), stated.end());
  graph.rest = message.SerializeAsString();
}

}  // namespace abele
