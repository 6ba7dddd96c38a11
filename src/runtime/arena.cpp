#include "runtime/arena.hpp"

#include <algorithm>

namespace abele::runtime {

void Arena::reserve(const Need& need) {
  if (need.temporaries + need.scratch <= block_.size()) return;
  const std::int64_t largest = std::max(largestNeed_, need.temporaries + need.scratch);
  const std::int64_t block = std::max(block_.size(), need.temporaries);
  const std::int64_t annex = std::max(annex_.size(), need.scratch);
  const bool keepsAnnex = block + annex <= largest;
  annex_.resize(keepsAnnex ? annex : 0);
  block_.resize(keepsAnnex ? block : largest);
  largestNeed_ = largest;
}

std::byte* Arena::scratch(const Need& need) const {
  const bool fits = need.temporaries + need.scratch <= block_.size();
  return fits ? block_.bytes() + need.temporaries : annex_.bytes();
}

void Arena::release() const {
  block_.release();
  annex_.release();
}

}  // namespace abele::runtime
