#include <algorithm>
#include <cmath>
#include <numbers>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using std::numbers::pi;
using testing::ElementsAre;

/// More layers than a fit takes hits, in no order, and coarser than CMS's.
constexpr char const* other_silicon = R"(
kind = "silicon"
beam_sigma_z = 2
sigma_u = 0.002
sigma_v = 0.01
thickness = 0.005
layers = [
  { z = -70, inner_radius = 5, outer_radius = 45 }, { z = 70, inner_radius = 5, outer_radius = 45 },
  { z = -90, inner_radius = 5, outer_radius = 45 }, { z = 90, inner_radius = 5, outer_radius = 45 },
  { radius = 45, half_length = 60 }, { radius = 39, half_length = 60 },
  { radius = 33, half_length = 60 }, { radius = 27, half_length = 60 },
  { radius = 21, half_length = 60 }, { radius = 16, half_length = 60 },
  { radius = 11, half_length = 40 }, { radius = 7, half_length = 40 },
  { radius = 4, half_length = 40, sigma_u = 0.0005, sigma_v = 0.0005 },
]
)";

constexpr Response without_overlaps{.missing = 0, .noise = 0, .overlaps = 0};

class Pixels : public OnBackend {
 protected:
  static Sample crossings(int events, int pileup = 50, Sample sample = pixels()) {
    return sample.add({.per_event = pileup}, events, usual_response(sample.detector));
  }

  static TruthScore expect_good_tracks(Sample const& sample, Settings const& settings = {},
                                       double fakes = 0.01) {
    TruthScore score = sample.score(sample.reconstruct(execution(), settings));
    EXPECT_GT(score.primary().efficiency.count(), 500U);
    EXPECT_GE(score.primary().efficiency.value(), 0.99);
    EXPECT_LE(score.primary().clone_rate.value(), 0.02);
    EXPECT_LE(score.fake_rate.value(), fakes);
    if (sample.conditions.bz != 0) {
      EXPECT_GE(score.primary().right_charge.value(), 0.99);
      EXPECT_NEAR(central_width(score.pulls).value_or(0), 1.02, 0.17);
    }
    return score;
  }
};

TEST_P(Pixels, PileUp50) {
  TruthScore const score = expect_good_tracks(crossings(10));
  EXPECT_LE(central_width(score.pt_errors), 0.036);
  EXPECT_GE(score.soft().efficiency.value(), 0.45);
}

TEST_P(Pixels, PileUp200) { expect_good_tracks(crossings(1, 200), {}, 0.05); }

TEST_P(Pixels, InACrowdWindowsNarrowAndStiffTracksAreKept) {
  Sample const sample = crossings(1, 600);
  Reconstructor tracker(sample.detector, sample.conditions, {}, execution());
  EXPECT_GE(sample.score(tracker.reconstruct(sample.hits.points())).primary().efficiency.value(),
            0.94);
  EXPECT_LT(tracker.usage().peak_workspace_bytes, 1000 * sample.hits.x.size());
}

TEST_P(Pixels, ALowerMinPtFindsSoftTracks) {
  TruthScore const score = expect_good_tracks(crossings(4), {.min_pt = 0.3F});
  EXPECT_GE(score.soft().efficiency.value(), 0.95);
  EXPECT_LE(score.soft_fake_rate.value(), 0.05);
}

TEST_P(Pixels, Triplets) {
  EXPECT_GE(expect_good_tracks(crossings(4), {.pixel = {.min_hits = 3}}, 0.1)
                .triplet()
                .efficiency.value(),
            0.97);
}

TEST_P(Pixels, ABeamOffTheAxisAReversedFieldAndNoLayerColumn) {
  Sample sample = crossings(4, 50, pixels({.bz = -2, .beam_x = 0.1F, .beam_y = -0.15F}));
  Tracks const with_layers = sample.reconstruct(execution());
  expect_good_tracks(sample);
  sample.hits.row.clear();
  EXPECT_TRUE(sample.reconstruct(execution()) == with_layers);
}

TEST_P(Pixels, NoField) {
  Sample const sample = crossings(10, 20, pixels({.bz = 0}));
  expect_good_tracks(sample, {}, 0.03);
  EXPECT_THAT(sample.reconstruct(execution()).pt, testing::Each(INFINITY));
}

TEST_P(Pixels, AQuiteDifferentDetector) {
  expect_good_tracks(
      crossings(6, 30, Sample(parse_detector(other_silicon, "other"), {.bz = 1.5F})));
}

TEST_P(Pixels, TheTrackMlDetector) {
  expect_good_tracks(crossings(4, 50, Sample(load_detector("trackml-pixel"), {.bz = 2})));
}

TEST_P(Pixels, HitErrorsComeFromTheirColumns) {
  Detector coarse = load_detector("cms-pixel");
  for (Layer& layer : coarse.silicon.layers) {
    layer.sigma_u = 0.008F;
    layer.sigma_v = 0.02F;
  }
  Sample sample = crossings(20, 10, Sample(coarse, {.bz = 3.8F}));
  sample.detector = load_detector("cms-pixel");
  sample.hits.sigma_u.assign(sample.hits.size(), 0.008F);
  sample.hits.sigma_v.assign(sample.hits.size(), 0.02F);
  expect_good_tracks(sample);
}

TEST_P(Pixels, ASingleTrackIsFoundInEveryDirectionWithUnitPulls) {
  Sample sample = pixels();
  std::vector<Particle> particles;
  for (int i = 0; i <= 1000; ++i) {
    particles.push_back({.pt = 0.6 * std::pow(1.5, i % 11),
                         .eta = 0.1 * (i % 47 - 23),
                         .phi = (i - 500) * pi / 500,
                         .charge = i % 2 * 2 - 1,
                         .vz = 1});
    sample.add_event({particles.back()}, without_overlaps);
  }
  Tracks const tracks = sample.reconstruct(execution());
  std::array<std::vector<double>, state_size> pulls;
  for (std::size_t i = 0; i < particles.size(); ++i) {
    Particle const& p = particles[i];
    std::size_t const t = tracks.offsets[i];
    ASSERT_EQ(tracks.offsets[i + 1] - t, sample.true_hits(i) >= 4 ? 1U : 0U) << "particle " << i;
    if (sample.true_hits(i) >= 4) {
      EXPECT_TRUE(std::ranges::is_sorted(tracks.hits(t))) << "the order of flight";
      std::array<double, state_size> const errors{
          tracks.d0[t], tracks.z0[t] - p.vz, std::remainder(tracks.phi[t] - p.phi, 2 * pi),
          std::sinh(tracks.eta[t]) - std::sinh(p.eta),
          tracks.charge[t] / double{tracks.pt[t]} - p.charge / p.pt};
      for (std::size_t k = 0; k < state_size; ++k) {
        pulls.at(k).push_back(
            errors.at(k) /
            std::sqrt(tracks.perigee_covariance[covariance_size * t + k * (k + 3) / 2]));
      }
    }
  }
  for (auto const& pull : pulls) {
    EXPECT_NEAR(central_width(pull).value_or(0), 1, 0.13);
  }
}

TEST_P(Pixels, OverlappingModulesGiveOneTrackWithAllHits) {
  Sample sample = pixels();
  for (int step = -20; step <= 20; ++step) {
    sample.add_event({{.pt = 2, .eta = 0.11 * step, .phi = 0.15 * step}},
                     {.missing = 0, .noise = 0, .overlaps = 1});
  }
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  EXPECT_EQ(score.primary().efficiency.value(), 1);
  EXPECT_EQ(score.primary().clone_rate.value(), 0);
  EXPECT_GE(score.primary().completeness.value(), 0.98);
}

TEST_P(Pixels, AJetOf100TracksIsResolved) {
  Random random(5);
  std::uniform_real_distribution uniform;
  Sample sample = pixels();
  for (double const eta : {0.3, 1.0, -2.1}) {
    std::vector<Particle> jet;
    for (int i = 0; i < 100; ++i) {
      double const distance = 0.05 * std::sqrt(uniform(random));
      double const angle = 2 * pi * uniform(random);
      jet.push_back({.pt = 2 * std::pow(25, uniform(random)),
                     .eta = eta + distance * std::cos(angle),
                     .phi = pi + distance * std::sin(angle),
                     .charge = i % 2 * 2 - 1});
    }
    sample.add_event(jet, usual_response(sample.detector));
  }
  TruthScore const score = sample.score(sample.reconstruct(execution()));
  EXPECT_GE(score.primary().efficiency.value(), 0.95);
  EXPECT_LE(score.fake_rate.value(), 0.05);
}

TEST_P(Pixels, VerticesAreFoundWhereTheCollisionsWere) {
  Sample const sample = crossings(10, 20);
  Tracks const tracks = sample.reconstruct(execution());
  Vertices const& vertices = tracks.vertices;
  std::vector<double> pulls;
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    for (std::size_t v = vertices.offsets[event]; v < vertices.offsets[event + 1]; ++v) {
      double error = INFINITY;
      for (std::size_t p = sample.truth.offsets[event]; p < sample.truth.offsets[event + 1]; ++p) {
        error = sample.truth.primary[p] != 0 &&
                        std::abs(vertices.z[v] - sample.truth.vz[p]) < std::abs(error)
                    ? vertices.z[v] - sample.truth.vz[p]
                    : error;
      }
      pulls.push_back(error / vertices.z_error[v]);
      EXPECT_EQ(vertices.tracks[v], std::count(tracks.vertex.data() + tracks.offsets[event],
                                               tracks.vertex.data() + tracks.offsets[event + 1],
                                               v - vertices.offsets[event]));
    }
  }
  EXPECT_NEAR(static_cast<double>(pulls.size()), 190, 20)
      << "of 200, some of them too close to tell apart";
  EXPECT_NEAR(central_width(pulls).value_or(0), 1.1, 0.3);
  EXPECT_LT(std::ranges::count(tracks.vertex, -1), tracks.size() / 10);
}

TEST_P(Pixels, TheDetectorFileCanRestrictThePairs) {
  Sample sample = pixels().add_event({{.eta = 0.1}, {.eta = 2.2, .phi = 1}}, without_overlaps);
  EXPECT_EQ(sample.reconstruct(execution()).size(), 2U);
  sample.detector.silicon.pairs = {{0, 1}, {1, 2}, {2, 3}};
  EXPECT_EQ(sample.reconstruct(execution()).size(), 1U);
}

TEST_P(Pixels, ALargeEventIsDoneInPiecesOrMarkedAndItsNeighboursAreKept) {
  Sample const sample = crossings(1, 10, crossings(1, 300, crossings(1, 10)));
  Tracks const whole = sample.reconstruct(execution());
  EXPECT_TRUE(sample.reconstruct(limited(10'000'000)) == whole);
  Tracks const tight = sample.reconstruct(limited(3'000'000));
  EXPECT_THAT(tight.status, ElementsAre(0, event_status::over_memory_limit, 0));
  EXPECT_TRUE(event_of(tight, 0) == event_of(whole, 0));
  EXPECT_TRUE(event_of(tight, 2) == event_of(whole, 2));
}

TEST_P(Pixels, InvalidHitsAndEmptyEventsAreCounted) {
  Sample sample = pixels();
  sample.hits = {};
  sample.hits.is_clusters = false;
  sample.hits.offsets = {0, 0, 5, 5};
  sample.hits.row = {0, 0, 10, 1, 0};
  sample.hits.x = {2.9F, NAN, 2.9F, 2.9F, 2.9F};
  sample.hits.y = {0, 0, 0, 0, 0};
  sample.hits.z = {0, 0, 0, 0, INFINITY};
  Tracks const tracks = sample.reconstruct(execution());
  EXPECT_THAT(tracks.rejected_hits, ElementsAre(0, 4, 0));
  EXPECT_THAT(tracks.vertices.offsets, ElementsAre(0, 0, 0, 0));
  EXPECT_THAT([&] { return sample.reconstruct(execution(), {.strict = true}); },
              throws<InputError>("row 1 of event 1"));
  sample.hits = {};
  sample.hits.is_clusters = false;
  sample.hits.offsets = {0, 0};
  EXPECT_THAT(sample.reconstruct(execution()).offsets, ElementsAre(0, 0));
}

SAGITTA_ON_EVERY_BACKEND(Pixels);

}  // namespace
}  // namespace sagitta::test
