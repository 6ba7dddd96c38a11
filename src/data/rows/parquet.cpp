#include <dlfcn.h>

#include <filesystem>
#include <memory>

#include "core/error.hpp"
#include "core/limits.hpp"
#include "data/rows/arrow_abi.hpp"
#include "data/rows/parquet_module.hpp"
#include "data/rows/readers.hpp"

namespace abele::data {
namespace {

decltype(&abeleOpenParquet) loadParquetModule() {
  Dl_info here{};
  ::dladdr(reinterpret_cast<void*>(&loadParquetModule), &here);
  const auto path = std::filesystem::path(here.dli_fname).replace_filename("libabele_parquet.so");
  require(std::filesystem::exists(path),
          "this Abele was built without Arrow, which reads Parquet; install Arrow's libparquet and "
          "build Abele again, or use Abele from Python with pyarrow installed");
  void* const module = ::dlopen(path.c_str(), RTLD_NOW);
  if (module == nullptr) fail("cannot load Arrow, which reads Parquet: {}", ::dlerror());
  return reinterpret_cast<decltype(&abeleOpenParquet)>(::dlsym(module, "abeleOpenParquet"));
}

}  // namespace

Rows readParquet(const std::string& path) {
  ArrowArrayStream stream{};
  ParquetSizes sizes;
  loadParquetModule()(path.c_str(), &stream, &sizes);
  const auto release = [](ArrowArrayStream* unread) {
    if (unread->release != nullptr) unread->release(unread);
  };
  const std::unique_ptr<ArrowArrayStream, decltype(release)> owner(&stream, release);

  // Parquet packs any number of equal values into a few bytes.
  const auto rows = static_cast<double>(sizes.rows);
  requireMemory(rows * sizeof(Rows::Place) + static_cast<double>(sizes.largestGroup),
                fmt::format("unpacking its {} rows", sizes.rows));
  const double cells = rows * static_cast<double>(sizes.columns);
  if (cells > Spool::mostHeld) requireTemporarySpace(cells);
  return readArrow(stream);
}

}  // namespace abele::data
