#include "data/pictures/split_names.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string_view>
#include <vector>

#include "data/text.hpp"

namespace abele::data {
namespace {

/// In lower case. Digits, signs and a capital after a small letter part them.
std::vector<std::string> wordsOfFolder(const std::string& name) {
  const auto isSmall = [](unsigned char c) { return ('a' <= c && c <= 'z') || c >= 0x80; };
  std::vector<std::string> words(1);
  for (std::size_t i = 0; i < name.size(); ++i) {
    const bool isCapital = 'A' <= name[i] && name[i] <= 'Z';
    const bool isLetter = isCapital || isSmall(name[i]);
    if (!isLetter || (isCapital && i > 0 && isSmall(name[i - 1]))) words.emplace_back();
    if (isLetter) words.back() += lowerCase({name[i]});
  }
  return words;
}

bool saysNothing(std::string_view word) {
  constexpr auto fillers = std::to_array<std::string_view>(
      {"", "s", "set", "sets", "split", "data", "dataset", "dir", "folder", "files", "samples",
       "image", "images", "img", "imgs", "pictures", "pics", "photos"});
  return std::ranges::count(fillers, word) > 0;
}

/// The word may run on into a filler, as "trainset" does.
std::optional<Split> splitCalled(std::string_view word) {
  using enum Split;
  // clang-format off
  static const std::map<std::string_view, Split> splits = {
      {"train", Training}, {"training", Training}, {"trn", Training}, {"trainval", Training},
      {"val", Validation}, {"vali", Validation}, {"valid", Validation}, {"validate", Validation},
      {"validation", Validation}, {"validating", Validation},
      {"dev", Validation}, {"development", Validation},
      {"test", Test}, {"testing", Test}, {"tst", Test},
      {"eval", Eval}, {"evaluate", Eval}, {"evaluation", Eval}, {"holdout", Eval},
      {"pred", Unlabelled}, {"predict", Unlabelled}, {"prediction", Unlabelled},
      {"inference", Unlabelled}, {"unlabeled", Unlabelled}, {"unlabelled", Unlabelled}};
  // clang-format on
  for (const auto& [start, split] : splits) {
    if (word.starts_with(start) && saysNothing(word.substr(start.size()))) return split;
  }
  return std::nullopt;
}

}  // namespace

std::optional<SplitName> parseSplitName(const std::string& name) {
  std::optional<Split> split;
  std::string rest;
  for (const std::string& word : wordsOfFolder(name)) {
    if (!split && splitCalled(word)) {
      split = splitCalled(word);
    } else if (!saysNothing(word)) {
      rest += word;
    }
  }
  if (!split) return std::nullopt;
  return SplitName{*split, rest};
}

}  // namespace abele::data
