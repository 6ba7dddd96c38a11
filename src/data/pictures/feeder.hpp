#pragma once

#include <memory>
#include <set>
#include <string>

#include "abele/onnx_model.hpp"
#include "data/contents.hpp"
#include "data/preprocessing.hpp"

namespace abele::data {

/// Whether the data is a folder, or has an option for pictures.
bool mustBePictures(const Dataset::Contents& contents);

/// Gives a model the same numbers for the same pixels, whether they come as files or as an array.
/// Where the record cannot tell what training did, it warns.
class PictureFeeder {
 public:
  explicit PictureFeeder(bool hasWeights) : hasWeights_(hasWeights) {}

  /// Makes the source for the model's only input, if the data is pictures. The record gets what was
  /// done to them, and in `training` also what an array held that was left as it is.
  void feed(Dataset::Contents& contents, const OnnxValue& input, Preprocessing& record,
            bool training) const;

 private:
  struct Job;

  /// Without weights, a model has learnt no scale.
  bool hasWeights_;
  /// Each once, however many batches bring it. Copies share them.
  std::shared_ptr<std::set<std::string>> warnings_ = std::make_shared<std::set<std::string>>();
};

}  // namespace abele::data
