#pragma once

#include <string>
#include <vector>

#include "core/control_groups.hpp"

namespace abele::ranks {

class Job;

/// The cores that this process may run on, or as many as its CPU quotas allow if that is fewer.
int usableCores();

/// The same, but once the job has started, a core that n ranks may run on counts as 1/n, and so
/// does a core of a quota that n ranks share.
int ownCores();

/// How many of `cores` a rank's `own` quotas leave it. `onHost` holds those of all the ranks there.
int withinQuotas(int cores, const std::vector<CpuQuota>& own, const std::vector<CpuQuota>& onHost);

/// All ranks call it as the job starts.
void divideCores(Job& job, const std::string& host);

}  // namespace abele::ranks
