#pragma once

#include <cstddef>
#include <memory>

namespace abele {

inline constexpr std::size_t hugePageBytes = std::size_t{2} << 20;

/// Zeros from the system, which take no memory until they are written and go back to it when they
/// are freed. They lie in huge pages if it grants those: kernels then miss the TLB less often.
std::shared_ptr<void> mapZeros(std::size_t bytes);

}  // namespace abele
