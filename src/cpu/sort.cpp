#include <algorithm>
#include <bit>
#include <cmath>
#include <span>
#include <utility>

#include "core/element_types.hpp"
#include "cpu/kernel.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

/// A key's rank and its position. No two are equal, so any sort of them is stable.
using Entry = std::pair<std::uint64_t, std::int64_t>;

/// An integer that is ordered as the key is. Both zeros have one rank, and so have all NaNs.
template <class T>
std::uint64_t rankOf(T key) {
  constexpr std::uint64_t signBit = std::uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) {
    return convert<std::uint64_t>(key) ^ (std::is_signed_v<T> ? signBit : 0);
  } else {
    const auto value = convert<double>(key);
    if (std::isnan(value)) return ~std::uint64_t{0};
    const auto size = std::bit_cast<std::uint64_t>(std::abs(value));
    return value < 0 ? signBit - size : signBit + size;
  }
}

template <class T>
void rankRow(const std::byte* keys, std::uint64_t flip, std::span<Entry> entries) {
  for (std::size_t i = 0; i < entries.size(); ++i) {
    entries[i] = {rankOf(reinterpret_cast<const T*>(keys)[i]) ^ flip, i};
  }
}

class SortKernel final : public Kernel {
 public:
  SortKernel(const program::Sort& sort, const Binding& binding)
      : keys_(binding.inputs[0]),
        positions_(binding.outputs[0]),
        flip_(sort.descending ? ~std::uint64_t{0} : 0),
        rankRow_(withElementType(keys_.type, []<class T>() { return &rankRow<T>; })),
        threads_(threadsFor(elementCount(keys_.shape) * cyclesPerKey, binding.threads)) {}

  WorkspaceSize workspaceSize() const override {
    return {threads_ * keys_.shape[1] * std::int64_t{sizeof(Entry)}};
  }

  void run(const Workspace& workspace) override {
    const std::int64_t length = keys_.shape[1];
    const std::int64_t kept = positions_.shape[1];
    parallelFor(keys_.shape[0], threads_, [&](std::int64_t begin, std::int64_t end, int thread) {
      const std::span entries(reinterpret_cast<Entry*>(workspace.shared()) + thread * length,
                              length);
      const std::span first = entries.first(kept);
      for (std::int64_t row = begin; row < end; ++row) {
        rankRow_(keys_.data + row * length * sizeOf(keys_.type), flip_, entries);
        std::ranges::nth_element(entries, entries.begin() + kept);
        std::ranges::sort(first);
        std::ranges::transform(first, positions_.as<std::int64_t>() + row * kept, &Entry::second);
      }
    });
  }

 private:
  static constexpr std::int64_t cyclesPerKey = 20;

  Operand keys_;
  Operand positions_;
  std::uint64_t flip_;
  void (*rankRow_)(const std::byte*, std::uint64_t, std::span<Entry>);
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::Sort& sort, const Binding& binding) {
  return std::make_unique<SortKernel>(sort, binding);
}

}  // namespace abele::cpu
