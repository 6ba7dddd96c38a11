#include "data/rows/spool.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace abele::data {

void Spool::append(std::string_view text) {
  if (held_.size() + text.size() > mostHeld) spill();
  held_ += text;
}

void Spool::finish() {
  if (file_) spill();
  held_.shrink_to_fit();
}

void Spool::spill() {
  if (!file_) file_ = File::temporary(0);
  requireTemporarySpace(static_cast<double>(size()));
  file_->append(held_);
  held_.clear();
}

std::string_view Spool::view(std::uint64_t offset, std::uint64_t count, std::string& buffer) const {
  if (!file_) return std::string_view(held_).substr(offset, count);
  count = std::min(count, size() - offset);
  if (count > buffer.capacity()) requireMemory(static_cast<double>(count), "reading a row");
  buffer.resize(count);
  file_->read(start_ + offset, buffer);
  return buffer;
}

void Cursor::widen() {
  window_ = text_.view(offset_, std::max(Spool::blockSize, 2 * window_.size()), buffer_);
  // Its last character may not be whole.
  if (offset_ + window_.size() == text_.size()) return;
  while ((window_.back() & 0xc0) == 0x80) window_.remove_suffix(1);
  window_.remove_suffix(1);
}

}  // namespace abele::data
