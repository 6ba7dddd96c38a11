// Runs PopLibs calls on host arrays.

#pragma once

#include <vector>

#include "poplar/Engine.hpp"
#include "poplar/internals.hpp"

namespace abele::test {

class ArrayProgram {
 public:
  /// A variable that starts with a copy of the values.
  poplar::Tensor input(const Array& values) {
    return addExternal(graph, values.clone(), values.shape(),
                       axisRange(0, std::ssize(values.shape())), "input");
  }

  /// Holds what the tensor has at this point of the program, once that has run.
  Array output(const poplar::Tensor& tensor) {
    Array values(viewOf(tensor).type(), shapeOf(tensor));
    prog.add(poplar::program::Copy(
        tensor, addExternal(graph, values, values.shape(), axisRange(0, tensor.rank()), "output")));
    return values;
  }

  void run() { poplar::Engine(graph, prog).loadAndRun(device_); }

 private:
  poplar::Device device_ = poplar::Device::createCPUDevice();

 public:
  poplar::Graph graph{device_.getTarget()};
  poplar::program::Sequence prog;
};

}  // namespace abele::test
