#pragma once

#include <string>

namespace abele::ranks {

class Job;

/// The cores that this process may run on.
int usableCores();

/// The same, but once the job has started, a core that n ranks may run on counts as 1/n.
int ownCores();

/// All ranks call it as the job starts.
void divideCores(Job& job, const std::string& host);

}  // namespace abele::ranks
