#include "data/loss_names.hpp"

#include <charconv>
#include <cmath>
#include <ranges>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// Cuts the text at its first `sign`, and returns what followed that.
std::string takeAfter(char sign, std::string& text) {
  const std::size_t place = std::min(text.find(sign), text.size());
  std::string rest(trimmed(std::string_view(text).substr(std::min(place + 1, text.size()))));
  text = trimmed(std::string_view(text).substr(0, place));
  return rest;
}

/// Names of tensors may have colons, and those come before the = or after the @.
NamedLoss parseLoss(const std::string& entry) {
  NamedLoss loss{.output = entry};
  loss.kind = takeAfter('=', loss.output);
  loss.labels = takeAfter('@', loss.kind);
  const std::string weight = takeAfter(':', loss.kind);
  require(!loss.output.empty() && !loss.kind.empty(),
          "each of several losses is given as OUTPUT=KIND[:WEIGHT][@LABELS], and not as {}",
          cited(entry));
  require(isBuiltInLoss(loss.kind), "the loss of {} is {}, which is none of {}", cited(loss.output),
          cited(loss.kind), fmt::join(builtInLossNames, ", "));
  if (weight.empty()) return loss;
  const char* end = weight.data() + weight.size();
  const auto [stop, error] = std::from_chars(weight.data(), end, loss.weight);
  require(error == std::errc() && stop == end && loss.weight >= 0 &&
              std::isfinite(static_cast<float>(loss.weight)),
          "the weight of the loss of {} must be a number of at least 0, and is {}",
          cited(loss.output), cited(weight));
  return loss;
}

}  // namespace

std::vector<NamedLoss> lossesIn(std::string_view text) {
  const std::vector<std::string> entries = commaSeparated(text);
  const bool isList = text.find('=') != std::string_view::npos ||
                      (entries.size() > 1 && isBuiltInLoss(entries.front()));
  if (!isList) return {{std::string(text)}};
  std::vector<NamedLoss> losses;
  std::ranges::transform(entries, std::back_inserter(losses), parseLoss);
  return losses;
}

std::vector<std::string> commaSeparated(std::string_view text) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, ','))
    parts.emplace_back(trimmed(std::string_view(part.begin(), part.end())));
  return parts;
}

}  // namespace abele::data
