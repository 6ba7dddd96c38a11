#pragma once

#include <cstddef>
#include <cstdint>

namespace abele::runtime {

/// Memory that keeps its pages when its size changes. The system has to clear a fresh page at its
/// first use, which for a whole arena can take longer than the step that runs in it.
class ElasticBlock {
 public:
  ElasticBlock() = default;
  ElasticBlock(const ElasticBlock&) = delete;
  ElasticBlock& operator=(const ElasticBlock&) = delete;
  ~ElasticBlock() { unmap(); }

  /// It may move, and lose its contents. If this throws, it stays as it was.
  void resize(std::int64_t bytes);
  /// Gives its pages back to the system, until they are used again.
  void release() const;

  std::byte* bytes() const;
  std::int64_t size() const { return size_; }

 private:
  void unmap();

  std::byte* mapping_ = nullptr;
  std::int64_t size_ = 0;
};

}  // namespace abele::runtime
