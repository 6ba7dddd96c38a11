#pragma once

#include <exception>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "abele/dataset.hpp"
#include "abele/onnx_model.hpp"

namespace abele::data {}

namespace abele::train {

using namespace data;

struct TensorType {
  DataType type;
  Shape shape;

  auto operator<=>(const TensorType&) const = default;
};

using TensorTypes = std::map<std::string, TensorType>;

/// Tells apart the values that a model is specialised on.
using ValuesKey = std::map<std::string, std::pair<TensorType, std::string>>;
ValuesKey keyOf(const Arrays& values);

/// The inputs on whose values a model is specialised, as a Reshape's second. An input of two or
/// more axes is data: compiling it in would only hide that a shape depends on it.
std::set<std::string> inputsDecidingShapes(const OnnxModel& model);

enum class Mode { Training, Inference };

/// The part of a model that computes some of its tensors, in one mode.
class Network {
 public:
  Network(const OnnxModel& model, std::vector<std::string> outputs, Mode mode);

  const OnnxModel& model() const { return model_; }
  const std::vector<std::string>& outputs() const { return outputs_; }
  Mode mode() const { return mode_; }
  /// No tensor's name starts with this.
  const std::string& freePrefix() const { return freePrefix_; }
  /// The Reshapes whose data comes from the inputs. They are where exporters fix a batch size.
  const std::vector<OnnxNode>& reshapes() const { return reshapes_; }

  /// The first entries of their constant shapes: the sizes at which a batch may be fixed.
  std::set<std::int64_t> leadingSizes() const;

  /// The network with the data's value compiled in for each input that has no axis of samples: a
  /// scalar, or a short list that decides a shape. It lasts as long as this one.
  Network& specialisedFor(const Dataset& data);
  /// Whether its data cannot be cut into batches, since a value compiled in may speak of all of it.
  bool runsWhole() const { return runsWhole_; }

  /// The types of the outputs, and of the tensors on both sides of each of those Reshapes. Throws
  /// if the model does not compile for these inputs. Either answer is remembered.
  const TensorTypes& typesFor(const TensorTypes& inputs);

 private:
  OnnxModel model_;
  std::vector<std::string> outputs_;
  Mode mode_;
  std::string freePrefix_;
  std::vector<OnnxNode> reshapes_;
  std::set<std::string> decidingShapes_;
  bool runsWhole_ = false;
  std::map<ValuesKey, std::unique_ptr<Network>> specialised_;
  std::map<TensorTypes, std::variant<TensorTypes, std::exception_ptr>> answers_;
};

}  // namespace abele::train
