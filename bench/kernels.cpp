// Times the MatMul, Conv and Pool kernels on the workloads' shapes and a few others. Each iteration
// runs ours, oneDNN's and a loop at the FMA peak, so all see the same machine. The counters are
// those of the fastest run: GFLOP/s of the direct method, or GB/s for pooling.
//
// oneDNN gets channels-last activations and the weight layout that it asks for, with no reorders.

#include <benchmark/benchmark.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <limits>
#include <string>
#include <unordered_map>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/peak.hpp"
#include "cpu/threads.hpp"
#include "onednn.hpp"

namespace abele::bench {
namespace {

using Run = std::function<void()>;
using Tag = dnnl::memory::format_tag;
using program::Conv;

constexpr auto f32 = dnnl::memory::data_type::f32;

void fillWithValues(float* data, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) data[i] = static_cast<float>(i * 37 % 101) / 50 - 1;
}

struct Layout {
  Shape shape;
  Shape strides = rowMajorStrides(shape);
};

/// The last layout is the output's.
template <class Operation>
Run onAbele(const Operation& operation, const std::vector<Layout>& layouts) {
  cpu::Binding binding{.threads = cpu::availableThreads()};
  std::vector<Array> arrays;
  for (const Layout& layout : layouts) {
    const Array& array = arrays.emplace_back(DataType::FLOAT, layout.shape);
    fillWithValues(array.data<float>(), array.size());
    (&layout == &layouts.back() ? binding.outputs : binding.inputs)
        .push_back({array.bytes(), array.type(), layout.shape, layout.strides});
  }
  const std::shared_ptr kernel = cpu::makeKernel(operation, binding);
  const cpu::OwnedWorkspace workspace(kernel->workspaceSize());
  return [kernel, arrays, workspace] { kernel->run(workspace); };
}

Run onOneDnn(const dnnl::primitive_desc& description, const std::vector<int>& arguments) {
  std::unordered_map<int, dnnl::memory> memories;
  for (const int argument : arguments) {
    const dnnl::memory memory(description.query_md(dnnl::query::exec_arg_md, argument), engine());
    fillWithValues(static_cast<float*>(memory.get_data_handle()),
                   memory.get_desc().get_size() / sizeof(float));
    memories.emplace(argument, memory);
  }
  return [primitive = dnnl::primitive(description), stream = dnnl::stream(engine()),
          memories]() mutable {
    primitive.execute(stream, memories);
    stream.wait();
  };
}

void compare(benchmark::State& state, double work,
             const std::vector<std::pair<std::string, Run>>& runs) {
  std::vector<double> fastest(runs.size(), std::numeric_limits<double>::infinity());
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      runs[i].second();
      const std::chrono::duration<double, std::nano> time =
          std::chrono::steady_clock::now() - start;
      fastest[i] = std::min(fastest[i], time.count());
    }
  }
  for (std::size_t i = 0; i < runs.size(); ++i) state.counters[runs[i].first] = work / fastest[i];
}

void compareArithmetic(benchmark::State& state, double operations, const Run& ours,
                       const Run& theirs) {
  const auto peak = [&] { cpu::runAtPeak(operations, cpu::availableThreads()); };
  compare(state, operations, {{"abele", ours}, {"oneDNN", theirs}, {"peak", peak}});
}

Layout matrices(std::int64_t batch, std::int64_t rows, std::int64_t columns, char order) {
  const bool transposed = order == 'T';
  return {{batch, rows, columns},
          {rows * columns, transposed ? 1 : columns, transposed ? rows : 1}};
}

/// `orders` has N or T for each input: as it is, or transposed.
void matMul(benchmark::State& state, std::int64_t batch, std::int64_t m, std::int64_t n,
            std::int64_t k, const char* orders) {
  const std::vector layouts{matrices(batch, m, k, orders[0]), matrices(batch, k, n, orders[1]),
                            matrices(batch, m, n, 'N')};
  const auto operand = [&](int i) {
    return dnnl::memory::desc(layouts[i].shape, f32, layouts[i].strides);
  };
  compareArithmetic(state, 2.0 * batch * m * n * k, onAbele(program::MatMul{}, layouts),
                    onOneDnn(describe<dnnl::matmul>()(operand(0), operand(1), operand(2)),
                             {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}));
}

/// Square, and padded by half the kernel.
struct Layer {
  std::int64_t batch, field, inputs, outputs, kernel, stride = 1, groups = 1;
};

void convolution(benchmark::State& state, const Layer& layer, Conv::Pass pass) {
  const auto [batch, field, inputs, outputs, kernel, stride, groups] = layer;
  const std::int64_t positions = ceilDiv(field, stride);
  const Shape pad(2, kernel / 2);
  const Conv conv{pass, {{kernel, kernel}, {stride, stride}, {1, 1}, pad, pad}, groups};
  const Layout x{{batch, field, field, inputs}};
  const Layout w{{kernel, kernel, inputs / groups, outputs}};
  const Layout y{{batch, positions, positions, outputs}};

  const dnnl::memory::desc source({batch, inputs, field, field}, f32, Tag::nhwc);
  const dnnl::memory::desc result({batch, outputs, positions, positions}, f32, Tag::nhwc);
  const dnnl::memory::desc weights(
      concatenated(Shape(groups > 1, groups), {outputs / groups, inputs / groups, kernel, kernel}),
      f32, Tag::any);
  const auto complete = [&](const auto& make, auto... kind) {
    return make(kind..., dnnl::algorithm::convolution_direct, source, weights, result,
                conv.window.stride, pad, pad);
  };
  const auto forward =
      complete(describe<dnnl::convolution_forward>(), dnnl::prop_kind::forward_training);

  Run ours;
  Run theirs;
  if (pass == Conv::Pass::Forward) {
    ours = onAbele(conv, {x, w, y});
    theirs = onOneDnn(forward, {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  } else if (pass == Conv::Pass::InputGradient) {
    ours = onAbele(conv, {y, w, x});
    theirs = onOneDnn(complete(describe<dnnl::convolution_backward_data>(forward)),
                      {DNNL_ARG_DIFF_DST, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_SRC});
  } else {
    ours = onAbele(conv, {y, x, w});
    theirs = onOneDnn(complete(describe<dnnl::convolution_backward_weights>(forward)),
                      {DNNL_ARG_DIFF_DST, DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS});
  }
  compareArithmetic(state, 2.0 * batch * positions * positions * elementCount(w.shape), ours,
                    theirs);
}

/// 2x2 max pooling, beside a copy that moves as many bytes.
void maxPool(benchmark::State& state, const Shape& input, bool gradient) {
  const program::Pool pool{.window = {{2, 2}, {2, 2}, {1, 1}, {0, 0}, {0, 0}},
                           .gradient = gradient};
  const Layout x{input};
  const Layout y{{input[0], input[1] / 2, input[2] / 2, input[3]}};
  const std::int64_t bytes = (elementCount(x.shape) + elementCount(y.shape)) * (gradient ? 8 : 4);
  const Array halves(DataType::UINT8, {bytes});
  std::fill_n(halves.bytes(), bytes, std::byte{1});
  const auto copy = [&] {
    cpu::parallelFor(bytes / 2, cpu::availableThreads(), [&](auto begin, auto end, int) {
      std::copy(halves.bytes() + begin, halves.bytes() + end, halves.bytes() + bytes / 2 + begin);
    });
  };
  compare(
      state, bytes,
      {{"abele", gradient ? onAbele(pool, {y, x, y, x}) : onAbele(pool, {x, y})}, {"copy", copy}});
}

template <class Function, class... Arguments>
void add(const std::string& name, Function function, const Arguments&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), function, arguments...)
      ->UseRealTime()
      ->Unit(benchmark::kMicrosecond);
}

void addMatMuls() {
  const auto product = [](std::int64_t batch, auto m, auto n, auto k, const char* orders) {
    add(fmt::format("matmul/{}x{}x{}x{}/{}", batch, m, n, k, orders), matMul, batch, m, n, k,
        orders);
  };
  const std::vector<Shape> layers{{1, 128, 512, 784},   {1, 128, 10, 512},   {1, 64, 128, 3136},
                                  {1, 1024, 768, 256},  {1, 1024, 256, 256}, {1, 1024, 1024, 256},
                                  {1, 1024, 256, 1024}, {32, 128, 128, 64},  {1, 8, 16, 16}};
  for (const Shape& size : layers) {
    product(size[0], size[1], size[2], size[3], "NT");
    product(size[0], size[1], size[3], size[2], "NN");
    product(size[0], size[2], size[3], size[1], "TN");
  }
}

void addConvolutions() {
  const std::vector<Layer> layers{
      {64, 28, 1, 32, 3},  {64, 14, 32, 64, 3},        {64, 32, 3, 16, 3},
      {64, 32, 16, 16, 3}, {64, 32, 16, 32, 3, 2},     {64, 32, 16, 32, 1, 2},
      {64, 16, 32, 32, 3}, {64, 16, 32, 64, 3, 2},     {64, 8, 64, 64, 3},
      {16, 28, 23, 37, 3}, {16, 28, 96, 96, 3, 1, 96}, {16, 14, 64, 256, 1},
      {8, 7, 512, 512, 3}, {4, 14, 256, 256, 3},       {8, 28, 128, 128, 3},
      {1, 56, 64, 64, 3},  {4, 112, 3, 64, 7, 2}};
  for (const Layer& layer : layers) {
    for (const auto& [name, pass] : {std::pair{"forward", Conv::Pass::Forward},
                                     {"input", Conv::Pass::InputGradient},
                                     {"weights", Conv::Pass::WeightGradient}}) {
      add(fmt::format("conv/n{}f{}i{}o{}k{}s{}g{}/{}", layer.batch, layer.field, layer.inputs,
                      layer.outputs, layer.kernel, layer.stride, layer.groups, name),
          convolution, layer, pass);
    }
  }
}

void addPools() {
  for (const Shape& input : {Shape{64, 28, 28, 32}, Shape{64, 14, 14, 64}}) {
    add(fmt::format("pool/{}/forward", fmt::join(input, "x")), maxPool, input, false);
    add(fmt::format("pool/{}/gradient", fmt::join(input, "x")), maxPool, input, true);
  }
}

}  // namespace
}  // namespace abele::bench

int main(int argc, char** argv) {
  abele::bench::addMatMuls();
  abele::bench::addConvolutions();
  abele::bench::addPools();
  benchmark::Initialize(&argc, argv);
  benchmark::RunSpecifiedBenchmarks();
}
