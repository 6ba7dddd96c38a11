#include <algorithm>

#include "core/error.hpp"
#include "cpu/kernel.hpp"
#include "cpu/threads.hpp"

namespace abele::cpu {
namespace {

template <class T>
class ScanKernel final : public Kernel {
 public:
  explicit ScanKernel(const Binding& binding)
      : values_(binding.inputs[0].as<const T>()),
        sums_(binding.outputs[0].as<T>()),
        shape_(binding.inputs[0].shape),
        threads_(threadsFor(elementCount(shape_), binding.threads)) {}

  void run(const Workspace& /*workspace*/) override {
    const std::int64_t inner = shape_[2];
    const std::int64_t slab = shape_[1] * inner;
    parallelFor(shape_[0], threads_, [&](std::int64_t begin, std::int64_t end, int /*thread*/) {
      for (std::int64_t top = begin * slab; top < end * slab; top += slab) {
        std::copy_n(values_ + top, inner, sums_ + top);
        for (std::int64_t i = top + inner; i < top + slab; ++i) {
          sums_[i] = sums_[i - inner] + values_[i];
        }
      }
    });
  }

 private:
  const T* values_;
  T* sums_;
  Shape shape_;
  int threads_;
};

}  // namespace

std::unique_ptr<Kernel> makeKernel(const program::Scan& /*scan*/, const Binding& binding) {
  switch (binding.inputs[0].type) {
    case DataType::FLOAT: return std::make_unique<ScanKernel<float>>(binding);
    case DataType::DOUBLE: return std::make_unique<ScanKernel<double>>(binding);
    // Unsigned sums wrap, and have the same bits as signed ones.
    case DataType::INT64:
    case DataType::UINT64: return std::make_unique<ScanKernel<std::uint64_t>>(binding);
    default: bug("a type that is computed as it is stored");
  }
}

}  // namespace abele::cpu
