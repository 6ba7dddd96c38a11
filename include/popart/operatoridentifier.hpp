#pragma once

#include <string>
#include <tuple>

namespace popart {

namespace Domain {
inline constexpr const char* ai_onnx = "ai.onnx";
inline constexpr const char* ai_graphcore = "ai.graphcore";
}  // namespace Domain

struct OperatorIdentifier {
  std::string domain;
  std::string type;
  unsigned version = 1;

  bool operator==(const OperatorIdentifier& other) const { return key() == other.key(); }
  bool operator!=(const OperatorIdentifier& other) const { return key() != other.key(); }
  bool operator<(const OperatorIdentifier& other) const { return key() < other.key(); }

 private:
  std::tuple<const std::string&, const std::string&, unsigned> key() const {
    return {domain, type, version};
  }
};

}  // namespace popart
