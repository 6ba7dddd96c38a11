#include "data/text.hpp"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/wording.hpp"

namespace abele::data {
namespace {

using Words = std::span<const std::string_view>;

constexpr auto spaces = std::to_array<std::string_view>(
    {" ", "\t", "\r", "\n", "\u00a0", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff"});
constexpr auto minuses = std::to_array<std::string_view>({"-", "\u2212"});
constexpr auto currencies = std::to_array<std::string_view>({"$", "€", "£", "¥", "₹"});
constexpr auto thousandsSeparators =
    std::to_array<std::string_view>({",", ".", " ", "'", "\u00a0", "\u2009", "\u2019", "\u202f"});

bool takeFront(std::string_view& text, Words words) {
  for (const std::string_view word : words) {
    if (!text.starts_with(word)) continue;
    text.remove_prefix(word.size());
    return true;
  }
  return false;
}

bool takeBack(std::string_view& text, Words words) {
  for (const std::string_view word : words) {
    if (!text.ends_with(word)) continue;
    text.remove_suffix(word.size());
    return true;
  }
  return false;
}

std::string_view takeDigits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, isDigit));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parsePlain(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// Takes signs of all kinds off a number, and returns the factor that they stand for.
double takeSigns(std::string_view& text) {
  bool negative = text.starts_with('(') && text.ends_with(')');
  if (negative) text = text.substr(1, text.size() - 2);
  if (text.starts_with('+')) text.remove_prefix(1);
  negative = negative || takeFront(text, minuses);
  if (takeFront(text, currencies) || takeBack(text, currencies)) text = trimmed(text);
  negative = negative || takeFront(text, minuses);
  const bool percent = text.ends_with('%');
  if (percent) text = trimmed(text.substr(0, text.size() - 1));
  return (negative ? -1 : 1) * (percent ? 0.01 : 1);
}

/// Text that is not UTF-8 stays as it is. So does one that is too long for a name, since putting
/// accents in order takes quadratic time.
std::string normalised(std::string text, int options) {
  constexpr std::size_t longestName = 1024;
  if (text.size() > longestName) return text;
  utf8proc_uint8_t* mapped = nullptr;
  const utf8proc_ssize_t size = utf8proc_map(
      reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &mapped,
      static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(mapped, std::free);
  if (size >= 0) text.assign(mapped, mapped + size);
  return text;
}

}  // namespace

Decoder::Decoder(const std::string& encoding) {
  iconv_t opened = ::iconv_open("UTF-8", encoding.c_str());
  require(reinterpret_cast<std::intptr_t>(opened) != -1, "the encoding '{}' is unknown", encoding);
  converter_.reset(opened, ::iconv_close);
}

bool Decoder::decode(std::string_view& bytes, const std::function<void(std::string_view)>& take) {
  std::array<char, 1 << 14> block;
  while (!bytes.empty()) {
    char* in = const_cast<char*>(bytes.data());
    char* out = block.data();
    std::size_t left = bytes.size();
    std::size_t room = block.size();
    const int cause = ::iconv(converter_.get(), &in, &left, &out, &room) == SIZE_MAX ? errno : 0;
    bytes = {in, left};
    take({block.data(), out});
    if (cause != 0 && cause != E2BIG) return cause == EINVAL;
  }
  return true;
}

bool decodeText(std::string_view bytes, const std::string& encoding,
                const std::function<void(std::string_view)>& take) {
  return Decoder(encoding).decode(bytes, take) && bytes.empty();
}

std::string composed(std::string text) {
  if (std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; })) return text;
  return normalised(std::move(text), 0);
}

void warnOfLookalikes(std::string_view place, const std::vector<std::string>& names) {
  std::map<std::string, std::string> seen;
  for (const std::string& name : names) {
    if (startsLikeNumber(name)) continue;
    std::string key = normalised(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
    std::erase_if(key, [](char c) { return c == ' ' || c == '.' || c == ',' || c == '_'; });
    const auto [other, isNew] = seen.try_emplace(key, name);
    if (isNew) continue;
    logAt(LogLevel::Warning, "{} has both {} and {}, which count as different", place,
          cited(other->second), cited(name));
    return;
  }
}

std::string lowerCase(std::string text) {
  for (char& c : text) c = 'A' <= c && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return text;
}

std::string_view trimmed(std::string_view text) {
  const auto isVisible = [](char c) { return ' ' < c && c <= '~'; };
  while (!text.empty() && !isVisible(text.front()) && takeFront(text, spaces)) {
  }
  while (!text.empty() && !isVisible(text.back()) && takeBack(text, spaces)) {
  }
  return text;
}

std::optional<double> parseNumber(std::string_view text, char decimalMark) {
  if (decimalMark == '.' || text.find('.') == std::string_view::npos) {
    if (const std::optional<double> value = parsePlain(text)) return value;
  }
  const double factor = takeSigns(text);
  std::string plain(takeDigits(text));
  const bool mayGroup = !plain.empty() && plain.size() <= 3 && plain.front() != '0';
  while (mayGroup && !text.starts_with(decimalMark) && takeFront(text, thousandsSeparators)) {
    const std::string_view group = takeDigits(text);
    if (group.size() != 3) return std::nullopt;
    plain += group;
  }
  if (text.starts_with(decimalMark)) {
    text.remove_prefix(1);
    (plain += '.') += takeDigits(text);
  }
  if (!text.empty() && text.front() != 'e' && text.front() != 'E') return std::nullopt;
  const std::optional<double> value = parsePlain(plain += text);
  return value ? std::optional(*value * factor) : std::nullopt;
}

bool startsLikeNumber(std::string_view text) {
  takeSigns(text);
  return !text.empty() && isDigit(text.front());
}

std::map<std::string, std::int64_t> numbered(const std::vector<std::string>& names) {
  std::map<std::string, std::int64_t> numbers;
  for (const std::string& name : names) numbers.emplace(name, std::ssize(numbers));
  return numbers;
}

void sortNames(std::vector<std::string>& names) {
  std::ranges::sort(names);
  if (std::ranges::all_of(names, [](const auto& name) { return parsePlain(name).has_value(); })) {
    std::ranges::stable_sort(names, {}, parsePlain);
  }
}

}  // namespace abele::data
