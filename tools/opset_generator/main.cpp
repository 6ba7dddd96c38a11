// Writes the ONNX opset classes of popart::Builder. The build runs it.

#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <stdexcept>

#include "emit_cpp.hpp"
#include "emit_python.hpp"
#include "opsets.hpp"

namespace {

void write(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush))
    throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace abele::generator;
  const std::map<std::string, decltype(&cppHeader)> emitters = {
      {".hpp", cppHeader}, {".cpp", cppSource}, {".py", pythonModule}};
  const std::vector<Opset> opsets = describeOpsets();
  for (const std::filesystem::path path : std::span(argv + 1, argc - 1)) {
    const auto emitter = emitters.find(path.extension());
    if (emitter == emitters.end()) {
      throw std::runtime_error("usage: opset_generator [NAME.hpp] [NAME.cpp] [NAME.py]");
    }
    write(path, emitter->second(opsets));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
