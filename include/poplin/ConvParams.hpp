#pragma once

#include <cstddef>
#include <vector>

#include "poplar/Type.hpp"

namespace poplin {

/// A cross-correlation of the transformed input with the transformed kernel, whose result is
/// transformed in its turn. Every list has an entry for each axis of the field.
struct ConvParams {
  /// Applied in the order of its members.
  struct InputTransform {
    InputTransform() = default;
    /// One that changes nothing.
    InputTransform(std::size_t rank);
    InputTransform(std::vector<unsigned> truncationLower, std::vector<unsigned> truncationUpper,
                   std::vector<unsigned> dilation, std::vector<unsigned> paddingLower,
                   std::vector<unsigned> paddingUpper, std::vector<bool> flip);

    std::vector<unsigned> truncationLower;
    std::vector<unsigned> truncationUpper;
    /// Puts dilation - 1 zeros between neighbours.
    std::vector<unsigned> dilation;
    std::vector<unsigned> paddingLower;
    std::vector<unsigned> paddingUpper;
    std::vector<bool> flip;
  };

  /// Applied in the order of its members.
  struct OutputTransform {
    OutputTransform() = default;
    /// One that changes nothing.
    OutputTransform(std::size_t rank);
    OutputTransform(std::vector<unsigned> truncationLower, std::vector<unsigned> truncationUpper,
                    std::vector<unsigned> stride, std::vector<unsigned> paddingLower,
                    std::vector<unsigned> paddingUpper);

    std::vector<unsigned> truncationLower;
    std::vector<unsigned> truncationUpper;
    std::vector<unsigned> stride;
    std::vector<unsigned> paddingLower;
    std::vector<unsigned> paddingUpper;
  };

  ConvParams() = default;
  /// Channels are counted per group.
  ConvParams(poplar::Type dataType, std::size_t batchSize,
             const std::vector<std::size_t>& inputFieldShape, std::vector<std::size_t> kernelShape,
             std::size_t inputChannels, std::size_t outputChannels, std::size_t numConvGroups);
  ConvParams(poplar::Type inputType, poplar::Type outputType, std::size_t batchSize,
             const std::vector<std::size_t>& inputFieldShape, std::vector<std::size_t> kernelShape,
             std::size_t inputChannels, std::size_t outputChannels, std::size_t numConvGroups);
  ConvParams(poplar::Type inputType, poplar::Type outputType, std::size_t batchSize,
             std::vector<std::size_t> inputFieldShape, std::vector<std::size_t> kernelShape,
             std::size_t inputChannels, std::size_t outputChannels, std::size_t numConvGroups,
             InputTransform inputTransform, InputTransform kernelTransform,
             OutputTransform outputTransform);

  /// Throws poplibs_error for a list of the wrong length, a zero stride or dilation, a truncation
  /// of more than there is, or a kernel that does not fit.
  void validate() const;

  std::size_t getBatchSize() const { return batchSize; }
  std::size_t getNumFieldDims() const { return inputFieldShape.size(); }
  std::size_t getNumConvGroups() const { return numConvGroups; }
  std::size_t getNumInputChansPerConvGroup() const { return inputChannelsPerConvGroup; }
  std::size_t getNumOutputChansPerConvGroup() const { return outputChannelsPerConvGroup; }
  std::size_t getNumInputChans() const { return numConvGroups * inputChannelsPerConvGroup; }
  std::size_t getNumOutputChans() const { return numConvGroups * outputChannelsPerConvGroup; }
  const std::vector<std::size_t>& getInputFieldShape() const { return inputFieldShape; }
  const std::vector<std::size_t>& getKernelShape() const { return kernelShape; }

  // Sizes along one axis, at each stage. The parameters must be valid.
  std::size_t getInputSize(unsigned axis) const { return inputFieldShape.at(axis); }
  unsigned getTruncatedInputSize(unsigned axis) const;
  unsigned getTransformedInputSize(unsigned axis) const;
  unsigned getTruncatedKernelSize(unsigned axis) const;
  unsigned getTransformedKernelSize(unsigned axis) const;
  std::size_t getUntransformedOutputSize(unsigned axis) const;
  std::size_t getOutputSize(unsigned axis) const;

  /// Validates the parameters first.
  std::vector<std::size_t> getOutputFieldShape() const;

  poplar::Type inputType;
  poplar::Type outputType;
  std::size_t batchSize = 0;
  std::vector<std::size_t> inputFieldShape;
  std::vector<std::size_t> kernelShape;
  std::size_t inputChannelsPerConvGroup = 0;
  std::size_t outputChannelsPerConvGroup = 0;
  std::size_t numConvGroups = 0;
  InputTransform inputTransform;
  InputTransform kernelTransform;
  OutputTransform outputTransform;
};

/// The convolution that takes the output's gradient to the input's, if it is run on the same
/// weights with `transposeAndFlipWeights`.
ConvParams getGradientParams(const ConvParams& params);

}  // namespace poplin
