#pragma once

#include "abele/dataset.hpp"

namespace abele::data {

/// The data as release 0.1.0 read it, which a checkpoint of that release needs to go on. Among
/// texts, a word such as NA is a name. A split sees no classes in one-hot labels.
Dataset asFirstRead(const Dataset& data);

}  // namespace abele::data
