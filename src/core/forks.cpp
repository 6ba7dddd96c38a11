#include "core/forks.hpp"

#include <pthread.h>

namespace abele {
namespace {

std::mutex forking;
const int forkHandlers =
    pthread_atfork([] { forking.lock(); }, [] { forking.unlock(); }, [] { forking.unlock(); });

}  // namespace

std::unique_lock<std::mutex> holdOffForks() { return std::unique_lock(forking); }

}  // namespace abele
