// ONNX's protobuf messages. This header is slow to compile: only reading and writing use it.

#pragma once

#include <onnx/onnx_pb.h>

#include <string>

namespace abele {

namespace proto = ONNX_NAMESPACE;

template <class Message>
using Repeated = google::protobuf::RepeatedPtrField<Message>;

/// ONNX's own domain has two names.
inline std::string normalDomain(const std::string& domain) {
  return domain == "ai.onnx" ? "" : domain;
}

}  // namespace abele
