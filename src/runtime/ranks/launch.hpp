// What a launcher such as mpirun or srun has made of this process.

#pragma once

#include <functional>
#include <memory>

#include "runtime/ranks/transport.hpp"

namespace abele::ranks {

/// How many ranks the launcher started, going by the environment. Without one, 1.
int launchedRanks();

/// Loads MPI and starts it.
std::unique_ptr<Transport> openTransport(std::function<void()> beforeFinish);

}  // namespace abele::ranks
