#include "popart/patterns/patterns.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "core/error.hpp"

namespace popart {
namespace {

// clang-format off
constexpr auto knownNames = std::to_array<std::string_view>({
    "RecogniseOperators",
    "AbsGradOp", "Atan2Arg0GradOp", "Atan2Arg1GradOp", "ConvDataGrad", "ConvFlipWeights",
    "ConvTranspose", "CosGradOp", "CoshOp", "DecomposeBinaryConstScalar", "DivArg0GradOp",
    "DivArg1GradOp", "ExpGradOp", "Expm1GradOp", "GemmDecomposition", "InPlace", "InitAccumulate",
    "LSTMOp", "Log1pGradOp", "LogGradOp", "MatMulLhsGradOp", "MatMulOp", "MatMulRhsGradOp",
    "MulArgGradOp", "NegativeOneScale", "NlllWithSoftmaxGradDirect", "OpToIdentity", "PadSum",
    "PostNRepl", "PowArg0GradOp", "PowArg1GradOp", "PreUniRepl", "RandomNormalLikeOpPattern",
    "RandomUniformLikeOpPattern", "ReciprocalGradOp", "SinGradOp", "SoftmaxGradDirect",
    "SplitGather", "SplitGradOpToConcat", "SplitOp", "SqrtGradOp", "SubtractArg1GradOp", "SumToAdd",
    "TanToSinOverCos", "TiedGather", "TiedGatherAccumulate", "UpdateInplacePrioritiesForIpu",
    "UpsampleToResize", "ZerosLikeOpPattern",
});
// clang-format on

void requireKnown(const std::string& name) {
  abele::require(std::ranges::count(knownNames, name) > 0,
                 "there is no pattern '{}': the patterns are {}", name,
                 fmt::join(knownNames, ", "));
}

}  // namespace

Patterns::Patterns(PatternsLevel level)
    : Patterns(level >= PatternsLevel::Default ? getAllPreAliasPatternNames()
                                               : std::vector<std::string>()) {}

Patterns::Patterns(const std::vector<std::string>& names) {
  for (const std::string& name : names) enablePattern(name, true);
}

std::vector<std::string> Patterns::getAllPreAliasPatternNames() {
  return {knownNames.begin(), knownNames.end()};
}

Patterns& Patterns::enablePattern(const std::string& name, bool enable) {
  requireKnown(name);
  if (enable) {
    enabled_.insert(name);
  } else {
    enabled_.erase(name);
  }
  return *this;
}

bool Patterns::isPatternEnabled(const std::string& name) const {
  requireKnown(name);
  return enabled_.contains(name);
}

}  // namespace popart
