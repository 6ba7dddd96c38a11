#include "core/control_groups.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>

namespace abele {
namespace {

using std::filesystem::path;

/// The folders of the process's groups and of those above them. A container sees its own group as
/// the topmost, so the others may not exist.
std::vector<path> groupFolders(const path& root, const std::string& controller) {
  std::vector<path> folders;
  std::ifstream list(root / "proc/self/cgroup");
  // A line is "0::/group" in version 2, and such as "4:cpu,cpuacct:/group" in version 1.
  for (std::string number, names, place; std::getline(list, number, ':') &&
                                         std::getline(list, names, ':') &&
                                         std::getline(list, place);) {
    if (!names.empty() && ("," + names + ",").find("," + controller + ",") == names.npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / (names.empty() ? "" : controller));
    for (const path& group : path(place).relative_path()) folders.push_back(folders.back() / group);
  }
  return folders;
}

}  // namespace

double controlGroupMemory() {
  static const double bytes = controlGroupMemory("/");
  return bytes;
}

const std::vector<CpuQuota>& cpuQuotas() {
  static const std::vector<CpuQuota> quotas = cpuQuotas("/");
  return quotas;
}

// A group without a limit says "max" or -1, or has no file.

double controlGroupMemory(const path& root) {
  double lowest = std::numeric_limits<double>::infinity();
  for (const path& folder : groupFolders(root, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      double bytes = 0;
      if (std::ifstream(folder / file) >> bytes) lowest = std::min(lowest, bytes);
    }
  }
  return lowest;
}

std::vector<CpuQuota> cpuQuotas(const path& root) {
  std::vector<CpuQuota> quotas;
  for (const path& folder : groupFolders(root, "cpu")) {
    std::int64_t time = 0;
    std::int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> time >> period;
    std::ifstream(folder / "cpu.cfs_quota_us") >> time;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
    struct stat status{};
    if (time > 0 && period > 0 && ::stat(folder.c_str(), &status) == 0) {
      quotas.push_back({status.st_ino, (time - 1) / period + 1});
    }
  }
  return quotas;
}

}  // namespace abele
