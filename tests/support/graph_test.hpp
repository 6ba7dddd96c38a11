#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "poplar/Engine.hpp"
#include "poplar/internals.hpp"

namespace abele::test {

/// A graph of 2 IPUs with 4 tiles each, and a program to build up and run.
class GraphTest : public ::testing::Test {
 public:
  /// A mapped variable that starts with these values.
  poplar::Tensor input(const Array& values) {
    const std::vector<std::size_t> shape(values.shape().begin(), values.shape().end());
    poplar::Tensor tensor = graph.addVariable(poplarType(values.type()), shape, "input");
    graph.setTileMapping(tensor, 0);
    graph.setInitialValue(tensor, values);
    return tensor;
  }
  poplar::Tensor input(const poplar::Type& type, const Shape& shape,
                       const std::vector<double>& values) {
    return input(Array::of(shape, values).as(type.dataType()));
  }
  /// 0, 1, 2, ...
  poplar::Tensor counting(const poplar::Type& type, const Shape& shape) {
    return input(Array::of(shape, axisRange(0, elementCount(shape))).as(type.dataType()));
  }

  poplar::Engine loaded(const poplar::OptionFlags& options = {}) const {
    poplar::Engine engine(graph, prog, options);
    engine.load(device);
    return engine;
  }

  /// Runs the program once from the initial values.
  Array result(const poplar::Tensor& tensor) {
    const std::string handle = "result" + std::to_string(reads_++);
    graph.createHostRead(handle, tensor);
    poplar::Engine engine = loaded();
    engine.run();
    Array array(tensor.elementType().dataType(), shapeOf(tensor));
    engine.readTensor(handle, array.bytes(), array.bytes() + array.byteSize());
    return array;
  }
  std::vector<double> values(const poplar::Tensor& tensor) {
    return result(tensor).toVector<double>();
  }

  poplar::Device device{poplar::Target::createIPUTarget(2, 4, "ipu2")};
  poplar::Graph graph{device};
  poplar::program::Sequence prog;

 private:
  int reads_ = 0;
};

}  // namespace abele::test

#define EXPECT_REFUSED(statement, Exception, words) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<Exception>(::testing::HasSubstr(words)))
