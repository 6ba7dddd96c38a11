// Samples of different lengths. They lie one behind the other, and only a batch is padded.

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "data/source.hpp"

namespace abele::data {

/// Which rows belong to each sample. Copies are cheap.
class Spans {
 public:
  explicit Spans(const std::vector<std::int64_t>& lengths = {});

  std::int64_t count() const { return std::ssize(*starts_) - 1; }
  std::int64_t rowCount() const { return starts_->back(); }
  std::int64_t startOf(std::int64_t sample) const { return (*starts_)[sample]; }
  std::int64_t lengthOf(std::int64_t sample) const { return startOf(sample + 1) - startOf(sample); }
  std::int64_t longest() const { return longest_; }
  std::int64_t sampleOf(std::int64_t row) const;
  std::vector<std::int64_t> rowsOf(Indices samples) const;

  bool operator==(const Spans& other) const { return *starts_ == *other.starts_; }

 private:
  std::shared_ptr<const std::vector<std::int64_t>> starts_;
  std::int64_t longest_ = 0;
};

/// How the rows of a source make up samples.
struct Sequences {
  Spans spans;
  /// The axis of a sample along which its positions lie.
  std::int64_t axis = 0;
  /// What stands in the padding.
  double fill = 0;

  /// Of a sample of this length.
  Shape shapeFor(const Source& positions, std::int64_t length) const;
  /// These samples along a new first axis. None may be longer than `length`.
  Array padded(const Source& positions, Indices samples, std::int64_t length, DataType type) const;
};

/// An array whose samples differ in length.
struct Ragged : Sequences {
  /// A row for each position of each sample.
  Source positions;
  /// The input that tells the model these lengths, as a mask or as numbers. It may be this one.
  std::string guide = {};

  /// Takes this axis of each row of an array for its positions.
  static Ragged of(const Source& rows, std::int64_t axis);

  Ragged select(Indices samples) const;
  std::vector<Array> samples() const;
  std::size_t memoryHeld() const;
};

/// Copies samples into one type and one block. Those of one shape become the rows of an array.
/// Errors call them by `place`.
std::variant<Source, Ragged> joinSamples(const std::vector<Array>& samples,
                                         const std::string& place);

}  // namespace abele::data
