#pragma once

#include <deque>
#include <vector>

#include "abele/array.hpp"
#include "poplar/DataStream.hpp"
#include "poplar/StreamCallback.hpp"

namespace abele {

/// Lets one callback serve a stream for all replicas. It sees their transfers in order, replica by
/// replica, however far one runs ahead: what is not yet due waits here, and no replica does.
class StreamRelay {
 public:
  StreamRelay(poplar::DataStream stream, unsigned replicas, poplar::StreamCallbackHandle callback);

  void transfer(unsigned replica, void* elements);

  /// Throws unless all replicas have made as many transfers.
  void requireLevel() const;
  /// Forgets what a failed run left behind.
  void clear();

 private:
  void fetch(unsigned replica, void* elements);
  void deliver(unsigned replica, void* elements);
  /// Calls back for the replica whose turn it is.
  void serve(void* elements);
  Array copyOf(const void* elements) const;

  poplar::DataStream stream_;
  poplar::StreamCallbackHandle callback_;
  /// By replica.
  std::vector<std::deque<Array>> waiting_;
  unsigned turn_ = 0;
};

}  // namespace abele
