#include "data/pictures/feeder.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "core/wording.hpp"
#include "data/pictures/folder.hpp"
#include "data/pictures/scale.hpp"

namespace abele::data {
namespace {

/// As the model's input would declare it, were its size and layout those of the array.
OnnxValue shapedAsInTraining(OnnxValue input, const std::optional<TrainedArray>& trained) {
  if (!trained || !isShapedAsPicture(trained->shape)) return input;
  std::vector<OnnxDimension> shape(1);
  for (const std::int64_t size : trained->shape) shape.push_back({size});
  input.shape = shape;
  return input;
}

bool declaresSample(const OnnxValue& input, const Shape& sample) {
  const auto fits = [](const OnnxDimension& dimension, std::int64_t size) {
    return dimension.size.value_or(size) == size;
  };
  return !input.shape ||
         (!input.shape->empty() && std::equal(input.shape->begin() + 1, input.shape->end(),
                                              sample.begin(), sample.end(), fits));
}

/// Whether the input takes the sample only with its channels at the other end.
bool needsChannelsMoved(const OnnxValue& input, const Shape& sample) {
  if (sample.size() != 3 || declaresSample(input, sample)) return false;
  return (sample[2] == 3 && declaresSample(input, {3, sample[0], sample[1]})) ||
         (sample[0] == 3 && declaresSample(input, {sample[1], sample[2], 3}));
}

void setPixelScale(PictureFormat& format, PixelScale scale) {
  std::ranges::fill(format.mean, 0);
  std::ranges::fill(format.deviation, scale == PixelScale::Bytes ? byteDeviation : 1);
}

}  // namespace

struct PictureFeeder::Job {
  Dataset::Contents& contents;
  const OnnxValue& input;
  Preprocessing& record;
  bool training;
  bool hasWeights;
  std::set<std::string>& warnings;
  std::string name = contents.sources.contains("") ? "" : input.name;

  void run() {
    if (contents.folder) return convert(picturesIn(contents.folder));
    const auto found = contents.sources.find(name);
    const std::optional<Pictures> pictures =
        found == contents.sources.end() ? std::nullopt : picturesIn(found->second, record.pictures);
    if (pictures && (mustBePictures(contents) || takesAsPictures(found->second)))
      return convert(*pictures);
    require(!mustBePictures(contents),
            "{} applies only to pictures, and {} has no array of them as bytes for the input '{}'",
            firstPictureOption(contents.options), contents.description, input.name);
    if (found != contents.sources.end() && found->second.rowCount() > 0 && isFloat(input.type))
      pass(found->second);
  }

  bool takesAsPictures(const Source& bytes) const {
    if (!isFloat(input.type) && input.type != DataType::UINT8) return false;
    if (record.pictures || (contents.holdsPixels && isFloat(input.type))) return true;
    const Shape sample(bytes.shape().begin() + 1, bytes.shape().end());
    if (needsChannelsMoved(input, sample)) return true;
    // Without an axis of channels on either side, bytes of another size may be anything.
    const std::optional<TrainedArray>& trained = record.array;
    return trained && isShapedAsPicture(trained->shape) && sample != trained->shape &&
           (sample.size() == 3 || trained->shape.size() == 3) && !declaresSample(input, sample);
  }

  void convert(const Pictures& pictures) {
    const bool takesBytes = input.type == DataType::UINT8;
    require(isFloat(input.type) || takesBytes,
            "pictures become floats or UINT8, and the model's input '{}' is {}", input.name,
            input.type);
    const DataOptions& options = contents.options;
    PictureFormat format =
        chooseFormat(pictures, options, record.pictures, shapedAsInTraining(input, record.array));
    if (!record.pictures && !takesBytes && options.mean.empty() && options.deviation.empty())
      followTrainedArray(format);
    contents.sources[name] = inputsOf(pictures, format, options, takesBytes);
    record.pictures = format;
    record.array.reset();
  }

  void followTrainedArray(PictureFormat& format) {
    const std::optional<TrainedArray>& trained = record.array;
    // Only training names classes, and it would have recorded pictures.
    const bool knewArray = trained || !record.classes.empty();
    if (!knewArray && (training || !hasWeights)) return;
    if (!trained || trained->pixels == PixelScale::Unknown) {
      return warn(
          fmt::format("the model {} how pixels became its numbers; pictures are divided by 255 and "
                      "get the mean {} and "
                      "the std {}, unless --mean and --std give others, such as 0 and 0.003922 for "
                      "pixels from 0 to 255",
                      knewArray ? "was trained on an array, and cannot tell" : "has no record of",
                      format.mean, format.deviation));
    }
    setPixelScale(format, trained->pixels);
    if (format.channels() == 3 && trained->shape.size() == 1 && input.shape &&
        input.shape->size() == 2) {
      warn(
          "the model was trained on flat rows, and cannot tell the order of their colours; "
          "pictures give all of red, then green, then blue");
    }
  }

  /// For an array that keeps its shape.
  void pass(Source& array) {
    const PixelScale trained = record.pictures ? pixelScaleOf(*record.pictures)
                               : record.array  ? record.array->pixels
                                               : PixelScale::Unknown;
    if (record.array && trained == PixelScale::Fractions && array.type() == DataType::UINT8) {
      array = fractionsOf(array);
      return;
    }
    if (record.pictures || record.array) warnOfOtherScale(array, trained);
    if (!training) return;
    const std::optional<TrainedArray> now = trainedArrayOf(array, record.array);
    if (!record.pictures) {
      record.array = now;
    } else if (now && now->pixels != PixelScale::Unknown) {
      setPixelScale(*record.pictures, now->pixels);
    }
  }

  void warnOfOtherScale(const Source& array, PixelScale trained) {
    const PixelScale given = pixelScaleOf(array).value_or(trained);
    if (given == trained || given == PixelScale::Unknown) return;
    // Numbers that were never known for pixels may be anything, and so may the next.
    const bool knowsPixels = record.pictures || trained != PixelScale::Unknown;
    if (!knowsPixels && array.type() != DataType::UINT8) return;
    warn(
        fmt::format("the array for the input {} looks like pixels from 0 to {}, and is fed as it "
                    "is, but the model was trained on another scale{}",
                    cited(input.name), given == PixelScale::Bytes ? 255 : 1,
                    knowsPixels ? "; pictures that are saved as uint8 are brought to it" : ""));
  }

  void warn(const std::string& message) {
    if (warnings.insert(message).second) logAt(LogLevel::Warning, "{}", message);
  }
};

bool mustBePictures(const Dataset::Contents& contents) {
  return contents.folder || !firstPictureOption(contents.options).empty();
}

void PictureFeeder::feed(Dataset::Contents& contents, const OnnxValue& input, Preprocessing& record,
                         bool training) const {
  Job{contents, input, record, training, hasWeights_, *warnings_}.run();
}

}  // namespace abele::data
