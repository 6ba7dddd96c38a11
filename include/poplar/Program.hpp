#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "poplar/DataStream.hpp"
#include "poplar/DebugContext.hpp"
#include "poplar/GraphElements.hpp"
#include "poplar/PrintTensor.hpp"
#include "poplar/SyncType.hpp"
#include "poplar/Tensor.hpp"

namespace abele {
struct ProgramNode;
}

namespace poplar {

class Function;

namespace program {

/// Work for an Engine. A program is a value that is cheap to copy: changing a Sequence changes no
/// program that it was added to. The classes below only construct, so they can be held as Programs.
class Program {
 public:
  /// Does nothing.
  Program() = default;
  /// A template, or a Switch's cases `{{0, body}}` would also read as a null pointer to a node.
  template <class Node>
  explicit Program(std::shared_ptr<Node> node) : node_(std::move(node)) {}

  bool isEmpty() const { return node_ == nullptr; }

  /// For Abele's own layers.
  const std::shared_ptr<abele::ProgramNode>& node() const { return node_; }

 private:
  std::shared_ptr<abele::ProgramNode> node_;
};

class Sequence : public Program {
 public:
  Sequence() = default;
  Sequence(const DebugContext&) {}
  Sequence(std::initializer_list<Program> programs, const DebugContext& = {}) {
    for (const Program& program : programs) add(program);
  }
  template <class... Rest, class = std::enable_if_t<(std::is_base_of_v<Program, Rest> && ...)>>
  explicit Sequence(const Program& first, const Rest&... rest) : Program(first) {
    (add(rest), ...);
  }

  void add(const Program& program);
};

/// Copies in row-major order. Both sides must have the same type and number of elements.
/// Tensors may overlap: all of the source is read first. The flags have no effect.
class Copy : public Program {
 public:
  Copy(const Tensor& source, const Tensor& destination, bool dontOutline = false,
       const DebugContext& debugContext = {});
  Copy(const DataStream& source, const Tensor& destination, bool optimiseMemory = false,
       const DebugContext& debugContext = {});
  Copy(const Tensor& source, const DataStream& destination, bool optimiseMemory = false,
       const DebugContext& debugContext = {});

  /// The buffer's first row.
  Copy(const RemoteBuffer& source, const Tensor& destination,
       const DebugContext& debugContext = {});
  Copy(const Tensor& source, const RemoteBuffer& destination,
       const DebugContext& debugContext = {});
  /// One row for each element of `rows`.
  Copy(const RemoteBuffer& source, const Tensor& destination, const Tensor& rows,
       const DebugContext& debugContext = {});
  Copy(const Tensor& source, const RemoteBuffer& destination, const Tensor& rows,
       const DebugContext& debugContext = {});
};

/// Runs the vertices that the set has when an Engine is made.
class Execute : public Program {
 public:
  explicit Execute(ComputeSet computeSet, const DebugContext& debugContext = {});
};

/// Copies each replica's source to the destination of the replica that `receivers` maps it to.
/// Every replica must send once and receive once.
class CrossReplicaCopy : public Program {
 public:
  CrossReplicaCopy(const Tensor& source, const Tensor& destination,
                   const std::map<unsigned, unsigned>& receivers,
                   const DebugContext& debugContext = {});
};

/// Says that the tensor's values are no longer needed.
class WriteUndef : public Program {
 public:
  explicit WriteUndef(const Tensor& tensor, const DebugContext& debugContext = {});
};

class Repeat : public Program {
 public:
  Repeat(unsigned count, const Program& body, const DebugContext& debugContext = {});
};

/// Runs `condition`, stops if the one-element `predicate` is zero, runs `body`, and starts again.
class RepeatWhileTrue : public Program {
 public:
  RepeatWhileTrue(const Program& condition, const Tensor& predicate, const Program& body,
                  const DebugContext& debugContext = {});
};

/// The same, but stops when the predicate is not zero.
class RepeatWhileFalse : public Program {
 public:
  RepeatWhileFalse(const Program& condition, const Tensor& predicate, const Program& body,
                   const DebugContext& debugContext = {});
};

class If : public Program {
 public:
  If(const Tensor& predicate, const Program& ifTrue, const Program& ifFalse,
     const DebugContext& debugContext = {});
};

/// Runs the case whose value the one-element integer `control` has, or else the default.
class Switch : public Program {
 public:
  using Cases = std::vector<std::pair<std::int32_t, Program>>;

  Switch(const Tensor& control, const Cases& cases, const Program& defaultCase,
         const DebugContext& debugContext = {});
  Switch(const Tensor& control, const Cases& cases, const DebugContext& debugContext = {})
      : Switch(control, cases, Program(), debugContext) {}
  Switch(const Tensor& control, const Program& defaultCase, const DebugContext& debugContext = {})
      : Switch(control, Cases(), defaultCase, debugContext) {}
  explicit Switch(const Tensor& control, const DebugContext& debugContext = {})
      : Switch(control, Cases(), Program(), debugContext) {}

  /// Both throw application_runtime_error when no case matches.
  static Switch switchWithBoundsChecking(const Tensor& control, const Cases& cases,
                                         const DebugContext& debugContext = {});
  static Switch switchWithUnreachableDefault(const Tensor& control,
                                             const DebugContext& debugContext = {}) {
    return switchWithBoundsChecking(control, {}, debugContext);
  }

  Switch& add(std::int32_t value, const Program& program);

 private:
  Tensor control_;
  Cases cases_;
  Program defaultCase_;
  DebugContext debugContext_;
};

class Call : public Program {
 public:
  explicit Call(const Function& function, const DebugContext& debugContext = {});
  Call(const HostFunction& function, ArrayRef<Tensor> inputs, ArrayRef<Tensor> outputs,
       const DebugContext& debugContext = {});
};

/// Writes the tensor to standard error, or to the Engine's print stream.
class PrintTensor : public Program {
 public:
  explicit PrintTensor(const Tensor& tensor, const DebugContext& debugContext = {})
      : PrintTensor("", tensor, debugContext) {}
  PrintTensor(const std::string& title, const Tensor& tensor, const DebugContext& debugContext = {})
      : PrintTensor(title, tensor, PrintTensorFmt(), debugContext) {}
  PrintTensor(const std::string& title, const Tensor& tensor, const PrintTensorFmt& format,
              const DebugContext& debugContext = {});
};

/// Ends the run with an application_runtime_error.
class Abort : public Program {
 public:
  explicit Abort(const DebugContext& debugContext = {}) : Abort("", debugContext) {}
  Abort(const std::string& message, const DebugContext& debugContext);
  explicit Abort(const std::string& message) : Abort(message, {}) {}
  explicit Abort(const char* message) : Abort(message, {}) {}
};

/// Aborts if the one-element predicate is not zero.
class AbortOnCondition : public If {
 public:
  explicit AbortOnCondition(const Tensor& predicate, const DebugContext& debugContext = {})
      : AbortOnCondition(predicate, "", debugContext) {}
  AbortOnCondition(const Tensor& predicate, const std::string& message,
                   const DebugContext& debugContext)
      : If(predicate, Abort(message, debugContext), Program(), debugContext) {}
};

/// Aborts, with the tensor's values after the message.
class ErrorProgram : public Program {
 public:
  ErrorProgram(const std::string& message, const Tensor& tensor,
               const DebugContext& debugContext = {});
};

/// Has no effect.
class Sync : public Program {
 public:
  explicit Sync(SyncType, const DebugContext& = {}) {}
};

/// Runs its body.
class Block : public Program {
 public:
  explicit Block(const Program& body, const DebugContext& = {}) : Program(body) {}
};

}  // namespace program

/// A program that can be called from several places.
class Function {
 public:
  Function() = default;
  explicit Function(program::Program body) : body_(std::move(body)) {}

  const program::Program& body() const { return body_; }

 private:
  program::Program body_;
};

}  // namespace poplar
