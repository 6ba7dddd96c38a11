#include <algorithm>
#include <array>
#include <ostream>

#include "poplar/internals.hpp"

namespace poplar {

std::ostream& operator<<(std::ostream& stream, const Type& type) {
  return stream << type.toString();
}

}  // namespace poplar

namespace abele {

poplar::Type poplarType(DataType type) {
  using namespace poplar;
  static constexpr std::array types{
      FLOAT, HALF,           BFLOAT16, DOUBLE,       BOOL,     SIGNED_CHAR,      UNSIGNED_CHAR,
      SHORT, UNSIGNED_SHORT, INT,      UNSIGNED_INT, LONGLONG, UNSIGNED_LONGLONG};
  const auto* found = std::ranges::find(types, type, &Type::dataType);
  return found != types.end() ? *found : Type();
}

DataType dataTypeOf(const poplar::Type& type) {
  require<poplar::type_error>(type != poplar::QUARTER,
                              "QUARTER is not supported: Abele has no 8-bit floats");
  require<poplar::type_error>(type != poplar::Type(), "the element type was never set");
  return type.dataType();
}

}  // namespace abele
