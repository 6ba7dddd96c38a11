#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "abele/onnx_model.hpp"
#include "data/contents.hpp"
#include "data/masks.hpp"
#include "data/pictures/feeder.hpp"
#include "data/preprocessing.hpp"

namespace abele::data {

/// What the labels are for.
struct Objective {
  std::string loss;
  /// The tensor that they are compared with. If empty, the only output.
  std::string output;
  /// The classes that the model's metadata names are then those of the old head.
  bool hasNewHead = false;
  /// The classes that the model's own operators list, if any do.
  std::vector<std::string> classes;
  /// Whether the model can have learnt anything.
  bool hasWeights = true;
  PaddingHints padding = {};
};

/// Turns data of any kind into the arrays that a model takes, as the model's metadata says.
class Preprocessor {
 public:
  /// Of `model` it reads the outputs and the metadata.
  Preprocessor(std::vector<OnnxValue> inputs, const OnnxModel& model, const Objective& objective);

  /// What the metadata leaves open is taken from this data, and holds for all later data.
  Dataset learnFrom(const Dataset& data);
  Dataset inputsAndLabels(const Dataset& data) const;
  Dataset inputs(const Dataset& data) const;

  const Preprocessing& record() const { return record_; }

 private:
  enum class Use { Training, Evaluation, Prediction };

  Dataset prepare(const Dataset& data, Use use);
  void addTable(Dataset::Contents& contents, Use use);
  void addTargets(Dataset::Contents& contents, Indices rows) const;
  void lookUpLabels(Dataset::Contents& contents) const;
  void chooseClasses(const Dataset::Contents& contents);
  void renumberLabels(Dataset::Contents& contents) const;
  /// The one that a table or pictures go to.
  const OnnxValue& onlyInput(const Dataset::Contents& contents) const;

  /// But for one named "labels".
  std::vector<OnnxValue> inputs_;
  PaddingHints padding_;
  /// The option, and the kind of its first loss.
  std::string losses_;
  std::string loss_;
  /// How many classes the model's output tells apart, if it says.
  std::optional<std::int64_t> classCount_;
  /// The position of each of the model's own classes, if those are numbers that differ from it.
  std::map<std::int64_t, std::int64_t> positions_;
  Preprocessing record_;
  PictureFeeder pictures_;
};

/// Whether this loss takes these targets as names of classes, or else as numbers.
bool namesClasses(const Table& table, const std::vector<std::string>& targets,
                  const std::string& loss);

}  // namespace abele::data
