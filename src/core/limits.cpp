#include "core/limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>

#include "core/control_groups.hpp"
#include "core/error.hpp"

namespace abele {
namespace {

constexpr double mebibyte = 1 << 20;

struct Limit {
  double bytes;
  std::string_view source;
};

double resourceLimit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return static_cast<double>(limit.rlim_cur);
}

Limit lowestLimit() {
  const auto physical = static_cast<double>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  return std::ranges::min({Limit{physical, "this machine's memory"},
                           {controlGroupMemory(), "the memory limit of the control group"},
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

void requireRoomToGrow(std::string_view what) {
  thread_local unsigned parts = 0;
  if (++parts % 1024 == 0) requireMemory(2 * mebibyte, what);
}

}  // namespace abele
