// Kernels read a pinned frame where it lies. A CPU with several streams takes the same way.
#include <algorithm>
#include <numeric>
#include <set>

#include "core/tables/column_memory.hpp"
#include "core/tables/gather.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

class PinnedFrame : public OnBackend {
 protected:
  static constexpr std::size_t limit = 5'000'000;

  /// Gives the rows of the frame another order.
  void reorder(auto const& arrange) {
    std::vector<std::uint32_t> order(frame.hits.size());
    std::iota(order.begin(), order.end(), 0);
    arrange(order);
    Workers workers(1);
    gather_rows(workers, HitTable(frame.hits).view(), order, static_cast<Clusters&>(frame.hits));
  }

  void sort_as_read_out() {
    reorder([&h = frame.hits](auto& order) {
      std::ranges::sort(order, {},
                        [&](auto i) { return std::tuple(h.sector[i], h.row[i], h.time[i]); });
    });
  }

  /// Returns the tracks, having checked that they are the same with pinning and without.
  Tracks both_ways(Execution how, Settings const& settings = {}) {
    how.policies.streams = 1;
    Tracks const expected = frame.reconstruct(how, settings);
    // Only large columns are pinned.
    for_each_column([](ColumnInfo, auto& column) { column.reserve(1U << 20U); },
                    static_cast<Clusters&>(frame.hits));
    how.policies.streams = 2;
    how.pin_columns = true;
    Reconstructor reconstructor(frame.detector, frame.conditions, settings, how);
    Tracks tracks;
    for (int call = 0; call < 2; ++call) {
      reconstructor.reconstruct(frame.hits.clusters(), tracks);
      EXPECT_TRUE(tracks == expected) << "call " << call;
    }
    EXPECT_TRUE(is_in_pinned_column(frame.hits.row.data()));
    EXPECT_GT(tracks.size(), 500U);
    return tracks;
  }

  Sample frame = Sample({.bz = 0.5F, .readout = Readout::continuous})
                     .add({.dn_deta = 10, .per_event = 30, .spacing = 200});
};

TEST_P(PinnedFrame, GivesTheSameTracksWholeAndInSlicesForAnyOrderOfRows) {
  Execution alone = execution();
  alone.policies.batch_hits = 1000;
  sort_as_read_out();
  frame.hits.row[700] = 999;
  std::size_t const whole = both_ways(alone).size();
  Tracks const sliced = both_ways(limited(limit));
  EXPECT_GE(sliced.cut_times.size(), 2U);
  EXPECT_EQ(sliced.rejected_hits.front(), 1U);

  reorder([](auto& order) { std::ranges::shuffle(order, Random(1)); });
  EXPECT_EQ(both_ways(alone).size(), whole);
  EXPECT_EQ(both_ways(limited(limit)).pt, sliced.pt);
}

TEST_P(PinnedFrame, NeedsNoChargesOrFlagsInSlices) {
  frame.hits.q_max.clear();
  frame.hits.q_tot.clear();
  frame.hits.flags.clear();
  EXPECT_GE(both_ways(limited(limit)).cut_times.size(), 2U);
}

TEST_P(PinnedFrame, HasTheChargesOfASliceInTimeToIdentifyItsTracks) {
  frame.detector.tpc.mip_dedx = 50;
  Tracks const tracks = both_ways(limited(limit), {.identify = true});
  EXPECT_GE(tracks.cut_times.size(), 2U);
  EXPECT_GT(std::set(tracks.mass.begin(), tracks.mass.end()).size(), 1U);
}

SAGITTA_ON_EVERY_BACKEND(PinnedFrame);

}  // namespace
}  // namespace sagitta::test
