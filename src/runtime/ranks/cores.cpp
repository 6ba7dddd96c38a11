#include "runtime/ranks/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "core/log.hpp"
#include "runtime/ranks/job.hpp"

namespace abele::ranks {
namespace {

std::atomic<int> share = 0;

/// None if the system does not say.
cpu_set_t coresOf(pid_t process) {
  cpu_set_t cores{};
  sched_getaffinity(process, sizeof cores, &cores);
  return cores;
}

int countOf(const cpu_set_t& cores) { return std::max(CPU_COUNT(&cores), 1); }

}  // namespace

int usableCores() { return countOf(coresOf(0)); }

int ownCores() { return share > 0 ? share.load() : usableCores(); }

void divideCores(Job& job, const std::string& host) {
  const cpu_set_t own = coresOf(0);
  const std::string place = std::string(reinterpret_cast<const char*>(&own), sizeof own) + host;
  std::vector<int> users(CPU_SETSIZE);
  for (const std::string& other : job.gather("starting", place)) {
    cpu_set_t cores;
    std::memcpy(&cores, other.data(), sizeof cores);
    if (other.substr(sizeof cores) != host) continue;
    for (int core = 0; core < CPU_SETSIZE; ++core) users[core] += CPU_ISSET(core, &cores) ? 1 : 0;
  }
  double cores = 1e-6;  // Three thirds must make one.
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &own)) cores += 1.0 / users[core];
  }
  share = std::max(static_cast<int>(cores), 1);
  logAt(LogLevel::Debug, "rank {} has {} core(s) of {}", job.rank(), share.load(), host);

  // Unless it is told otherwise, mpirun binds each of two ranks to one core.
  const auto used = CPU_SETSIZE - std::ranges::count(users, 0);
  const int launchers = countOf(coresOf(::getppid()));
  const bool byDefault = job.size() == 2 && std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr &&
                         std::getenv("OMP_NUM_THREADS") == nullptr && countOf(own) <= 2;
  if (byDefault && job.rank() == 0 && used < launchers) {
    logAt(LogLevel::Warning,
          "mpirun has bound the ranks on {} to {} of its {} cores; give it --bind-to none", host,
          used, launchers);
  }
}

}  // namespace abele::ranks
