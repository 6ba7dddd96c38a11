#include "poplar/stream_relay.hpp"

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "poplar/exceptions.hpp"

namespace abele {

StreamRelay::StreamRelay(poplar::DataStream stream, unsigned replicas,
                         poplar::StreamCallbackHandle callback)
    : stream_(std::move(stream)), callback_(std::move(callback)), waiting_(replicas) {}

void StreamRelay::transfer(unsigned replica, void* elements) {
  if (stream_.type() == poplar::DataStreamType::HostToDeviceFIFO) {
    fetch(replica, elements);
  } else {
    deliver(replica, elements);
  }
}

void StreamRelay::requireLevel() const {
  require<poplar::application_runtime_error>(
      turn_ == 0 && std::ranges::all_of(waiting_, &std::deque<Array>::empty),
      "stream '{}' is connected for all replicas at once, so each must copy it as often in a run",
      stream_.handle());
}

void StreamRelay::clear() {
  for (auto& queue : waiting_) queue.clear();
  turn_ = 0;
}

void StreamRelay::fetch(unsigned replica, void* elements) {
  if (std::deque<Array>& ready = waiting_[replica]; !ready.empty()) {
    std::copy_n(ready.front().bytes(), ready.front().byteSize(), static_cast<std::byte*>(elements));
    ready.pop_front();
  } else if (stream_.replicatedMode() == poplar::ReplicatedStreamMode::BROADCAST) {
    callback_.transfer(elements);
    for (unsigned other = 0; other < waiting_.size(); ++other) {
      if (other != replica) waiting_[other].push_back(copyOf(elements));
    }
  } else {
    const auto size = static_cast<std::int64_t>(stream_.numElements());
    while (turn_ != replica) {
      serve(waiting_[turn_].emplace_back(stream_.elementType().dataType(), Shape{size}).bytes());
    }
    serve(elements);
  }
}

void StreamRelay::deliver(unsigned replica, void* elements) {
  if (turn_ != replica) {
    waiting_[replica].push_back(copyOf(elements));
    return;
  }
  serve(elements);
  while (!waiting_[turn_].empty()) {
    std::deque<Array>& due = waiting_[turn_];
    serve(due.front().bytes());
    due.pop_front();
  }
}

void StreamRelay::serve(void* elements) {
  callback_.transfer(elements);
  turn_ = (turn_ + 1) % waiting_.size();
}

Array StreamRelay::copyOf(const void* elements) const {
  return Array::copyOf(stream_.elementType().dataType(),
                       {static_cast<std::int64_t>(stream_.numElements())}, elements);
}

}  // namespace abele
