// What pipelining gains in time, and what recomputation gains in memory and costs in time.

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <exception>
#include <system_error>

#include "popart/sgd.hpp"
#include "support/random.hpp"
#include "support/small_model.hpp"

namespace {

using abele::Array;
using abele::DataType;
using popart::SessionOptions;

/// Dense layers of one width, with a ReLU each, and a cross entropy.
struct Chain {
  int layers;
  std::int64_t rows;
  std::int64_t width;
};

/// A session, and data for its runs.
class Training {
 public:
  Training(const Chain& chain, const SessionOptions& options, int ipus = 1) {
    abele::test::Random random(1);
    abele::test::SmallModel small;
    small.input("x0", DataType::FLOAT, {chain.rows, chain.width});
    small.input("labels", DataType::INT64, {chain.rows});
    const double bound = std::sqrt(6.0 / chain.width);
    for (int i = 0; i < chain.layers; ++i) {
      const auto name = [i](const char* prefix) { return prefix + std::to_string(i); };
      small
          .initializer(name("w"),
                       random.array(DataType::FLOAT, {chain.width, chain.width}, -bound, bound))
          .initializer(name("b"), Array(DataType::FLOAT, {chain.width}))
          .node("Gemm", {name("x"), name("w"), name("b")}, {name("y")})
          .node("Relu", {name("y")}, {fmt::format("x{}", i + 1)});
    }
    small.node("SoftmaxCrossEntropyLoss", {fmt::format("x{}", chain.layers), "labels"}, {"loss"});
    session_ = abele::test::prepared(popart::TrainingSession::createFromOnnxModel(
        small.model, popart::DataFlow(1, {"loss"}, {"Final"}), "loss", popart::ConstSGD(1e-4F),
        popart::DeviceManager::createDeviceManager().acquireAvailableDevice(ipus), {}, options));

    const std::int64_t rows = options.getAccumulationFactor() * chain.rows;
    inputs_ = {{"x0", random.array(DataType::FLOAT, {rows, chain.width})},
               {"labels", random.array(DataType::INT64, {rows}, 0, chain.width)}};
  }

  /// The least of several runs, in seconds.
  double time() {
    std::chrono::duration<double> least = std::chrono::hours(1);
    for (int i = 0; i < 4; ++i) {
      const auto start = std::chrono::steady_clock::now();
      abele::test::run(*session_, inputs_);
      least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
    }
    return least.count();
  }

  double plannedBytes() const {
    const abele::MemorySummary memory = session_->getMemorySummary();
    return memory.persistentBytes + memory.temporaryBytes;
  }

 private:
  std::unique_ptr<popart::Session> session_;
  abele::test::Arrays inputs_;
};

struct Figures {
  double seconds = 0;
  double plannedBytes = 0;
  double peakBytes = 0;
};

/// In a process of its own, since a process's peak never falls.
Figures measure(const Chain& chain, const SessionOptions& options, int ipus = 1) {
  const auto check = [](bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), "a measurement failed");
  };
  int ends[2];
  check(pipe(ends) == 0);
  Figures figures;
  const pid_t child = fork();
  check(child >= 0);
  if (child == 0) {
    Training training(chain, options, ipus);
    figures = {training.time(), training.plannedBytes()};
    _exit(write(ends[1], &figures, sizeof figures) == sizeof figures ? 0 : 1);
  }
  close(ends[1]);
  check(read(ends[0], &figures, sizeof figures) == sizeof figures);
  close(ends[0]);
  rusage usage{};
  check(wait4(child, nullptr, 0, &usage) == child);
  figures.peakBytes = 1024.0 * usage.ru_maxrss;
  return figures;
}

void comparePipelining() {
  const Chain chain{.layers = 8, .rows = 128, .width = 512};
  SessionOptions options;
  options.enableGradientAccumulation = true;
  options.accumulationFactor = 16;
  options.engineOptions["abele.threads"] = "1";
  const double oneCore = measure(chain, options).seconds;
  options.engineOptions["abele.threads"] = "2";
  const double twoCores = measure(chain, options).seconds;
  options.enablePipelining = true;
  options.virtualGraphMode = popart::VirtualGraphMode::Auto;
  const double pipelined = measure(chain, options, 2).seconds;

  fmt::print("{} layers of {}, and 16 micro-batches of {} rows\n", chain.layers, chain.width,
             chain.rows);
  const auto row = [&](const char* name, double seconds) {
    fmt::print("  {:<26}{:8.1f} ms{:7.2f} times as fast\n", name, 1e3 * seconds, oneCore / seconds);
  };
  row("no pipeline, one core", oneCore);
  row("no pipeline, two cores", twoCores);
  row("two stages, two cores", pipelined);
}

void compareRecomputation() {
  const Chain chain{.layers = 64, .rows = 8192, .width = 128};
  SessionOptions options;
  const Figures plain = measure(chain, options);
  options.autoRecomputation = popart::RecomputationType::Standard;
  const Figures recomputed = measure(chain, options);

  fmt::print("{} layers of {}, and {} rows\n", chain.layers, chain.width, chain.rows);
  const auto row = [](const char* name, const Figures& figures) {
    fmt::print("  {:<26}{:8.1f} ms{:7.1f} MB planned{:7.1f} MB at the process's peak\n", name,
               1e3 * figures.seconds, figures.plannedBytes / 1e6, figures.peakBytes / 1e6);
  };
  row("no recomputation", plain);
  row("standard recomputation", recomputed);
  fmt::print(
      "  {:+.0f}% time, for {:.2f} times less planned memory and a peak {:.2f} times lower\n",
      100 * (recomputed.seconds / plain.seconds - 1), plain.plannedBytes / recomputed.plannedBytes,
      plain.peakBytes / recomputed.peakBytes);
}

}  // namespace

int main() try {
  comparePipelining();
  compareRecomputation();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
