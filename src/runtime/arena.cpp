#include "runtime/arena.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

namespace abele::runtime {
namespace {

void resize(Array& memory, std::int64_t bytes) {
  if (memory.size() == bytes) return;
  memory = {};  // First, so that the old and the new are never held together.
  memory = Array(DataType::UINT8, {bytes});
}

}  // namespace

void Arena::reserve(const Need& need) {
  if (need.temporaries + need.scratch <= block_.size()) return;
  const std::int64_t largest = std::max(largestNeed_, need.temporaries + need.scratch);
  const std::int64_t block = std::max(block_.size(), need.temporaries);
  const std::int64_t annex = std::max(annex_.size(), need.scratch);
  const bool keepsAnnex = block + annex <= largest;
  resize(annex_, keepsAnnex ? annex : 0);
  resize(block_, keepsAnnex ? block : largest);
  largestNeed_ = largest;
}

std::byte* Arena::scratch(const Need& need) const {
  const bool fits = need.temporaries + need.scratch <= block_.size();
  return fits ? block_.bytes() + need.temporaries : annex_.bytes();
}

void Arena::release() const {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  for (const Array& memory : {block_, annex_}) {
    void* start = memory.bytes();
    auto size = static_cast<std::size_t>(memory.size());
    if (std::align(page, page, start, size)) ::madvise(start, size / page * page, MADV_DONTNEED);
  }
}

}  // namespace abele::runtime
