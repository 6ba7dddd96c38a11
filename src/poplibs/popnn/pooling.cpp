#include "popnn/Pooling.hpp"

#include <utility>

#include "poplar/emission.hpp"
#include "poplibs/checks.hpp"
#include "poplibs/dense.hpp"

namespace popnn::pooling {
namespace {

using namespace abele;
using namespace abele::poplibs;
using poplar::DebugContext;
using poplar::Graph;
using poplar::OptionFlags;
using poplar::Tensor;
using poplar::program::Sequence;
using program::Pool;
using program::View;

/// Its padding may be negative.
program::Window windowOf(const PoolParams& params, std::string_view caller) {
  const auto perAxis = [&](const auto& list, std::string_view role) {
    check(list.size() == params.getNumFieldDims(),
          "{}: the {} {} must have an entry for each axis of the field {}", caller, role, list,
          params.inputFieldShape);
    return Shape(list.begin(), list.end());
  };
  return {perAxis(params.kernelShape, "kernel"), perAxis(params.stride, "stride"),
          params.dilation.empty() ? Shape(params.getNumFieldDims(), 1)
                                  : perAxis(params.dilation, "dilation"),
          perAxis(params.inputTruncationOrPaddingLower, "lower padding"),
          perAxis(params.inputTruncationOrPaddingUpper, "upper padding")};
}

Pool::Kind kindOf(PoolingType type) {
  switch (type) {
    case PoolingType::MAX: return Pool::Kind::Max;
    case PoolingType::AVG: return Pool::Kind::Average;
    case PoolingType::SUM: return Pool::Kind::Sum;
  }
  fail<poputil::poplibs_error>("{} is not a pooling type", static_cast<int>(type));
}

/// One call, with its parameters and options checked.
class Pooling {
 public:
  Pooling(Graph& graph, const PoolParams& params, std::string name, const OptionFlags& options)
      : graph_(graph),
        type_(params.dType),
        name_(std::move(name)),
        step_{kindOf(params.poolingType), windowOf(params, name_)} {
    requireKnownOptions(options,
                        {"poolUseIntrospectiveMapping", "optimizeForSpeed",
                         "useFloatPartialsWhereBeneficial", "maxGradientToFirstTie"},
                        name_);
    for (const auto& option : options) booleanOption(options, option.first, false);

    const Shape leading{static_cast<std::int64_t>(params.batchSize),
                        static_cast<std::int64_t>(params.numChannels)};
    const Shape field(params.inputFieldShape.begin(), params.inputFieldShape.end());
    inputShape_ = concatenated(leading, field);
    pooledShape_ = concatenated(leading, outputField(field, step_.window, name_));
  }

  /// Operands as the step takes them.
  View likeInput(const Tensor& tensor, std::string_view role) const {
    program::Window window = step_.window;
    return channelsLast(withoutNegativePadding(checked(tensor, inputShape_, role), window));
  }
  View likePooled(const Tensor& tensor, std::string_view role) const {
    return channelsLast(checked(tensor, pooledShape_, role));
  }

  Tensor forward(const Tensor& input, Sequence& prog) const {
    Pool step = step_;
    const View source =
        channelsLast(withoutNegativePadding(checked(input, inputShape_, "input"), step.window));
    Tensor result = createConvActivations(graph_, type_, pooledShape_, name_);
    append(prog,
           [step, source, pooled = channelsLast(viewOf(result)), name = name_](
               program::Builder& builder) { builder.compute(step, {source}, {pooled}, name); });
    return result;
  }

  Tensor backward(const std::vector<View>& operands, Pool::Ties ties, Sequence& prog) const {
    Pool step{step_.kind, step_.window, true, ties};
    Tensor result = createConvActivations(graph_, type_, inputShape_, name_);
    const View& whole = viewOf(result);
    const View kept = channelsLast(withoutNegativePadding(whole, step.window));
    append(prog, [step, operands, whole, kept, name = name_](program::Builder& builder) {
      if (kept.size() != whole.size()) builder.fill(whole, 0, name);
      builder.compute(step, operands, {kept}, name);
    });
    return result;
  }

 private:
  const View& checked(const Tensor& tensor, const Shape& shape, std::string_view role) const {
    requireFloats(tensor, type_, shape, role, name_);
    return viewOf(graph_, tensor, name_);
  }

  Graph& graph_;
  poplar::Type type_;
  std::string name_;
  Pool step_;
  Shape inputShape_, pooledShape_;
};

}  // namespace

PoolParams::PoolParams(PoolingType poolingType, std::vector<std::size_t> inputFieldShape,
                       std::vector<std::size_t> kernelShape, std::vector<unsigned> stride,
                       std::vector<int> inputTruncationOrPaddingLower,
                       std::vector<int> inputTruncationOrPaddingUpper, std::size_t numChannels,
                       std::size_t batchSize, poplar::Type dType)
    : poolingType(poolingType),
      inputFieldShape(std::move(inputFieldShape)),
      kernelShape(std::move(kernelShape)),
      stride(std::move(stride)),
      inputTruncationOrPaddingLower(std::move(inputTruncationOrPaddingLower)),
      inputTruncationOrPaddingUpper(std::move(inputTruncationOrPaddingUpper)),
      numChannels(numChannels),
      batchSize(batchSize),
      dType(dType) {}

std::vector<std::size_t> PoolParams::getOutputFieldShape() const {
  const Shape field = outputField({inputFieldShape.begin(), inputFieldShape.end()},
                                  windowOf(*this, "PoolParams"), "PoolParams");
  return {field.begin(), field.end()};
}

const char* asString(const PoolingType& type) {
  const Pool::Kind kind = kindOf(type);
  return kind == Pool::Kind::Max ? "max" : kind == Pool::Kind::Average ? "avg" : "sum";
}

Tensor pool(Graph& graph, const PoolParams& params, const Tensor& input, Sequence& prog,
            const DebugContext& debugContext, const OptionFlags& options) {
  return Pooling(graph, params, stepName(debugContext, "pool"), options).forward(input, prog);
}

Tensor poolInputGradient(Graph& graph, const PoolParams& params, const Tensor& input,
                         const Tensor& pooled, const Tensor& pooledGradient, bool useScaledGradient,
                         Sequence& prog, const DebugContext& debugContext,
                         const OptionFlags& options) {
  const Pooling pooling(graph, params, stepName(debugContext, "poolInputGradient"), options);
  std::vector operands{pooling.likePooled(pooledGradient, "gradient"),
                       pooling.likeInput(input, "input"),
                       pooling.likePooled(pooled, "pooled tensor")};
  if (params.poolingType != PoolingType::MAX) operands.resize(1);
  const Pool::Ties ties = booleanOption(options, "maxGradientToFirstTie", false) ? Pool::Ties::First
                          : useScaledGradient ? Pool::Ties::Shared
                                              : Pool::Ties::All;
  return pooling.backward(operands, ties, prog);
}

Tensor poolInputGradient(Graph& graph, const PoolParams& params, unsigned /*fwdChansPerGroup*/,
                         const Tensor& pooledGradient, Sequence& prog,
                         const DebugContext& debugContext, const OptionFlags& options) {
  const std::string name = stepName(debugContext, "poolInputGradient");
  check(params.poolingType != PoolingType::MAX,
        "{}: the gradient of max pooling needs the input and the pooled tensor", name);
  const Pooling pooling(graph, params, name, options);
  return pooling.backward({pooling.likePooled(pooledGradient, "gradient")}, Pool::Ties::All, prog);
}

}  // namespace popnn::pooling
