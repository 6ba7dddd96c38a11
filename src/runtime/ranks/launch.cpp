#include "runtime/ranks/launch.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <utility>

#include "core/error.hpp"

namespace abele::ranks {
namespace {

constexpr std::string_view howToRunAlone = "or set ABELE_MPI=0 to let each process work alone";

std::filesystem::path modulePath() {
  Dl_info here{};
  ::dladdr(reinterpret_cast<void*>(&modulePath), &here);
  return std::filesystem::path(here.dli_fname).replace_filename("libabele_mpi.so");
}

}  // namespace

int launchedRanks() {
  const char* wanted = std::getenv("ABELE_MPI");
  if (wanted != nullptr && std::string_view(wanted) == "0") return 1;
  // Open MPI's, MPICH's and srun's. SLURM_NTASKS would not do, since a batch script has it too.
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    const char* count = std::getenv(name);
    if (count != nullptr) return std::max(static_cast<int>(std::strtol(count, nullptr, 10)), 1);
  }
  return 1;
}

std::unique_ptr<Transport> openTransport(std::function<void()> beforeFinish) {
  const int ranks = launchedRanks();
  const std::filesystem::path path = modulePath();
  require(std::filesystem::exists(path),
          "a launcher started {} ranks, but this Abele was built without MPI; install Open MPI "
          "and build Abele from source, or add abele-mpi to the Debian package abele, {}",
          ranks, howToRunAlone);
  // Open MPI's own modules may look for its symbols in the global scope.
  void* const module = ::dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (module == nullptr) fail("cannot load MPI for {} ranks: {}", ranks, ::dlerror());
  const auto open =
      reinterpret_cast<decltype(&abeleOpenTransport)>(::dlsym(module, "abeleOpenTransport"));
  std::unique_ptr<Transport> transport(open(std::move(beforeFinish)));
  require(transport->size() == ranks,
          "a launcher started {} ranks, but MPI sees {}; use the mpirun of the MPI that Abele was "
          "built with, or srun --mpi=pmix, {}",
          ranks, transport->size(), howToRunAlone);
  return transport;
}

}  // namespace abele::ranks
