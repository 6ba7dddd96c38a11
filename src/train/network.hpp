#pragma once

#include <exception>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "abele/onnx_model.hpp"

namespace abele::train {

struct TensorType {
  DataType type;
  Shape shape;

  auto operator<=>(const TensorType&) const = default;
};

using TensorTypes = std::map<std::string, TensorType>;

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

  /// The types of the outputs, and of the tensors on both sides of each of those Reshapes. Throws
  /// if the model does not compile for these inputs. Either answer is remembered.
  const TensorTypes& typesFor(const TensorTypes& inputs);

 private:
  OnnxModel model_;
  std::vector<std::string> outputs_;
  Mode mode_;
  std::string freePrefix_;
  std::vector<OnnxNode> reshapes_;
  std::map<TensorTypes, std::variant<TensorTypes, std::exception_ptr>> answers_;
};

}  // namespace abele::train
