#include "poplar/emission.hpp"

#include <utility>

#include "core/limits.hpp"

namespace abele {

using poplar::program::Program;

constexpr std::string_view nextPart = "the next part of the program";

/// An emission, or two programs in a row. Nodes never change, so programs share them freely.
///
/// A long Sequence is a deep tree, which is why nothing here recurses.
struct ProgramNode {
  Emission emission;
  std::shared_ptr<ProgramNode> first;
  std::shared_ptr<ProgramNode> second;

  ~ProgramNode() {
    if (!first) return;
    std::vector<std::shared_ptr<ProgramNode>> orphans;
    orphans.push_back(std::move(first));
    orphans.push_back(std::move(second));
    while (!orphans.empty()) {
      const std::shared_ptr<ProgramNode> node = std::move(orphans.back());
      orphans.pop_back();
      if (node.use_count() > 1 || !node->first) continue;
      orphans.push_back(std::move(node->first));
      orphans.push_back(std::move(node->second));
    }
  }
};

void Emitter::emit(const Program& program, program::Builder& builder) {
  if (program.isEmpty()) return;
  std::vector<const ProgramNode*> pending{program.node().get()};
  while (!pending.empty()) {
    const ProgramNode& node = *pending.back();
    pending.pop_back();
    if (node.emission) {
      requireRoomToGrow(nextPart);
      node.emission(builder, *this);
    } else {
      pending.push_back(node.second.get());
      pending.push_back(node.first.get());
    }
  }
}

program::Builder::Body Emitter::body(const Program& program) {
  return [this, &program](program::Builder& builder) { emit(program, builder); };
}

program::HostCall Emitter::add(HostAction action) {
  actions_.push_back(std::move(action));
  return {std::ssize(actions_) - 1};
}

Program programOf(Emission emission) {
  requireRoomToGrow(nextPart);
  auto node = std::make_shared<ProgramNode>();
  node->emission = std::move(emission);
  return Program(std::move(node));
}

void append(poplar::program::Sequence& sequence, std::function<void(program::Builder&)> emit) {
  sequence.add(
      programOf([emit = std::move(emit)](program::Builder& builder, Emitter&) { emit(builder); }));
}

Program inParallel(std::vector<Program> programs) {
  return programOf([programs = std::move(programs)](program::Builder& builder, Emitter& emitter) {
    std::vector<program::Builder::Body> bodies;
    bodies.reserve(programs.size());
    for (const Program& program : programs) bodies.push_back(emitter.body(program));
    builder.parallel(bodies, "Parallel");
  });
}

std::string stepName(const poplar::DebugContext& debugContext, std::string_view kind) {
  const std::string& name = debugContext.getPathName();
  return name.empty() ? std::string(kind) : name;
}

void requireMatch(const poplar::Tensor& tensor, const poplar::Type& type, std::size_t count,
                  const std::string& step) {
  if (tensor.elementType() == type && tensor.numElements() == count) return;
  fail<poplar::control_program_error>(
      "{}: '{}' has {} elements of {}, but the other side has {} of {}", step, tensor.getDebugStr(),
      tensor.numElements(), tensor.elementType(), count, type);
}

void requireWriteable(const poplar::Tensor& tensor, const std::string& step) {
  if (tensor.isParallelWriteable()) return;
  fail<poplar::control_program_error>(
      "{}: '{}' cannot be written, as it holds a constant or repeats an element", step,
      tensor.getDebugStr());
}

}  // namespace abele

void poplar::program::Sequence::add(const Program& program) {
  if (program.isEmpty()) return;
  if (isEmpty()) {
    Program::operator=(program);
    return;
  }
  auto both = std::make_shared<abele::ProgramNode>();
  both->first = node();
  both->second = program.node();
  Program::operator=(Program(std::move(both)));
}
