#include "core/control_groups.hpp"

#include <gmock/gmock.h>

#include <cmath>

#include "support/scratch_folder.hpp"

namespace abele {
namespace {

using testing::ElementsAre;

class ControlGroups : public testing::Test {
 protected:
  void join(std::string_view lines) { write("proc/self/cgroup", lines); }
  void set(const std::string& file, std::string_view text) { write("sys/fs/cgroup/" + file, text); }

  std::vector<std::int64_t> cores() {
    std::vector<std::int64_t> counts;
    for (const CpuQuota& quota : cpuQuotas(root.path())) counts.push_back(quota.cores);
    return counts;
  }

  ScratchFolder root;

 private:
  void write(const std::string& name, std::string_view text) {
    std::filesystem::create_directories(std::filesystem::path(root / name).parent_path());
    root.write(name, text);
  }
};

TEST_F(ControlGroups, SetNoLimitWhereThereAreNone) {
  EXPECT_THAT(cores(), ElementsAre());
  EXPECT_TRUE(std::isinf(controlGroupMemory(root.path())));
}

TEST_F(ControlGroups, Version2BindsThroughParents) {
  join("0::/jobs/a:b/step\n");
  set("jobs/cpu.max", "150000 100000\n");
  set("jobs/memory.max", "4096\n");
  set("jobs/a:b/cpu.max", "max 100000\n");
  set("jobs/a:b/memory.max", "max\n");
  set("jobs/a:b/step/cpu.max", "200000 50000\n");
  set("jobs/a:b/step/memory.max", "8192\n");
  set("jobs/other/cpu.max", "1000 100000\n");
  EXPECT_THAT(cores(), ElementsAre(2, 4));
  EXPECT_EQ(controlGroupMemory(root.path()), 4096);
}

TEST_F(ControlGroups, Version1HasATreeForEachController) {
  join("5:cpuset:/other\n4:cpuacct,cpu:/jobs/a\n3:memory:/b\n1:name=systemd:/other\n0::/\n");
  for (const std::string group : {"", "jobs/", "jobs/a/", "other/"}) {
    set("cpu/" + group + "cpu.cfs_period_us", "100000\n");
    set("cpu/" + group + "cpu.cfs_quota_us", "-1\n");
  }
  set("cpu/jobs/cpu.cfs_quota_us", "300001\n");
  set("cpu/other/cpu.cfs_quota_us", "100000\n");
  set("memory/b/memory.limit_in_bytes", "4096\n");
  EXPECT_THAT(cores(), ElementsAre(4));
  EXPECT_EQ(controlGroupMemory(root.path()), 4096);
}

TEST_F(ControlGroups, AContainerSeesItsOwnAtTheTop) {
  join("2:cpu,cpuacct:/docker/0123\n");
  set("cpu/cpu.cfs_quota_us", "10000\n");
  set("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_THAT(cores(), ElementsAre(1));
}

TEST_F(ControlGroups, AQuotaNamesItsGroup) {
  for (const std::string group : {"", "a/", "b/"}) set(group + "cpu.max", "200000 100000\n");
  join("0::/a\n");
  const std::vector<CpuQuota> first = cpuQuotas(root.path());
  join("0::/b\n");
  EXPECT_THAT(cpuQuotas(root.path()), ElementsAre(first.at(0), testing::Ne(first.at(1))));
}

}  // namespace
}  // namespace abele
