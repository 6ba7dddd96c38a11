#pragma once

#include <string>
#include <tuple>

namespace popart {

namespace Domain {
inline constexpr const char* ai_onnx = "ai.onnx";
inline constexpr const char* ai_graphcore = "ai.graphcore";
}  // namespace Domain

struct NumInputs {
  NumInputs(int count = 0) : min(count), max(count) {}
  NumInputs(int least, int most) : min(least), max(most) {}

  int min;
  int max;
};

struct OperatorIdentifier {
  std::string domain;
  std::string type;
  unsigned version = 1;
  /// These two have no effect.
  NumInputs numInputs{};
  int numOutputs = 0;

  bool operator==(const OperatorIdentifier& other) const { return key() == other.key(); }
  bool operator!=(const OperatorIdentifier& other) const { return key() != other.key(); }
  bool operator<(const OperatorIdentifier& other) const { return key() < other.key(); }

 private:
  std::tuple<const std::string&, const std::string&, unsigned> key() const {
    return {domain, type, version};
  }
};

}  // namespace popart
