// abele.inspect makes its dataclasses of these tuples.

#include "abele/inspection.hpp"

#include "binding.hpp"
#include "train/options/table.hpp"

namespace abele::python {
namespace {

py::list toList(const std::vector<OnnxValue>& values) {
  py::list list;
  for (const OnnxValue& value : values) {
    py::list shape;
    for (const auto& [size, symbol] : value.shape.value_or(std::vector<OnnxDimension>())) {
      shape.append(size || symbol.empty() ? py::cast(size) : py::cast(symbol));
    }
    list.append(py::make_tuple(value.name, toString(value.type),
                               value.shape ? py::object(shape) : py::object(py::none())));
  }
  return list;
}

py::tuple toTuple(const Inspection& inspection) {
  py::list weights;
  for (const WeightInfo& each : inspection.weights) {
    weights.append(py::make_tuple(each.name, toString(each.type), each.shape, each.trained,
                                  each.reason, each.users, each.aliases, each.tied, each.evidence,
                                  each.doubt));
  }
  py::list unsupported;
  for (const auto& [name, type, domain, reason] : inspection.unsupported) {
    unsupported.append(py::make_tuple(name, type, domain, reason));
  }
  return py::make_tuple(inspection.opsets, toList(inspection.inputs), toList(inspection.outputs),
                        weights, inspection.operators, unsupported, inspection.losses);
}

}  // namespace

void bindInspection(py::module_& module) {
  module.def("_inspect", [](const py::bytes& model, const train::AllOptions& options) {
    return toTuple(inspect(OnnxModel::fromBytesOrPath(model), options.trainer));
  });
}

}  // namespace abele::python
