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

/// The values of all the ranks on this host, one rank's after another's.
template <class Value>
std::vector<Value> gatherOnHost(Job& job, const std::string& host, const std::vector<Value>& own) {
  const std::string name = host + '\n';
  const std::string bytes(reinterpret_cast<const char*>(own.data()), own.size() * sizeof(Value));
  std::vector<Value> values;
  for (const std::string& other : job.gather("starting", name + bytes)) {
    if (!other.starts_with(name)) continue;
    for (std::size_t at = name.size(); at < other.size(); at += sizeof(Value)) {
      std::memcpy(&values.emplace_back(), &other[at], sizeof(Value));
    }
  }
  return values;
}

}  // namespace

int withinQuotas(int cores, const std::vector<CpuQuota>& own, const std::vector<CpuQuota>& onHost) {
  std::int64_t allowed = cores;
  for (const CpuQuota& quota : own) {
    allowed = std::min(allowed, quota.cores / std::ranges::count(onHost, quota));
  }
  return std::max(static_cast<int>(allowed), 1);
}

int usableCores() { return withinQuotas(countOf(coresOf(0)), cpuQuotas(), cpuQuotas()); }

int ownCores() { return share > 0 ? share.load() : usableCores(); }

void divideCores(Job& job, const std::string& host) {
  const cpu_set_t own = coresOf(0);
  std::vector<int> users(CPU_SETSIZE);
  for (const cpu_set_t& cores : gatherOnHost(job, host, std::vector{own})) {
    for (int core = 0; core < CPU_SETSIZE; ++core) users[core] += CPU_ISSET(core, &cores) ? 1 : 0;
  }
  double cores = 1e-6;  // Three thirds must make one.
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &own)) cores += 1.0 / users[core];
  }
  share = withinQuotas(static_cast<int>(cores), cpuQuotas(), gatherOnHost(job, host, cpuQuotas()));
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
