#include "core/support/arena.hpp"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>
#include <cstdlib>

namespace sagitta {
namespace {

constexpr Arena::Source heap{std::malloc, std::free};

TEST(Arena, NeverHandsOutMemoryThatIsInUse) {
  EXPECT_TRUE(rc::check([](std::vector<std::pair<std::uint16_t, std::uint8_t>> const& steps) {
    Arena arena(heap);
    {
      std::vector<Allocation<std::size_t>> slots(8);
      for (auto const& [size, choice] : steps) {
        std::size_t const slot = choice % slots.size();
        slots[slot] = Allocation<std::size_t>(arena, size % 3000);
        std::fill_n(slots[slot].data(), slots[slot].size(), slot);
        for (std::size_t i = 0; i < slots.size(); ++i) {
          RC_ASSERT(std::count(slots[i].data(), slots[i].data() + slots[i].size(), i) ==
                    slots[i].count());
        }
      }
    }
    RC_ASSERT(arena.bytes_in_use() == 0U);
  }));
}

TEST(Arena, JoinsFreedPiecesAndAllocatesOnce) {
  constexpr std::size_t all = 3 * (1024 + Arena::guard_bytes);
  Arena arena(heap);
  for (int event = 0; event < 3; ++event) {
    arena.reserve(all);
    {
      Allocation<char> first(arena, 1024);
      Allocation<char> const middle(arena, 1024);
      Allocation<char> last(arena, 1024);
      first = {};
      last = {};
    }
    Allocation<char> const whole(arena, 3072);
  }
  EXPECT_EQ(arena.peak_allocated(), all);
  EXPECT_EQ(arena.peak_in_use(), 3072U);
}

TEST(Arena, ReleasesOnlyBlocksThatAreIdle) {
  static int blocks = 0;
  Arena arena({[](std::size_t bytes) { return ++blocks, std::malloc(bytes); },
               [](void* block) { --blocks, std::free(block); }});
  Allocation<char> held(arena, 1024);
  arena.reserve(std::size_t{64} << 20U);
  ASSERT_EQ(blocks, 2);
  arena.release_idle();
  EXPECT_EQ(blocks, 1);
  held = {};
  arena.release_idle();
  EXPECT_EQ(blocks, 0);
}

TEST(Arena, RefusesToPassItsLimit) {
  Arena arena(heap);
  arena.set_limit(2048);
  Allocation<char> const held(arena, 1024);
  EXPECT_THROW(Allocation<char>(arena, 1025), OverLimit);
  EXPECT_EQ(Allocation<char>(arena, 1024).size(), 1024U);
}

// The build says whether it is sanitized, so that this does not rest on what it tests.
#ifdef SAGITTA_SANITIZED
void write_at(char volatile* start, std::ptrdiff_t index) { start[index] = 1; }

TEST(ArenaDeathTest, TheSanitizerSeesAnOverrunIntoTheNextBuffer) {
  for (std::size_t const size : {std::size_t{100}, Arena::alignment}) {
    Arena arena(heap);
    arena.reserve(4096);
    Allocation<char> const first(arena, size);
    Allocation<char> const next(arena, size);
    write_at(first.data(), first.count() - 1);
    EXPECT_DEATH(write_at(first.data(), first.count()), "use-after-poison");
    EXPECT_DEATH(write_at(next.data(), -1), "use-after-poison");
  }
}

TEST(ArenaDeathTest, TheSanitizerSeesTheUseOfABufferThatWasGivenBack) {
  Arena arena(heap);
  char* const stale = Allocation<char>(arena, 100).data();
  EXPECT_DEATH(write_at(stale, 0), "use-after-poison");
}
#endif

}  // namespace
}  // namespace sagitta
