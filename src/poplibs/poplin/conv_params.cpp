#include "poplin/ConvParams.hpp"

#include <algorithm>
#include <utility>

#include "core/shape.hpp"
#include "poplibs/checks.hpp"

namespace poplin {
namespace {

using abele::poplibs::check;

/// The span of `count` elements that lie `step` apart.
std::size_t spread(std::size_t count, unsigned step) {
  return count == 0 ? 0 : (count - 1) * step + 1;
}

template <class Transform>
std::size_t truncated(std::size_t size, const Transform& transform, unsigned axis) {
  return size - transform.truncationLower.at(axis) - transform.truncationUpper.at(axis);
}

std::size_t transformed(std::size_t size, const ConvParams::InputTransform& transform,
                        unsigned axis) {
  return spread(truncated(size, transform, axis), transform.dilation.at(axis)) +
         transform.paddingLower.at(axis) + transform.paddingUpper.at(axis);
}

/// `steps` are the transform's dilations or strides.
template <class Transform>
void validateTransform(const Transform& transform, const std::vector<unsigned>& steps,
                       const std::vector<std::size_t>& sizes, std::string_view role) {
  for (const auto* list : {&transform.truncationLower, &transform.truncationUpper, &steps,
                           &transform.paddingLower, &transform.paddingUpper}) {
    check(list->size() == sizes.size(),
          "ConvParams: the {} transform has the list {}, but the field has {} axes", role, *list,
          sizes.size());
  }
  check(std::ranges::count(steps, 0) == 0,
        "ConvParams: the {} transform's steps must be positive, not {}", role, steps);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::size_t cut =
        std::size_t{transform.truncationLower[axis]} + transform.truncationUpper[axis];
    check(cut <= sizes[axis],
          "ConvParams: the {} transform truncates {} of the {} elements of axis {}", role, cut,
          sizes[axis], axis);
  }
}

}  // namespace

ConvParams::InputTransform::InputTransform(std::size_t rank)
    : truncationLower(rank),
      truncationUpper(rank),
      dilation(rank, 1),
      paddingLower(rank),
      paddingUpper(rank),
      flip(rank) {}

ConvParams::InputTransform::InputTransform(std::vector<unsigned> truncationLower,
                                           std::vector<unsigned> truncationUpper,
                                           std::vector<unsigned> dilation,
                                           std::vector<unsigned> paddingLower,
                                           std::vector<unsigned> paddingUpper,
                                           std::vector<bool> flip)
    : truncationLower(std::move(truncationLower)),
      truncationUpper(std::move(truncationUpper)),
      dilation(std::move(dilation)),
      paddingLower(std::move(paddingLower)),
      paddingUpper(std::move(paddingUpper)),
      flip(std::move(flip)) {}

ConvParams::OutputTransform::OutputTransform(std::size_t rank)
    : truncationLower(rank),
      truncationUpper(rank),
      stride(rank, 1),
      paddingLower(rank),
      paddingUpper(rank) {}

ConvParams::OutputTransform::OutputTransform(std::vector<unsigned> truncationLower,
                                             std::vector<unsigned> truncationUpper,
                                             std::vector<unsigned> stride,
                                             std::vector<unsigned> paddingLower,
                                             std::vector<unsigned> paddingUpper)
    : truncationLower(std::move(truncationLower)),
      truncationUpper(std::move(truncationUpper)),
      stride(std::move(stride)),
      paddingLower(std::move(paddingLower)),
      paddingUpper(std::move(paddingUpper)) {}

ConvParams::ConvParams(poplar::Type dataType, std::size_t batchSize,
                       const std::vector<std::size_t>& inputFieldShape,
                       std::vector<std::size_t> kernelShape, std::size_t inputChannels,
                       std::size_t outputChannels, std::size_t numConvGroups)
    : ConvParams(dataType, dataType, batchSize, inputFieldShape, std::move(kernelShape),
                 inputChannels, outputChannels, numConvGroups) {}

ConvParams::ConvParams(poplar::Type inputType, poplar::Type outputType, std::size_t batchSize,
                       const std::vector<std::size_t>& inputFieldShape,
                       std::vector<std::size_t> kernelShape, std::size_t inputChannels,
                       std::size_t outputChannels, std::size_t numConvGroups)
    : ConvParams(inputType, outputType, batchSize, inputFieldShape, std::move(kernelShape),
                 inputChannels, outputChannels, numConvGroups, inputFieldShape.size(),
                 inputFieldShape.size(), inputFieldShape.size()) {}

ConvParams::ConvParams(poplar::Type inputType, poplar::Type outputType, std::size_t batchSize,
                       std::vector<std::size_t> inputFieldShape,
                       std::vector<std::size_t> kernelShape, std::size_t inputChannels,
                       std::size_t outputChannels, std::size_t numConvGroups,
                       InputTransform inputTransform, InputTransform kernelTransform,
                       OutputTransform outputTransform)
    : inputType(inputType),
      outputType(outputType),
      batchSize(batchSize),
      inputFieldShape(std::move(inputFieldShape)),
      kernelShape(std::move(kernelShape)),
      inputChannelsPerConvGroup(inputChannels),
      outputChannelsPerConvGroup(outputChannels),
      numConvGroups(numConvGroups),
      inputTransform(std::move(inputTransform)),
      kernelTransform(std::move(kernelTransform)),
      outputTransform(std::move(outputTransform)) {}

void ConvParams::validate() const {
  const std::size_t rank = getNumFieldDims();
  check(numConvGroups > 0, "ConvParams: there must be at least one group");
  check(kernelShape.size() == rank && inputTransform.flip.size() == rank &&
            kernelTransform.flip.size() == rank,
        "ConvParams: field {}, kernel {} and the {} and {} flips must have one rank",
        inputFieldShape, kernelShape, inputTransform.flip.size(), kernelTransform.flip.size());
  validateTransform(inputTransform, inputTransform.dilation, inputFieldShape, "input");
  validateTransform(kernelTransform, kernelTransform.dilation, kernelShape, "kernel");
  std::vector<std::size_t> outputs;
  for (unsigned axis = 0; axis < rank; ++axis) {
    const unsigned kernel = getTransformedKernelSize(axis);
    const unsigned input = getTransformedInputSize(axis);
    check(kernel >= 1 && kernel <= input,
          "ConvParams: along axis {} the transformed kernel must span from 1 to the transformed "
          "input's {}, not {}",
          axis, input, kernel);
    outputs.push_back(getUntransformedOutputSize(axis));
  }
  validateTransform(outputTransform, outputTransform.stride, outputs, "output");
}

unsigned ConvParams::getTruncatedInputSize(unsigned axis) const {
  return truncated(inputFieldShape.at(axis), inputTransform, axis);
}

unsigned ConvParams::getTransformedInputSize(unsigned axis) const {
  return transformed(inputFieldShape.at(axis), inputTransform, axis);
}

unsigned ConvParams::getTruncatedKernelSize(unsigned axis) const {
  return truncated(kernelShape.at(axis), kernelTransform, axis);
}

unsigned ConvParams::getTransformedKernelSize(unsigned axis) const {
  return transformed(kernelShape.at(axis), kernelTransform, axis);
}

std::size_t ConvParams::getUntransformedOutputSize(unsigned axis) const {
  return getTransformedInputSize(axis) + 1 - getTransformedKernelSize(axis);
}

std::size_t ConvParams::getOutputSize(unsigned axis) const {
  const OutputTransform& output = outputTransform;
  return abele::ceilDiv(truncated(getUntransformedOutputSize(axis), output, axis),
                        output.stride.at(axis)) +
         output.paddingLower.at(axis) + output.paddingUpper.at(axis);
}

std::vector<std::size_t> ConvParams::getOutputFieldShape() const {
  validate();
  std::vector<std::size_t> shape(getNumFieldDims());
  for (unsigned axis = 0; axis < shape.size(); ++axis) shape[axis] = getOutputSize(axis);
  return shape;
}

// Each transform is undone by its transpose: truncation by padding, and a stride by a dilation.
// The correlation's transpose is a full one with the kernel reversed.
ConvParams getGradientParams(const ConvParams& params) {
  const ConvParams::InputTransform& input = params.inputTransform;
  const ConvParams::InputTransform& kernel = params.kernelTransform;
  const ConvParams::OutputTransform& output = params.outputTransform;
  ConvParams gradient(params.inputType, params.outputType, params.batchSize,
                      params.getOutputFieldShape(), params.kernelShape,
                      params.outputChannelsPerConvGroup, params.inputChannelsPerConvGroup,
                      params.numConvGroups,
                      {output.paddingLower, output.paddingUpper, output.stride, {}, {}, input.flip},
                      {kernel.truncationUpper, kernel.truncationLower, kernel.dilation,
                       kernel.paddingUpper, kernel.paddingLower, kernel.flip},
                      {input.paddingLower, input.paddingUpper, input.dilation,
                       input.truncationLower, input.truncationUpper});
  for (unsigned axis = 0; axis < params.getNumFieldDims(); ++axis) {
    const std::size_t overhang = params.getTransformedKernelSize(axis) - 1;
    const std::size_t lower = output.truncationLower[axis];
    const std::size_t covered = spread(gradient.getTruncatedInputSize(axis), output.stride[axis]);
    gradient.inputTransform.paddingLower.push_back(overhang + lower);
    gradient.inputTransform.paddingUpper.push_back(
        overhang + params.getUntransformedOutputSize(axis) - lower - covered);
    // An output cannot be flipped, but flipping both operands does the same.
    gradient.kernelTransform.flip[axis] = kernel.flip[axis] != input.flip[axis];
  }
  return gradient;
}

}  // namespace poplin
