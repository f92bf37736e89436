#include <algorithm>
#include <bit>
#include <cmath>

#include "algorithms/tpc/segments.hpp"
#include "support/sample.hpp"
#include "support/stream.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

class Stages : public WithStream {
 protected:
  Points index() {
    auto const input = stage(stream, sample.hits.clusters());
    return index_points(stream, input, 0, setup.model);
  }

  test::Sample sample;
  tpc::Setup setup{stream,
                   compile(sample.detector, sample.conditions),
                   {},
                   {},
                   {.field = {bend_of(sample.conditions.bz)},
                    .mass2 = square(Settings{}.mass),
                    .least_qpt2 = Medium{}.least_qpt2},
                   0};
};

TEST(RowHit, ItsWordHoldsItsFields) {
  RowHit hit = RowHit::of(77, RowHit::pack(4095, 254, 30, 1));
  EXPECT_EQ(hit.point, 77);
  EXPECT_EQ(
      std::tuple(+hit.row, +hit.sector, +hit.closeness, +hit.was_taken, +hit.run, +hit.is_lost),
      std::tuple(4095, 254, 30, 1, 0, 0));
  hit.run = 9;
  auto const [row, run, sector, closeness] = RowHit::unpack(hit.word());
  EXPECT_EQ(std::tuple(row, run, sector, closeness), std::tuple(4095, 9, 254, 30));
  int const before = hit.word();
  hit.is_lost = 1;
  EXPECT_EQ(hit.word(), before | RowHit::lost_bit);
}

TEST_F(Stages, AClusterBecomesAPointInItsSectorsFrame) {
  // Row 0 has 66 pads of 0.416 cm, and the drift is 0.516 cm a bin.
  sample.hits = {};
  sample.hits.offsets = {0, 2};
  sample.hits.sector = {2, 20};
  sample.hits.row = {0, 0};
  sample.hits.pad = {42.5F, 42.5F};
  sample.hits.time = {100, 200};
  Points const points = index();
  EXPECT_EQ(fetch(points.source), (std::vector<std::uint32_t>{1, 0}));
  auto const y = fetch(points.buffers.y);
  auto const z = fetch(points.buffers.z);
  EXPECT_NEAR(y[0], -4.16, 1e-5);
  EXPECT_NEAR(z[0], -146.8, 1e-4);
  EXPECT_NEAR(y[1], 4.16, 1e-5);
  EXPECT_NEAR(z[1], 198.4, 1e-4);
}

TEST_F(Stages, TheGridHoldsEachHitOnceInItsLineSortedByZ) {
  sample.add({.dn_deta = 100});
  Points const points = index();
  auto const z = fetch(points.buffers.z);
  auto source = fetch(points.source);
  auto const offsets = fetch(points.grid.offsets);
  ASSERT_GT(points.grid.view.bins, 1);
  for (int line = 0; line < setup.model.lines_per_event(); ++line) {
    int const first = line * points.grid.view.bins;
    Range const range{offsets[first], offsets[first + points.grid.view.bins]};
    ASSERT_TRUE(std::is_sorted(z.begin() + range.begin, z.begin() + range.end));
    for (int i = range.begin; i < range.end; ++i) {
      ASSERT_EQ(sample.hits.sector[source[i]] % 18 * 152 + sample.hits.row[source[i]], line);
    }
  }
  std::ranges::sort(source);
  EXPECT_EQ(std::unique(source.begin(), source.end()) - source.begin(),
            std::ssize(sample.hits.row));
}

TEST_F(Stages, TheOccupancyMapGivesHitsPerSquareCentimetre) {
  // A hit every 2 cm along z, in each row of sector 3 on the positive side.
  for (std::uint16_t row = 0; row < 152; ++row) {
    for (int step = 0; step < 125; ++step) {
      sample.hits.sector.push_back(3);
      sample.hits.row.push_back(row);
      sample.hits.pad.push_back(30);
      sample.hits.time.push_back(to_float(2 * step + 1) / 0.516F);
    }
  }
  sample.hits.offsets.push_back(sample.hits.row.size());
  OccupancyMap const map = map_occupancy(stream, index(), setup.model);
  auto const density = fetch(map.density);
  auto const inner_band = [&](int volume, int slab) {
    return density[volume * Occupancy::bands * map.view.slabs + slab - map.view.first_slab];
  };
  double const width = 2 * 96 * std::tan(pi / 18);
  EXPECT_NEAR(inner_band(3, 1), 0.5 / width, 0.02 / width);
  EXPECT_EQ(inner_band(3, -3), 0);
  EXPECT_EQ(inner_band(4, 1), 0);
}

TEST_F(Stages, ATrackGivesOneSeedThatIsFollowedThroughAllRowsAndTakesItsHits) {
  sample.add_event({{.pt = 5, .eta = 0.4, .phi = 0.18}});
  Points points = index();
  auto const occupancy = map_occupancy(stream, points, setup.model);
  Pass const& pass = setup.passes.front();
  auto const seeds = find_seeds(stream, points, pass, setup.model);
  ASSERT_EQ(seeds.size(), 1U);
  EXPECT_NEAR(fetch(seeds)[0].slope_z, std::sinh(0.4), 0.05);

  auto candidates = follow(stream, seeds, points, occupancy.view, pass.cuts, setup.model);
  EXPECT_GE(fetch(candidates.heads)[0].count, 150);
  Selected selected{.claims = {stream, static_cast<std::size_t>(points.count)}};
  select_segments(stream, candidates, pass.cuts, setup.model, points, selected);
  EXPECT_EQ(selected.count, 1);
  EXPECT_EQ(find_seeds(stream, points, setup.passes.back(), setup.model).size(), 0U);
}

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND::tpc
