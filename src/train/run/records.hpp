// A checkpoint's file: a version, named arrays, and a checksum. docs/checkpoint-format.md defines
// it. Arrays are written and read one at a time, so a checkpoint needs little memory.

#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "abele/array.hpp"
#include "data/file.hpp"

namespace abele::train {

using data::File;

using RecordSink = std::function<void(const std::string& name, const Array& array)>;

/// Replaces the file in one step, with the records that `fill` gives.
void writeRecords(const std::string& path, const std::function<void(const RecordSink&)>& fill);

class RecordReader {
 public:
  struct Record {
    DataType type;
    Shape shape;
    std::int64_t offset;
  };

  /// Checks the version, the checksum and every size. Errors give the cause, and not the path.
  explicit RecordReader(const File& file);

  const std::map<std::string, Record>& records() const { return records_; }
  /// Throws if there is none of this name, type and rank.
  Array read(const std::string& name, DataType type, std::size_t rank) const;

 private:
  void verify() const;
  void index();
  std::int64_t remaining() const { return end_ - next_; }
  void take(void* destination, std::int64_t count);
  template <class T>
  T take();

  const File& file_;
  std::int64_t next_ = 0;
  /// Where the checksum starts.
  std::int64_t end_;
  std::map<std::string, Record> records_;
};

}  // namespace abele::train
