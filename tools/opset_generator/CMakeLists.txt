add_executable(opset_generator emit_cpp.cpp emit_python.cpp main.cpp opsets.cpp)
set_target_properties(opset_generator PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
# It runs once, for a moment, and the rest of the build waits for it.
target_compile_options(opset_generator PRIVATE -O0)
target_link_libraries(opset_generator PRIVATE ONNX::onnx protobuf::libprotobuf fmt::fmt)
