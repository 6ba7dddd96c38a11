#include "train/report/confusion.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "train/report/html.hpp"

namespace abele::train {
namespace {

constexpr std::size_t mostClasses = 30;
/// More than these need the page's whole width.
constexpr std::size_t fewClasses = 11;
constexpr std::size_t mostMistakes = 10;

/// The keys of the largest counts, largest first.
template <class Key>
std::vector<Key> largest(const std::map<Key, std::int64_t>& counts, std::size_t most) {
  std::vector<Key> keys;
  keys.reserve(counts.size());
  for (const auto& [key, count] : counts) keys.push_back(key);
  std::ranges::stable_sort(keys, std::greater(), [&](const Key& key) { return counts.at(key); });
  keys.resize(std::min(most, keys.size()));
  return keys;
}

class Tables {
 public:
  Tables(const Confusion& counts, const std::vector<std::string>& names)
      : counts_(counts), names_(names) {
    for (const auto& [pair, count] : counts) {
      const auto [label, predicted] = pair;
      totals_[label] += count;
      const std::int64_t wrong = label != predicted ? count : 0;
      involved_[label] += wrong;
      involved_[predicted] += wrong;
      if (wrong != 0) mistakes_[pair] = count;
    }
  }

  std::size_t classCount() const { return involved_.size(); }

  std::string matrix() const {
    std::vector<std::int64_t> classes = largest(involved_, mostClasses);
    std::ranges::sort(classes);
    const bool upright =
        std::ranges::any_of(classes, [&](std::int64_t each) { return nameOf(each).size() > 4; });
    std::string html = fmt::format(
        R"(<div class="scroll"><table class="matrix{}"><thead{}><tr><th>)",
        classes.size() > fewClasses ? " wide" : "", upright ? R"( class="upright")" : "");
    for (const std::int64_t predicted : classes) html += heading(predicted);
    html += "<th>right</tr></thead>\n";
    for (const std::int64_t label : classes) {
      html += "<tr>" + heading(label);
      for (const std::int64_t predicted : classes) {
        const auto found = counts_.find({label, predicted});
        const bool occurs = found != counts_.end();
        // The root makes a rare mistake visible.
        html += fmt::format(R"(<td class="{}" style="--share:{:.2f}">{})",
                            label == predicted ? "first" : "second",
                            0.04 + 0.5 * std::sqrt(shareOf(label, predicted)),
                            occurs ? std::to_string(found->second) : "");
      }
      html += fmt::format("<th>{}</tr>\n", totals_.contains(label)
                                               ? fmt::format("{:.1f}%", 100 * shareOf(label, label))
                                               : "");
    }
    return html + "</table></div>";
  }

  std::string mistakes() const {
    if (mistakes_.empty()) return "There are none.";
    std::string html = R"(<table class="list"><tr><th class="name">Label<th class="name">Taken for)"
                       "<th>Count<th>Of the label</tr>\n";
    for (const auto& [label, predicted] : largest(mistakes_, mostMistakes)) {
      html += fmt::format(R"(<tr><td class="name" title="{0}">{0}<td class="name" title="{1}">{1})"
                          R"(<td>{2}<td class="bar" style="--share:{3:.1f}%">{3:.1f}%</tr>)"
                          "\n",
                          escaped(nameOf(label)), escaped(nameOf(predicted)),
                          mistakes_.at({label, predicted}), 100 * shareOf(label, predicted));
    }
    return html + "</table>";
  }

 private:
  std::string nameOf(std::int64_t index) const {
    return index < std::ssize(names_) ? names_[index] : std::to_string(index);
  }

  std::string heading(std::int64_t index) const {
    return fmt::format(R"(<th><span title="{0}">{0}</span>)", escaped(nameOf(index)));
  }

  double shareOf(std::int64_t label, std::int64_t predicted) const {
    const auto found = counts_.find({label, predicted});
    if (found == counts_.end()) return 0;
    return static_cast<double>(found->second) / static_cast<double>(totals_.at(label));
  }

  const Confusion& counts_;
  const std::vector<std::string>& names_;
  Confusion mistakes_;
  /// By label.
  std::map<std::int64_t, std::int64_t> totals_;
  /// The mistakes that each class has a part in.
  std::map<std::int64_t, std::int64_t> involved_;
};

}  // namespace

std::string confusionCards(const Confusion& counts, const std::vector<std::string>& classNames,
                           const std::string& data) {
  const Tables tables(counts, classNames);
  std::string note = "Rows are labels, and columns what the model takes them for.";
  if (tables.classCount() > mostClasses) {
    note += fmt::format(" These are the {} most confused of {} classes.", mostClasses,
                        tables.classCount());
  }
  return card("Confusion matrix", note, tables.matrix()) +
         card("Most frequent mistakes",
              fmt::format("On {}, with the final weights.", escaped(data)), tables.mistakes());
}

}  // namespace abele::train
