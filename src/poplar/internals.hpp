#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "poplar/Graph.hpp"
#include "program/builder.hpp"

// What the layers above need of Poplar's objects, beyond their public interface.

template <>
struct fmt::formatter<poplar::Type> : fmt::formatter<fmt::string_view> {
  auto format(const poplar::Type& type, fmt::format_context& context) const {
    return fmt::formatter<fmt::string_view>::format(std::string_view(type.toString()), context);
  }
};

namespace poplar {
class Engine;
}

namespace abele {

namespace runtime {
class Arena;
class Executor;
}  // namespace runtime

/// Throws for QUARTER. poplar/Type.hpp has the inverse, poplarType.
DataType dataTypeOf(const poplar::Type& type);

const program::View& viewOf(const poplar::Tensor& tensor);
/// Also throws, in the name of `caller`, if the tensor belongs to another graph.
const program::View& viewOf(const poplar::Graph& graph, const poplar::Tensor& tensor,
                            std::string_view caller);
poplar::Tensor tensorOf(const poplar::Graph& graph, program::View view);
Shape shapeOf(const poplar::Tensor& tensor);

// These four need no tile mapping. A memory order lists the axes, outermost first.
poplar::Tensor addVariable(poplar::Graph& graph, DataType type, const Shape& shape,
                           const Axes& memoryOrder, const std::string& name);
/// Shares the array's elements.
poplar::Tensor addConstant(poplar::Graph& graph, const Array& values, const std::string& name);
/// A variable that lives in `storage`, for every Engine of the graph.
poplar::Tensor addExternal(poplar::Graph& graph, const Array& storage, const Shape& shape,
                           const Axes& memoryOrder, const std::string& name);
/// Each element's row-major position, as INT64. It takes no memory.
poplar::Tensor indices(poplar::Graph& graph, const Shape& shape);

/// `emit` runs each time that the sequence is compiled, so it must capture by value.
void append(poplar::program::Sequence& sequence, std::function<void(program::Builder&)> emit);

/// Runs the programs at the same time, each on an equal share of the cores. None may write what
/// another touches, which compiling checks. Their callbacks come one at a time, from any thread.
poplar::program::Program inParallel(std::vector<poplar::program::Program> programs);

std::string nameOf(const poplar::DebugContext& debugContext);

std::shared_ptr<runtime::Arena> newArena();
/// An Engine whose temporaries and scratch lie in the arena. None of the arena's Engines may run
/// while another runs or is made.
poplar::Engine engineIn(std::shared_ptr<runtime::Arena> arena, const poplar::Graph& graph,
                        const poplar::program::Program& program,
                        const poplar::OptionFlags& options);
const runtime::Executor& executorOf(const poplar::Engine& engine);

/// Axis i of the result is axis order[i] of the array. It shares the elements if none need move.
Array permuted(const Array& array, const Axes& order);

/// Throws invalid_option for any other key. A known key that ends in '.' stands for a family.
void requireKnownOptions(const poplar::OptionFlags& options,
                         std::initializer_list<std::string_view> known, std::string_view caller);
/// Throws invalid_option unless the value is "true" or "false".
bool booleanOption(const poplar::OptionFlags& options, const std::string& key, bool otherwise);

}  // namespace abele
