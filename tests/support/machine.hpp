#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "compiler/compile.hpp"
#include "cpu/backend.hpp"
#include "program/builder.hpp"

namespace abele::test {

/// Builds a module, runs it, and reads the results back. Add variables and programs, then load().
class Machine {
 public:
  using Kind = program::Variable::Kind;

  /// A variable that starts as `values`, and that read() and write() can reach.
  program::View variable(const Array& values, Kind kind = Kind::Ordinary) {
    return declare({"variable", values.type(), values.size(), kind, values, true}, values.shape());
  }
  program::View zeros(DataType type, const Shape& shape) {
    return declare(
        {.name = "zeros", .type = type, .size = elementCount(shape), .hostVisible = true}, shape);
  }
  /// Zeros that the host cannot see, so that the compiler may do as it likes with them.
  program::View hidden(DataType type, const Shape& shape) {
    return declare({"hidden", type, elementCount(shape)}, shape);
  }
  /// 0, 1, 2, ...
  program::View index(const Shape& shape) {
    return declare({"index", DataType::INT64, elementCount(shape), Kind::Index}, shape);
  }

  /// Adds a program, and returns its number.
  std::size_t add(const program::Builder::Body& body) {
    module.programs.push_back(program::Builder::build(module.variables, body));
    return module.programs.size() - 1;
  }

  /// Compiles the module, and starts afresh with a new executor.
  runtime::Executor& load(int threads = 1, const compiler::Options& options = {}) {
    executor_ = newExecutor({.threads = threads}, options);
    return *executor_;
  }

  /// Its arena has moved and is full of NaNs, as if another executor had used it.
  std::unique_ptr<runtime::Executor> newExecutor(const runtime::ExecutorOptions& chosen,
                                                 const compiler::Options& options = {}) const {
    const auto arena = std::make_shared<runtime::Arena>();
    auto executor = cpu::backend().load(compiler::compile(module, options), arena, chosen);
    arena->reserve({.temporaries = arena->bytes()});
    std::fill_n(arena->temporaries(), arena->bytes(), std::byte{0xff});
    return executor;
  }

  /// Adds a program, loads the module and runs that program.
  void run(const program::Builder::Body& body, int threads = 1) {
    const std::size_t program = add(body);
    load(threads).run(program);
  }

  Array read(const program::View& view) const {
    Array values(view.type(), view.shape());
    executor_->read(view, values.bytes());
    return values;
  }
  template <class T>
  std::vector<T> values(const program::View& view) const {
    return read(view).toVector<T>();
  }
  void write(const program::View& view, const Array& values) {
    executor_->write(view, values.as(view.type()).bytes());
  }

  program::Module module;

 private:
  program::View declare(program::Variable variable, const Shape& shape) {
    const auto id = static_cast<program::VariableId>(module.variables.size());
    const DataType type = module.variables.emplace_back(std::move(variable)).type;
    return program::View(program::Region::dense(id, type, shape));
  }

  std::unique_ptr<runtime::Executor> executor_;
};

inline bool sameBits(const Array& a, const Array& b) {
  return a.type() == b.type() && a.shape() == b.shape() &&
         std::equal(a.bytes(), a.bytes() + a.byteSize(), b.bytes());
}

}  // namespace abele::test
