#include "runtime/timings.hpp"

namespace abele::runtime {

Timings::Entry& Timings::next(const Entry& fresh) {
  if (next_ == entries_.size()) entries_.push_back(fresh);
  return entries_[next_++];
}

void Timings::clear() {
  for (Entry& entry : entries_) entry = {entry.step, entry.replica, entry.track, entry.continues};
  spans_ = 0;
}

}  // namespace abele::runtime
