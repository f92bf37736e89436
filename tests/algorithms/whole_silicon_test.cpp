// Detectors of pixels and strips, and the filter that follows seeds through them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/support/text.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

constexpr Response exact{.missing = 0, .outliers = 0, .noise = 0, .overlaps = 0};
constexpr Response usual{.missing = 0.01, .noise = 0.1};

Sample trackml(std::string const& keys = "") {
  return {parse_detector("base = 'trackml'\n" + keys, "own"), {.bz = 2}};
}

/// Three barrels and disks of pixels, and then pairs of strips that are 8 cm long.
Detector stereo_strips() {
  std::string layers;
  for (double const radius : {3.5, 7.0, 12.0}) {
    layers += text("{ radius = ", radius, ", half_length = 60 },");
  }
  for (int const side : {-1, 1}) {
    std::string const strip = text("sigma_u = 0.002, strip_length = 8, stereo_deg = ", 1.5 * side);
    for (double const radius : {28.0, 42.0, 60.0}) {
      layers += text("{ radius = ", radius + 0.1 * side, ", half_length = 70, ", strip, " },");
    }
    for (double const z : {85.0, 110.0, 140.0}) {
      layers +=
          text("{ z = ", z + 0.1 * side, ", inner_radius = 20, outer_radius = 65, ", strip, " },");
    }
  }
  return parse_detector(text("kind = 'silicon'\nthickness = 0.01\nlayers = [", layers, "]"), "own");
}

/// A solenoid's field with a part across the axis, as from a coil that is tilted.
FieldMap tilted_field(Detector const& detector) {
  Extent const extent = detector.extent();
  Axis const across{-extent.radius, extent.radius, 9};
  FieldMap map{.z = {extent.low_z, extent.high_z, 13}, .x = across, .y = across};
  for (int node = 0; node < 9 * 9 * 13; ++node) {
    int const slab = node / (9 * 13);
    int const column = node / 13 % 9;
    float const x = static_cast<float>(slab - 4) / 4;
    float const y = static_cast<float>(column - 4) / 4;
    float const z = static_cast<float>(node % 13 - 6) / 6;
    map.bx.push_back(0.15F + 0.1F * x * z);
    map.by.push_back(-0.1F + 0.1F * y * z);
    map.bz.push_back(2 - 0.3F * z * z + 0.1F * x);
  }
  return map;
}

void expect_true_errors(TruthScore const& score) {
  for (auto const& pulls : score.perigee_pulls) {
    EXPECT_NEAR(central_width(pulls).value_or(0), 1, 0.2);
    EXPECT_NEAR(median(pulls).value_or(1), 0, 0.25);
  }
}

using WholeSilicon = OnBackend;

TEST_P(WholeSilicon, SoftAndDisplacedTracksAreFoundOnceInAFieldThatFalls) {
  Sample sample = trackml();
  sample.conditions.field = solenoid_field(sample.detector, 2, 0.4);
  sample.add({.per_event = 20}, 4, usual);
  Tracks const tracks = sample.reconstruct(execution(), {.min_pt = 0.15F, .displaced = true});
  TruthScore const score = sample.score(tracks);
  EXPECT_EQ(not_positive(tracks), 0);
  EXPECT_GE(score.primary().efficiency.value(), 0.99);
  EXPECT_GE(score.primary().completeness.value(), 0.98);
  EXPECT_GE(score.soft().efficiency.value(), 0.98);
  EXPECT_LE(score.soft().clone_rate.value(), 0.02);
  EXPECT_GE(score.displaced().efficiency.value(), 0.85);
  EXPECT_LE(score.fake_rate.value(), 0.01);
  EXPECT_LE(score.soft_fake_rate.value(), 0.02);
  expect_true_errors(score);

  TruthScore const prompt = sample.score(sample.reconstruct(execution()));
  EXPECT_GE(prompt.primary().efficiency.value(), 0.99);
  EXPECT_LE(prompt.displaced().efficiency.value(), 0.6);
}

TEST_P(WholeSilicon, SoftTracksThatStartFarOutAreFoundInACrowd) {
  Sample sample = trackml();
  std::vector<Particle> particles;
  for (int i = 0; i < 60; ++i) {
    // Each starts beyond the pixels as a track from 5 mm beside the beam would.
    double const phi = 0.1 * i;
    particles.push_back({.pt = 0.3,
                         .eta = 0.01 * (i - 30),
                         .phi = phi - 0.15,
                         .vx = 19 * std::cos(phi),
                         .vy = 19 * std::sin(phi),
                         .primary = false});
  }
  for (int i = 0; i < 2400; ++i) {
    particles.push_back({.pt = 2, .eta = 0.002 * (i - 1200), .phi = std::fmod(2.4 * i, 6.28)});
  }
  sample.add_event(particles, {.missing = 0, .noise = 0.1});
  ASSERT_GT(sample.hits.x.size(), 25000U);
  Tracks const tracks = sample.reconstruct(execution(), {.min_pt = 0.15F, .displaced = true});
  EXPECT_GE(std::ranges::count_if(tracks.pt, [](float pt) { return std::abs(pt - 0.3F) < 0.02F; }),
            50);
}

TEST_P(WholeSilicon, AParticleThatBouncesOffANucleusIsOneTrack) {
  auto const tracks_with = [](double pt_after) {
    Sample sample = trackml();
    sample.add_event({{.pt = 3, .eta = 0.3}}, exact);
    // The first five hits, and those of a particle that leaves the fifth in another direction.
    HitTable const before = sample.hits;
    sample = trackml();
    sample.add_event({{.pt = pt_after,
                       .eta = 0.35,
                       .phi = 0.04,
                       .vx = before.x[4] + 1e-3,
                       .vy = before.y[4],
                       .vz = before.z[4]}},
                     exact);
    HitTable& hits = sample.hits;
    hits.x.insert(hits.x.end(), before.x.begin(), before.x.begin() + 5);
    hits.y.insert(hits.y.end(), before.y.begin(), before.y.begin() + 5);
    hits.z.insert(hits.z.end(), before.z.begin(), before.z.begin() + 5);
    hits.row.insert(hits.row.end(), before.row.begin(), before.row.begin() + 5);
    hits.offsets.back() += 5;
    return sample.reconstruct(execution(), {.displaced = true}).size();
  };
  EXPECT_EQ(tracks_with(2.95), 1U);
  EXPECT_EQ(tracks_with(1.5), 2U);
}

TEST_P(WholeSilicon, StereoStripsOnBarrelsAndDisksAreFoundAndFitted) {
  Sample sample(stereo_strips(), {.bz = 2});
  sample.shoot({{0.9, 10}, {-1, 2}}, 10, 50, exact);
  Tracks const tracks = sample.reconstruct(execution());
  TruthScore const score = sample.score(tracks);
  EXPECT_GE(score.primary().efficiency.value(), 0.99);
  EXPECT_GE(score.primary().completeness.value(), 0.97);
  expect_true_errors(score);
  EXPECT_LE(std::accumulate(tracks.holes.begin(), tracks.holes.end(), 0U), tracks.size() / 10);
  double const chi2 = std::accumulate(tracks.chi2.begin(), tracks.chi2.end(), 0.0);
  EXPECT_NEAR(chi2 / std::accumulate(tracks.ndf.begin(), tracks.ndf.end(), 0.0), 1, 0.2);

  // A column of angles takes the place of the layers'.
  for (std::uint16_t const layer : sample.hits.row) {
    sample.hits.stereo.push_back(sample.detector.silicon.layers[layer].stereo);
  }
  for (Layer& layer : sample.detector.silicon.layers) {
    layer.stereo = 0;
  }
  TruthScore const by_column = sample.score(sample.reconstruct(execution()));
  EXPECT_GE(by_column.primary().completeness.value(), 0.97);
  expect_true_errors(by_column);
}

TEST_P(WholeSilicon, AFieldInThreeDimensionsIsFollowed) {
  for (Detector const& detector : {load_detector("trackml"), load_detector("alice-tpc")}) {
    bool const is_tpc = detector.kind == DetectorKind::tpc;
    Sample sample(detector, {.field = tilted_field(detector)});
    for (auto* const component :
         {&sample.conditions.field.bx, &sample.conditions.field.by, &sample.conditions.field.bz}) {
      std::ranges::for_each(*component, [&](float& b) { b *= is_tpc ? 0.25F : 1; });
    }
    sample.shoot({{0.9, 5}, {-0.8, is_tpc ? 0.8 : 2.4}}, 10, 30, exact);
    TruthScore const score = sample.score(sample.reconstruct(execution()));
    EXPECT_GE(score.primary().efficiency.value(), 0.99);
    EXPECT_NEAR(central_width(score.perigee_pulls[4]).value_or(0), 1, 0.25);
    EXPECT_NEAR(central_width(score.perigee_pulls[3]).value_or(0), 1, 0.25);
  }
}

TEST_P(WholeSilicon, OnlyLiveLayersWithoutAHitAreHoles) {
  Sample sample =
      trackml("dead = [{ layer = 2 }, { layer = 5, phi_deg = [170, -170], along = [-60, 60] }]");
  sample.add_event({{.pt = 20, .eta = 0.2, .phi = 3.1}, {.pt = 10, .eta = 0.2, .phi = 1}}, exact);
  Tracks const named = sample.reconstruct(execution());
  ASSERT_EQ(named.size(), 2U);
  EXPECT_EQ(named.hits(0).size(), 8U);
  EXPECT_EQ(named.hits(1).size(), 9U);
  EXPECT_THAT(named.holes, testing::ElementsAre(0, 0));
  sample.detector.silicon.dead.clear();
  EXPECT_THAT(sample.reconstruct(execution()).holes, testing::ElementsAre(2, 1));
}

TEST_P(WholeSilicon, ATpcCountsTheRowsThatATrackMisses) {
  Sample sample(parse_detector("base = 'alice-tpc'\ndead = [{ rows = [40, 42] }]", "own"),
                {.bz = 0.5F});
  sample.add_event({{.pt = 20, .eta = 0.2, .phi = 0.17}});
  EXPECT_THAT(sample.reconstruct(execution()).holes, testing::ElementsAre(0));
  sample.detector.tpc.dead.clear();
  EXPECT_THAT(sample.reconstruct(execution()).holes, testing::ElementsAre(3));
}

TEST_P(WholeSilicon, APixelTrackBehindADeadPartNeedsAHitLess) {
  Sample sample(
      parse_detector("base = 'cms-pixel'\ndead = [{ layer = 1, phi_deg = [0, 90] }]", "own"),
      {.bz = 3.8F});
  sample.shoot({{0.9, 5}, {-1, 1}}, 4, 200, exact);
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  EXPECT_LT(score.primary().efficiency.count(), 0.85 * score.triplet().efficiency.count());
  EXPECT_GE(score.triplet().efficiency.value(), 0.97);
  EXPECT_LE(score.fake_rate.value(), 0.02);
}

TEST_P(WholeSilicon, ALayerLosesEnergyByItsMass) {
  auto const bias = [](float assumed) {
    Sample sample = trackml();
    auto const weigh = [&](float grams) {
      for (Layer& layer : sample.detector.silicon.layers) {
        layer.mass_per_area = grams;
      }
    };
    weigh(3);
    sample.shoot({{1, 1.2}, {-0.5, 0.5}}, 5, 30, exact);
    weigh(assumed);
    return median(sample.score(sample.reconstruct(execution())).pt_errors).value_or(1);
  };
  EXPECT_NEAR(bias(3), 0, 0.003);
  EXPECT_LT(bias(0), -0.01);
}

TEST_P(WholeSilicon, APassInPiecesGivesTheTracksOfTheWhole) {
  for (bool const is_whole : {false, true}) {
    Sample sample = is_whole ? trackml() : pixels();
    sample.add({.per_event = is_whole ? 40 : 150}, 1, usual_response(sample.detector));
    Settings const settings{.min_pt = 0.15F, .displaced = is_whole};
    Reconstructor roomy(sample.detector, sample.conditions, settings, execution());
    Tracks const expected = roomy.reconstruct(sample.hits.points());
    Execution tight = execution();
    tight.memory_limit = roomy.usage().peak_workspace_bytes * 2 / 3;
    EXPECT_GT(expected.size(), 1000U);
    EXPECT_TRUE(sample.reconstruct(tight, settings) == expected) << tight.memory_limit;
  }
}

TEST_P(WholeSilicon, PassesInTheSettingsReplaceTheUsualOnes) {
  Sample sample = trackml();
  sample.add({.per_event = 10}, 2, usual);
  Settings const settings = parse_settings("[passes.0]\nmin_pt = 0.9\nfirst_layer = 1", "own");
  EXPECT_EQ(to_toml(parse_settings(to_toml(settings), "again")), to_toml(settings));
  TruthScore const score = sample.score(sample.reconstruct(execution(), settings));
  EXPECT_GE(score.primary().efficiency.value(), 0.9);
  EXPECT_LE(score.soft().efficiency.value(), 0.4);
  EXPECT_THROW(Settings().set("passes.0.min_tp", "1"), ConfigError);
}

TEST(TrackMlScore, CountsTheWeightOfTracksWithADoubleMajority) {
  Tracks found;
  found.offsets = {0, 3};
  found.hit_offsets = {0, 4, 6, 8};
  found.hit_index = {0, 1, 2, 3, 4, 5, 0, 9};
  std::vector<std::int32_t> const labels{1, 1, 1, 2, 2, 2, 2, 2, 1, 0};
  std::vector<float> const weights{1, 2, 3, 1, 1, 1, 1, 1, 1, 0};
  EXPECT_EQ(trackml_score_of(found, 0, labels, weights), 0.5);
}

SAGITTA_ON_EVERY_BACKEND(WholeSilicon);

}  // namespace
}  // namespace sagitta::test
