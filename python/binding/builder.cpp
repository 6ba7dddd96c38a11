#include "popart/builder.hpp"

#include <optional>
#include <variant>

#include "arrays.hpp"
#include "core/error.hpp"

namespace abele::python {

/// Lets Python pass a `From` where C++ takes a `To`.
template <class To, class From, To (*convert)(const From&)>
class ConvertingCaster {
 public:
  static constexpr auto name = py::detail::make_caster<From>::name;
  template <class>
  using cast_op_type = const To&;

  bool load(py::handle source, bool implicitly) {
    py::detail::make_caster<From> given;
    if (!given.load(source, implicitly)) return false;
    value_.emplace(convert(py::detail::cast_op<const From&>(given)));
    return true;
  }
  operator const To&() const { return *value_; }

 private:
  std::optional<To> value_;
};

using OneOrMoreIds = std::variant<std::string, std::set<std::string>, std::vector<std::string>>;

inline popart::NodeOutputs toNodeOutputs(const OneOrMoreIds& ids) {
  if (const auto* list = std::get_if<2>(&ids)) return std::set(list->begin(), list->end());
  if (const auto* set = std::get_if<1>(&ids)) return *set;
  return std::get<0>(ids);
}

inline popart::DebugContext toDebugContext(const std::string& name) { return name; }

}  // namespace abele::python

template <>
struct pybind11::detail::type_caster<popart::NodeOutputs>
    : abele::python::ConvertingCaster<popart::NodeOutputs, abele::python::OneOrMoreIds,
                                      abele::python::toNodeOutputs> {};

template <>
struct pybind11::detail::type_caster<popart::DebugContext>
    : abele::python::ConvertingCaster<popart::DebugContext, std::string,
                                      abele::python::toDebugContext> {};

namespace abele::python {
namespace {

using namespace popart;
using PlainAttribute = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>,
                                    std::vector<double>, std::vector<std::string>>;

any toAny(const PlainAttribute& value) {
  return std::visit([](const auto& held) { return any(held); }, value);
}

template <std::size_t index = 0>
PlainAttribute fromAny(const std::string& name, const any& value) {
  if constexpr (index == std::variant_size_v<PlainAttribute>) {
    fail("attribute '{}' is not a number, a string or a list of these", name);
  } else {
    const auto* held = any_cast<std::variant_alternative_t<index, PlainAttribute>>(&value);
    return held != nullptr ? PlainAttribute(*held) : fromAny<index + 1>(name, value);
  }
}

ConstVoidData viewOf(const Array& array) { return {array.bytes(), {array.type(), array.shape()}}; }

/// Tensors and subgraphs come apart from other attributes.
std::vector<TensorId> addNode(Builder& builder, const std::string& domain, int version,
                              const std::string& type, const std::vector<TensorId>& inputs,
                              unsigned outputs, const std::map<std::string, PlainAttribute>& plain,
                              const std::map<std::string, py::object>& others,
                              const DebugContext& debugContext) {
  std::map<std::string, any> attributes;
  std::vector<Array> held;
  for (const auto& [name, value] : plain) attributes[name] = toAny(value);
  for (const auto& [name, value] : others) {
    if (py::isinstance<Builder>(value)) {
      attributes[name] = value.cast<const Builder*>();
    } else {
      attributes[name] = viewOf(held.emplace_back(toArray(name, value, Access::Read)));
    }
  }
  return builder.customOp({domain, type, static_cast<unsigned>(version)}, version, inputs, outputs,
                          attributes, debugContext);
}

void bindAnnotations(py::module_& module) {
  bindEnum<ScatterReduction>(module, "ScatterReduction", "How scatterreduce joins values.",
                             {{"Sum", ScatterReduction::Sum},
                              {"Max", ScatterReduction::Max},
                              {"Min", ScatterReduction::Min},
                              {"Mul", ScatterReduction::Mul},
                              {"NoReduction", ScatterReduction::None}});
  bindEnum<InitType>(module, "InitType", "What a tensor from init holds.",
                     {{"NoInit", InitType::NoInit}, {"Zero", InitType::Zero}});
  bindEnum<RecomputeType>(module, "RecomputeType",
                          "Whether an op's outputs are kept for the backward pass.",
                          {{"Undefined", RecomputeType::Undefined},
                           {"Checkpoint", RecomputeType::Checkpoint},
                           {"Recompute", RecomputeType::Recompute},
                           {"Recomputed", RecomputeType::Recomputed}});
  bindEnum<ReplicatedStreamMode>(module, "ReplicatedStreamMode",
                                 "Whether replicas get the same data for an input, or their own.",
                                 {{"Broadcast", ReplicatedStreamMode::Broadcast},
                                  {"Replicate", ReplicatedStreamMode::Replicate}});
  bindEnum<TileSet>(
      module, "TileSet", "A hint for an IPU.",
      {{"Compute", TileSet::Compute}, {"IO", TileSet::IO}, {"Undefined", TileSet::Undefined}});
  bindEnum<ExchangeStrategy>(module, "ExchangeStrategy", "A hint for an IPU.",
                             {{"JustInTime", ExchangeStrategy::JustInTime},
                              {"OverlapInnerLoop", ExchangeStrategy::OverlapInnerLoop},
                              {"OverlapLoops", ExchangeStrategy::OverlapLoops},
                              {"OverlapStep", ExchangeStrategy::OverlapStep}});

  py::class_<InputSettings>(module, "InputSettings", "How an input gets to the device.")
      .def(py::init())
      .def(py::init<TileSet, ExchangeStrategy>(), "tileSet"_a, "exchangeStrategy"_a)
      .def(py::init<ReplicatedStreamMode>(), "replicatedStreamMode"_a)
      .def("tileSet", &InputSettings::tileSet)
      .def("exchangeStrategy", &InputSettings::exchangeStrategy)
      .def("replicatedStreamMode", &InputSettings::replicatedStreamMode)
      .def("setTileSet", &InputSettings::setTileSet)
      .def("setExchangeStrategy", &InputSettings::setExchangeStrategy)
      .def("setReplicatedStreamMode", &InputSettings::setReplicatedStreamMode);
}

using BuilderClass = py::class_<Builder, std::shared_ptr<Builder>>;

void bindGraph(BuilderClass& builder) {
  const py::arg_v context = "debugContext"_a = "";
  builder.def(py::init(&Builder::create))
      .def(py::init([](const py::bytes& model) { return Builder::createFromOnnxModel(model); }),
           "model"_a)
      .def(py::init([](const std::shared_ptr<Builder>& parent) {
             return std::shared_ptr<Builder>(parent, &parent->createSubgraphBuilder());
           }),
           "parent"_a.none(false))
      .def("setGraphName", &Builder::setGraphName, "name"_a)
      .def(
          "getModelProto", [](const Builder& self) { return py::bytes(self.getModelProto()); },
          "The serialised model.")
      .def(
          "saveModelProto",
          [](const Builder& self, const std::filesystem::path& path) { self.saveModelProto(path); },
          "filename"_a)
      .def("addInputTensor",
           py::overload_cast<const TensorInfo&, const DebugContext&>(&Builder::addInputTensor),
           "tensorInfo"_a, context, "Adds an input that each run feeds, and returns its id.")
      .def("addInputTensor",
           py::overload_cast<const std::string&, const Shape&, const DebugContext&>(
               &Builder::addInputTensor),
           "dataType"_a, "shape"_a, context)
      .def("addInputTensor",
           py::overload_cast<const TensorInfo&, const InputSettings&, const DebugContext&>(
               &Builder::addInputTensor),
           "tensorInfo"_a, "settings"_a, context)
      .def("addInputTensor",
           py::overload_cast<const std::string&, const Shape&, const InputSettings&,
                             const DebugContext&>(&Builder::addInputTensor),
           "dataType"_a, "shape"_a, "settings"_a, context)
      .def("addUntypedInputTensor", &Builder::addUntypedInputTensor, context)
      .def(
          "addInitializedInputTensor",
          [](Builder& self, py::handle value, const std::string& name) {
            const Array array = toArray(name.empty() ? "init_input" : name, value, Access::Read);
            return self.addInitializedInputTensor(viewOf(array), name);
          },
          "initVal"_a, context, "Adds a weight, which starts as a copy of the array.")
      .def("addInputTensorFromParentGraph", &Builder::addInputTensorFromParentGraph, "tensorId"_a)
      .def("addOutputTensor", &Builder::addOutputTensor, "outputName"_a)
      .def("_addNode", &addNode)
      .def("checkpointOutput", &Builder::checkpointOutput, "nodeOutputNames"_a,
           "Returns new ids: those of tensors that are kept for the backward pass.")
      .def("getInputTensorIds", &Builder::getInputTensorIds)
      .def("getOutputTensorIds", &Builder::getOutputTensorIds)
      .def("getValueTensorIds", &Builder::getValueTensorIds)
      .def("getTrainableTensorIds", &Builder::getTrainableTensorIds)
      .def("isInitializer", &Builder::isInitializer, "id"_a)
      .def("getTensorShape", &Builder::getTensorShape, "id"_a)
      .def("getTensorDataType", &Builder::getTensorDataType, "id"_a)
      .def("getTensorDtypeString", &Builder::getTensorDtypeString, "id"_a)
      .def("pushNameScope", &Builder::pushNameScope, "name"_a)
      .def("popNameScope", &Builder::popNameScope)
      .def("getNameScope", &Builder::getNameScope, "name"_a = "");
}

void bindAttributes(BuilderClass& builder) {
  const py::arg name("attributeName");
  const py::arg node("nodeOutputNames");
  builder
      .def("_setAttribute",
           [](Builder& self, const std::string& key, const PlainAttribute& value) {
             self.setAttribute(key, toAny(value));
           })
      .def(
          "getAttribute",
          [](const Builder& self, const std::string& key) {
            return fromAny(key, self.getAttribute(key));
          },
          name, "The value that new nodes get.")
      .def("clearAttribute", &Builder::clearAttribute, name)
      .def("hasAttribute", &Builder::hasAttribute, name)
      .def("_addNodeAttribute",
           [](Builder& self, const std::string& key, const PlainAttribute& value,
              const NodeOutputs& outputs) { self.addNodeAttribute(key, toAny(value), outputs); })
      .def("removeNodeAttribute", &Builder::removeNodeAttribute, name, node)
      .def("nodeHasAttribute", &Builder::nodeHasAttribute, name, node)
      .def("getAllNodeAttributeNames", &Builder::getAllNodeAttributeNames, node)
      .def("getBoolNodeAttribute", &Builder::getBoolNodeAttribute, name, node)
      .def("getInt64NodeAttribute", &Builder::getInt64NodeAttribute, name, node)
      .def("getFloatNodeAttribute", &Builder::getFloatNodeAttribute, name, node)
      .def("getStringNodeAttribute", &Builder::getStringNodeAttribute, name, node)
      .def("getInt64VectorNodeAttribute", &Builder::getInt64VectorNodeAttribute, name, node)
      .def("getFloatVectorNodeAttribute", &Builder::getFloatVectorNodeAttribute, name, node)
      .def("getStringVectorNodeAttribute", &Builder::getStringVectorNodeAttribute, name, node)
      .def("recomputeOutputInBackwardPass", &Builder::recomputeOutputInBackwardPass, node,
           "value"_a = RecomputeType::Recompute)
      .def("getRecomputeOutputInBackwardPass", &Builder::getRecomputeOutputInBackwardPass, node)
      .def("setInplacePreferences", &Builder::setInplacePreferences, "nodeOutputName"_a, "prefs"_a)
      .def("excludePatterns", &Builder::excludePatterns, "nodeOutputName"_a, "patternNames"_a)
      .def("setSerializeMatMul", &Builder::setSerializeMatMul, "nodeOutputName"_a, "mode"_a,
           "factor"_a = 0, "keep_precision"_a = false)
      .def("setAvailableMemoryProportion", &Builder::setAvailableMemoryProportion,
           "nodeOutputName"_a, "availableMemoryProportion"_a)
      .def("setPartialsType", &Builder::setPartialsType, "nodeOutputName"_a, "partialsType"_a)
      .def("getPartialsType", &Builder::getPartialsType, "nodeOutputName"_a);
}

void bindGraphcoreOpset(py::module_& module) {
  using Opset = AiGraphcoreOpset1;
  using Ints = const std::vector<std::int64_t>&;
  const py::arg args("args");
  const py::arg_v context = "debugContext"_a = "";
  const py::arg_v reduction = "reduction"_a = ReductionType::Mean;
  py::class_<Opset>(module, "AiGraphcoreOpset1",
                    "Adds operators of the domain ai.graphcore, and returns their outputs' ids.")
      .def(py::init([](Builder& builder) { return builder.aiGraphcoreOpset1(); }), "builder"_a,
           py::keep_alive<1, 2>())
      .def("l1loss", &Opset::l1loss, args, "lambda_"_a, reduction, context,
           "lambda * |x|, reduced over all elements.")
      .def("identityloss", &Opset::identityloss, args, reduction, context)
      .def("nllloss", &Opset::nllloss, args, reduction, "ignoreIndex"_a = py::none(),
           "inputIsLogProbability"_a = false, context,
           "[probabilities with the classes last, labels].")
      .def("ctcloss", &Opset::ctcloss, args, reduction, "blank"_a = 0,
           "outDataType"_a = "UNDEFINED", "zeroInfinity"_a = false, context,
           "[log probabilities (T, N, C), targets (N, S), input lengths, target lengths].")
      .def("scale", &Opset::scale, args, "scale"_a, context)
      .def("scaledadd", &Opset::scaledadd, args, "scale0"_a = 1, "scale1"_a = 1, context,
           "[a, b] give scale0 * a + scale1 * b.")
      .def("gelu", &Opset::gelu, args, context, "The tanh approximation.")
      .def("geluerf", &Opset::geluerf, args, context)
      .def("swish", &Opset::swish, args, context)
      .def("atan2", &Opset::atan2, args, context)
      .def("expm1", &Opset::expm1, args, context)
      .def("log1p", &Opset::log1p, args, context)
      .def("groupnormalization", &Opset::groupnormalization, args, "num_groups"_a,
           "epsilon"_a = 1e-5, context,
           "[x, scale, bias] give y, the mean and 1 / sqrt(variance + epsilon).")
      .def("batchnormalization", &Opset::batchnormalization, args, "num_outputs"_a,
           "epsilon"_a = 1e-5, "momentum"_a = 0.9, context,
           "As ONNX's, except that the variance it reports is unbiased.")
      .def("subsample", &Opset::subsample, args, "strides"_a, context)
      .def("dynamicslice", &Opset::dynamicslice, args, "axes"_a, "sizes"_a, "noOverlap"_a = 0,
           context, "[x, offsets] give the block of x that starts at the offsets.")
      .def("dynamicupdate", &Opset::dynamicupdate, args, "axes"_a, "sizes"_a, "noOverlap"_a = 0,
           context, "[x, offsets, block] give x with the block put at the offsets.")
      .def("dynamicadd", &Opset::dynamicadd, args, "axes"_a, "sizes"_a, context)
      .def("dynamiczero", &Opset::dynamiczero, args, "axes"_a, "sizes"_a, context)
      .def("scatterreduce", &Opset::scatterreduce, args, "axis_size"_a, "axis"_a = -1,
           "reduction"_a = ScatterReduction::Sum, context)
      .def("detach", &Opset::detach, args, context, "The input, with no gradient.")
      .def("nop", &Opset::nop, args, context)
      .def("printtensor", &Opset::printtensor, args, "print_gradient"_a = 1, context,
           "title"_a = "")
      .def("call", &Opset::call, args, "num_outputs"_a, "callee"_a, context,
           "Runs a graph from createSubgraphBuilder, as it stands now.")
      .def("init",
           py::overload_cast<Ints, std::int64_t, std::int64_t, const DebugContext&>(&Opset::init,
                                                                                    py::const_),
           "shape"_a, "data_type"_a, "init_type"_a, context)
      .def("init",
           py::overload_cast<Ints, std::int64_t, std::int64_t, std::int64_t, const DebugContext&>(
               &Opset::init, py::const_),
           "shape"_a, "data_type"_a, "init_type"_a, "batch_axis"_a, context);
}

}  // namespace

void bindBuilder(py::module_& module) {
  bindAnnotations(module);
  module.attr("sVirtualGraphAttribute") = sVirtualGraphAttribute;
  module.attr("sPipelineStageAttribute") = sPipelineStageAttribute;
  module.attr("sExecutionPhaseAttribute") = sExecutionPhaseAttribute;
  module.attr("sRecomputeOutputAttribute") = sRecomputeOutputAttribute;
  module.attr("sSchedulePriority") = sSchedulePriority;
  BuilderClass builder(module, "_Builder");
  bindGraph(builder);
  bindAttributes(builder);
  bindGraphcoreOpset(module);
}

}  // namespace abele::python
