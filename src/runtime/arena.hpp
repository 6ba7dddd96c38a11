#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>

#include "abele/array.hpp"
#include "runtime/elastic_block.hpp"

namespace abele::runtime {

/// The memory whose contents matter only during a run: temporaries, and the kernels' scratch.
/// Executors that never run at once can share one. It is as large as the largest of them needs.
/// They also find each other's packed constants in it.
class Arena {
 public:
  /// In bytes, each a multiple of 64.
  struct Need {
    std::int64_t temporaries = 0;
    std::int64_t scratch = 0;
  };

  /// Grows if it must, which may move both addresses. No executor of this arena may be running.
  void reserve(const Need& need);
  std::byte* temporaries() const { return block_.bytes(); }
  /// For a need that has been reserved.
  std::byte* scratch(const Need& need) const;
  std::int64_t bytes() const { return block_.size() + annex_.size(); }

  /// Gives its pages back to the system, until the next run.
  void release() const;

  /// A back end's packed forms of the constant that `key` describes. They are made by `make`,
  /// unless an executor holds them already. None may outlive the arena.
  template <class Forms, class Make>
  std::shared_ptr<Forms> packedForms(const Shape& key, const Make& make) {
    if (packed_.contains(key)) return std::static_pointer_cast<Forms>(packed_[key].lock());
    const std::shared_ptr<Forms> forms(make().release(), [this, key](const Forms* unused) {
      packed_.erase(key);
      delete unused;
    });
    packed_[key] = forms;
    return forms;
  }

 private:
  ElasticBlock block_;
  /// Scratch that does not fit behind its temporaries. Its size is known only once kernels are
  /// bound, so growing the block for it would make every executor bind them twice.
  ElasticBlock annex_;
  std::int64_t largestNeed_ = 0;
  std::map<Shape, std::weak_ptr<void>> packed_;
};

}  // namespace abele::runtime
