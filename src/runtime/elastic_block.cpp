#include "runtime/elastic_block.hpp"

#include <sys/mman.h>

#include "core/byte_size.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/pages.hpp"
#include "core/shape.hpp"

namespace abele::runtime {
namespace {

constexpr auto hugePage = static_cast<std::int64_t>(hugePageBytes);

/// A large block has whole huge pages, and room to start on one.
std::size_t mappedFor(std::int64_t bytes) {
  return bytes < hugePage ? bytes : roundUp(bytes, hugePage) + hugePage;
}

std::size_t toNextHugePage(const void* address) {
  return -reinterpret_cast<std::uintptr_t>(address) % hugePageBytes;
}

}  // namespace

void ElasticBlock::resize(std::int64_t bytes) {
  if (bytes == size_) return;
  if (bytes == 0) return unmap();
  requireMemory(static_cast<double>(bytes - size_), "the further memory of a run");
  void* const mapping =
      size_ == 0 ? ::mmap(nullptr, mappedFor(bytes), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                 : ::mremap(mapping_, mappedFor(size_), mappedFor(bytes), MREMAP_MAYMOVE);
  if (mapping == MAP_FAILED) {
    fail<OutOfMemory>("the system refuses {} more of memory, with {} in use",
                      formatByteSize(bytes - size_), formatByteSize(heldMemory()));
  }
  // Huge pages that move by a part of their size break up into small ones.
  const bool isBrokenUp = size_ > 0 && toNextHugePage(mapping) != toNextHugePage(mapping_);
  mapping_ = static_cast<std::byte*>(mapping);
  size_ = bytes;
  if (isBrokenUp) release();
  ::madvise(mapping_, mappedFor(size_), size_ < hugePage ? MADV_NOHUGEPAGE : MADV_HUGEPAGE);
}

void ElasticBlock::release() const { ::madvise(mapping_, mappedFor(size_), MADV_DONTNEED); }

std::byte* ElasticBlock::bytes() const {
  return size_ < hugePage ? mapping_ : mapping_ + toNextHugePage(mapping_);
}

void ElasticBlock::unmap() {
  if (size_ > 0) ::munmap(mapping_, mappedFor(size_));
  mapping_ = nullptr;
  size_ = 0;
}

}  // namespace abele::runtime
