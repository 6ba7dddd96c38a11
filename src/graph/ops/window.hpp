#pragma once

#include "graph/ir/node.hpp"
#include "program/operations.hpp"

namespace abele::ops {

/// The spatial dimensions of [N, C, field...].
Shape fieldOf(const Shape& shape);

/// Reads and checks "strides", "dilations", "pads" and "auto_pad", for a kernel on this field.
program::Window windowOf(const Node& node, const Shape& field, const Shape& kernel);

/// Attributes from which windowOf gives this window again, and "kernel_shape".
Attributes attributesOf(const program::Window& window);

/// How far the dilated kernel reaches along an axis.
std::int64_t reachOf(const program::Window& window, std::size_t axis);

/// Where, along an axis of the padded field, the window for the last of the outputs starts.
std::int64_t lastStartOf(const program::Window& window, const Shape& outputs, std::size_t axis);
/// Throws if the kernel does not fit the padded field.
Shape outputField(const program::Window& window, const Shape& field);

/// INT64 [taps, outputs]: where along an axis of the field each tap of each window lies.
Value tapCoordinates(Graph& graph, const program::Window& window, const Shape& field,
                     std::size_t axis);

/// [C] as [C, 1, ...], to broadcast over the field of x.
Value perChannel(Value values, Value x);

}  // namespace abele::ops
