#include "train/steps/sample_axes.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <set>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "train/options/table.hpp"

namespace abele::train {
namespace {

using data::namedSampleAxis;
using data::SampleAxes;
using data::SampleAxis;
using data::SampleLayout;

constexpr std::string_view axisAdvice =
    "say which axis of each input holds the samples, with --sample-axis NAME=AXIS, or NAME=none";

/// Of the inputs that lead, and of the choices of axes that are tried.
constexpr std::size_t mostAlternatives = 32;

/// From texts such as "state=1" and "memory=none".
SampleAxes statedAxes(const std::vector<std::string>& texts, const ModelGraph& model) {
  SampleAxes axes;
  for (const std::string& text : texts) {
    const std::size_t sign = text.rfind('=');
    const std::string name = text.substr(0, sign);
    const std::string word = sign == std::string::npos ? "" : text.substr(sign + 1);
    std::int64_t axis = -1;
    std::from_chars(word.data(), word.data() + word.size(), axis);
    require(word == "none" || (axis >= 0 && word == std::to_string(axis)),
            "a sample axis is given as NAME=AXIS or NAME=none, and not as {}", cited(text));
    require(std::ranges::count(model.fedInputs(), name, &OnnxValue::name) > 0,
            "a sample axis is given for {}, which is not an input of the model", cited(name));
    axes[name] = word == "none" ? SampleAxis() : axis;
  }
  return axes;
}

const OnnxDimension& dimensionOf(const OnnxValue& input, std::int64_t axis) {
  static const OnnxDimension unknown;
  return input.shape && axis < std::ssize(*input.shape) ? (*input.shape)[axis] : unknown;
}

class AxisSearch {
 public:
  AxisSearch(const Network& network, const Dataset& data, const TrainerOptions& options)
      : network_(network),
        data_(data),
        inputs_(network.inputs()),
        stated_(statedAxes(options.sampleAxes, network.model().graph)),
        batch_(options.batchSize) {}

  SampleAxes choose(bool hasOwnLoss) const {
    // The data of a run that goes on by guesses has been cut along its first axes.
    const bool takesFirst = network_.model().choice.rules == WeightRules::Guesses;
    SampleAxes usual = stated_;
    for (const OnnxValue& input : inputs_)
      usual.emplace(input.name, takesFirst ? 0 : namedSampleAxis(input).value_or(0));
    if (takesFirst) return usual;
    if (inputs_.size() == 1 && alternativesTo(usual).empty()) return usual;
    const Verdict first = judge(usual);
    if (first.keepsApart || (first.isRowByRow && !first.samplesMeet)) return usual;

    bool hasLinks = first.hasLinks;
    std::vector<std::pair<std::int64_t, SampleAxes>> found;
    for (const SampleAxes& axes : alternativesTo(usual)) {
      // A loss that compares two inputs would also keep one's samples apart, were the other whole.
      if (hasOwnLoss && first.isRowByRow && wholeCount(axes) > 0) continue;
      const Verdict verdict = judge(axes, /*isGuess=*/true);
      hasLinks |= verdict.hasLinks && !first.isRowByRow;
      if (verdict.keepsApart) found.emplace_back(verdict.outputAxis, axes);
    }
    if (!found.empty()) return best(found);
    return hasLinks ? asOneSample().value_or(usual) : usual;
  }

 private:
  struct Verdict {
    /// The data fits, and all inputs have as many samples as rows.
    bool isRowByRow = false;
    bool keepsApart = false;
    bool hasLinks = false;
    bool samplesMeet = false;
    std::int64_t outputAxis = 0;
  };

  std::optional<SampleLayout> layoutOf(const SampleAxes& axes) const {
    try {
      return SampleLayout(data_, inputs_, axes);
    } catch (const InternalError&) {
      throw;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// An axis cannot be cut if one of the same name is not, as in an adjacency matrix.
  bool cutsHalfOfAName(const SampleAxes& axes) const {
    std::set<std::string> cut;
    std::set<std::string> uncut;
    for (const OnnxValue& input : inputs_) {
      for (std::int64_t axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis)
        (axes.at(input.name) == axis ? cut : uncut).insert(dimensionOf(input, axis).symbol);
    }
    return std::ranges::any_of(
        cut, [&](const std::string& name) { return !name.empty() && uncut.contains(name); });
  }

  Verdict judge(const SampleAxes& axes, bool isGuess = false) const {
    const std::optional<SampleLayout> layout = layoutOf(axes);
    if (!layout) return {};
    if (layout->isOneSample()) return {.keepsApart = true};
    if (cutsHalfOfAName(axes)) return {.hasLinks = true};
    Verdict verdict{.isRowByRow = std::ranges::all_of(layout->feeds, [](const data::Feed& feed) {
                      return feed.axis && feed.sampleShape[*feed.axis] == 1;
                    })};
    const std::int64_t size =
        std::max<std::int64_t>(layout->declaredBatch.value_or(
                                   std::min(batch_.value_or(defaults::batchSize), layout->count)),
                               2);
    const auto trial = network_.trial(*layout, size);
    // An input that is left whole may fit one size by chance.
    if (isGuess && !layout->declaredBatch && network_.trial(*layout, size + 1)->refusal)
      return verdict;
    // A model that takes one sample and no more cannot mix them.
    verdict.keepsApart =
        !trial->refusal || (isGuess && layout->declaredBatch == 1 && !layoutOf({}));
    for (const auto& [name, output] : trial->outputs) {
      const SampleFlow& flow = trial->flows.at(name);
      verdict.samplesMeet |= flow.samplesMeet();
      verdict.keepsApart &= elementCount(output.shape) == 1 ? flow.kind != SampleFlow::Kind::Mixed
                                                            : !flow.samplesMeet();
      verdict.hasLinks |= flow.cause == SampleFlow::Cause::Links;
      verdict.outputAxis += axisOfSamples(output.shape, flow.stride, size).value_or(0);
    }
    return verdict;
  }

  /// Takes each of the first two axes of each input in turn, and lets the other inputs follow it.
  std::vector<SampleAxes> alternativesTo(const SampleAxes& usual) const {
    std::vector<SampleAxes> all;
    const bool isAnyNamed = std::ranges::any_of(
        inputs_, [](const OnnxValue& input) { return namedSampleAxis(input).has_value(); });
    std::size_t leads = 0;
    for (const OnnxValue& lead : inputs_) {
      const Axes own = leadingAxes(lead, isAnyNamed);
      if (!own.empty() && ++leads > mostAlternatives) break;
      for (const std::int64_t axis : own) {
        for (const SampleAxes& axes : choicesFollowing(lead, axis)) {
          if (all.size() < mostAlternatives && axes != usual &&
              std::ranges::count(all, axes) == 0 && layoutOf(axes))
            all.push_back(axes);
        }
      }
    }
    return all;
  }

  /// The first few combinations of the other inputs' axes. The last input's changes fastest.
  std::vector<SampleAxes> choicesFollowing(const OnnxValue& lead, std::int64_t leadAxis) const {
    std::vector<SampleAxes> choices;
    for (std::size_t number = 0; number < mostAlternatives; ++number) {
      SampleAxes axes{{lead.name, leadAxis}};
      std::size_t digits = number;
      for (const OnnxValue& input : std::views::reverse(inputs_)) {
        if (&input == &lead) continue;
        const std::vector<SampleAxis> own = axesFollowing(input, lead, leadAxis);
        axes[input.name] = own[digits % own.size()];
        digits /= own.size();
      }
      if (digits > 0) break;
      choices.push_back(std::move(axes));
    }
    return choices;
  }

  Axes leadingAxes(const OnnxValue& input, bool isAnyNamed) const {
    const auto stated = stated_.find(input.name);
    const SampleAxis known = stated != stated_.end() ? stated->second : namedSampleAxis(input);
    if (known) return {*known};
    if (stated != stated_.end() || isAnyNamed) return {};
    // The last axis of floats holds features, and that of tokens may hold samples.
    const std::int64_t rank = input.shape ? std::ssize(*input.shape) : 0;
    return rank > (isFloat(input.type) ? 2 : 1) ? Axes{0, 1} : Axes{0};
  }

  /// The axes of an input that could hold the same samples as that of `lead`, and none last.
  std::vector<SampleAxis> axesFollowing(const OnnxValue& input, const OnnxValue& lead,
                                        std::int64_t leadAxis) const {
    if (stated_.contains(input.name)) return {stated_.at(input.name)};
    const OnnxDimension& samples = dimensionOf(lead, leadAxis);
    std::vector<SampleAxis> axes;
    for (std::int64_t axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis) {
      const OnnxDimension& own = dimensionOf(input, axis);
      if (!samples.symbol.empty() && own.symbol == samples.symbol) return {axis};
      if (axis < 2 && own.size == samples.size) axes.emplace_back(axis);
    }
    axes.emplace_back();
    return axes;
  }

  static std::int64_t wholeCount(const SampleAxes& axes) {
    return std::ranges::count_if(axes, [](const auto& each) { return !each.second; });
  }

  /// The one that puts the samples of the outputs first, and leaves the fewest inputs whole.
  static SampleAxes best(std::vector<std::pair<std::int64_t, SampleAxes>> found) {
    const auto rank = [](const auto& each) {
      return std::pair(each.first, wholeCount(each.second));
    };
    std::ranges::stable_sort(found, {}, rank);
    require(found.size() == 1 || rank(found[0]) != rank(found[1]),
            "neither the names of the model's axes nor its graph tell where the samples are; {}",
            axisAdvice);
    return found.front().second;
  }

  /// Absent unless the network takes all the data at once.
  std::optional<SampleAxes> asOneSample() const {
    SampleAxes axes = stated_;
    for (const OnnxValue& input : inputs_) axes.emplace(input.name, std::nullopt);
    const std::optional<SampleLayout> layout = layoutOf(axes);
    if (!layout || !layout->isOneSample() || network_.trial(*layout, 1)->refusal)
      return std::nullopt;
    const std::int64_t rows = layout->feeds.front().sampleShape.front();
    require(network_.mode() != Mode::Training || batch_.value_or(rows) >= rows || batch_ == 1,
            "the rows of {} refer to each other, as a graph's do, so it cannot be cut into batches "
            "of {}; give no batch size, or {}",
            data_.description(), batch_.value_or(0), axisAdvice);
    return axes;
  }

  const Network& network_;
  const Dataset& data_;
  std::vector<OnnxValue> inputs_;
  SampleAxes stated_;
  std::optional<std::int64_t> batch_;
};

}  // namespace

data::Samples samplesFor(const Network& network, const Dataset& data, const TrainerOptions& options,
                         bool hasOwnLoss) {
  return {data, network.inputs(), AxisSearch(network, data, options).choose(hasOwnLoss)};
}

}  // namespace abele::train
