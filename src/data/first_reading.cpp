#include "data/first_reading.hpp"

#include "data/contents.hpp"
#include "data/tables/table.hpp"

namespace abele::data {

Dataset asFirstRead(const Dataset& data) {
  const auto contents = std::make_shared<Dataset::Contents>(data.contents());
  contents->splitsByLikeliest = false;
  if (!contents->table) return Dataset(contents);
  DataOptions& options = contents->options;
  for (const Column& column : contents->table->columns()) {
    if (column.isText() && column.gapWords > 0) options.categorical.push_back(column.name);
  }
  return Dataset(contents);
}

}  // namespace abele::data
