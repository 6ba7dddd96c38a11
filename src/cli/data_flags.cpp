#include "cli/data_flags.hpp"

#include <charconv>

#include "core/error.hpp"

namespace abele::cli {
namespace {

template <class Number>
Parser numbersInto(std::vector<Number>& target, std::string_view example) {
  return [&target, example](const std::string& text) {
    target.clear();
    const char* end = text.data() + text.size();
    for (const char* next = text.data(); next < end; ++next) {
      const auto [stop, error] = std::from_chars(next, end, target.emplace_back());
      require(error == std::errc() && (stop == end || *stop == ',' || *stop == 'x'),
              "'{}' is not a list of numbers such as {}", text, example);
      if (stop == end) break;
      next = stop;
    }
  };
}

}  // namespace

Parser listOf(std::vector<std::int64_t>& target) { return numbersInto(target, "32,64"); }

void addDataFlags(Command& command, DataOptions& options) {
  command.add("Options", {{"--labels", &options.labels,
                           "An .npy or IDX file of labels, if the data has none", "FILE"}});
  command.add("Tables",
              {{"--target", &options.targets,
                "The column to predict; may be repeated [the model's]", "COLUMN"},
               {"--ignore", &options.ignore, "A column to leave out; may be repeated", "COLUMN"},
               {"--categorical", &options.categorical,
                "A column whose numbers are names; may be repeated", "COLUMN"},
               {"--raw-numbers", &options.rawNumbers, "Do not standardise columns of numbers"},
               {"--decimal",
                oneOf<std::optional<char>, char>(options.decimalMark, {{".", '.'}, {",", ','}}),
                "The decimal mark, . or , [as the numbers show]", "MARK"},
               {"--encoding", &options.encoding, "Such as windows-1252 [UTF-8]", "NAME"}});
  command.add(
      "Pictures",
      {{"--image-size", listOf(options.imageSize), "One side, or height x width [the model's]",
        "SIZE"},
       {"--resize", listOf(options.resize),
        "Scale to cover this, then cut out the centre\n[the image size]", "SIZE"},
       {"--mean", numbersInto(options.mean, "0.5,0.4,0.4"),
        "Of pixels from 0 to 1; one, or one for each channel\n[ImageNet's for colour, 0 for grey]",
        "LIST"},
       {"--std", numbersInto(options.deviation, "0.2,0.2,0.3"),
        "[ImageNet's for colour, 1 for grey]", "LIST"}});
}

void addTrainingDataFlags(Command& command, DataOptions& options, ValidationArguments& validation) {
  command.add("Options", {{"--val", &validation.path, "Data to evaluate after each epoch", "PATH"},
                          {"--val-labels", &validation.labels, "As --labels, for --val", "FILE"},
                          {"--val-split", &validation.fraction,
                           "Hold out this fraction of the data, in place of --val"}});
  command.add("Pictures", {{"--flip", &options.flip, "Mirror half of the pictures in training"},
                           {"--crop", &options.crop, "Train on a random part of each picture"}});
}

std::pair<Dataset, std::optional<Dataset>> loadTrainingData(const std::string& path,
                                                            const DataOptions& options,
                                                            const ValidationArguments& validation,
                                                            std::uint64_t seed) {
  require(validation.path.empty() || !validation.fraction, "give --val or --val-split, not both");
  require(validation.labels.empty() || !validation.path.empty(), "--val-labels needs --val");
  const Dataset data = Dataset::load(path, options);
  if (validation.fraction) return data.split(*validation.fraction, seed);
  if (validation.path.empty()) return {data, std::nullopt};
  // All else is settled by the data that is trained on.
  return {data, Dataset::load(validation.path, {.labels = validation.labels,
                                                .decimalMark = options.decimalMark,
                                                .encoding = options.encoding})};
}

}  // namespace abele::cli
