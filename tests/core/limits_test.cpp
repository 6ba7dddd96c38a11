#include "core/limits.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cstring>
#include <string>

#include "abele/array.hpp"

namespace abele {
namespace {

std::string refusalOf(const Shape& shape) {
  try {
    const Array array(DataType::UINT8, shape);
    return "none";
  } catch (const OutOfMemory& error) {
    return error.what();
  }
}

TEST(Limits, AnArrayPastTheMachineIsRefusedWithItsSize) {
  const std::string refusal = refusalOf({1 << 30, 3 << 20});
  EXPECT_TRUE(refusal.starts_with("UINT8 of shape [1073741824, 3145728] takes 3P, but")) << refusal;
}

TEST(Limits, WhatIsHeldCountsAgainstACap) {
  constexpr std::int64_t size = 40 << 20;
  rlimit before{};
  ASSERT_EQ(::getrlimit(RLIMIT_RSS, &before), 0);
  const rlimit cap{static_cast<rlim_t>(heldMemory() + size * 3 / 2), before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_RSS, &cap), 0);

  const Array first(DataType::UINT8, {size});
  EXPECT_EQ(refusalOf({size}), "none");
  std::memset(first.bytes(), 1, size);
  EXPECT_NE(refusalOf({size}).find("takes 40M, but the limit on memory (ulimit -m)"),
            std::string::npos);
  ::setrlimit(RLIMIT_RSS, &before);
}

}  // namespace
}  // namespace abele
