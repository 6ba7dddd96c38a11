#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/shape.hpp"
#include "program/operations.hpp"

namespace abele::cpu {

/// The real elements under each window of one channels-last image. Padding is left out here, so
/// that the loops need not know of it.
class PoolWindows {
 public:
  /// Its pixels are at `origin` plus each of `taps`, in row-major order.
  struct Window {
    std::int64_t origin;
    std::span<const std::int64_t> taps;
  };

  /// Both shapes are [batch, field..., channels].
  PoolWindows(const program::Window& window, const Shape& input, const Shape& output);
  PoolWindows(const PoolWindows&) = delete;
  PoolWindows& operator=(const PoolWindows&) = delete;

  std::span<const Window> all() const { return windows_; }
  /// Whether some pixel may be in two windows.
  bool overlap() const { return overlap_; }
  /// Whether each pixel is in exactly one window.
  bool partitionImage() const { return partition_; }

 private:
  /// Windows that the edges cut alike share their taps.
  std::vector<Shape> patterns_;
  std::vector<Window> windows_;
  bool overlap_ = false;
  bool partition_ = false;
};

}  // namespace abele::cpu
