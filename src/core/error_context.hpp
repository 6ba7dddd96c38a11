#pragma once

#include "core/error.hpp"
#include "core/limits.hpp"

namespace abele {

/// Runs `work`. If it reports a user's mistake, puts `place()` before the message.
template <class Place, class Work>
decltype(auto) withContext(const Place& place, const Work& work) {
  try {
    return work();
  } catch (const InternalError& error) {
    fail<InternalError>("{}: {}", place(), error.what());
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>("{}: {}", place(), error.what());
  } catch (const Error& error) {
    fail("{}: {}", place(), error.what());
  }
}

}  // namespace abele
