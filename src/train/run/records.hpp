// A checkpoint's file: a version, named arrays, and a checksum. docs/checkpoint-format.md defines
// it. Arrays are written and read one at a time, so a checkpoint needs little memory.

#pragma once

#include <cstdint>
#include <fstream>
#include <functional>
#include <map>
#include <string>

#include "abele/array.hpp"

namespace abele::train {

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
  explicit RecordReader(std::ifstream file);

  const std::map<std::string, Record>& records() const { return records_; }
  /// Throws if there is none of this name, type and rank.
  Array read(const std::string& name, DataType type, std::size_t rank);

 private:
  void verify();
  void index();
  std::int64_t remaining();
  void take(void* destination, std::int64_t count);
  template <class T>
  T take();

  std::ifstream file_;
  /// Where the checksum starts.
  std::int64_t end_ = 0;
  std::map<std::string, Record> records_;
};

}  // namespace abele::train
