#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "popart/op.hpp"
#include "popart/popx/devicex.hpp"
#include "poplar/Program.hpp"

namespace popart::popx {

/// Builds a custom operator from Poplar and PopLibs.
class Opx {
 public:
  Opx(Op* op, Devicex* device) : op_p(op), dv_p(device) {}
  virtual ~Opx() = default;

  /// Appends the op's work, and sets each output. It must not write to an input.
  virtual void grow(poplar::program::Sequence& program) const = 0;

  poplar::Graph& graph() const { return dv_p->graph(); }
  bool hasInput(InIndex index) const { return op_p->hasInput(index); }
  const poplar::Tensor& getInTensor(InIndex index) const;
  /// Throws unless the tensor has the type and the shape that Op::setup declared.
  void setOutTensor(OutIndex index, const poplar::Tensor& tensor) const;
  const TensorInfo& inInfo(InIndex index) const { return op_p->inInfo(index); }
  const Shape& inShape(InIndex index) const { return op_p->inShape(index); }
  const TensorInfo& outInfo(OutIndex index) const { return op_p->outInfo(index); }
  const Shape& outShape(OutIndex index) const { return op_p->outShape(index); }
  /// A copy, in a variable of its own.
  poplar::Tensor cloneNcopy(poplar::program::Sequence& program, const poplar::Tensor& tensor) const;
  poplar::DebugContext debugContext(const std::string& name = {}) const {
    return {op_p->str(), name};
  }

  /// These throw if the op is of another class, or has another identifier.
  template <class T>
  T& getOp() const {
    requireClass(op_p->isConvertibleTo<T>());
    return dynamic_cast<T&>(*op_p);
  }
  template <class T>
  void verifyOp(Op* op) const {
    requireClass(op->isConvertibleTo<T>());
  }
  template <class T>
  void verifyOp(Op* op, const OperatorIdentifier& opid) const {
    requireClass(op->isConvertibleTo<T>() && op->opid == opid);
  }
  template <class T>
  void verifyOp(Op* op, std::initializer_list<OperatorIdentifier> opids) const {
    requireClass(op->isConvertibleTo<T>() &&
                 std::find(opids.begin(), opids.end(), op->opid) != opids.end());
  }

  Op* op_p;
  Devicex* dv_p;

 private:
  void requireClass(bool isExpected) const;
};

}  // namespace popart::popx
