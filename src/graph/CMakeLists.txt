find_package(ONNX REQUIRED GLOBAL)
if(NOT TARGET ONNX::onnx)
  # An older package has no namespace, and leaves finding protobuf to its user.
  find_package(Protobuf REQUIRED GLOBAL)
  add_library(ONNX::onnx ALIAS onnx)
  add_library(ONNX::onnx_proto ALIAS onnx_proto)
endif()

abele_layer(graph ABOVE poplibs
  PRIVATE ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
