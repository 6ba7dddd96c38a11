// A session's finished IR, to be read. Each part keeps the session alive.

#include "popart/ir.hpp"

#include "binding.hpp"
#include "graph/ir/registry.hpp"
#include "popart/irdump.hpp"

namespace abele::python {

void bindIr(py::module_& module) {
  using namespace popart;
  constexpr auto part = py::return_value_policy::reference_internal;
  const auto setting = [](auto field) {
    return [field](const Op& op) { return op.settings.*field; };
  };

  bindEnum<TensorType>(module, "TensorType", "Where a tensor's value comes from.",
                       {{"ActGrad", TensorType::ActGrad},
                        {"Const", TensorType::Const},
                        {"Stream", TensorType::Stream},
                        {"Variable", TensorType::Variable}});

  py::class_<OperatorIdentifier>(module, "OperatorIdentifier")
      .def_readonly("domain", &OperatorIdentifier::domain)
      .def_readonly("type", &OperatorIdentifier::type)
      .def_readonly("version", &OperatorIdentifier::version);

  module.def(
      "_operators",
      [] {
        std::set<std::pair<std::string_view, std::string_view>> names;
        for (const Operator& definition : builtInOperators()) {
          names.emplace(definition.domain, definition.name);
        }
        return names;
      },
      "The domain and the name of each built-in operator.");

  py::class_<Op> op(module, "Op", "A node of the graph.");
  py::class_<Tensor>(module, "Tensor", "An edge of the graph.")
      .def_readonly("id", &Tensor::id)
      .def_readonly("info", &Tensor::info)
      .def("tensorType", &Tensor::tensorType)
      .def("hasProducer", &Tensor::hasProducer)
      .def("getProducer", &Tensor::getProducer, part)
      .def("getConsumers", &Tensor::getConsumers, part);

  op.def_readonly("id", &Op::id)
      .def_readonly("opid", &Op::opid)
      .def_property_readonly("recomputeType", setting(&Op::Settings::recomputeType))
      .def_property_readonly("vgraphId", setting(&Op::Settings::vgraphId))
      .def_property_readonly("pipelineStage", setting(&Op::Settings::pipelineStage))
      .def("name", &Op::name)
      .def(
          "getInputTensors", [](const Op& self) { return self.input->tensors(); }, part)
      .def(
          "getOutputTensors", [](const Op& self) { return self.output->tensors(); }, part)
      .def("__repr__", &Op::str);

  py::class_<Ir>(module, "Ir", "A model after all its transforms.")
      .def("isTraining", &Ir::isTraining)
      .def("containsTensor", &Ir::containsTensor, "id"_a)
      .def("getTensor", &Ir::getTensor, "id"_a, part)
      .def("getAllTensorIds",
           [](const Ir& self) { return self.getMainGraphTensors().getAllTensorIds(); })
      .def(
          "getOpSchedule", [](const Ir& self) { return self.getOpSchedule(); }, part,
          "The ops, in order.")
      .def("toDot", &toDot, "A drawing of the graph, for Graphviz.")
      .def("logIr", &Ir::logIr);
}

}  // namespace abele::python
