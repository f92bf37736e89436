// What is made of fitted tracks: residuals, vertices, V0s and extrapolations.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

constexpr Response exact{.as_points = true, .missing = 0, .outliers = 0, .noise = 0, .overlaps = 0};

Sample whole_silicon() { return {load_detector("trackml"), {.bz = 2}}; }

void expect_width(std::vector<double> const& pulls, double tolerance, std::string_view what) {
  EXPECT_NEAR(central_width(pulls).value_or(0), 1, tolerance) << what;
}

using Analysis = OnBackend;

TEST_P(Analysis, ResidualsHaveUnitPullsAndChangeNoTrack) {
  for (Sample sample : {whole_silicon(), Sample()}) {
    bool const is_tpc = sample.detector.kind == DetectorKind::tpc;
    sample.shoot({.pt = {0.5, 5}, .eta = {-0.8, is_tpc ? 0.8 : 2.4}}, 2, is_tpc ? 20 : 300, clean);
    Tracks tracks = sample.reconstruct(execution(), {.residuals = true});
    ASSERT_EQ(tracks.track_hits.in_fit.size(), tracks.hit_index.size());
    ResidualScore score(sample.detector);
    score.add(sample.hits, tracks);
    std::size_t counted = 0;
    for (ResidualScore::Band const& band : score.bands) {
      counted += band.pulls[0].size();
      if (band.pulls[0].size() > 150) {
        expect_width(band.pulls[0], 0.2, sample.detector.name);
        expect_width(band.pulls[1], 0.2, sample.detector.name);
      }
    }
    EXPECT_GT(counted, 0.98 * tracks.hit_index.size());
    tracks.track_hits = {};
    EXPECT_TRUE(tracks == sample.reconstruct(execution()));
  }
}

TEST_P(Analysis, AResidualShowsAllOfItsOwnHitsShift) {
  for (Sample sample : {pixels(), Sample()}) {
    sample.add_event({{.pt = 5, .eta = 0.3, .phi = 0.2}}, exact);
    Tracks const before = sample.reconstruct(execution(), {.residuals = true});
    ASSERT_EQ(before.size(), 1U);
    sample.hits.z[before.hit_index[1]] += 0.005F;
    Tracks const after = sample.reconstruct(execution(), {.residuals = true});
    EXPECT_NEAR(after.track_hits.residual[3] - before.track_hits.residual[3], 0.005, 2e-4);
  }
}

TEST_P(Analysis, SortingTracksKeepsTheirResidualsAndV0s) {
  Sample sample = whole_silicon();
  sample.add({.per_event = 10}, 2, {.noise = 0});
  Tracks const tracks =
      sample.reconstruct(execution(), {.displaced = true, .residuals = true, .v0s = true});
  ASSERT_GT(tracks.v0s.positive.size(), 3U);
  Tracks sorted = tracks;
  for (int turn = 0; turn < 2; ++turn) {
    std::ranges::transform(sorted.pt, sorted.pt.begin(), std::negate());
    sort_tracks(sorted, false);
    EXPECT_EQ(sorted.v0s == tracks.v0s, turn == 1);
  }
  EXPECT_TRUE(sorted == tracks);
}

TEST_P(Analysis, VerticesHaveUnitPullsOnATiltedBeamAndInATpc) {
  Conditions const tilted{.bz = 3.8F, .beam_x = 0.1F, .beam_z = 1, .beam_slope_x = 0.0125F};
  for (Sample const& sample : {pixels(tilted).add({.per_event = 5}, 30, {.noise = 0}),
                               Sample().add({.dn_deta = 5}, 80, clean)}) {
    SCOPED_TRACE(sample.detector.name);
    TruthScore const score = sample.score(sample.reconstruct(execution()));
    EXPECT_GE(score.primary().efficiency.value(), 0.98);
    EXPECT_GE(score.vertices.efficiency.value(), 0.95);
    EXPECT_LE(score.vertices.extra.value(), 0.04);
    for (auto const& pulls : score.vertices.pulls) {
      expect_width(pulls, 0.3, "vertices");
    }
    expect_width(score.perigee_pulls[0], 0.2, "d0");
  }
}

TEST_P(Analysis, CoarseTracksGiveOneVertexToo) {
  Sample sample(
      parse_detector("kind = 'silicon'\nsigma_u = 0.003\nsigma_v = 0.05\nlayers = ["
                     "{ radius = 7, half_length = 50 }, { radius = 12, half_length = 50 },"
                     "{ radius = 20, half_length = 50 }, { radius = 30, half_length = 50 }]",
                     "coarse"),
      {.bz = 2});
  sample.shoot({.pt = {0.6, 3}, .eta = {-1, 1}}, 20, 20, exact);
  Vertices const vertices = sample.reconstruct(execution()).vertices;
  EXPECT_THAT(vertices.z,
              testing::AllOf(testing::SizeIs(20), testing::Each(testing::FloatNear(0, 0.06F))));
}

TEST_P(Analysis, KaonsAreFoundAtTheirMass) {
  Sample barrel(load_detector("alice-barrel"), {.bz = 0.5F});
  for (Sample const& sample : {whole_silicon().add({.per_event = 10}, 8, {.noise = 0}),
                               barrel.add({.dn_deta = 60, .with_neutrals = true}, 12, clean)}) {
    SCOPED_TRACE(sample.detector.name);
    Tracks const tracks =
        sample.reconstruct(execution(), {.min_pt = 0.2F, .displaced = true, .v0s = true});
    KaonScore const kaons = sample.score(tracks).kaons;
    EXPECT_GT(kaons.efficiency.count(), 8U);
    EXPECT_GE(kaons.efficiency.value(), 0.7);
    EXPECT_GE(kaons.purity.value(), 0.8);
    EXPECT_NEAR(median(kaons.mass_errors).value_or(1), 0, 0.002);
    EXPECT_LE(central_width(kaons.mass_errors), 0.006);
    EXPECT_TRUE(std::ranges::any_of(tracks.v0s.mass_lambda,
                                    [](float mass) { return std::abs(mass - 1.1157F) < 0.003F; }));
  }
}

TEST_P(Analysis, AConversionHasNoMassAndItsOwnPlace) {
  Sample sample;
  Particle electron{.pt = 0.8,
                    .eta = 0.3,
                    .phi = 0,
                    .charge = -1,
                    .species = 11,
                    .vx = 60,
                    .vz = 60 * std::sinh(0.3),
                    .primary = false};
  Particle positron = electron;
  positron.pt = 0.5;
  positron.charge = 1;
  Tracks const tracks =
      sample.add_event({electron, positron}).reconstruct(execution(), {.v0s = true});
  ASSERT_EQ(tracks.v0s.positive, Column<std::uint32_t>{1});
  EXPECT_LT(tracks.v0s.mass_photon[0], 0.02);
  EXPECT_NEAR(tracks.v0s.x[0], 60, 4);
  EXPECT_NEAR(tracks.v0s.px[0], 1.3, 0.03);
}

TEST_P(Analysis, V0sNeedAFieldAndATrigger) {
  for (Conditions const& run :
       {Conditions{.bz = 0}, {.bz = 0.5F, .readout = Readout::continuous}}) {
    EXPECT_THAT([&] { (void)Sample(run).reconstruct(execution(), {.v0s = true}); },
                throws<ConfigError>("V0s need"));
  }
}

/// Of the tracks that are `there` against their particles' hits in a layer, along u and v.
auto pulls_at(int layer, Extrapolated const& there, Tracks const& tracks, HitTable const& all,
              Sample const& sample) {
  std::array<std::vector<double>, 2> pulls;
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    for (std::size_t t = tracks.offsets[event]; t < tracks.offsets[event + 1]; ++t) {
      int const particle = sample.truth.hit_particle[all.offsets[event] + tracks.hits(t)[0]];
      for (std::size_t hit = all.offsets[event]; hit < all.offsets[event + 1]; ++hit) {
        if (all.row[hit] == layer && sample.truth.hit_particle[hit] == particle) {
          double const r = std::hypot(there.x[t], there.y[t]);
          double const u = (there.x[t] * all.y[hit] - there.y[t] * all.x[hit]) / r;
          double const v =
              layer == 3 ? all.z[hit] - there.z[t] : std::hypot(all.x[hit], all.y[hit]) - r;
          pulls[0].push_back(u / std::sqrt(there.covariance[covariance_size * t] + 1e-6));
          pulls[1].push_back(v / std::sqrt(there.covariance[covariance_size * t + 2] + 6.25e-6));
        }
      }
    }
  }
  return pulls;
}

TEST_P(Analysis, TracksAreCarriedToTheHitsOfALayerBeyondThem) {
  struct Case {
    int layer;
    Target target;
    Gun gun;
  };
  for (auto const& [layer, target, gun] :
       {Case{3, {Target::Shape::cylinder, 16}, {.pt = {0.6, 3}, .eta = {-0.7, 0.7}}},
        Case{6, {Target::Shape::disk, 49}, {.pt = {0.6, 3}, .eta = {2, 2.3}}}}) {
    Sample sample = pixels();
    sample.detector.silicon.layers[layer].depth = 0;
    HitTable const all = sample.shoot(gun, 15, 20, exact).hits;
    for (std::size_t hit = 0; hit < all.size(); ++hit) {
      sample.hits.x[hit] = all.row[hit] == layer ? NAN : all.x[hit];
    }
    Settings const triplets{.pixel = {.min_hits = 3}};
    Reconstructor tracker(sample.detector, sample.conditions, triplets, execution());
    Tracks const tracks = tracker.reconstruct(sample.hits.points());
    Tracks const outer =
        tracker.refit(sample.hits.points(), {}, tracks, {.direction = Refit::Direction::outwards});
    Extrapolated const there = tracker.extrapolate(outer, target);
    auto const pulls = pulls_at(layer, there, tracks, all, sample);
    EXPECT_GT(pulls[0].size(), 200U);
    expect_width(pulls[0], 0.25, "u");
    expect_width(pulls[1], 0.25, "v");
  }
}

TEST_P(Analysis, ATrackMeetsAPlaneWhereItsCircleDoesOrNotAtAll) {
  Sample sample;
  sample.add_event({{.pt = 3, .eta = 0.2, .phi = 0.3}, {.pt = 0.25, .eta = 0.2, .phi = 1}});
  Reconstructor tracker(sample.detector, sample.conditions, {}, execution());
  Tracks const tracks = sample.reconstruct(execution());
  Extrapolated const there = tracker.extrapolate(tracks, {Target::Shape::plane, 400, 0.3F});
  ASSERT_THAT(there.reached, testing::ElementsAre(1, 0));
  double const radius = 3 / (0.5 * 0.00299792458);
  double const turn = std::asin(400 / radius);
  EXPECT_NEAR(there.x[0] * std::cos(0.3) + there.y[0] * std::sin(0.3), 400, 0.01);
  EXPECT_NEAR(there.y[0] * std::cos(0.3) - there.x[0] * std::sin(0.3),
              -radius * (1 - std::cos(turn)), 0.7);
  EXPECT_NEAR(there.z[0], radius * turn * std::sinh(0.2), 0.5);
  EXPECT_NEAR(there.phi[0], 0.3 - turn, 0.004);
  EXPECT_EQ(there.pt[1], 0);
  EXPECT_THROW((void)tracker.extrapolate(tracks, {Target::Shape::cylinder, -1}), ConfigError);
}

SAGITTA_ON_EVERY_BACKEND(Analysis);

}  // namespace
}  // namespace sagitta::test
