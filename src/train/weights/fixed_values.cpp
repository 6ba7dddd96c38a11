#include "train/weights/fixed_values.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "train/weights/value_traits.hpp"

namespace abele::train {
namespace {

bool isQuantizationScale(const Use& use) {
  const std::string& type = use.op->type();
  return (type.ends_with("uantizeLinear") && use.input == 1) ||
         (type.starts_with("QLinear") && use.input > 0);
}

/// ONNX Runtime's dynamic quantization applies "w_scale" by a plain Mul, far from "w_zero_point".
bool hasZeroPoint(Value scale) {
  const std::string& name = scale->id;
  if (!name.ends_with("_scale")) return false;
  const Value zero =
      scale.graph().getTensors().find(name.substr(0, name.rfind('_')) + "_zero_point");
  return zero && !usesOf(zero).empty();
}

/// For a batch norm that is written out in arithmetic.
bool isNamedAsStatistic(const std::string& name) {
  return std::ranges::any_of(
      std::array{"running_mean", "running_var", "moving_mean", "moving_variance"},
      [&](const char* ending) { return name.ends_with(ending); });
}

/// Such as "val_12", "437" or "/fc/Constant_output_0".
bool isNamedByExporter(const std::string& name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  return last == std::string::npos || name[last] == '_' || name.find("onst") != std::string::npos;
}

/// A layer with one output has a bias of one element, but it has an axis, and a name of its own.
bool isPlainNumber(const std::string& name, const Array& value, const std::vector<Use>& uses) {
  const auto scalesOrShifts = [](const Use& use) { return use.op->is({"Add", "Sub", "Mul"}); };
  return value.size() == 1 && (value.shape().empty() || isNamedByExporter(name) ||
                               !std::ranges::all_of(uses, scalesOrShifts));
}

/// Zeros and ones, or zeros and a score so low that softmax ignores it.
bool isMask(const Array& value) {
  constexpr std::int64_t enough = 1 << 16;
  const Array start = value.reshaped({value.size()}).rows(0, std::min(enough, value.size()));
  bool hasZero = false;
  bool hasOne = false;
  bool hasLow = false;
  for (const float x : start.toVector<float>()) {
    if (x != 0 && x != 1 && !(x <= -9984)) return false;  // -10000 in bfloat16.
    (x == 0 ? hasZero : x == 1 ? hasOne : hasLow) = true;
  }
  return hasLow || (hasZero && hasOne && value.shape().size() > 1 && value.size() >= 4);
}

/// Whether each column is a sine or a cosine of the row's number, or of a multiple of that. Every
/// such wave has x[i - 1] + x[i + 1] = c x[i], for some c from -2 to 2.
bool isSinusoidal(const Array& value) {
  constexpr double tolerance = 0.02;  // For bfloat16.
  const std::int64_t width = value.shape().back();
  const std::int64_t rows = std::min<std::int64_t>(value.size() / width, 32);
  if (rows < 4 || width < 2) return false;
  const auto x = value.reshaped({value.size() / width, width}).rows(0, rows).toVector<double>();
  bool oscillates = false;
  for (std::int64_t column = 0; column < width; ++column) {
    double product = 0;
    double square = 0;
    for (std::int64_t i = column + width; i < (rows - 1) * width; i += width) {
      product += x[i] * (x[i - width] + x[i + width]);
      square += x[i] * x[i];
    }
    const double c = square > 0 ? product / square : 2;
    for (std::int64_t i = column + width; i < (rows - 1) * width; i += width) {
      if (!(std::abs(x[i - width] + x[i + width] - c * x[i]) <= tolerance)) return false;
    }
    oscillates |= c < 1.9 && square > 1;
  }
  return oscillates;
}

/// A rotary embedding's frequencies fall by a constant factor. A model for long texts scales them
/// all down, or only the lower ones.
bool isFrequencies(const Array& value) {
  constexpr std::size_t regular = 4;
  const auto size = static_cast<std::size_t>(value.size());
  if (size < regular || std::ranges::count(value.shape(), value.size()) != 1) return false;
  const std::vector<double> x = value.toVector<double>();
  const double factor = x[1] / x[0];
  bool falls = x[0] <= 1 && x.back() >= 0 && factor < 0.98;
  for (std::size_t i = 2; i < regular; ++i) falls &= std::abs(x[i] / x[i - 1] / factor - 1) < 0.02;
  return falls && std::ranges::is_sorted(x, std::greater());
}

/// ONNX's norms must have a scale, and some a bias. So exporters make up ones and zeros for a norm
/// that has none, and for the InstanceNormalization within a group norm.
bool isPlaceholder(const std::string& name, const Array& value, const std::vector<Use>& uses) {
  const auto isNeutral = [&](const Use& use) {
    const float neutral = use.input == 1 ? 1 : 0;
    return use.op->type().ends_with("Normalization") && use.input > 0 &&
           std::ranges::count(value.toVector<float>(), neutral) == value.size();
  };
  const bool isMadeUp = name.starts_with("val_") || name.find("Constant") != std::string::npos;
  return isMadeUp && !uses.empty() && std::ranges::all_of(uses, isNeutral);
}

/// The mean or the deviation in (x - mean) / deviation.
bool standardises(const Use& use) {
  if (use.input != 1 || !use.op->result()) return false;
  if (use.op->type() == "Div") return true;
  return use.op->type() == "Sub" && std::ranges::any_of(usesOf(use.op->result()), [](Use next) {
           return next.op->type() == "Div" && next.input == 0;
         });
}

}  // namespace

bool takesWeight(const Use& use) {
  return use.op->is({"MatMul", "Gemm", "Conv", "ConvTranspose", "PRelu", "RNN", "LSTM", "GRU"}) ||
         use.op->type().ends_with("Normalization");
}

std::string_view roleOf(Value stored, const Use& use) {
  const ModelOp& op = *use.op;
  if (op.is({"RNN", "GRU", "LSTM"}) && (use.input == 5 || use.input == 6))
    return isAllZeros(stored->data) ? initialState : "";
  if (op.is({"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss"}) && use.input == 2)
    return "the class weights of a loss";
  if (op.is({"RotaryEmbedding"}) && use.input > 0) return "a position table";
  if (op.is({"GroupQueryAttention"}) && use.input >= 7 && use.input <= 8) return "a position table";
  if (op.is({"Clip", "Pad", "OneHot", "STFT", "Trilu"}) && use.input > 0)
    return "a setting of an operator";
  return {};
}

std::string_view kindOfFixedValue(Value stored) {
  const std::string& name = stored->id;
  const Array& value = stored->data;
  const std::vector<Use> readers = usesOf(stored, keepsElements);
  if (std::ranges::any_of(readers, isQuantizationScale) || hasZeroPoint(stored)) {
    return "a scale of quantization";
  }
  if (isNamedAsStatistic(name)) return "a running statistic";
  if (isFrequencies(value)) return "a position table";
  if (isPlaceholder(name, value, readers)) return "a placeholder in a norm";
  if (std::ranges::any_of(readers, takesWeight)) return {};
  if (isPlainNumber(name, value, readers)) return singleNumber;
  if (isMask(value)) return "a mask";
  if (isSinusoidal(value)) return "a position table";

  if (!readers.empty() && std::ranges::all_of(readers, standardises)) return meanOrDivisor;
  return {};
}

}  // namespace abele::train
