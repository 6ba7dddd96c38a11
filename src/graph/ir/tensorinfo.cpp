#include "popart/tensorinfo.hpp"

#include <algorithm>
#include <cctype>
#include <ostream>

#include "core/error.hpp"

namespace popart {

std::string TensorInfo::data_type_lcase() const {
  if (type_ == DataType::FLOAT) return "float32";
  if (type_ == DataType::DOUBLE) return "float64";
  std::string name = data_type();
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  return name;
}

std::int64_t TensorInfo::dim(int axis) const {
  abele::require(0 <= axis && axis < rank(), "shape {} has no axis {}", shape_, axis);
  return shape_[axis];
}

std::string toString(const TensorInfo& info) {
  return fmt::format("{} {}", info.dataType(), info.shape());
}

std::ostream& operator<<(std::ostream& stream, const TensorInfo& info) {
  return stream << toString(info);
}

}  // namespace popart
