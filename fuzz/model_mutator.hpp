// Changes what a model means and leaves it readable, which a change of bytes seldom does.

#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "graph/ir/inline_calls.hpp"
#include "graph/ir/registry.hpp"
#include "graph/onnx/names.hpp"
#include "support/random.hpp"

namespace abele::fuzz {

class ModelMutator {
 public:
  explicit ModelMutator(unsigned seed) : random_(seed) {}

  void mutate(OnnxModel& model) {
    if (random_.chance(0.25)) model.irVersion = random_.between(7, 12);
    if (random_.chance(0.04)) model.opsets[""] = random_.between(6, 30);
    mutate(model.graph, model.opsets);
  }

  /// Takes over an attribute, or has the other model go on from this one's first output.
  void cross(OnnxModel& model, OnnxModel other) {
    OnnxGraph& graph = model.graph;
    if (graph.nodes.empty() || other.graph.nodes.empty()) return;
    if (random_.chance(0.3) || graph.outputs.empty() || other.graph.inputs.empty()) {
      pickFrom(graph.nodes).attributes.merge(pickFrom(other.graph.nodes).attributes);
      return;
    }
    const std::string joint = other.graph.inputs[0].name;
    std::erase_if(other.graph.initializers, [&](const auto& each) { return each.name == joint; });
    const std::string suffix = std::to_string(graph.nodes.size());
    const OnnxGraph tail = instanceOf(other.graph, {{joint, graph.outputs[0].name}},
                                      [&](const std::string& name) { return name + suffix; });
    std::ranges::copy(tail.nodes, std::back_inserter(graph.nodes));
    std::ranges::copy(tail.initializers, std::back_inserter(graph.initializers));
    graph.outputs = tail.outputs;
    model.opsets.merge(other.opsets);
  }

 private:
  using Opsets = std::map<std::string, std::int64_t>;

  template <class T>
  T& pickFrom(std::vector<T>& items) {
    return items[random_.below(std::ssize(items))];
  }

  void mutate(OnnxGraph& graph, Opsets& opsets) {
    const std::int64_t choice = random_.below(20);
    if (choice < 7 && !graph.initializers.empty()) {
      mutate(pickFrom(graph.initializers).value);
    } else if (choice < 9) {
      changeAll(graph);
    } else if (choice < 10 && !graph.initializers.empty()) {
      // With no value, an input can be larger than any file.
      const OnnxInitializer gone = pickFrom(graph.initializers);
      std::erase_if(graph.initializers, [&](const auto& each) { return each.name == gone.name; });
      std::erase_if(graph.inputs, [&](const auto& each) { return each.name == gone.name; });
      Shape shape = gone.value.shape();
      mutate(shape);
      OnnxValue& input = graph.inputs.emplace_back(OnnxValue{gone.name, gone.value.type()});
      input.shape.emplace();
      for (const std::int64_t size : shape) input.shape->push_back({size});
    } else if (!graph.nodes.empty()) {
      mutate(pickFrom(graph.nodes), graph, opsets);
    }
  }

  /// Gives every tensor of one type another, or every axis of one size, so that they still fit.
  void changeAll(OnnxGraph& graph) {
    const bool changesType = random_.chance(0.4);
    const DataType from = random_.chance(0.8) ? DataType::FLOAT : DataType::INT64;
    const DataType to = type();
    const std::int64_t size = random_.between(1, 5);
    const std::int64_t newSize = random_.oneOf(Shape{0, 0, 1, 1, 2, 7, 16, 33});
    for (auto& [name, value, rest] : graph.initializers) {
      if (!value) continue;
      Shape shape = value.shape();
      if (!changesType) std::ranges::replace(shape, size, newSize);
      value = changesType && value.type() == from ? value.as(to) : resized(value, shape);
    }
  }

  void mutate(OnnxNode& node, OnnxGraph& graph, Opsets& opsets) {
    const std::int64_t choice = random_.below(20);
    if (choice < 12 && !node.attributes.empty()) {
      const auto entry = std::next(node.attributes.begin(), random_.below(node.attributes.size()));
      if (choice == 0) {
        node.attributes.erase(entry);
      } else {
        mutate(entry->second, opsets);
      }
    } else if (choice < 14) {
      const Operator& other = builtInOperators()[random_.below(std::ssize(builtInOperators()))];
      node.type = other.name;
      node.domain = other.domain == onnxDomain ? "" : other.domain;
      opsets.emplace(node.domain, 1);
    } else if (choice < 18) {
      const std::set<std::string> defined = namesDefinedIn(graph);
      std::vector<std::string> names(defined.begin(), defined.end());
      names.emplace_back();
      mutateList(node.inputs, [&] { return pickFrom(names); });
    } else if (choice < 19) {
      mutateList(node.outputs, [&] { return "y" + std::to_string(random_.below(1000)); });
    } else {
      for (const std::string& name : node.outputs) graph.outputs.push_back({name});
    }
  }

  void mutate(Attribute& attribute, Opsets& opsets) {
    if (random_.chance(0.03)) {
      attribute = random_.oneOf(std::vector<Attribute>{1, 0.5, "", Shape{1}, Array(type(), {})});
    } else if (auto* whole = std::get_if<std::int64_t>(&attribute)) {
      *whole = integer();
    } else if (auto* number = std::get_if<double>(&attribute)) {
      *number = real();
    } else if (auto* list = std::get_if<Shape>(&attribute)) {
      mutate(*list);
    } else if (auto* numbers = std::get_if<std::vector<double>>(&attribute)) {
      mutateList(*numbers, [&] { return real(); });
    } else if (auto* array = std::get_if<Array>(&attribute)) {
      mutate(*array);
    } else if (auto* graph = std::get_if<std::shared_ptr<const OnnxGraph>>(&attribute)) {
      OnnxGraph body = **graph;
      mutate(body, opsets);
      *graph = std::make_shared<const OnnxGraph>(std::move(body));
    } else if (auto* text = std::get_if<std::string>(&attribute)) {
      mutateList(*text, [&] { return random_.oneOf(std::string_view("ijk,.->")); });
    }
  }

  void mutate(Array& array) {
    if (!array) return;
    const std::int64_t choice = random_.below(10);
    if (choice < 5 && array.size() > 0) {
      const Array value = isFloat(array.type()) ? Array::of<double>({}, {real()})
                                                : Array::of<std::int64_t>({}, {integer()});
      const std::size_t bytes = sizeOf(array.type());
      array = array.clone();
      std::copy_n(value.as(array.type()).bytes(), bytes,
                  array.bytes() + random_.below(array.size()) * bytes);
    } else if (choice < 9) {
      Shape shape = array.shape();
      mutateList(shape, [&] { return random_.below(5); });
      array = resized(array, shape);
    } else {
      array = array.as(type());
    }
  }

  void mutate(Shape& list) {
    mutateList(list, [&] { return integer(); });
  }

  template <class List, class Make>
  void mutateList(List& list, const Make& make) {
    const std::int64_t choice = random_.below(20);
    if (list.empty() || choice < 3) {
      list.insert(list.begin() + random_.between(0, std::ssize(list)), make());
    } else if (choice < 6) {
      list.erase(list.begin() + random_.below(std::ssize(list)));
    } else if (choice < 7) {
      list.clear();
    } else if (choice < 9) {
      std::ranges::fill(list, make());
    } else {
      list[random_.below(std::ssize(list))] = make();
    }
  }

  /// Repeats the elements.
  static Array resized(const Array& array, const Shape& shape) {
    if (elementCount(shape) > 4096) return array;
    Array result(array.type(), shape);
    for (std::size_t i = 0; i < result.byteSize() && array.size() > 0; ++i) {
      result.bytes()[i] = array.bytes()[i % array.byteSize()];
    }
    return result;
  }

  std::int64_t integer() {
    if (random_.chance(0.65)) return random_.between(-3, 8);
    if (random_.chance(0.25)) return std::numeric_limits<std::int64_t>::max() - random_.below(2);
    if (random_.chance(0.25)) return std::numeric_limits<std::int64_t>::min();
    const std::int64_t edge = std::int64_t{1} << random_.oneOf(Shape{7, 16, 30, 31, 32, 38, 62});
    return (random_.chance(0.8) ? edge : -edge) - random_.below(2);
  }

  double real() {
    using Limits = std::numeric_limits<double>;
    const double size = random_.oneOf(std::array{0.0, 0.5, 1.0, 2.5, 1e-30, 1e-3, 1e9, 1e30,
                                                 Limits::infinity(), Limits::quiet_NaN()});
    return random_.chance(0.7) ? size : -size;
  }

  DataType type() {
    return dataTypeFromOnnx(random_.oneOf(Shape{1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}));
  }

  test::Random random_;
};

}  // namespace abele::fuzz
