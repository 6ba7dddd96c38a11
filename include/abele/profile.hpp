#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace abele {

/// The memory that a compiled model has planned, for one replica.
struct MemorySummary {
  /// Weights and constants, with the copies that kernels have packed.
  std::int64_t weightBytes = 0;
  /// The optimizer's state, and accumulated gradients.
  std::int64_t optimizerBytes = 0;
  /// Activations that outlast a micro-batch, such as a pipeline's stashes.
  std::int64_t persistentBytes = 0;
  /// The arena that all other activations and gradients share.
  std::int64_t temporaryBytes = 0;
  /// What kernels use while they run.
  std::int64_t scratchBytes = 0;

  std::int64_t totalBytes() const {
    return weightBytes + optimizerBytes + persistentBytes + temporaryBytes + scratchBytes;
  }
};

/// Where the time and the memory of one run of a compiled model go.
struct Profile {
  /// One step of the compiled program. Its figures are totals over a run.
  struct Step {
    /// Such as "MatMul", "Conv", "Map" or "Reduce".
    std::string kind;
    /// The ONNX nodes that it does the work of.
    std::string nodes;
    std::string shapes;
    /// How often it runs, over all micro-batches and replicas.
    double runs = 0;
    double seconds = 0;
    /// The floating-point operations of a product or of a direct convolution, and else 0.
    double operations = 0;
    /// The least that it must read and write.
    double bytes = 0;
    /// How much of the arena is in use while it runs.
    std::int64_t liveBytes = 0;
  };

  /// In the order of the program.
  std::vector<Step> steps;
  /// By the clock. Steps that run at the same time add up to more.
  double seconds = 0;
  MemorySummary memory;
};

/// The most that this machine does, to set a step against.
class MachinePeak {
 public:
  /// Measures it, in a fraction of a second and with 128 MB. With 0 it uses a thread for each core.
  explicit MachinePeak(int threads = 0);

  int threads() const { return threads_; }
  /// Of multiply-adds on floats in registers.
  double operationsPerSecond() const { return operationsPerSecond_; }
  /// Of a copy that reads and writes about this many bytes in all. Small ones stay in the caches.
  double bytesPerSecond(double bytes) const;

 private:
  int threads_;
  double operationsPerSecond_ = 0;
  std::vector<double> bytesPerSecond_;
};

}  // namespace abele
