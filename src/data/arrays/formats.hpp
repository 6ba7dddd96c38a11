// The readers of files of arrays. Their errors name the file.

#pragma once

#include <string>

#include "data/contents.hpp"

namespace abele::data {

/// Adds the file's array under `name`. As the labels, it may hold the names of classes.
void readNpy(const std::string& path, const std::string& name, Dataset::Contents& contents);
/// Adds every array. "labels" may hold the names of classes, and "class_names" may list them.
void readNpz(const std::string& path, Dataset::Contents& contents);
void readSafetensors(const std::string& path, Dataset::Contents& contents);
/// It may be gzipped.
Source readIdx(const std::string& path);

}  // namespace abele::data
