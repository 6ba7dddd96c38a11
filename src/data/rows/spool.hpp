#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "data/file.hpp"

namespace abele::data {

/// The text of a table. A short one is in memory, and a long one in a file. Any thread may read it.
class Spool {
 public:
  /// Of a text that is appended.
  static constexpr std::size_t mostHeld = std::size_t{16} << 20;
  /// A read of this size costs little more than its bytes.
  static constexpr std::size_t blockSize = std::size_t{1} << 18;

  Spool() = default;
  /// Leaves the text in this file, from `start` on.
  Spool(std::shared_ptr<File> file, std::uint64_t start) : file_(std::move(file)), start_(start) {}

  /// What passes `mostHeld` goes to a temporary file.
  void append(std::string_view text);
  /// Must follow the last `append`.
  void finish();

  std::uint64_t size() const { return (file_ ? file_->size() - start_ : 0) + held_.size(); }
  std::size_t memoryHeld() const { return file_ ? blockSize : held_.size(); }
  /// Fewer than `count` bytes where the text ends. They may lie in `buffer`.
  std::string_view view(std::uint64_t offset, std::uint64_t count, std::string& buffer) const;

 private:
  void spill();

  std::shared_ptr<File> file_;
  std::uint64_t start_ = 0;
  std::string held_;
};

/// Goes through a spool, a piece at a time.
class Cursor {
 public:
  explicit Cursor(const Spool& text, std::uint64_t offset = 0) : text_(text), offset_(offset) {}
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  std::uint64_t offset() const { return offset_; }
  bool isAtEnd() const { return offset_ == text_.size(); }

  /// `takePiece` removes a piece from the front of a string_view, and this returns its result. A
  /// piece that reaches the end of the view may go on, so it is taken again from a longer one.
  auto take(const auto& takePiece) {
    for (;; widen()) {
      std::string_view rest = window_;
      auto result = takePiece(rest);
      if (rest.empty() && offset_ + window_.size() < text_.size()) continue;
      offset_ += window_.size() - rest.size();
      window_ = rest;
      return result;
    }
  }

 private:
  void widen();

  const Spool& text_;
  std::uint64_t offset_;
  std::string buffer_;
  std::string_view window_;
};

}  // namespace abele::data
