// The limits that Docker, Kubernetes, systemd and Slurm set, in either version of control groups.
// A group's limit also binds the groups within it.

#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace abele {

/// In bytes. It is infinite if there is none.
double controlGroupMemory();

/// The CPU time that all the processes in a group may use between them.
struct CpuQuota {
  /// The same for each process of this host that is in the group.
  std::uint64_t group;
  /// Rounded up.
  std::int64_t cores;

  bool operator==(const CpuQuota&) const = default;
};

/// Those that bind this process.
const std::vector<CpuQuota>& cpuQuotas();

/// Those two read the system's files once. These read the files of the same names under `root`.
double controlGroupMemory(const std::filesystem::path& root);
std::vector<CpuQuota> cpuQuotas(const std::filesystem::path& root);

}  // namespace abele
