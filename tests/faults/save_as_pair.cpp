// save_as_pair FROM TO saves a model with its tensors in a file beside it.

#include <cstdlib>
#include <exception>
#include <iostream>

#include "abele/onnx_model.hpp"

int main(int count, char** words) try {
  if (count != 3) return EXIT_FAILURE;
  abele::OnnxModel::load(words[1]).save(words[2], /*limit=*/0);
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return EXIT_FAILURE;
}
