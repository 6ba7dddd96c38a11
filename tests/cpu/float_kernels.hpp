// What the tests of MatMul, Conv and Pool share.

#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/simd.hpp"
#include "support/random.hpp"

namespace abele::test {

inline DataType randomFloatType(Random& random) {
  return random.oneOf(std::array{DataType::FLOAT, DataType::FLOAT, DataType::FLOAT,
                                 DataType::DOUBLE, DataType::FLOAT16, DataType::BFLOAT16});
}

/// An operand inside an array, which may have elements that are not the operand's.
struct Placed {
  Array memory;
  Shape shape = memory.shape();
  Shape strides = rowMajorStrides(shape);
  std::int64_t offset = 0;

  cpu::Operand operand() const {
    return {memory.bytes() + offset * sizeOf(memory.type()), memory.type(), shape, strides};
  }
};

inline Shape indexAt(std::int64_t position, const Shape& shape) {
  Shape index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

/// A window whose padding may exceed its kernel, and whose stride may skip elements.
inline program::Window randomWindow(Random& random, const Shape& field) {
  const std::int64_t rank = std::ssize(field);
  program::Window window{random.shape(rank, 3), random.shape(rank, 3), random.shape(rank, 2),
                         Shape(rank), Shape(rank)};
  const bool padded = random.chance(0.7);
  for (std::int64_t axis = 0; axis < rank; ++axis) {
    if (padded) {
      window.padLower[axis] = random.below(3);
      window.padUpper[axis] = random.below(3);
    }
    const std::int64_t room = field[axis] + window.padLower[axis] + window.padUpper[axis];
    window.kernel[axis] = std::min(window.kernel[axis], (room - 1) / window.dilation[axis] + 1);
  }
  return window;
}

/// Which pixels of one image each window covers.
struct Coverage {
  struct Tap {
    std::int64_t tap;
    std::int64_t pixel;
  };

  Coverage(const program::Window& window, const Shape& field) {
    for (std::size_t axis = 0; axis < field.size(); ++axis) {
      const std::int64_t padded = field[axis] + window.padLower[axis] + window.padUpper[axis];
      const std::int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis] + 1;
      positions.push_back((padded - reach) / window.stride[axis] + 1);
    }
    windows.resize(elementCount(positions));
    for (std::int64_t tap = 0; tap < elementCount(window.kernel); ++tap) {
      const Shape within = indexAt(tap, window.kernel);
      for (std::size_t w = 0; w < windows.size(); ++w) {
        const Shape position = indexAt(w, positions);
        std::int64_t pixel = 0;
        bool inside = true;
        for (std::size_t axis = 0; axis < field.size(); ++axis) {
          const std::int64_t i = position[axis] * window.stride[axis] - window.padLower[axis] +
                                 within[axis] * window.dilation[axis];
          inside = inside && i >= 0 && i < field[axis];
          pixel = pixel * field[axis] + i;
        }
        if (inside) windows[w].push_back({tap, pixel});
      }
    }
  }

  Shape positions;
  std::vector<std::vector<Tap>> windows;
};

inline Shape channelsLast(std::int64_t batch, const Shape& field, std::int64_t channels) {
  return concatenated(concatenated({batch}, field), {channels});
}

/// Runs the operation under each instruction set, on an output and a workspace full of NaNs.
/// `expected` is for all of the output's memory, with NaN where nothing may be written. The sums
/// may be off by `slack` roundings of numbers near 1.
template <class Operation>
void expectKernelGives(const Operation& operation, const std::vector<Placed>& inputs,
                       const Placed& output, int threads, const std::vector<double>& expected,
                       double slack) {
  const DataType type = output.memory.type();
  const double tolerance = slack * (type == DataType::DOUBLE ? 0x1p-53 : 0x1p-24);
  const double rounding = type == DataType::FLOAT16    ? 0x1p-11
                          : type == DataType::BFLOAT16 ? 0x1p-8
                                                       : 0;
  cpu::Binding binding{.outputs = {output.operand()}, .threads = threads};
  for (const Placed& input : inputs) binding.inputs.push_back(input.operand());

  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const auto kernel = cpu::makeKernel(operation, binding);
    hwy::SetSupportedTargetsForTest(0);
    const std::int64_t bytes = kernel->workspaceSize().bytes();
    const Array workspace(DataType::UINT8, {bytes + 1});
    std::memset(workspace.bytes(), 0xff, workspace.byteSize());
    std::memset(output.memory.bytes(), 0xff, output.memory.byteSize());
    kernel->run({workspace.bytes(), kernel->workspaceSize()});

    ASSERT_EQ(workspace.data<std::uint8_t>()[bytes], 0xff) << "overran the workspace";
    const std::vector<double> actual = output.memory.toVector<double>();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      if (actual[i] == expected[i]) continue;
      const double error = std::abs(actual[i] - expected[i]);
      if (std::isnan(expected[i]) ? !std::isnan(actual[i])
                                  : !(error <= tolerance + rounding * std::abs(expected[i]))) {
        FAIL() << "element " << i << " is " << actual[i] << ", not " << expected[i] << ", in "
               << type << " on " << hwy::TargetName(target);
      }
    }
  }
}

}  // namespace abele::test
