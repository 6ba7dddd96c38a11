#include "runtime/ranks/cores.hpp"

#include <gtest/gtest.h>

namespace abele::ranks {
namespace {

TEST(Cores, TheLowestOfTheMachineAndTheQuotasCounts) {
  const std::vector<CpuQuota> quotas{{1, 6}, {2, 3}, {3, 9}};
  EXPECT_EQ(withinQuotas(64, quotas, quotas), 3);
  EXPECT_EQ(withinQuotas(2, quotas, quotas), 2);
  EXPECT_EQ(withinQuotas(64, {}, quotas), 64);
}

TEST(Cores, RanksDivideOnlyTheQuotasThatTheyShare) {
  const CpuQuota job{1, 8};
  const CpuQuota task{2, 6};
  const CpuQuota otherTask{3, 6};
  EXPECT_EQ(withinQuotas(64, {task}, {task, otherTask}), 6);
  EXPECT_EQ(withinQuotas(64, {job, task}, {job, task, job, otherTask}), 4);
  EXPECT_EQ(withinQuotas(64, {job}, std::vector(3, job)), 2);
  EXPECT_EQ(withinQuotas(64, {job}, std::vector(9, job)), 1);
}

}  // namespace
}  // namespace abele::ranks
