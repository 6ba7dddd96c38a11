// Writes the ONNX opset classes of popart::Builder. The build runs it.

#include <exception>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "emit_cpp.hpp"
#include "opsets.hpp"

namespace {

void write(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush))
    throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int argc, char** argv) try {
  using namespace abele::generator;
  if (argc != 3) throw std::runtime_error("usage: opset_generator HEADER SOURCE");
  const std::vector<Opset> opsets = describeOpsets();
  write(argv[1], cppHeader(opsets));
  write(argv[2], cppSource(opsets));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
