#include "core/pages.hpp"

#include <sys/mman.h>

#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"

namespace abele {

std::shared_ptr<void> mapZeros(std::size_t bytes) {
  const std::size_t mapped = bytes + hugePageBytes;
  void* start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    fail<OutOfMemory>("the system refuses {} more of memory, with {} in use",
                      formatByteSize(static_cast<std::int64_t>(bytes)),
                      formatByteSize(heldMemory()));
  }
  std::shared_ptr<void> block(start, [mapped](void* pages) { munmap(pages, mapped); });
  std::size_t space = mapped;
  std::align(hugePageBytes, bytes, start, space);
  // A system that gives huge pages unasked would round the end up, past any memory budget.
  madvise(block.get(), mapped, MADV_NOHUGEPAGE);
  madvise(start, bytes / hugePageBytes * hugePageBytes, MADV_HUGEPAGE);
  return {block, start};
}

}  // namespace abele
