#include <algorithm>

#include "poplar/internals.hpp"

namespace poplar {

StringRef OptionFlags::at(const std::string& option) const {
  const auto found = find(option);
  abele::require<invalid_option>(found != end(), "option '{}' is not set", option);
  return found->second;
}

}  // namespace poplar

namespace abele {

void requireKnownOptions(const poplar::OptionFlags& options,
                         std::initializer_list<std::string_view> known, std::string_view caller) {
  for (const auto& option : options) {
    const std::string& key = option.first;
    const auto matches = [&](std::string_view name) {
      return name.ends_with('.') ? key.starts_with(name) : key == name;
    };
    require<poplar::invalid_option>(std::ranges::any_of(known, matches),
                                    "{}: unknown option '{}'; the options are [{}]", caller, key,
                                    fmt::join(known, ", "));
  }
}

bool booleanOption(const poplar::OptionFlags& options, const std::string& key, bool otherwise) {
  const auto found = options.find(key);
  if (found == options.end()) return otherwise;
  const std::string& value = found->second;
  require<poplar::invalid_option>(value == "true" || value == "false",
                                  "option '{}' must be 'true' or 'false', not '{}'", key, value);
  return value == "true";
}

}  // namespace abele
