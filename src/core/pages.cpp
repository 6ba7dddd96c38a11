#include "core/pages.hpp"

#include <sys/mman.h>

#include <new>

namespace abele {

std::shared_ptr<void> mapZeros(std::size_t bytes) {
  const std::size_t mapped = bytes + hugePageBytes;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  std::shared_ptr<void> block(start, [mapped](void* pages) { munmap(pages, mapped); });
  std::size_t space = mapped;
  std::align(hugePageBytes, bytes, start, space);
  // A system that gives huge pages unasked would round the end up, past any memory budget.
  madvise(block.get(), mapped, MADV_NOHUGEPAGE);
  madvise(start, bytes / hugePageBytes * hugePageBytes, MADV_HUGEPAGE);
  return {block, start};
}

}  // namespace abele
