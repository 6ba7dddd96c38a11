#include <array>

#include "popart/builder/node_draft.hpp"
#include "popart/graphcoreopset.hpp"

namespace popart {
namespace {

std::string nameOf(ReductionType reduction) {
  return std::array{"Sum", "Mean", "None"}.at(static_cast<std::size_t>(reduction));
}

std::string nameOf(ScatterReduction reduction) {
  return std::array{"sum", "max", "min", "mul", "none"}.at(static_cast<std::size_t>(reduction));
}

}  // namespace

TensorId AiGraphcoreOpset1::l1loss(Args args, float lambda, ReductionType reduction,
                                   Context debugContext) const {
  return node("L1", args, debugContext)
      .with("lambda", lambda)
      .with("reduction", nameOf(reduction))
      .output();
}

TensorId AiGraphcoreOpset1::identityloss(Args args, ReductionType reduction,
                                         Context debugContext) const {
  return node("IdentityLoss", args, debugContext).with("reduction", nameOf(reduction)).output();
}

TensorId AiGraphcoreOpset1::nllloss(Args args, ReductionType reduction,
                                    std::optional<int> ignoreIndex, bool inputIsLogProbability,
                                    Context debugContext) const {
  return node("Nll", args, debugContext)
      .with("reduction", nameOf(reduction))
      .with("ignoreIndex", std::optional<std::int64_t>(ignoreIndex))
      .with("inputIsLogProbability", std::int64_t{inputIsLogProbability})
      .output();
}

TensorId AiGraphcoreOpset1::ctcloss(Args args, ReductionType reduction, unsigned blank,
                                    const std::string& outDataType, bool zeroInfinity,
                                    Context debugContext) const {
  return node("Ctc", args, debugContext)
      .with("reduction", nameOf(reduction))
      .with("blank", std::int64_t{blank})
      .withType("outDataType", outDataType)
      .with("zeroInfinity", std::int64_t{zeroInfinity})
      .output();
}

TensorId AiGraphcoreOpset1::scale(Args args, float scale, Context debugContext) const {
  return node("Scale", args, debugContext).with("scale", scale).output();
}

TensorId AiGraphcoreOpset1::scaledadd(Args args, float scale0, float scale1,
                                      Context debugContext) const {
  return node("ScaledAdd", args, debugContext)
      .with("scale0", scale0)
      .with("scale1", scale1)
      .output();
}

TensorId AiGraphcoreOpset1::gelu(Args args, Context debugContext) const {
  return node("Gelu", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::geluerf(Args args, Context debugContext) const {
  return node("GeluErf", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::swish(Args args, Context debugContext) const {
  return node("Swish", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::atan2(Args args, Context debugContext) const {
  return node("Atan2", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::expm1(Args args, Context debugContext) const {
  return node("Expm1", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::log1p(Args args, Context debugContext) const {
  return node("Log1p", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::detach(Args args, Context debugContext) const {
  return node("Detach", args, debugContext).output();
}

TensorId AiGraphcoreOpset1::nop(Args args, Context debugContext) const {
  return node("Nop", args, debugContext).output();
}

std::vector<TensorId> AiGraphcoreOpset1::groupnormalization(Args args, std::int64_t num_groups,
                                                            float epsilon,
                                                            Context debugContext) const {
  return node("GroupNormalization", args, debugContext)
      .with("num_groups", num_groups)
      .with("epsilon", epsilon)
      .outputs(3);
}

std::vector<TensorId> AiGraphcoreOpset1::batchnormalization(Args args, unsigned num_outputs,
                                                            float epsilon, float momentum,
                                                            Context debugContext) const {
  return node("BatchNormalization", args, debugContext)
      .with("epsilon", epsilon)
      .with("momentum", momentum)
      .outputs(num_outputs);
}

TensorId AiGraphcoreOpset1::subsample(Args args, Ints strides, Context debugContext) const {
  return node("Subsample", args, debugContext).with("strides", strides).output();
}

TensorId AiGraphcoreOpset1::dynamicslice(Args args, Ints axes, Ints sizes, std::int64_t noOverlap,
                                         Context debugContext) const {
  return node("DynamicSlice", args, debugContext)
      .with("axes", axes)
      .with("sizes", sizes)
      .with("noOverlap", noOverlap)
      .output();
}

TensorId AiGraphcoreOpset1::dynamicupdate(Args args, Ints axes, Ints sizes, std::int64_t noOverlap,
                                          Context debugContext) const {
  return node("DynamicUpdate", args, debugContext)
      .with("axes", axes)
      .with("sizes", sizes)
      .with("noOverlap", noOverlap)
      .output();
}

TensorId AiGraphcoreOpset1::dynamicadd(Args args, Ints axes, Ints sizes,
                                       Context debugContext) const {
  return node("DynamicAdd", args, debugContext).with("axes", axes).with("sizes", sizes).output();
}

TensorId AiGraphcoreOpset1::dynamiczero(Args args, Ints axes, Ints sizes,
                                        Context debugContext) const {
  return node("DynamicZero", args, debugContext).with("axes", axes).with("sizes", sizes).output();
}

TensorId AiGraphcoreOpset1::scatterreduce(Args args, std::int64_t axis_size, std::int64_t axis,
                                          ScatterReduction reduction, Context debugContext) const {
  return node("ScatterReduce", args, debugContext)
      .with("axis_size", axis_size)
      .with("axis", axis)
      .with("reduction", nameOf(reduction))
      .output();
}

TensorId AiGraphcoreOpset1::printtensor(Args args, std::int64_t print_gradient,
                                        Context debugContext, const std::string& title) const {
  return node("PrintTensor", args, debugContext)
      .with("print_gradient", print_gradient)
      .with("title", title)
      .output();
}

std::vector<TensorId> AiGraphcoreOpset1::call(Args args, unsigned num_outputs,
                                              const Builder& callee, Context debugContext) const {
  return node("Call", args, debugContext).with("callee", callee).outputs(num_outputs);
}

TensorId AiGraphcoreOpset1::init(Ints shape, std::int64_t data_type, std::int64_t init_type,
                                 Context debugContext) const {
  constexpr std::int64_t noBatchAxis = -1;
  return init(shape, data_type, init_type, noBatchAxis, debugContext);
}

TensorId AiGraphcoreOpset1::init(Ints shape, std::int64_t data_type, std::int64_t init_type,
                                 std::int64_t batch_axis, Context debugContext) const {
  return node("Init", {}, debugContext)
      .with("shape", shape)
      .with("data_type", data_type)
      .with("init_type", init_type)
      .with("batch_axis", batch_axis)
      .output();
}

}  // namespace popart
