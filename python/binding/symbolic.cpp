// What abele.symbolic wraps.

#include "abele/symbolic.hpp"

#include <pybind11/numpy.h>

#include <variant>

#include "arrays.hpp"
#include "train/options/table.hpp"
#include "turns.hpp"

namespace abele::python {
namespace {

using symbolic::Symbol;

Attributes attributesFrom(const std::map<std::string, py::object>& given) {
  using Plain = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>,
                             std::vector<double>, std::vector<std::string>>;
  Attributes attributes;
  for (const auto& [name, value] : given) {
    if (py::isinstance<py::array>(value)) {
      attributes[name] = toArray(name, value, Access::Read).clone();
      continue;
    }
    try {
      std::visit([&, key = name](const auto& each) { attributes[key] = each; },
                 value.cast<Plain>());
    } catch (const py::cast_error&) {
      fail<py::type_error>("the attribute {} cannot be {}", name, std::string(py::repr(value)));
    }
  }
  return attributes;
}

/// The Trainer copies it, calls it and drops it without the GIL.
LossFunction lossFunctionOf(py::function function) {
  const std::shared_ptr<py::function> held(new py::function(std::move(function)),
                                           [](const py::function* dropped) {
                                             const Callback callback;
                                             delete dropped;
                                           });
  return [held](const Symbol& output, const Symbol& labels) {
    const Callback callback;
    return (*held)(Symbol(output), Symbol(labels)).cast<Symbol>();
  };
}

}  // namespace

void bindSymbolic(py::module_& module) {
  using namespace symbolic;
  using Unary = Symbol (*)(const Symbol&);
  using Binary = Symbol (*)(const Symbol&, const Symbol&);
  using Reduction = Symbol (*)(const Symbol&, const Shape&, bool);
  // clang-format off
  static const std::map<std::string, Unary> unaries = {
      {"-", operator-}, {"~", operator!}, {"abs", abs}, {"exp", exp}, {"log", log},
      {"log1p", log1p}, {"sqrt", sqrt}, {"tanh", tanh}, {"relu", relu}, {"sigmoid", sigmoid},
      {"softplus", softplus}, {"stop_gradient", stopGradient}};
  static const std::map<std::string, Binary> binaries = {
      {"+", operator+}, {"-", operator-}, {"*", operator*}, {"/", operator/}, {"**", pow},
      {"@", matMul}, {"==", operator==}, {"!=", operator!=}, {"<", operator<}, {"<=", operator<=},
      {"&", operator&}, {"|", operator|}, {"maximum", maximum}, {"minimum", minimum}};
  static const std::map<std::string, Reduction> reductions = {
      {"sum", sum}, {"mean", mean}, {"max", max}, {"min", min}, {"logsumexp", logSumExp}};
  // clang-format on

  py::class_<Symbol>(module, "_Symbol")
      .def(py::init([](const py::object& value) {
        if (value.is_none()) return Symbol();
        return Symbol(toArray("a constant of the loss function", value, Access::Read));
      }))
      .def("shape", &Symbol::shape)
      .def("type", &Symbol::type)
      .def("named", [](const Symbol& x, const std::string& name) { return x[name]; })
      .def("unary", [](const Symbol& x, const std::string& name) { return unaries.at(name)(x); })
      .def("binary", [](const Symbol& a, const std::string& name,
                        const Symbol& b) { return binaries.at(name)(a, b); })
      .def("reduce", [](const Symbol& x, const std::string& name, const Shape& axes,
                        bool keep) { return reductions.at(name)(x, axes, keep); })
      .def("where", &symbolic::where)
      .def("clip", &symbolic::clip)
      .def("cast", &symbolic::cast)
      .def("softmax", &symbolic::softmax)
      .def("logSoftmax", &symbolic::logSoftmax)
      .def("argMax", &symbolic::argMax)
      .def("reshape", &symbolic::reshape)
      .def("transpose", &symbolic::transpose)
      .def("unsqueeze", &symbolic::unsqueeze)
      .def("slice", &symbolic::slice)
      .def("take", &symbolic::take)
      .def("takeAlong", &symbolic::takeAlong)
      .def("oneHot", &symbolic::oneHot)
      .def_static("concat", &symbolic::concat)
      .def_static("op",
                  [](const std::string& type, const std::vector<Symbol>& inputs,
                     const std::map<std::string, py::object>& attributes, std::int64_t outputs) {
                    return op(type, inputs, attributesFrom(attributes), outputs);
                  });

  module.def("_setLossFunction", [](train::AllOptions& options, py::function function) {
    options.trainer.lossFunction = lossFunctionOf(std::move(function));
  });
}

}  // namespace abele::python
