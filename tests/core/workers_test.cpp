#include "core/support/workers.hpp"

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>

namespace sagitta {
namespace {

TEST(Workers, DoEachItemOnceInJobAfterJob) {
  Workers workers(4);
  for (std::size_t count = 0; count < 300; ++count) {
    std::vector<int> done(count, 0);
    workers.for_each(count, [&](std::size_t item) { ++done[item]; });
    ASSERT_EQ(done, std::vector<int>(count, 1));
  }
}

TEST(Workers, ThrowWhatTheLowestItemThrew) {
  Workers workers(4);
  auto const fail_from_40 = [](std::size_t item) {
    if (item >= 40) {
      throw std::runtime_error(std::to_string(item));
    }
  };
  for (int round = 0; round < 50; ++round) {
    EXPECT_THAT([&] { workers.for_each(1000, fail_from_40); },
                testing::ThrowsMessage<std::runtime_error>("40"));
  }
}

}  // namespace
}  // namespace sagitta
