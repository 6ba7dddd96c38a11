// The length of a JSON header, the header, which says where each array lies, and the elements.

#include <nlohmann/json.hpp>

#include <map>

#include "core/error_context.hpp"
#include "core/limits.hpp"
#include "core/wording.hpp"
#include "data/arrays/formats.hpp"
#include "data/arrays/stored_array.hpp"
#include "data/bounds.hpp"

namespace abele::data {
namespace {

/// The format's own limit.
constexpr std::uint64_t longestJson = 100'000'000;

const std::map<std::string, DataType> typesByName = {
    {"BOOL", DataType::BOOL},   {"U8", DataType::UINT8},      {"I8", DataType::INT8},
    {"U16", DataType::UINT16},  {"I16", DataType::INT16},     {"U32", DataType::UINT32},
    {"I32", DataType::INT32},   {"U64", DataType::UINT64},    {"I64", DataType::INT64},
    {"F16", DataType::FLOAT16}, {"BF16", DataType::BFLOAT16}, {"F32", DataType::FLOAT},
    {"F64", DataType::DOUBLE}};

Shape sizesOf(const nlohmann::json& list) {
  Shape sizes;
  for (const nlohmann::json& size : list.get_ref<const nlohmann::json::array_t&>()) {
    require(size.is_number_unsigned(), "its header has a size that is not a whole number");
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

void readArrays(const std::shared_ptr<const File>& file, Dataset::Contents& contents) {
  std::uint64_t length = 0;
  require(file->size() >= sizeof(length), "its header is cut short");
  file->read(0, {reinterpret_cast<char*>(&length), sizeof(length)});
  require(length <= std::min(longestJson, file->size() - sizeof(length)),
          "its header claims to be {} bytes long", length);
  const std::uint64_t start = sizeof(length) + length;
  requireMemory(static_cast<double>(length), "its header");
  const std::string text = file->bytesAt(sizeof(length), length);
  requireModestJson(text);
  const auto header = nlohmann::json::parse(text);

  std::map<std::string, std::pair<ArrayFormat, std::uint64_t>> places;
  ArrayCosts costs;
  std::uint64_t unclaimed = file->size() - start;
  for (const auto& [name, entry] : header.get_ref<const nlohmann::json::object_t&>()) {
    if (name == "__metadata__") continue;
    const auto type = entry.at("dtype").get<std::string>();
    require(typesByName.contains(type), "{} has the type {}, which Abele does not read",
            cited(name), cited(type));
    const ArrayFormat format{typesByName.at(type), sizesOf(entry.at("shape"))};
    const Shape range = sizesOf(entry.at("data_offsets"));
    require(range.size() == 2, "{} has {} offsets, and not 2", cited(name), range.size());
    require(0 <= range[0] && range[0] <= range[1] && range[1] <= file->size() - start,
            "it is cut short: {} lies at {}, and there are {} bytes", cited(name), range,
            file->size() - start);
    withContext([&key = name] { return cited(key); },
                [&] { format.requireByteSize(range[1] - range[0]); });
    require(format.byteSize() <= unclaimed, "its arrays overlap");
    unclaimed -= format.byteSize();
    places[name] = {format, start + range[0]};
    costs.addStored(format);
  }
  costs.requireRoom();
  for (const auto& [name, place] : places) {
    contents.sources[name] = storedArray(place.first, file, place.second);
  }
}

}  // namespace

void readSafetensors(const std::string& path, Dataset::Contents& contents) {
  const auto file = std::make_shared<const File>(path);
  try {
    whileReading(path, [&] { readArrays(file, contents); });
  } catch (const nlohmann::json::exception&) {
    fail("cannot read '{}': its header is not that of a safetensors file", path);
  }
}

}  // namespace abele::data
