#include "data/masks.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <ranges>
#include <tuple>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/samples.hpp"
#include "data/text.hpp"

namespace abele::data {
namespace {

/// "srcMask2" has "src", "mask" and "2".
std::set<std::string> wordsOfName(const std::string& name) {
  std::set<std::string> words;
  std::string word;
  unsigned char last = 0;
  for (const unsigned char c : name + '_') {
    const bool breaks = std::isalnum(c) == 0 ||
                        (std::isdigit(c) != 0) != (std::isdigit(last) != 0) ||
                        (std::isupper(c) != 0 && std::islower(last) != 0);
    if (breaks && !word.empty()) words.insert(lowerCase(std::exchange(word, {})));
    if (std::isalnum(c) != 0) word += static_cast<char>(c);
    last = c;
  }
  return words;
}

bool hasWord(const std::string& name, std::initializer_list<const char*> wanted) {
  const std::set<std::string> words = wordsOfName(name);
  return std::ranges::any_of(wanted, [&](const char* word) { return words.contains(word); });
}

/// PyTorch's key_padding_mask is true in the padding.
bool marksPadding(const std::string& mask) {
  return hasWord(mask, {"key"}) && hasWord(mask, {"padding"});
}

// Hugging Face's models have defaults for these two, which an export loses.

bool holdsPositions(const OnnxValue& input) {
  return hasWord(input.name, {"position"}) && hasWord(input.name, {"ids"});
}

bool holdsTokenTypes(const OnnxValue& input) {
  return hasWord(input.name, {"type", "segment"}) && hasWord(input.name, {"ids"});
}

/// Each sample counts from `first` by `step`. Its values are made as they are read.
Ragged computed(const Spans& spans, DataType type, std::int64_t first, std::int64_t step = 0) {
  const auto reader = [=](Indices rows, std::optional<Draw>) {
    std::vector<std::int64_t> values(rows.size(), first);
    for (std::size_t i = 0; step != 0 && i < rows.size(); ++i)
      values[i] += step * (rows[i] - spans.startOf(spans.sampleOf(rows[i])));
    return Array::of({std::ssize(rows)}, values).as(type);
  };
  return {{spans}, Source(type, {spans.rowCount()}, reader)};
}

std::int64_t sharedSymbols(const OnnxValue& a, const OnnxValue& b) {
  if (!a.shape || !b.shape) return 0;
  return std::ranges::count_if(*a.shape, [&](const OnnxDimension& each) {
    return !each.symbol.empty() &&
           std::ranges::count(*b.shape, each.symbol, &OnnxDimension::symbol) > 0;
  });
}

class MaskMaker {
 public:
  MaskMaker(Dataset::Contents& contents, const PaddingHints& hints)
      : contents_(contents), hints_(hints) {
    for (const OnnxValue& input : hints.inputs) {
      if (isMask(input.name) || holdsLengths(input)) {
        guides_.push_back(input);
      } else if (holdsPositions(input) || holdsTokenTypes(input)) {
        guides_.insert(guides_.begin(), input);  // The masks speak of these too.
      } else if (input.name != labelsArray) {
        others_.push_back(input);
      }
    }
    if (others_.empty()) std::swap(guides_, others_);
  }

  void run() {
    nameOnlySequence();
    const auto isMissing = [&](const OnnxValue& guide) { return !contents_.has(guide.name); };
    const bool expectsPadding =
        !contents_.ragged.empty() || std::ranges::any_of(guides_, isMissing);
    for (const OnnxValue& input : others_) takeAsSequences(input, expectsPadding);
    for (const OnnxValue& input : hints_.inputs) takeAsSequences(input, !contents_.ragged.empty());
    if (contents_.ragged.empty()) return;
    for (const auto& [name, fill] : hints_.fills) {
      if (contents_.ragged.contains(name)) contents_.ragged.at(name).fill = fill;
    }
    for (const OnnxValue& guide : guides_) {
      try {
        attach(guide);
      } catch (const Error& error) {
        contents_.erase(guide.name);
        contents_.refusals[guide.name] = error.what();
      }
    }
  }

 private:
  bool holdsLengths(const OnnxValue& input) const {
    const bool isList = !input.shape || input.shape->size() == 1 ||
                        (input.shape->size() == 2 && input.shape->back().size == 1);
    return isList &&
           (hints_.lengths.contains(input.name) ||
            (!isFloat(input.type) &&
             hasWord(input.name, {"len", "lens", "length", "lengths", "seqlen", "seqlens"})));
  }

  /// A list without a name feeds the only input that cannot be made.
  void nameOnlySequence() {
    if (others_.size() != 1) return;
    const std::string& name = others_.front().name;
    if (contents_.ragged.contains("")) {
      contents_.ragged.insert_or_assign(name, contents_.ragged.at(""));
    } else if (contents_.listed.contains("")) {
      contents_.sources[name] = contents_.sources.at("");
      contents_.listed.insert(name);
    } else {
      return;
    }
    contents_.erase("");
  }

  /// Listed samples may have one length by chance, as a single one has. They stay the rows of an
  /// array unless that would not feed the model.
  void takeAsSequences(const OnnxValue& input, bool expectsPadding) {
    if (!contents_.listed.contains(input.name)) return;
    const Source rows = contents_.sources.at(input.name);
    const Shape& shape = rows.shape();
    if (shape.size() < 2 || holdsLengths(input)) return;
    std::vector<OnnxDimension> declared =
        input.shape.value_or(std::vector<OnnxDimension>(shape.size()));
    if (declared.size() < 2) return;
    const bool isTimeMajor = namedSampleAxis(input) == 1;
    declared.erase(declared.begin() + (isTimeMajor ? 1 : 0));
    if (declared.size() + 1 != shape.size()) declared.assign(shape.size() - 1, {});

    const auto open = std::ranges::find_if(declared, [](const auto& each) { return !each.size; });
    const std::int64_t axis = open == declared.end() ? 0 : open - declared.begin();
    const std::int64_t length = shape[axis + 1];
    const bool takesPadding = !guides_.empty() || isInteger(input.type);
    const std::int64_t wanted = declared[axis].size.value_or(length);
    if (wanted == length ? !expectsPadding && !isTimeMajor : !takesPadding) return;
    contents_.erase(input.name);
    contents_.ragged.insert_or_assign(input.name, Ragged::of(rows, axis));
  }

  /// The lengths that a mask or a list speaks of, to judge by the names of inputs and their axes.
  Spans subjectOf(const OnnxValue& guide) const {
    const std::set<std::string> words = wordsOfName(guide.name);
    using Merit = std::tuple<std::int64_t, std::int64_t, bool, std::int64_t>;
    std::multimap<Merit, std::string, std::greater<>> ranked;
    for (const OnnxValue& input : others_) {
      if (!contents_.ragged.contains(input.name)) continue;
      const std::set<std::string> own = wordsOfName(input.name);
      const std::int64_t shared =
          std::ranges::count_if(own, [&](const std::string& word) { return words.contains(word); });
      // "attention_mask" belongs to "input_ids", and not to "decoder_input_ids".
      ranked.emplace(
          Merit(sharedSymbols(guide, input), shared, hasOpenLength(input), -std::ssize(own)),
          input.name);
    }
    require(!ranked.empty(), "{} has no array named '{}', which is an input of the model",
            contents_.description, guide.name);
    const auto& [merit, best] = *ranked.begin();
    const Spans& spans = contents_.ragged.at(best).spans;
    for (const auto& [otherMerit, other] : ranked) {
      require(otherMerit != merit || contents_.ragged.at(other).spans == spans,
              "{} has no array named '{}', and it could belong to '{}' or to '{}', whose lengths "
              "differ; give it",
              contents_.description, guide.name, best, other);
    }
    return spans;
  }

  void attach(const OnnxValue& guide) {
    if (holdsPositions(guide) || holdsTokenTypes(guide)) {
      if (!contents_.has(guide.name)) {
        contents_.ragged[guide.name] =
            computed(subjectOf(guide), DataType::INT64, 0, holdsPositions(guide) ? 1 : 0);
      }
      return;
    }
    const std::optional<Spans> spans = holdsLengths(guide) ? addLengths(guide) : addMask(guide);
    for (Ragged& each : std::views::values(contents_.ragged)) {
      if (each.spans == spans && !isMask(each.guide)) each.guide = guide.name;
    }
  }

  /// Absent if the given numbers are no array's lengths.
  std::optional<Spans> addLengths(const OnnxValue& guide) {
    if (contents_.ragged.contains(guide.name)) return std::nullopt;
    if (contents_.has(guide.name))
      return Spans(contents_.sources.at(guide.name).whole().toVector<std::int64_t>());
    Spans spans = subjectOf(guide);
    std::vector<std::int64_t> lengths(spans.count());
    for (std::int64_t i = 0; i < spans.count(); ++i) lengths[i] = spans.lengthOf(i);
    contents_.sources[guide.name] = Source(Array::of({spans.count()}, lengths));
    return spans;
  }

  std::optional<Spans> addMask(const OnnxValue& guide) {
    const std::string& name = guide.name;
    if (contents_.sources.contains(name)) return std::nullopt;
    if (contents_.ragged.contains(name)) {
      contents_.ragged.at(name).fill = marksPadding(name) ? 1 : 0;
    } else {
      require(marksPadding(name) || !hasWord(name, {"pad", "padding"}),
              "{} has no array named '{}', and the name leaves open whether its padding is 0 or 1; "
              "if it is 0, give the mask",
              contents_.description, name);
      contents_.ragged.insert_or_assign(name, maskOf(subjectOf(guide), marksPadding(name)));
    }
    return contents_.ragged.at(name).spans;
  }

  Dataset::Contents& contents_;
  const PaddingHints& hints_;
  /// The inputs that can be made.
  std::vector<OnnxValue> guides_;
  std::vector<OnnxValue> others_;
};

}  // namespace

bool isMask(const std::string& input) { return hasWord(input, {"mask", "masks"}); }

Ragged maskOf(const Spans& spans, bool marksPadding) {
  Ragged mask = computed(spans, DataType::BOOL, marksPadding ? 0 : 1);
  mask.fill = marksPadding ? 1 : 0;
  return mask;
}

void addMasks(Dataset::Contents& contents, const PaddingHints& hints) {
  if (!contents.ragged.empty() || !contents.listed.empty()) MaskMaker(contents, hints).run();
}

}  // namespace abele::data
