// These check the kernels, so they share no code with them.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <poplibs_test/NonLinearity.hpp>
#include <poplibs_test/Pooling.hpp>

namespace poplibs_test {
namespace {

using poplibs_support::MultiArray;
using poplibs_support::MultiArrayShape;
using poplibs_support::MultiArrayShapeRange;
using popnn::NonLinearityType;
using popnn::PoolingType;

/// `a` is the input or the output, as the type says.
double slope(NonLinearityType type, double a) {
  switch (type) {
    case NonLinearityType::SIGMOID: return a * (1 - a);
    case NonLinearityType::HARD_SIGMOID: return std::abs(a) <= 2.5 ? 0.2 : 0;
    case NonLinearityType::RELU: return a > 0 ? 1 : 0;
    case NonLinearityType::TANH: return 1 - a * a;
    case NonLinearityType::GELU: {
      constexpr double alpha = 0.7978845608;
      constexpr double beta = 0.044715;
      const double t = std::tanh(alpha * a * (1 + beta * a * a));
      return (1 + t + (1 - t * t) * alpha * a * (1 + 3 * beta * a * a)) / 2;
    }
    case NonLinearityType::GELU_ERF:
      return (1 + std::erf(a / std::numbers::sqrt2)) / 2 +
             a * std::exp(-a * a / 2) / std::sqrt(2 * std::numbers::pi);
    case NonLinearityType::SWISH: {
      const double gate = 1 / (1 + std::exp(-a));
      return gate * (1 + a * (1 - gate));
    }
    default: throw poputil::poplibs_error("bwdNonLinearity: the type is not a non-linearity");
  }
}

struct Windows {
  const std::vector<unsigned>& stride;
  const std::vector<std::size_t>& kernel;
  const std::vector<int>& lower;
  const std::vector<int>& upper;

  /// Calls `visit` with each output's position, and those of the inputs in its window.
  template <class Visit>
  void forEach(const MultiArrayShape& input, const MultiArrayShape& output, Visit visit) const {
    if (output != outputShape(input)) {
      throw poputil::poplibs_error("pooling: the output's shape does not follow from the input's");
    }
    std::size_t position = 0;
    poplibs_support::forEachIndex(output, [&](MultiArrayShapeRange at) {
      std::vector<std::size_t> members{at[0] * input[1] + at[1]};
      for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
        const auto size = static_cast<long>(input[axis + 2]);
        const long start = static_cast<long>(at[axis + 2] * stride[axis]) - lower[axis];
        const long end = std::min(start + static_cast<long>(kernel[axis]), size);
        std::vector<std::size_t> finer;
        for (const std::size_t member : members) {
          for (long i = std::max(start, 0L); i < end; ++i) finer.push_back(member * size + i);
        }
        members = std::move(finer);
      }
      visit(position++, members);
    });
  }

  MultiArrayShape outputShape(MultiArrayShape shape) const {
    const std::size_t rank = kernel.size();
    if (shape.size() != rank + 2 || stride.size() != rank || lower.size() != rank ||
        upper.size() != rank) {
      throw poputil::poplibs_error("pooling: the field and the window differ in rank");
    }
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const long slack =
          static_cast<long>(shape[axis + 2] - kernel[axis]) + lower[axis] + upper[axis];
      if (slack < 0 || stride[axis] == 0) {
        throw poputil::poplibs_error(
            "pooling: a kernel exceeds its padded field, or a stride is 0");
      }
      shape[axis + 2] = slack / stride[axis] + 1;
    }
    return shape;
  }
};

}  // namespace

void bwdNonLinearity(NonLinearityType type, const double* activations, double* deltas,
                     std::size_t count) {
  if (type == NonLinearityType::SOFTMAX || type == NonLinearityType::SOFTMAX_STABLE ||
      type == NonLinearityType::SOFTMAX_SCALED) {
    const double dot = std::inner_product(activations, activations + count, deltas, 0.0);
    for (std::size_t i = 0; i < count; ++i) deltas[i] = activations[i] * (deltas[i] - dot);
  } else {
    for (std::size_t i = 0; i < count; ++i) deltas[i] *= slope(type, activations[i]);
  }
}

void pooling::pooling(PoolingType type, const std::vector<unsigned>& stride,
                      const std::vector<std::size_t>& kernel, const std::vector<int>& paddingLower,
                      const std::vector<int>& paddingUpper, const MultiArray<double>& input,
                      MultiArray<double>& output) {
  const auto poolOne = [&](std::size_t position, const std::vector<std::size_t>& members) {
    double result = 0;
    for (const std::size_t member : members) {
      const double value = input.data()[member];
      if (type != PoolingType::MAX) {
        result += value;
      } else if (member == members.front() || value > result) {
        result = value;
      }
    }
    if (type == PoolingType::AVG && !members.empty()) result /= static_cast<double>(members.size());
    output.data()[position] = result;
  };
  Windows{stride, kernel, paddingLower, paddingUpper}.forEach(input.shape(), output.shape(),
                                                              poolOne);
}

void pooling::poolingBackward(PoolingType type, bool scaled, const std::vector<unsigned>& stride,
                              const std::vector<std::size_t>& kernel,
                              const std::vector<int>& paddingLower,
                              const std::vector<int>& paddingUpper, const MultiArray<double>& input,
                              const MultiArray<double>& output,
                              const MultiArray<double>& outputGradient,
                              MultiArray<double>& inputGradient) {
  const bool isMax = type == PoolingType::MAX;
  if (isMax &&
      (input.shape() != inputGradient.shape() || output.shape() != outputGradient.shape())) {
    throw poputil::poplibs_error("poolingBackward: a gradient's shape differs from its values'");
  }
  const bool shared = isMax ? scaled : type == PoolingType::AVG;
  const auto passBack = [&](std::size_t position, std::vector<std::size_t> members) {
    if (isMax) {
      std::erase_if(members, [&](auto i) { return input.data()[i] != output.data()[position]; });
    }
    const double shares = shared ? static_cast<double>(members.size()) : 1;
    for (const std::size_t member : members) {
      inputGradient.data()[member] += outputGradient.data()[position] / shares;
    }
  };
  std::fill_n(inputGradient.data(), inputGradient.numElements(), 0);
  Windows{stride, kernel, paddingLower, paddingUpper}.forEach(inputGradient.shape(),
                                                              outputGradient.shape(), passBack);
}

}  // namespace poplibs_test
