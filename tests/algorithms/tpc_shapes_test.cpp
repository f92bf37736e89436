// TPCs that are not two rings of flat sectors: the examples with arcs, one side and rectangles.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/geometry/geometry.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/io/config.hpp"
#include "support/raw.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

struct Shape {
  char const* name;
  float bz;
  double dn_deta;  ///< For about 250 primaries that count, in four collisions.
};
constexpr std::array shapes{Shape{"round", 1.4F, 45}, Shape{"one-sided", 0.5F, 45},
                            Shape{"box", 0.5F, 170}};

Detector example(std::string const& name) {
  return load_detector(SAGITTA_EXAMPLES "/detectors/" + name + "-tpc.toml");
}

class TpcShapes : public OnBackend {
 protected:
  static void expect_quality(TruthScore const& score, double widest_pull = 1.25) {
    EXPECT_GT(score.primary().efficiency.count(), 150U);
    EXPECT_GE(score.primary().efficiency.value(), 0.98);
    EXPECT_LE(score.primary().clone_rate.value(), 0.02);
    EXPECT_GE(score.primary().completeness.value(), 0.97);
    EXPECT_GE(score.primary().right_charge.value(), 0.99);
    EXPECT_LE(score.fake_rate.value(), 0.02);
    // In continuous readout z0 has no pull.
    for (std::vector<double> const& pulls : score.perigee_pulls) {
      EXPECT_GT(central_width(pulls).value_or(1), 0.75);
      EXPECT_LT(central_width(pulls).value_or(1), widest_pull);
      EXPECT_NEAR(median(pulls).value_or(0), 0, 0.3);
    }
  }
};

TEST_P(TpcShapes, SpacePointsNeedNotStateTheirRows) {
  for (Shape const& shape : shapes) {
    SCOPED_TRACE(shape.name);
    Sample sample(example(shape.name), {.bz = shape.bz});
    sample.add({.dn_deta = shape.dn_deta}, 4, {.as_points = true});
    Sample bare = sample;
    bare.hits.row.clear();
    Tracks const tracks = bare.reconstruct(execution());
    expect_quality(sample.score(tracks));
    EXPECT_EQ(std::ranges::max(tracks.rejected_hits), 0U);
  }
}

TEST_P(TpcShapes, AContinuousFrameIsTrackedAndRefitted) {
  for (Shape const& shape : shapes) {
    SCOPED_TRACE(shape.name);
    Sample sample(example(shape.name), {.bz = -shape.bz, .readout = Readout::continuous});
    sample.add({.dn_deta = shape.dn_deta, .per_event = 4});
    Reconstructor reconstructor(sample.detector, sample.conditions, {}, execution());
    Tracks const tracks = sample.reconstruct(execution());
    expect_quality(sample.score(tracks));
    Tracks const refitted = reconstructor.refit(sample.hits.clusters(), {}, tracks);
    expect_quality(sample.score(refitted));
  }
}

TEST_P(TpcShapes, DigitsAreClusteredAndTracked) {
  for (Shape const& shape : shapes) {
    SCOPED_TRACE(shape.name);
    Sample sample(example(shape.name), {.bz = shape.bz});
    sample.add({.dn_deta = shape.dn_deta}, 4, {.merge_distance = 0, .for_digits = true});
    RawResult found;
    Reconstructor(sample.detector, sample.conditions, {}, execution())
        .reconstruct(digitised(sample).view(), found);
    TruthScore score(sample.detector);
    score.add(sample.hits, sample.truth, found.clusters, found.tracks);
    // The cluster finder adds errors that the examples' files do not state.
    expect_quality(score, 1.6);
  }
}

TEST_P(TpcShapes, CompressionGivesBackEveryCluster) {
  auto const places = [](Clusters const& c) {
    std::vector<std::array<long, 4>> all;
    all.reserve(c.size());
    for (std::size_t i = 0; i < c.size(); ++i) {
      all.push_back({c.sector[i], c.row[i], std::lround(std::floor(64. * c.pad[i] + 0.5)),
                     std::lround(std::floor(64. * c.time[i] + 0.5))});
    }
    std::ranges::sort(all);
    return all;
  };
  for (Shape const& shape : shapes) {
    SCOPED_TRACE(shape.name);
    Sample sample(example(shape.name), {.bz = shape.bz});
    sample.add({.dn_deta = shape.dn_deta});
    Packed packed;
    Reconstructor(sample.detector, sample.conditions, {}, execution())
        .compress(sample.hits.clusters(), packed);
    Clusters restored;
    Unpacker(execution()).decompress(packed.bytes, restored);
    EXPECT_TRUE(places(restored) == places(sample.hits));
  }
}

TEST_P(TpcShapes, OneSideTellsTheTimeFromTheBeamLine) {
  for (float const side : {1.F, -1.F}) {
    Detector detector = example("one-sided");
    detector.tpc.sides = side > 0 ? DriftSides::positive : DriftSides::negative;
    detector.tpc.cathode_z = -110 * side;
    Sample sample(detector, {.bz = 0.5F, .readout = Readout::continuous, .beam_z = 20});
    sample.add_event({{.eta = -0.6, .phi = 0.1, .vz = 20, .t0 = 700}});
    Tracks const tracks = sample.reconstruct(execution());
    ASSERT_EQ(tracks.size(), 1U);
    EXPECT_NEAR(tracks.t0[0], 700, 1);
    EXPECT_NEAR(tracks.eta[0], -0.6, 0.01);
    EXPECT_EQ(tracks.flags[0], 0) << "it passes z = 0, where there is no electrode";
  }
}

TEST_P(TpcShapes, ATrackGoesThroughRectanglesThatAreFarFromTheOrigin) {
  Detector detector = example("box");
  // The example, turned by a right angle and moved.
  for (Rectangle& plane : detector.tpc.planes) {
    plane = {-plane.y - 500, plane.x - 300, plane.angle_deg + 90};
  }
  Sample sample(detector, {.bz = 0.5F, .beam_x = -500, .beam_y = -300});
  sample.add_event({{.pt = 2, .phi = std::numbers::pi / 2 + 0.2, .vx = -500, .vy = -300}});
  Tracks const tracks = sample.reconstruct(execution());
  ASSERT_EQ(tracks.size(), 1U);
  EXPECT_GE(tracks.hits(0).size(), 78U);
  EXPECT_NEAR(tracks.pt[0], 2, 0.3);
  EXPECT_NEAR(tracks.d0[0], 0, 0.4);
  EXPECT_EQ(tracks.charge[0], 1);
}

SAGITTA_ON_EVERY_BACKEND(TpcShapes);

TEST(TpcShapeKeys, PlaceAPadAsTheManualSays) {
  auto const place = [](char const* name, int plane, float pad) {
    ChamberTable const table(example(name).tpc);
    Chamber const chamber = table.view();
    LocalPoint const local = chamber.planes[plane].to_local(chamber.rows[0], pad, 100);
    auto const [x, y] = chamber.place(plane, chamber.rows[0], 0, local.y).global();
    return std::vector{x, y, local.z};
  };
  auto const near = [](std::vector<double> const& to) {
    return testing::Pointwise(testing::DoubleNear(1e-4), to);
  };
  // 30 pads of 0.2 cm from the middle of 78, along a radius of 31.4 cm, in the sector at 90°.
  EXPECT_THAT(place("round", 3, 68.5F),
              near({-31.4 * std::sin(6 / 31.4), 31.4 * std::cos(6 / 31.4), 65}));
  EXPECT_THAT(place("one-sided", 0, 38.5F), near({30, -4, -50}));
  EXPECT_THAT(place("box", 1, 69.5F), near({40.6, 30, 10}));
}

TEST(TpcShapeKeys, ThatContradictEachOtherAreRefused) {
  std::string const rows = "rows = [{ first = 1, pitch = 1, count = 9, width = 20 }]\n";
  std::string const box = "half_length = 9\nplanes = [{ x = 0, y = 0 }]\n" + rows;
  std::string const ring = "sectors = 6\nfirst_sector_deg = 0\n";
  std::string const plain = "rows = [{ first = 30, pitch = 1, count = 9 }]\n";
  std::vector<std::pair<std::string, char const*>> const cases{
      {box + "sectors = 4", "line 5: sectors cannot stand beside planes"},
      {box + "row_shape = 'arc'", "row_shape must be 'straight'"},
      {box + "row_shape = 'round'", "line 5: row_shape is 'round'"},
      {box + "pad_z = 3", "line 2: half_length cannot stand beside"},
      {box + "dead = [{ sectors = 2 }]", "dead[0].sectors is 2"},
      {box + "[its]\nlayers = [{ radius = 0.5, half_length = 9 }]", "its needs a TPC with sectors"},
      {"half_length = 9\nplanes = []\n" + rows, "the number of planes is 0"},
      {"half_length = 9\nplanes = [{ x = 0, y = 0 }]\n" + plain, "needs width"},
      {"half_length = 9\nplanes = [{ x = 0, y = 0 }, { x = 1, y = 2 }]\n" + rows,
       "planes[1] lies on planes[0]"},
      {ring + rows + "half_length = 9", "has a width"},
      {ring + plain + "pad_z = 9", "cathode_z"},
      {ring + plain + "pad_z = 9\ncathode_z = 9", "pad_z from the cathode is 0"},
      {ring + plain + "pad_z = 9\ncathode_z = 0\ndead = [{ sectors = 6 }]",
       "dead[0].sectors is 6"}};
  for (auto const& one : cases) {
    EXPECT_THAT([&] { parse_detector("kind = 'tpc'\n" + one.first, "file"); },
                throws<ConfigError>(one.second));
  }
}

}  // namespace
}  // namespace sagitta::test
