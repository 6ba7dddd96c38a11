#pragma once

#include <ipudef.h>

#include <poplar/FieldTypes.hpp>
#include <poplar/HalfFloat.hpp>

namespace abele::codelets {
/// Abele looks for the classes that derive from this one.
struct AnyVertex {};
}  // namespace abele::codelets

namespace poplar {

/// Derive from it, and define `bool compute()` or `void compute()`. False ends the run.
class Vertex : public abele::codelets::AnyVertex {};

/// Runs as a Vertex does.
class SupervisorVertex : public abele::codelets::AnyVertex {};

/// `compute(unsigned workerId)` runs once for each worker, one after another.
class MultiVertex : public abele::codelets::AnyVertex {
 public:
  /// The graph's Target::getNumWorkerContexts().
  static constexpr unsigned numWorkers() { return ABELE_WORKERS; }
};

}  // namespace poplar
