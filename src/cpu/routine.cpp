#include "cpu/routine.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/element_types.hpp"
#include "cpu/map/routines.hpp"
#include "cpu/threads.hpp"
#include "program/region.hpp"

namespace abele::cpu {
namespace {

/// A routine with the packing that it has asked for.
template <class T>
class Planned {
 public:
  Planned(const Binding& binding, const Planner<T>& plan) : routine_(plan(binding)) {
    const auto& [input, form, bytes] = routine_->packingRequest();
    if (bytes > 0) packing_ = &binding.inputs[input].packings->inForm(form, bytes);
  }

  WorkspaceSize workspaceSize() const { return routine_->workspaceSize(); }
  bool reads(std::size_t input) const {
    return packing_ == nullptr || !packing_->isCurrent() ||
           input != routine_->packingRequest().input;
  }

  void setLiveRows(std::int64_t count) { routine_->setLiveRows(count); }

  void run(Arguments<T> arguments) const {
    arguments.packing = packing_;
    routine_->run(arguments);
  }

 private:
  std::unique_ptr<Routine<T>> routine_;
  Packing* packing_ = nullptr;
};

template <class T>
class DirectKernel final : public Kernel {
 public:
  DirectKernel(const Binding& binding, const Planner<T>& plan)
      : routine_(binding, plan), inputs_(binding.inputs.size()) {
    std::ranges::transform(binding.inputs, bound_.inputs.begin(), &Operand::as<const T>);
    bound_.output = binding.outputs[0].as<T>();
  }

  WorkspaceSize workspaceSize() const override { return routine_.workspaceSize(); }

  void setLiveRows(std::int64_t count) override { routine_.setLiveRows(count); }

  void run(const Workspace& workspace) override { routine_.run(bound_.in(workspace, inputs_)); }

 private:
  Planned<T> routine_;
  std::size_t inputs_;
  Arguments<T> bound_;
};

/// Whole granules go through the Map kernel's vector loop, and the rest one by one.
template <class To, class From>
void convertRun(maps::Routine vectorLoop, From* from, To* to, std::int64_t count) {
  const std::int64_t whole = count - count % maps::granule;
  const maps::Source source{reinterpret_cast<std::byte*>(from)};
  if (whole > 0) vectorLoop.run(reinterpret_cast<std::byte*>(to), &source, whole);
  for (std::int64_t i = whole; i < count; ++i) to[i] = convert<To>(from[i]);
}

/// A 16-bit operand's twin in float: without gaps or repeats, and with its axes in the same order.
template <class Small>
class FloatTwin {
 public:
  /// Gives `operand` the twin's strides.
  explicit FloatTwin(Operand& operand) : data_(operand.as<Small>()) {
    Axes order = axisRange(0, std::ssize(operand.shape));
    std::erase_if(order, [&](std::int64_t axis) { return operand.strides[axis] == 0; });
    std::ranges::sort(order, std::greater{},
                      [&](std::int64_t axis) { return std::abs(operand.strides[axis]); });
    const program::Region walk{.shape = pick(operand.shape, order),
                               .strides = pick(operand.strides, order)};
    const Shape dense = rowMajorStrides(walk.shape);
    for (std::size_t i = 0; i < order.size(); ++i) operand.strides[order[i]] = dense[i];
    operand.type = DataType::FLOAT;

    program::Region runs = walk.coalesced();
    if (!runs.shape.empty() && runs.strides.back() == 1) {
      runLength_ = runs.shape.back();
      runs.shape.back() = 1;
    }
    runStarts_ = offsetsOf(runs.shape, runs.strides);
  }

  std::int64_t size() const { return std::ssize(runStarts_) * runLength_; }

  void fill(float* twin, std::int64_t shift, int threads) const {
    forEachRun(threads, [&](Small* run, std::int64_t at, std::int64_t count) {
      convertRun(widening_, run + shift, twin + at, count);
    });
  }

  void writeBack(float* twin, std::int64_t shift, int threads) const {
    forEachRun(threads, [&](Small* run, std::int64_t at, std::int64_t count) {
      convertRun(narrowing_, twin + at, run + shift, count);
    });
  }

 private:
  template <class Visit>
  void forEachRun(int threads, const Visit& visit) const {
    const auto share = [&](std::int64_t at, std::int64_t end, int) {
      while (at < end) {
        const std::int64_t within = at % runLength_;
        const std::int64_t count = std::min(runLength_ - within, end - at);
        visit(data_ + runStarts_[at / runLength_] + within, at, count);
        at += count;
      }
    };
    parallelFor(size(), threadsFor(size() / 4, threads), share);
  }

  maps::Routine widening_ = maps::widening(dataTypeOf<Small>());
  maps::Routine narrowing_ = maps::narrowing(dataTypeOf<Small>());
  Small* data_;
  Shape runStarts_;
  std::int64_t runLength_ = 1;
};

template <class Small>
class WideningKernel final : public Kernel {
 public:
  WideningKernel(Binding binding, const Planner<float>& plan)
      : threads_(binding.threads),
        output_(binding.outputs[0]),
        inputs_(binding.inputs.begin(), binding.inputs.end()),
        routine_(binding, plan) {}

  WorkspaceSize workspaceSize() const override {
    WorkspaceSize size = routine_.workspaceSize();
    size.sharedBytes += bytesFor(output_);
    for (const FloatTwin<Small>& input : inputs_) size.sharedBytes += bytesFor(input);
    return size;
  }

  void setLiveRows(std::int64_t count) override { routine_.setLiveRows(count); }

  void run(const Workspace& workspace) override {
    std::byte* next = workspace.shared() + routine_.workspaceSize().sharedBytes;
    const auto place = [&](const FloatTwin<Small>& twin) {
      return reinterpret_cast<float*>(std::exchange(next, next + bytesFor(twin)));
    };
    Arguments<float> arguments{.output = place(output_), .workspace = workspace};
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      float* const twin = place(inputs_[i]);
      if (routine_.reads(i)) inputs_[i].fill(twin, workspace.shifts[i], threads_);
      arguments.inputs[i] = twin;
    }
    routine_.run(arguments);
    output_.writeBack(arguments.output, workspace.shifts[inputs_.size()], threads_);
  }

 private:
  static std::int64_t bytesFor(const FloatTwin<Small>& twin) {
    return roundUp(twin.size() * std::int64_t{sizeof(float)}, cacheLine);
  }

  int threads_;
  FloatTwin<Small> output_;
  std::vector<FloatTwin<Small>> inputs_;
  Planned<float> routine_;
};

}  // namespace

std::unique_ptr<Kernel> bindRoutine(const Binding& binding, const Planner<float>& planFloat,
                                    const Planner<double>& planDouble) {
  const DataType type = binding.outputs[0].type;
  expect(std::ranges::count(binding.inputs, type, &Operand::type) == std::ssize(binding.inputs),
         "operands of one type");
  switch (type) {
    case DataType::FLOAT: return std::make_unique<DirectKernel<float>>(binding, planFloat);
    case DataType::DOUBLE: return std::make_unique<DirectKernel<double>>(binding, planDouble);
    case DataType::FLOAT16: return std::make_unique<WideningKernel<Half>>(binding, planFloat);
    case DataType::BFLOAT16: return std::make_unique<WideningKernel<BFloat16>>(binding, planFloat);
    default: bug("operands of a float type");
  }
}

Shape offsetsOf(const Shape& shape, const Shape& strides) {
  Shape offsets{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Shape finer;
    finer.reserve(offsets.size() * shape[axis]);
    for (const std::int64_t offset : offsets) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) finer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace abele::cpu
