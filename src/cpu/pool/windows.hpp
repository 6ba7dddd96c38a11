#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/shape.hpp"
#include "program/operations.hpp"

namespace abele::cpu {

/// For each pixel of one channels-last image, the pixels of another that it is made from. Padding
/// is left out here, so that the loops need not know of it.
class PoolWindows {
 public:
  /// Its pixels are at `origin` plus each of `taps`, which start at 0 and rise.
  struct Window {
    std::int64_t origin;
    std::span<const std::int64_t> taps;
  };

  /// For each pooled pixel, the input's that lie under it. Shapes are [batch, field..., channels].
  static PoolWindows under(const program::Window& window, const Shape& input, const Shape& pooled);
  /// For each pixel of the input, the pooled ones that lie over it.
  static PoolWindows over(const program::Window& window, const Shape& input, const Shape& pooled);

  PoolWindows(const PoolWindows&) = delete;
  PoolWindows& operator=(const PoolWindows&) = delete;

  std::span<const Window> all() const { return windows_; }

 private:
  /// Equally spaced indices along one axis.
  struct Run {
    std::int64_t first = 0;
    std::int64_t count = 0;
  };

  /// Each axis has a run for each of its indices, and one spacing for them all.
  PoolWindows(const std::vector<std::vector<Run>>& runs, const Shape& spacings,
              const Shape& source);

  /// Windows that the edges cut alike share their taps.
  std::vector<Shape> patterns_;
  std::vector<Window> windows_;
};

/// Whether each pixel of the input is in exactly one window.
bool windowsTile(const program::Window& window, const Shape& input, const Shape& pooled);

}  // namespace abele::cpu
