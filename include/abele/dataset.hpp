#pragma once

#include <map>
#include <string>

#include "abele/array.hpp"

namespace abele {

using Arrays = std::map<std::string, Array>;

/// NumPy's files, in any byte order and in C or Fortran order, holding booleans, integers or
/// floats. These throw an Error that says what is wrong, and with which file.
Array loadNpy(const std::string& path);
Arrays loadNpz(const std::string& path);
/// Replaces the file in one step. NumPy has no bfloat16, so that is written as float.
void saveNpz(const std::string& path, const Arrays& arrays);

/// Arrays named after a model's inputs, with samples on the first axis. A built-in loss also reads
/// the array "labels". Other arrays are not looked at. An array with the empty name feeds a model
/// that has one input.
class Dataset {
 public:
  /// Shares the arrays' elements. Errors call the data by `description`.
  explicit Dataset(Arrays arrays, std::string description = "the data");

  /// Reads an .npz file, or an .npy file as one array with the empty name.
  static Dataset load(const std::string& path);

  const Arrays& arrays() const { return arrays_; }
  const std::string& description() const { return description_; }

 private:
  Arrays arrays_;
  std::string description_;
};

}  // namespace abele
