#pragma once

#include <string>

#include "abele/onnx_model.hpp"

/// These give what Ir::setOnnxModel takes.
namespace popart::io {

inline abele::OnnxModel getModelFromString(const std::string& bytes) {
  return abele::OnnxModel::parse(bytes);
}

inline abele::OnnxModel getModelFromFile(const std::string& path) {
  return abele::OnnxModel::load(path);
}

}  // namespace popart::io
