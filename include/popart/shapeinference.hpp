#pragma once

#include <functional>

#include "popart/attributes.hpp"
#include "popart/operatoridentifier.hpp"
#include "popart/tensorinfo.hpp"

namespace popart {

class ShapeInferenceContext {
 public:
  virtual ~ShapeInferenceContext() = default;

  virtual const TensorInfo& inInfo(int index) const = 0;
  virtual TensorInfo& outInfo(int index) = 0;
  virtual const Attributes& getAttributes() const = 0;

  const Shape& inShape(int index) const { return inInfo(index).shape(); }
  DataType inType(int index) const { return inInfo(index).dataType(); }
  template <class T, class... Fallback>
  T getAttribute(const std::string& name, const Fallback&... fallback) const {
    return getAttributes().getAttribute<T>(name, fallback...);
  }
};

/// Has no effect: a Builder takes a custom operator's shapes from its Op::setup.
struct RegisterShapeInferenceFunction {
  RegisterShapeInferenceFunction(const OperatorIdentifier& /*opid*/,
                                 const std::function<void(ShapeInferenceContext&)>& /*function*/) {}
};

}  // namespace popart
