#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "abele/array.hpp"

/// Of Arrow's C stream interface.
struct ArrowArrayStream;

namespace abele {

using Arrays = std::map<std::string, Array>;
/// By name: one array for all samples, or a list with an array for each.
using RaggedArrays = std::map<std::string, std::variant<Array, std::vector<Array>>>;

/// NumPy's files, in any byte order and in C or Fortran order, holding booleans, integers or
/// floats. These throw an Error that says what is wrong, and with which file.
Array loadNpy(const std::string& path);
Arrays loadNpz(const std::string& path);
/// Replaces the file in one step. NumPy has no bfloat16, so that is written as float.
void saveNpz(const std::string& path, const Arrays& arrays);

/// The filter that scales pictures. Each is Pillow's of that name.
enum class Interpolation { Bilinear, Bicubic };
/// In a date such as 1/2/2024.
enum class DateOrder { DayFirst, MonthFirst };

/// How to read data. An option for another kind of data is refused. What is left unset comes from
/// the model's metadata, if training has put it there. docs/data.md has the details.
struct DataOptions {
  /// An .npy or IDX file with the labels, for arrays that have none.
  std::string labels;

  // Tables

  /// The columns to predict. The others are the model's input. In a table with no header, a column
  /// goes by its place, from "1".
  std::vector<std::string> targets;
  /// Columns to leave out, such as an id.
  std::vector<std::string> ignore;
  /// Columns whose values are names, even where they look like numbers or dates.
  std::vector<std::string> categorical;
  /// Unless set, training brings each column of numbers to a mean of 0 and a deviation of 1.
  bool rawNumbers = false;
  /// '.' or ','. Needed only where the file leaves it open.
  std::optional<char> decimalMark;
  /// As iconv names it. Unless set, UTF-8, or UTF-16 with a byte-order mark.
  std::string encoding;

  // Pictures

  /// One side, or the height and the width. Unless set, the size that the model's input declares.
  std::vector<std::int64_t> imageSize;
  /// What a picture is scaled to cover before its centre is cut out. Unless set, `imageSize`.
  std::vector<std::int64_t> resize;
  /// A pixel from 0 to 1 becomes (pixel - mean) / deviation. One value, or one for each channel.
  /// Unless set, ImageNet's for colour, and 0 and 1 for grey.
  std::vector<double> mean;
  std::vector<double> deviation;
  /// In training, mirrors half of the pictures.
  bool flip = false;
  /// In training, shows a random part of each picture.
  bool crop = false;
  /// Unless set, bilinear.
  std::optional<Interpolation> interpolation;

  // Tables, where the file leaves these open

  std::optional<DateOrder> dateOrder;
  /// Whether the first row of a delimited text names the columns.
  std::optional<bool> header;
  /// Columns that are input, though they look like an index or an id.
  std::vector<std::string> keep;
};

/// Samples for a model: arrays, the rows of a table, or pictures. It never changes, and copies are
/// cheap. Large files and pictures are read a batch at a time, and must stay in place meanwhile.
///
/// Arrays are named after the model's inputs, and have the axes of those. A built-in loss also
/// reads the array "labels". Other arrays are not looked at. An array with the empty name feeds a
/// model that has one input.
class Dataset {
 public:
  /// Shares the arrays' elements. Errors call the data by `description`.
  explicit Dataset(Arrays arrays, std::string description = "the data");
  /// Takes samples of different lengths. The arrays of a list have no axis for the samples, may
  /// differ in the size of one axis, and are copied. A Trainer pads each batch to its longest
  /// sample, and makes the model's mask: see docs/data.md.
  static Dataset ragged(const RaggedArrays& arrays, std::string description = "the data");

  /// Reads .npz, .npy, safetensors, IDX, a table (delimited text, JSON or Parquet), or a folder of
  /// pictures for each class. Logs a warning for what it passes over, such as a title or stray
  /// files.
  ///
  /// A folder of splits, such as train, val and test, has the samples of its training split. A
  /// Trainer validates, evaluates and predicts on the others: see docs/pictures.md.
  static Dataset load(const std::string& path, const DataOptions& options = {});
  /// A table from a stream of Arrow's record batches, which this copies and then releases. Messages
  /// call it by `name`.
  static Dataset fromArrow(ArrowArrayStream& stream, const DataOptions& options = {},
                           const std::string& name = "table");

  /// The number of samples. For arrays, the rows of the largest or of "labels", if that has fewer.
  std::int64_t size() const;
  /// These samples, in this order, along the first axis. No data is copied.
  Dataset subset(const std::vector<std::int64_t>& samples) const;
  /// The samples to train on, and the `fraction` of them that is held out. Each class is divided in
  /// that proportion. A table's rows with no target are in neither.
  std::pair<Dataset, Dataset> split(double fraction, std::uint64_t seed = 0) const;

  /// The names of the labels 0, 1, ..., or nothing if they have none. A Trainer matches them with
  /// the model's by name, so their order does not matter.
  std::vector<std::string> classNames() const;
  Dataset withClassNames(std::vector<std::string> names) const;

  /// Reads all arrays whole. Tables and pictures become arrays only for a model:
  /// Trainer::inputsFor.
  Arrays arrays() const;
  /// The same, with a list for each array whose samples differ in length.
  RaggedArrays raggedArrays() const;
  /// The most bytes that this keeps in memory, not counting the batches that are read from it.
  std::size_t memoryHeld() const;

  const std::string& description() const;

  /// Defined in the library.
  struct Contents;
  explicit Dataset(std::shared_ptr<const Contents> contents) : contents_(std::move(contents)) {}
  const Contents& contents() const { return *contents_; }

 private:
  std::shared_ptr<const Contents> contents_;
};

}  // namespace abele
