// The programs that stay on the device: copies between tensors, and control flow.

#include <algorithm>
#include <set>

#include "poplar/emission.hpp"

namespace poplar::program {
namespace {

using abele::DataType;
using abele::Emitter;
using abele::programOf;
using abele::require;
using abele::stepName;
using abele::program::Builder;
using abele::program::Collective;
using abele::program::Opcode;
using abele::program::View;

void requireOneElement(const Tensor& tensor, const std::string& name) {
  require<control_program_error>(tensor.numElements() == 1,
                                 "{}: the tensor to test must have one element, not the shape {}",
                                 name, abele::shapeOf(tensor));
}

void compareWithZero(Builder& builder, Opcode comparison, const View& value, const View& result,
                     const std::string& name) {
  abele::program::Expression expression;
  const auto test = expression.apply(
      comparison, {expression.input(0, value.type()), expression.integer(0, value.type())});
  builder.map(expression, {test}, {value.reshape({})}, {result}, name);
}

Program copyOf(const Tensor& source, const Tensor& destination, const std::string& name) {
  abele::requireMatch(destination, source.elementType(), source.numElements(), name);
  abele::requireWriteable(destination, name);
  return programOf([=](Builder& builder, Emitter& emitter) {
    builder.copy(emitter.view(source, name), emitter.view(destination, name), name);
  });
}

/// Goes on for as long as `comparison` holds between the predicate and zero.
Program loopOf(const Program& condition, const Tensor& predicate, Opcode comparison,
               const Program& body, const std::string& name) {
  requireOneElement(predicate, name);
  return programOf([=](Builder& builder, Emitter& emitter) {
    const View goesOn = builder.temporary(DataType::BOOL, {}, name);
    const auto test = [&](Builder& inner) {
      emitter.emit(condition, inner);
      compareWithZero(inner, comparison, emitter.view(predicate, name), goesOn, name);
    };
    builder.whileTrue(test, goesOn, emitter.body(body), name);
  });
}

Program branchOf(const Tensor& predicate, const Program& ifTrue, const Program& ifFalse,
                 const std::string& name) {
  requireOneElement(predicate, name);
  return programOf([=](Builder& builder, Emitter& emitter) {
    const View holds = builder.temporary(DataType::BOOL, {}, name);
    compareWithZero(builder, Opcode::NotEqual, emitter.view(predicate, name), holds, name);
    builder.switchOn(holds, {1}, {emitter.body(ifTrue), emitter.body(ifFalse)}, name);
  });
}

Program switchOf(const Tensor& control, const Switch::Cases& cases, const Program& defaultCase,
                 const std::string& name) {
  requireOneElement(control, name);
  require<control_program_error>(!control.elementType().isFloatingPoint(),
                                 "{}: the control must be an integer, not {}", name,
                                 control.elementType());
  std::vector<std::int64_t> values;
  std::set<std::int32_t> seen;
  for (const auto& [value, body] : cases) {
    require<control_program_error>(seen.insert(value).second, "{}: there are two cases for {}",
                                   name, value);
    // A case can name the upper half of the unsigned values only as a negative number.
    values.push_back(control.elementType() == UNSIGNED_INT
                         ? std::int64_t{static_cast<std::uint32_t>(value)}
                         : value);
  }
  return programOf([=](Builder& builder, Emitter& emitter) {
    std::vector<Builder::Body> bodies;
    bodies.reserve(cases.size() + 1);
    for (const auto& [value, body] : cases) bodies.push_back(emitter.body(body));
    bodies.push_back(emitter.body(defaultCase));
    builder.switchOn(emitter.view(control, name), values, bodies, name);
  });
}

/// For each replica, the one that it copies from.
std::vector<std::vector<int>> sendersOf(const std::map<unsigned, unsigned>& receivers,
                                        unsigned replicas, const std::string& name) {
  std::vector<std::vector<int>> senders(replicas);
  for (const auto& [from, to] : receivers) {
    if (from < replicas && to < replicas) senders[to].push_back(static_cast<int>(from));
  }
  require<control_program_error>(
      receivers.size() == replicas && std::ranges::none_of(senders, &std::vector<int>::empty),
      "{}: each of the {} replicas must send once and receive once, but the map is {}", name,
      replicas, receivers);
  return senders;
}

Program crossReplicaCopyOf(const Tensor& source, const Tensor& destination,
                           const std::map<unsigned, unsigned>& receivers, const std::string& name) {
  abele::requireMatch(destination, source.elementType(), source.numElements(), name);
  abele::requireWriteable(destination, name);
  const Collective copy{Collective::Kind::AllGather,
                        sendersOf(receivers, source.state().graph->replicas, name)};
  return programOf([=](Builder& builder, Emitter& emitter) {
    builder.collective(copy, emitter.view(source, name), emitter.view(destination, name), name);
  });
}

}  // namespace

Copy::Copy(const Tensor& source, const Tensor& destination, bool /*dontOutline*/,
           const DebugContext& debugContext)
    : Program(copyOf(source, destination, stepName(debugContext, "Copy"))) {}

CrossReplicaCopy::CrossReplicaCopy(const Tensor& source, const Tensor& destination,
                                   const std::map<unsigned, unsigned>& receivers,
                                   const DebugContext& debugContext)
    : Program(crossReplicaCopyOf(source, destination, receivers,
                                 stepName(debugContext, "CrossReplicaCopy"))) {}

WriteUndef::WriteUndef(const Tensor& tensor, const DebugContext& debugContext)
    : Program(programOf([=](Builder& builder, Emitter& emitter) {
        const View& view = emitter.view(tensor, stepName(debugContext, "WriteUndef"));
        if (!tensor.containsConstant()) builder.discard(view);
      })) {}

Repeat::Repeat(unsigned count, const Program& body, const DebugContext& debugContext)
    : Program(programOf([=](Builder& builder, Emitter& emitter) {
        builder.repeat(count, emitter.body(body), stepName(debugContext, "Repeat"));
      })) {}

RepeatWhileTrue::RepeatWhileTrue(const Program& condition, const Tensor& predicate,
                                 const Program& body, const DebugContext& debugContext)
    : Program(loopOf(condition, predicate, Opcode::NotEqual, body,
                     stepName(debugContext, "RepeatWhileTrue"))) {}

RepeatWhileFalse::RepeatWhileFalse(const Program& condition, const Tensor& predicate,
                                   const Program& body, const DebugContext& debugContext)
    : Program(loopOf(condition, predicate, Opcode::Equal, body,
                     stepName(debugContext, "RepeatWhileFalse"))) {}

If::If(const Tensor& predicate, const Program& ifTrue, const Program& ifFalse,
       const DebugContext& debugContext)
    : Program(branchOf(predicate, ifTrue, ifFalse, stepName(debugContext, "If"))) {}

Switch::Switch(const Tensor& control, const Cases& cases, const Program& defaultCase,
               const DebugContext& debugContext)
    : Program(switchOf(control, cases, defaultCase, stepName(debugContext, "Switch"))),
      control_(control),
      cases_(cases),
      defaultCase_(defaultCase),
      debugContext_(debugContext) {}

Switch Switch::switchWithBoundsChecking(const Tensor& control, const Cases& cases,
                                        const DebugContext& debugContext) {
  const ErrorProgram noCase("no case matches", control, stepName(debugContext, "Switch"));
  return {control, cases, noCase, debugContext};
}

Switch& Switch::add(std::int32_t value, const Program& program) {
  Cases cases = cases_;
  cases.emplace_back(value, program);
  return *this = Switch(control_, cases, defaultCase_, debugContext_);
}

Call::Call(const Function& function, const DebugContext& /*debugContext*/)
    : Program(function.body()) {}

}  // namespace poplar::program
