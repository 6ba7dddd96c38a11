#include "abele/data_type.hpp"

#include <algorithm>
#include <array>
#include <ostream>

#include "core/error.hpp"

namespace abele {
namespace {

enum class Family { Other, Float, Signed, Unsigned };

struct Traits {
  DataType type;
  std::string_view name;
  std::size_t size;
  Family family;
};

constexpr auto allTraits = std::to_array<Traits>({
    {DataType::FLOAT, "FLOAT", 4, Family::Float},
    {DataType::FLOAT16, "FLOAT16", 2, Family::Float},
    {DataType::BFLOAT16, "BFLOAT16", 2, Family::Float},
    {DataType::DOUBLE, "DOUBLE", 8, Family::Float},
    {DataType::INT8, "INT8", 1, Family::Signed},
    {DataType::INT16, "INT16", 2, Family::Signed},
    {DataType::INT32, "INT32", 4, Family::Signed},
    {DataType::INT64, "INT64", 8, Family::Signed},
    {DataType::UINT8, "UINT8", 1, Family::Unsigned},
    {DataType::UINT16, "UINT16", 2, Family::Unsigned},
    {DataType::UINT32, "UINT32", 4, Family::Unsigned},
    {DataType::UINT64, "UINT64", 8, Family::Unsigned},
    {DataType::BOOL, "BOOL", 1, Family::Other},
    {DataType::UNDEFINED, "UNDEFINED", 0, Family::Other},
});

const Traits& traits(DataType type) {
  const auto* found = std::ranges::find(allTraits, type, &Traits::type);
  expect(found != allTraits.end(), "a known data type");
  return *found;
}

}  // namespace

std::size_t sizeOf(DataType type) { return traits(type).size; }

bool isFloat(DataType type) { return traits(type).family == Family::Float; }

bool isInteger(DataType type) {
  return traits(type).family == Family::Signed || traits(type).family == Family::Unsigned;
}

bool isSigned(DataType type) { return isFloat(type) || traits(type).family == Family::Signed; }

std::string_view toString(DataType type) { return traits(type).name; }

DataType parseDataType(std::string_view name) {
  const auto* found = std::ranges::find(allTraits, name, &Traits::name);
  require(found != allTraits.end(), "'{}' is not a data type; examples are FLOAT and INT64", name);
  return found->type;
}

DataType dataTypeFromOnnx(std::int64_t number) {
  const auto* found = std::ranges::find(
      allTraits, number, [](const Traits& each) { return static_cast<std::int64_t>(each.type); });
  require(found != allTraits.end() && found->type != DataType::UNDEFINED,
          "ONNX data type {} is not supported: Abele has bool, integers of 8 to 64 bits, float16, "
          "bfloat16, float and double",
          number);
  return found->type;
}

std::ostream& operator<<(std::ostream& stream, DataType type) { return stream << toString(type); }

}  // namespace abele
