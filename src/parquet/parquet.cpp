// Turns a Parquet file into a stream of Arrow's C interface, which the data layer reads.

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/wording.hpp"
#include "data/rows/parquet_module.hpp"

namespace abele::data {
namespace {

void check(const arrow::Status& status) { require(status.ok(), "{}", printable(status.message())); }

template <class T>
T valueOf(arrow::Result<T> result) {
  check(result.status());
  return std::move(result).ValueUnsafe();
}

/// Keeps the file open for as long as its batches are read.
class FileBatches : public arrow::RecordBatchReader {
 public:
  explicit FileBatches(std::unique_ptr<parquet::arrow::FileReader> file)
      : file_(std::move(file)), batches_(valueOf(file_->GetRecordBatchReader())) {}

  std::shared_ptr<arrow::Schema> schema() const override { return batches_->schema(); }

  /// The C interface trusts every offset, and the file may be damaged.
  arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch>* batch) override try {
    ARROW_RETURN_NOT_OK(batches_->ReadNext(batch));
    return *batch ? (*batch)->ValidateFull() : arrow::Status::OK();
  } catch (const std::exception& error) {
    return arrow::Status::Invalid(error.what());
  }

 private:
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

void abeleOpenParquet(const char* path, ArrowArrayStream* stream, ParquetSizes* sizes) try {
  // Its own allocator would keep what it has freed, and reading ahead would start threads.
  arrow::MemoryPool* const pool = arrow::system_memory_pool();
  parquet::ArrowReaderProperties properties(/*use_threads=*/false);
  properties.set_pre_buffer(false);
  properties.set_batch_size(4096);

  parquet::arrow::FileReaderBuilder builder;
  check(builder.OpenFile(path, /*memory_map=*/false, parquet::ReaderProperties(pool)));
  const std::shared_ptr<parquet::FileMetaData> footer = builder.raw_reader()->metadata();
  *sizes = {footer->num_rows(), footer->num_columns()};
  for (int i = 0; i < footer->num_row_groups(); ++i) {
    sizes->largestGroup = std::max(sizes->largestGroup, footer->RowGroup(i)->total_byte_size());
  }
  builder.memory_pool(pool)->properties(properties);
  check(arrow::ExportRecordBatchReader(std::make_shared<FileBatches>(valueOf(builder.Build())),
                                       stream));
} catch (const parquet::ParquetException& error) {
  fail("{}", printable(error.what()));
}

}  // namespace abele::data
