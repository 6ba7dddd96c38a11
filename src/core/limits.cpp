#include "core/limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>

#include "core/error.hpp"

namespace abele {
namespace {

constexpr double mebibyte = 1 << 20;

struct Limit {
  double bytes;
  std::string_view source;
};

/// The lowest in a group and in those above it. One without a limit says "max", or has no file.
double lowestUpFrom(std::filesystem::path group, const char* root, const char* file) {
  double lowest = std::numeric_limits<double>::infinity();
  for (;; group = group.parent_path()) {
    double bytes = 0;
    if (std::ifstream(root / group / file) >> bytes) lowest = std::min(lowest, bytes);
    if (group.empty()) return lowest;
  }
}

/// A line is "0::/group" in version 2 of control groups, and "4:memory:/group" in version 1.
double controlGroupBytes() {
  double lowest = std::numeric_limits<double>::infinity();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const auto group = std::filesystem::path(line.substr(line.find(":/") + 1)).relative_path();
    if (line.starts_with("0::/")) {
      lowest = std::min(lowest, lowestUpFrom(group, "/sys/fs/cgroup", "memory.max"));
    } else if (line.find(":memory:/") != std::string::npos) {
      lowest =
          std::min(lowest, lowestUpFrom(group, "/sys/fs/cgroup/memory", "memory.limit_in_bytes"));
    }
  }
  return lowest;
}

double resourceLimit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return static_cast<double>(limit.rlim_cur);
}

Limit lowestLimit() {
  static const auto physical =
      static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  static const double group = controlGroupBytes();
  return std::ranges::min({Limit{physical, "this machine's memory"},
                           {group, "the memory limit of the control group"},
                           {resourceLimit(RLIMIT_AS), "the limit on memory (ulimit -v)"},
                           {resourceLimit(RLIMIT_RSS), "the limit on memory (ulimit -m)"}},
                          {}, &Limit::bytes);
}

std::string readable(double bytes) {
  std::string_view units = "MGTPE";
  for (bytes /= mebibyte; bytes >= 1024 && units.size() > 1; units.remove_prefix(1)) bytes /= 1024;
  return fmt::format("{:.4g}{}", bytes, units.front());
}

}  // namespace

void requireRank(std::int64_t rank) {
  require(rank <= mostAxes, "a tensor would have {} axes, and the limit is {}", rank, mostAxes);
}

void requireTensorShape(const Shape& shape) {
  requireRank(std::ssize(shape));
  double elements = 1;
  for (const std::int64_t dimension : shape) {
    require(dimension >= 0, "shape {} has a negative dimension", shape);
    elements *= static_cast<double>(std::max<std::int64_t>(dimension, 1));
  }
  require(elements <= mostElements, "shape {} has too many elements: the limit is {}", shape,
          mostElements);
}

std::int64_t heldMemory() {
  std::int64_t mapped = 0;
  std::int64_t resident = 0;
  std::int64_t shared = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> shared;
  return (resident - shared) * ::sysconf(_SC_PAGESIZE);
}

void requireMemory(double bytes, std::string_view what) {
  if (bytes < mebibyte) return;
  const Limit limit = lowestLimit();
  const auto held = static_cast<double>(heldMemory());
  if (held + bytes <= limit.bytes) return;
  fail<OutOfMemory>("{} takes {}, but {} is {}, and {} are in use", what, readable(bytes),
                    limit.source, readable(limit.bytes), readable(held));
}

}  // namespace abele
