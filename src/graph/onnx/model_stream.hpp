// Protobuf would read a weight into a string that grows by copying, and an Array would be one more
// copy of that. Here large weights go from the file straight to where they stay.

#pragma once

#include <iosfwd>
#include <map>

#include "abele/array.hpp"
#include "graph/onnx/messages.hpp"

namespace abele {

/// The elements of one of the main graph's initializers, if they are not left in its message.
using LiftedElements = std::map<const proto::TensorProto*, Array>;

/// As ParseFromIstream, but that a lifted tensor's message has no data. Returns false likewise.
bool parseModel(std::istream& stream, proto::ModelProto& model, LiftedElements& lifted);

}  // namespace abele
