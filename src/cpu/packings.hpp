// Products and convolutions pack their weights before they multiply. These keep the result, where
// it can serve again.

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "abele/array.hpp"
#include "program/module.hpp"

namespace abele::cpu {

struct Packing {
  Array storage;
  /// Whether it holds the operand's present values.
  bool current = false;
};

/// The packed forms of one operand.
class Packings {
 public:
  /// Kernels that describe their form by the same numbers share it.
  Packing& inForm(const Shape& form, std::int64_t bytes);
  void expire();
  std::int64_t bytes() const;

 private:
  std::map<Shape, Packing> forms_;
};

/// Steps of one sequence that read the same values as the same region.
struct Reuse {
  struct Use {
    std::size_t step;
    std::size_t input;
  };

  std::vector<Use> uses;
  /// Whether the values also stay the same from run to run.
  bool constant = false;
};

/// The operands of products and convolutions that are read often between two writes, as a
/// recurrent layer's weights are. With `constants`, also those that are never written.
std::vector<Reuse> findReuses(const program::Sequence& steps, const program::Module& module,
                              bool constants);

}  // namespace abele::cpu
