// From messages to an OnnxModel. Each function takes from its message the fields that Abele
// models, and serialises what is left as `rest`. A field that is present but empty is left, and so
// is the key of each keyed entry: saving then restores their presence and their order.

#include <fstream>
#include <set>

#include "abele/onnx_model.hpp"
#include "core/error_context.hpp"
#include "core/files.hpp"
#include "core/limits.hpp"
#include "graph/onnx/annotations.hpp"
#include "graph/onnx/external_data.hpp"
#include "graph/onnx/functions.hpp"
#include "graph/onnx/messages.hpp"
#include "graph/onnx/model_stream.hpp"
#include "graph/onnx/node_order.hpp"
#include "graph/onnx/tensor_data.hpp"

namespace abele {
namespace {

namespace fs = std::filesystem;

template <class Read>
auto within(std::string_view kind, std::string_view name, const Read& read) {
  return withContext([&] { return fmt::format("{} '{}'", kind, name); }, read);
}

/// UNDEFINED for a type that Abele lacks.
DataType knownType(int number) {
  try {
    return dataTypeFromOnnx(number);
  } catch (const Error&) {
    return DataType::UNDEFINED;
  }
}

template <class T>
auto spanOf(const google::protobuf::RepeatedField<T>& field) {
  return std::span<const T>(field.data(), field.size());
}

template <class T, class Field>
std::vector<T> takeAll(Field* field) {
  std::vector<T> values(field->begin(), field->end());
  field->Clear();
  return values;
}

OnnxDimension takeDimension(proto::TensorShapeProto::Dimension& message) {
  OnnxDimension dimension{.symbol = message.dim_param()};
  // Some exporters write -1 for a size that they do not know.
  if (message.has_dim_value() && message.dim_value() >= 0) dimension.size = message.dim_value();
  if (dimension.size || !dimension.symbol.empty()) message.clear_value();
  return dimension;
}

OnnxValue takeValue(proto::ValueInfoProto& message) {
  OnnxValue value{.name = message.name()};
  message.clear_name();
  if (message.type().has_tensor_type()) {
    proto::TypeProto::Tensor& tensor = *message.mutable_type()->mutable_tensor_type();
    value.type = knownType(tensor.elem_type());
    if (value.type != DataType::UNDEFINED) tensor.clear_elem_type();
    if (tensor.has_shape()) {
      within("tensor", value.name, [&] { requireRank(tensor.shape().dim_size()); });
      value.shape.emplace();
      for (auto& dimension : *tensor.mutable_shape()->mutable_dim()) {
        value.shape->push_back(takeDimension(dimension));
      }
    }
  }
  value.rest = message.SerializeAsString();
  return value;
}

constexpr int nodeOverloadField = 8;
constexpr int functionDefaultsField = 11;
constexpr int functionOverloadField = 13;

void spellOutReferences(Repeated<proto::NodeProto>& nodes) {
  for (proto::NodeProto& node : nodes) {
    for (proto::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) spellOutReferences(*attribute.mutable_g()->mutable_node());
      if (attribute.ref_attr_name().empty()) continue;
      attribute.set_name(attributeReference + attribute.name());
      attribute.set_type(proto::AttributeProto::STRING);
      attribute.set_s(attribute.ref_attr_name());
    }
  }
}

void requireShallow(const Repeated<proto::NodeProto>& nodes, int depth = 0) {
  require(depth <= deepestGraphs, "its graphs are nested more than {} deep", deepestGraphs);
  for (const proto::NodeProto& node : nodes) {
    for (const proto::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) requireShallow(attribute.g().node(), depth + 1);
    }
  }
}

/// Protobuf gives up on deep nesting without saying so. What it has read by then shows the cause.
void requireParsed(bool parsed, const proto::ModelProto& message) {
  requireShallow(message.graph().node());
  for (const proto::FunctionProto& function : message.functions()) requireShallow(function.node());
  require(parsed, "it is cut short, damaged or not in ONNX's format");
}

class Reader {
 public:
  /// Without the model's path, there can be no external data.
  explicit Reader(std::optional<fs::path> path, LiftedElements lifted = {})
      : path_(std::move(path)), lifted_(std::move(lifted)) {}

  OnnxModel takeModel(proto::ModelProto& message) {
    require(message.ir_version() > 0 && message.has_graph(),
            "it holds no ONNX graph: it is empty, cut short or of another format");
    require(message.opset_import_size() > 0, "it imports no opset, and may have been cut short");
    OnnxModel model{.irVersion = message.ir_version()};
    for (const auto& opset : message.opset_import()) {
      const auto [entry, added] =
          model.opsets.emplace(normalDomain(opset.domain()), opset.version());
      require(entry->second == opset.version(), "it imports both opset {} and opset {} of '{}'",
              entry->second, opset.version(), entry->first.empty() ? "ai.onnx" : entry->first);
    }
    for (auto& entry : *message.mutable_metadata_props()) {
      model.metadata[entry.key()] = entry.value();
      entry.clear_value();
    }
    model.graph = takeGraph(*message.mutable_graph());
    message.clear_graph();
    for (auto& function : *message.mutable_functions()) embed(*function.mutable_node());
    for (auto& training : *message.mutable_training_info()) {
      if (training.has_initialization()) embed(*training.mutable_initialization());
      if (training.has_algorithm()) embed(*training.mutable_algorithm());
    }
    model.rest = message.SerializeAsString();
    model.dataFiles.assign(dataFiles_.begin(), dataFiles_.end());
    model.file = path_.value_or("");
    return model;
  }

  std::pair<FunctionId, OnnxFunction> takeFunction(proto::FunctionProto& message) {
    OnnxFunction function{.body = {.name = message.name()}};
    for (const std::string& name : message.input()) function.body.inputs.push_back({name});
    for (const std::string& name : message.output()) function.body.outputs.push_back({name});
    for (const auto& opset : message.opset_import()) {
      function.opsets.emplace(normalDomain(opset.domain()), opset.version());
    }
    spellOutReferences(*message.mutable_node());
    for (auto& node : *message.mutable_node()) function.body.nodes.push_back(takeNode(node));
    function.body.nodes = inOrderOfUse(std::move(function.body.nodes));
    message.clear_node();
    const std::string rest = message.SerializeAsString();
    for (const std::string& bytes : fieldsNumbered(functionDefaultsField, rest)) {
      proto::AttributeProto attribute;
      require(attribute.ParseFromString(bytes), "the default of an attribute is damaged");
      function.defaults.emplace(attribute.name(), takeAttribute(attribute));
    }
    FunctionId id{normalDomain(message.domain()), message.name(),
                  textIn(functionOverloadField, rest)};
    return {std::move(id), std::move(function)};
  }

 private:
  OnnxGraph takeGraph(proto::GraphProto& message) {
    OnnxGraph graph{.name = message.name()};
    if (!graph.name.empty()) message.clear_name();
    graph.nodes.reserve(message.node_size());
    for (auto& node : *message.mutable_node()) graph.nodes.push_back(takeNode(node));
    graph.nodes = inOrderOfUse(std::move(graph.nodes));
    for (auto& input : *message.mutable_input()) graph.inputs.push_back(takeValue(input));
    for (auto& output : *message.mutable_output()) graph.outputs.push_back(takeValue(output));
    for (auto& tensor : *message.mutable_initializer()) {
      requireRoomToGrow("the next part of it");
      OnnxInitializer initializer{.name = tensor.name(), .value = takeTensor(tensor)};
      tensor.clear_name();
      initializer.rest = tensor.SerializeAsString();
      graph.initializers.push_back(std::move(initializer));
    }
    message.clear_node();
    message.clear_input();
    message.clear_output();
    message.clear_initializer();
    embed(message);
    graph.rest = message.SerializeAsString();
    return graph;
  }

  OnnxNode takeNode(proto::NodeProto& message) {
    requireRoomToGrow("the next part of it");
    OnnxNode node{.type = message.op_type(),
                  .inputs = takeAll<std::string>(message.mutable_input()),
                  .outputs = takeAll<std::string>(message.mutable_output()),
                  .name = message.name(),
                  .domain = normalDomain(message.domain())};
    message.clear_op_type();
    if (!message.name().empty()) message.clear_name();
    if (!message.domain().empty()) message.clear_domain();
    const std::string& label =
        node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
    within(node.type + " node", label, [&] {
      for (auto& attribute : *message.mutable_attribute()) {
        const bool added =
            node.attributes.emplace(attribute.name(), takeAttribute(attribute)).second;
        require(added, "it has attribute '{}' twice", attribute.name());
      }
    });
    node.rest = message.SerializeAsString();
    return node;
  }

  Attribute takeAttribute(proto::AttributeProto& message) {
    Attribute value;
    switch (message.type()) {
      case proto::AttributeProto::INT: value = std::int64_t{message.i()}; break;
      case proto::AttributeProto::FLOAT: value = double{message.f()}; break;
      case proto::AttributeProto::STRING: value = message.s(); break;
      case proto::AttributeProto::INTS: return takeAll<std::int64_t>(message.mutable_ints());
      case proto::AttributeProto::FLOATS: return takeAll<double>(message.mutable_floats());
      case proto::AttributeProto::STRINGS: return takeAll<std::string>(message.mutable_strings());
      case proto::AttributeProto::TENSOR:
        if (Array array = takeTensor(*message.mutable_t())) return array;
        return {};
      case proto::AttributeProto::GRAPH:
        value = std::make_shared<const OnnxGraph>(takeGraph(*message.mutable_g()));
        message.clear_g();
        return value;
      default: embed(message); return {};
    }
    message.clear_i();
    message.clear_f();
    message.clear_s();
    return value;
  }

  Array takeTensor(proto::TensorProto& message) {
    const DataType type = knownType(message.data_type());
    if (type == DataType::UNDEFINED && message.data_type() > 0) {
      embed(message);
      return {};
    }
    Array array = within("tensor", message.name(), [&] {
      require(type != DataType::UNDEFINED, "it has no data type");
      const Shape shape = takeAll<std::int64_t>(message.mutable_dims());
      requireTensorShape(shape);
      if (message.data_location() == proto::TensorProto::EXTERNAL) {
        const FileRange range = takeRange(message, elementCount(shape) * sizeOf(type));
        Array external(type, shape);
        range.readInto(external.bytes());
        return withValidBools(external);
      }
      if (const auto entry = lifted_.extract(&message)) {
        require(entry.mapped().type() == type && entry.mapped().shape() == shape &&
                    message.raw_data().empty() && message.float_data().empty(),
                "it states its type, its shape or its data twice");
        return entry.mapped();
      }
      return decodeTensor(type, shape,
                          {message.raw_data(), spanOf(message.float_data()),
                           spanOf(message.double_data()), spanOf(message.int32_data()),
                           spanOf(message.int64_data()), spanOf(message.uint64_data())});
    });
    message.clear_data_type();
    message.clear_raw_data();
    message.clear_float_data();
    message.clear_double_data();
    message.clear_int32_data();
    message.clear_int64_data();
    message.clear_uint64_data();
    // A cleared field keeps its memory. Giving it back now means that no weight is held twice.
    proto::TensorProto(message).Swap(&message);
    return array;
  }

  FileRange takeRange(proto::TensorProto& message, std::optional<std::uint64_t> size) {
    require(path_.has_value(), "its data is external, so the model must be loaded by its path");
    ExternalEntries entries;
    for (const auto& entry : message.external_data()) entries[entry.key()] = entry.value();
    message.clear_external_data();
    message.clear_data_location();
    FileRange range = locateExternalData(*path_, entries, size);
    dataFiles_.insert(range.file);
    return range;
  }

  // What stays in `rest` gets its external data put inside it, to be whole wherever it is saved.
  void embed(proto::TensorProto& tensor) {
    if (tensor.data_location() != proto::TensorProto::EXTERNAL) return;
    within("tensor", tensor.name(), [&] {
      const FileRange range = takeRange(tensor, std::nullopt);
      embedded_ += range.length;
      require(embedded_ < OnnxModel::protobufLimit,
              "external tensors of types that Abele lacks, or in functions, may not pass 2 GB");
      requireMemory(static_cast<double>(range.length), "its external data");
      tensor.mutable_raw_data()->resize(range.length);
      range.readInto(tensor.mutable_raw_data()->data());
    });
  }

  void embed(proto::SparseTensorProto& tensor) {
    if (tensor.has_values()) embed(*tensor.mutable_values());
    if (tensor.has_indices()) embed(*tensor.mutable_indices());
  }

  void embed(proto::AttributeProto& attribute) {
    if (attribute.has_t()) embed(*attribute.mutable_t());
    if (attribute.has_g()) embed(*attribute.mutable_g());
    if (attribute.has_sparse_tensor()) embed(*attribute.mutable_sparse_tensor());
    embed(*attribute.mutable_tensors());
    embed(*attribute.mutable_graphs());
    embed(*attribute.mutable_sparse_tensors());
  }

  void embed(proto::NodeProto& node) { embed(*node.mutable_attribute()); }

  void embed(proto::GraphProto& graph) {
    embed(*graph.mutable_node());
    embed(*graph.mutable_initializer());
    embed(*graph.mutable_sparse_initializer());
  }

  template <class Message>
  void embed(Repeated<Message>& messages) {
    for (Message& message : messages) embed(message);
  }

  std::optional<fs::path> path_;
  LiftedElements lifted_;
  std::set<std::string> dataFiles_;
  std::uint64_t embedded_ = 0;
};

}  // namespace

OnnxModel OnnxModel::load(const std::string& path) {
  std::ifstream stream = openFile(path);
  return within("cannot load the model", path, [&] {
    proto::ModelProto message;
    LiftedElements lifted;
    requireParsed(parseModel(stream, message, lifted), message);
    return Reader(fs::absolute(path), std::move(lifted)).takeModel(message);
  });
}

OnnxModel OnnxModel::parse(std::string_view bytes) {
  const auto place = [&] { return fmt::format("cannot load a model from {} bytes", bytes.size()); };
  return withContext(place, [&] {
    proto::ModelProto message;
    requireParsed(
        bytes.size() <= protobufLimit && message.ParseFromArray(bytes.data(), bytes.size()),
        message);
    return Reader(std::nullopt).takeModel(message);
  });
}

std::map<FunctionId, OnnxFunction> functionsOf(const OnnxModel& model) {
  proto::ModelProto message;
  require(message.ParseFromString(model.rest), "a model's `rest` is not a serialised ModelProto");
  std::map<FunctionId, OnnxFunction> functions;
  for (proto::FunctionProto& function : *message.mutable_functions()) {
    within("function", function.name(), [&] {
      require(functions.insert(Reader(std::nullopt).takeFunction(function)).second,
              "the model defines it twice");
    });
  }
  return functions;
}

FunctionId functionIdOf(const OnnxNode& node) {
  return {node.domain, node.type, textIn(nodeOverloadField, node.rest)};
}

}  // namespace abele
