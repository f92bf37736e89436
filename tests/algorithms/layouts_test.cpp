// Detectors and beams unlike those of the presets.
#include <algorithm>
#include <cmath>

#include "core/support/text.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

using testing::HasSubstr;

constexpr Response exact{.missing = 0, .outliers = 0, .noise = 0, .overlaps = 0};

std::string barrels(std::vector<double> const& radii, double half_length) {
  std::string layers;
  for (double const radius : radii) {
    layers += text("{ radius = ", radius, ", half_length = ", half_length, " }, ");
  }
  return layers;
}

std::string disks(std::vector<double> const& places, double inner, double outer) {
  std::string layers;
  for (double const z : places) {
    layers += text("{ z = ", z, ", inner_radius = ", inner, ", outer_radius = ", outer, " }, ");
  }
  return layers;
}

Detector silicon(std::string const& layers, std::string const& keys = "") {
  return parse_detector(text("kind = 'silicon'\n", keys, "\nlayers = [", layers, "]"), "own");
}

/// Shares of the particles that have enough hits, at any η. Each counts with its longest track.
struct Found {
  Mean efficiency;
  Mean every_hit;
  Mean right_charge;
  std::vector<double> pt_errors;
  std::vector<double> pulls;

  Found(Sample const& sample, Tracks const& tracks, int least_hits) {
    Truth const& truth = sample.truth;
    for (std::size_t event = 0; event < tracks.events(); ++event) {
      auto const labels = std::span(truth.hit_particle)
                              .subspan(sample.hits.offsets[event],
                                       sample.hits.offsets[event + 1] - sample.hits.offsets[event]);
      std::vector<std::pair<std::size_t, std::size_t>> longest(truth.offsets[event + 1] -
                                                               truth.offsets[event] + 1);
      for (std::size_t t = tracks.offsets[event]; t < tracks.offsets[event + 1]; ++t) {
        auto const hits = tracks.hits(t);
        int const label = labels[hits[hits.size() / 2]];
        std::size_t const own =
            std::ranges::count_if(hits, [&](std::uint32_t hit) { return labels[hit] == label; });
        if (4 * own >= 3 * hits.size()) {
          longest[label] = std::max(longest[label], {own, t});
        }
      }
      for (std::size_t label = 1; label < longest.size(); ++label) {
        if (auto const hits = std::ranges::count(labels, label); hits >= least_hits) {
          add(truth, truth.offsets[event] + label - 1, hits, tracks, longest[label]);
        }
      }
    }
  }

 private:
  void add(Truth const& truth, std::size_t p, std::size_t hits, Tracks const& tracks,
           std::pair<std::size_t, std::size_t> best) {
    auto const [own, t] = best;
    efficiency.add(own > 0 ? 1 : 0);
    if (own > 0) {
      double const pt = std::hypot(truth.px[p], truth.py[p]);
      every_hit.add(own == hits ? 1 : 0);
      right_charge.add(tracks.charge[t] == truth.charge[p] ? 1 : 0);
      pt_errors.push_back(tracks.pt[t] / pt - 1);
      pulls.push_back((tracks.charge[t] / double{tracks.pt[t]} - truth.charge[p] / pt) /
                      std::sqrt(tracks.perigee_covariance[covariance_size * (t + 1) - 1]));
    }
  }
};

class Layouts : public OnBackend {
 protected:
  static Found found_in(Sample const& sample, int least_hits = 4, Settings const& settings = {}) {
    Tracks const tracks = sample.reconstruct(execution(), settings);
    EXPECT_EQ(not_positive(tracks), 0);
    EXPECT_THAT(tracks.rejected_hits, testing::Each(0));
    EXPECT_THAT(tracks.ndf, testing::Each(testing::Gt(0)));
    EXPECT_LE(std::ranges::count_if(
                  tracks.flags, [](int flags) { return (flags & track_flag::fit_failed) != 0; }),
              tracks.size() / 200);
    Found found(sample, tracks, least_hits);
    EXPECT_GE(found.efficiency.count(), 80U);
    EXPECT_GE(found.efficiency.value(), 0.98);
    return found;
  }
};

TEST_P(Layouts, TracksKeepEveryHitInWhateverOrderTheyMeetBarrelsAndDisks) {
  std::vector<double> const places{25, 40, 55, 80};
  for (Detector const& detector :
       {load_detector("trackml-pixel"),
        silicon(barrels({3, 6}, 15) + barrels({20, 30}, 120) + disks({20, 30, 45, 70}, 3, 16)),
        silicon(barrels({3, 7, 12, 18}, 60) + disks(places, 2, 20)),
        silicon(barrels({3, 7, 12}, 20) + disks(places, 2, 10) + disks(places, 10, 20))}) {
    Sample sample(detector, {.bz = 2});
    sample.shoot({{0.9, 10}, {2.25, 2.5}}, 20, 5, exact).shoot({{0.9, 10}, {0, 3}}, 20, 10, exact);
    EXPECT_GE(found_in(sample).every_hit.value(), 0.97);
  }
}

TEST_P(Layouts, TheFitKnowsWhatTheLayersTake) {
  Sample sample(silicon(barrels({3, 6, 10, 15, 23, 30, 37, 50, 60, 72, 86, 108}, 120)),
                {.bz = 3.8F});
  Found const stiff = found_in(sample.shoot({{0.9, 2}, {-0.8, 0.8}}, 30, 10, exact));
  EXPECT_NEAR(median(stiff.pt_errors).value_or(1), 0, 0.002);
  // The simulation's scattering lacks the tails for which the fit allows 8% in twelve layers.
  EXPECT_NEAR(central_width(stiff.pulls).value_or(0), 1 / 1.08, 0.15);
  Found const soft =
      found_in(pixels().shoot({{0.2, 0.3}, {-0.8, 0.8}}, 100, 10, exact), 4, {.min_pt = 0.15F});
  EXPECT_NEAR(median(soft.pt_errors).value_or(1), 0, 0.004);
}

TEST_P(Layouts, DisksTakeTracksUpToTheAxis) {
  Sample far(silicon(disks({100, 127, 154, 181, 208}, 0, 15),
                     "beam_sigma_z = 1\nsigma_u = 0.002\nthickness = 0.005"),
             {.bz = 2});
  EXPECT_GE(found_in(far.shoot({{0.6, 3}, {4, 7}}, 40, 5, exact)).every_hit.value(), 0.97);
  // The first hits are tens of micrometres from the axis, where two tracks' could not be told
  // apart.
  Sample near(silicon(disks({1, 10, 20, 30, 40}, 0, 15), "beam_sigma_z = 0.1\nsigma_v = 0.001"),
              {.bz = 2});
  EXPECT_GE(found_in(near.shoot({{0.6, 3}, {4, 6}}, 180, 1, exact)).every_hit.value(), 0.97);
}

TEST_P(Layouts, ThreeLayersAreEnoughWhereThereAreNoMore) {
  std::string const three = barrels({2.5, 3.3, 4.1}, 13.5);
  for (std::string const& layers : {three, three + disks({16, 20, 25, -16, -20, -25}, 1, 5)}) {
    Sample sample(silicon(layers, "sigma_u = 0.0005\nsigma_v = 0.0005\nthickness = 0.003"),
                  {.bz = 1.4F});
    EXPECT_GE(found_in(sample.shoot({{0.6, 3}, {-1, 1}}, 10, 20, exact), 3).every_hit.value(),
              0.97);
  }
  EXPECT_THAT(
      [&] { Reconstructor(silicon(three), {.bz = 1}, {.pixel = {.min_hits = 4}}, execution()); },
      throws<ConfigError>("crosses 4 live layers"));
}

TEST_P(Layouts, ModulesFarOffTheirSurfaceCostNoTrack) {
  // Each event has the disks and barrels of the preset at other depths, and a few are added up.
  Sample sample = pixels();
  for (int event = 0; event < 60; ++event) {
    sample.detector = load_detector("cms-pixel");
    int place = event;
    for (Layer& layer : sample.detector.silicon.layers) {
      place = (7 * place + 3) % 11;
      layer.position += static_cast<float>(place - 5) / 5 * (layer.is_barrel ? 0.45F : 3.1F);
    }
    sample.shoot({{0.6, 5}, {1.2, 2.6}}, 1, 8, exact);
  }
  sample.detector = load_detector("cms-pixel");
  for (std::size_t event = 0; event < sample.hits.events(); ++event) {
    for (std::size_t hit = sample.hits.offsets[event]; hit < sample.hits.offsets[event + 1];
         ++hit) {
      sample.truth.hit_particle[hit] += static_cast<int>(sample.truth.offsets[event]);
    }
  }
  sample.hits.offsets = {0, sample.hits.size()};
  sample.truth.offsets = {0, sample.truth.offsets.back()};
  Found const found = found_in(sample);
  EXPECT_GE(found.every_hit.value(), 0.97);
  EXPECT_NEAR(central_width(found.pulls).value_or(0), 1, 0.2);
}

TEST_P(Layouts, ThinLayersInAStrongMapGiveGoodFitsOfAnyMomentum) {
  Sample sample(silicon(barrels({3.6, 4.8, 12, 27, 42}, 42) + disks({45, 70, 100, 135}, 4, 42),
                        "sigma_u = 0.0006\nsigma_v = 0.0006\nthickness = 0.001"),
                {});
  sample.conditions.field = solenoid_field(sample.detector, -1.7, 0.3);
  Found const found = found_in(sample.shoot({{0.8, 3000}, {0, 3}}, 30, 10, exact));
  EXPECT_NEAR(central_width(found.pulls).value_or(0), 1, 0.15);
}

TEST_P(Layouts, ASiliconDetectorTakesItsTargetAnywhere) {
  Sample sample(load_detector("trackml-pixel"), {.bz = 2, .beam_sigma_z = 0.01F, .beam_z = 35});
  sample.shoot({{0.55, 3}, {-3.5, 3.5}, {.vz = 35}}, 10, 20, exact);
  EXPECT_GE(found_in(sample).every_hit.value(), 0.97);
  EXPECT_THAT(sample.reconstruct(execution()).vertices.z,
              testing::Each(testing::FloatNear(35, 0.1F)));
}

TEST_P(Layouts, SoftTpcTracksFromATargetHaveTheRightCharge) {
  for (Readout const readout : {Readout::triggered, Readout::continuous}) {
    Sample sample({.bz = 0.5F, .readout = readout, .beam_sigma_z = 0.05F, .beam_z = 200});
    double const time = readout == Readout::continuous ? 300 : 0;
    sample.shoot({{0.08, 0.17}, {-1.2, -0.3}, {.vz = 200, .t0 = time}}, 5, 20, exact);
    EXPECT_GE(found_in(sample, 40).right_charge.value(), 0.97);
    Tracks const tracks = sample.reconstruct(execution());
    EXPECT_NEAR(median({tracks.t0.begin(), tracks.t0.end()}).value_or(-1), time, 2);
  }
}

TEST_P(Layouts, SoftTpcTracksAfterTheTriggerHaveTheRightCharge) {
  Sample alone;
  alone.shoot({{0.08, 0.17}, {-1, 1}, {.t0 = 300}}, 100, 1, exact);
  EXPECT_GE(found_in(alone, 40).right_charge.value(), 0.97);

  // Space points do not tell their side, and the other tracks must show the origin.
  Response points = exact;
  points.as_points = true;
  Sample together;
  together.shoot({{0.08, 0.17}, {0.05, 1}}, 5, 20, points);
  std::ranges::for_each(together.hits.z, [](float& z) { z -= 150; });
  EXPECT_GE(found_in(together, 40).right_charge.value(), 0.97);
}

TEST_P(Layouts, SteepTpcTracksAreFound) {
  Sample narrow(parse_detector(R"(kind = "tpc"
                                  sectors = 12
                                  first_sector_deg = 0
                                  half_length = 400
                                  dead_edge = 0.5
                                  rows = [{ first = 20, pitch = 0.6, count = 60 }])",
                               "narrow"),
                {.bz = 1});
  EXPECT_GE(found_in(narrow.shoot({{0.3, 3}, {2.5, 3}}, 5, 20, exact), 15).right_charge.value(),
            0.9);
}

TEST_P(Layouts, AWrongBeamLineIsReportedWithItsOffset) {
  Sample sample = pixels({.bz = 3.8F, .beam_x = 0.2F, .beam_y = -0.4F});
  sample.add({.per_event = 20}, 4, usual_response(sample.detector));
  auto const warning = [&](Conditions const& given) {
    Reconstructor reconstructor(sample.detector, given, {}, execution());
    return reconstructor.check_beam(reconstructor.reconstruct(sample.hits.points()),
                                    sample.hits.size());
  };
  EXPECT_EQ(warning(sample.conditions), std::nullopt);
  std::string const message = warning({.bz = 3.8F}).value_or("");
  auto const number_after = [&](std::string const& key) {
    return std::stod(message.substr(message.find(key) + key.size()));
  };
  ASSERT_THAT(message, HasSubstr("beam line"));
  EXPECT_NEAR(number_after("beam_x ="), 0.2, 0.02);
  EXPECT_NEAR(number_after("beam_y ="), -0.4, 0.02);
  EXPECT_THAT(warning({.bz = 3.8F, .beam_x = 0.2F, .beam_y = -0.4F, .beam_z = 19}).value_or(""),
              HasSubstr("beam_z"));
}

TEST_P(Layouts, ErrorsInMicrometresAreRefused) {
  EXPECT_THAT(
      [] {
        silicon(barrels({3, 7, 12}, 25), "sigma_u = 10\nsigma_v = 25");
      },
      throws<ConfigError>("micrometres"));
  Sample sample = pixels().add({.per_event = 2}, 2);
  sample.hits.sigma_u.assign(sample.hits.size(), 10);
  sample.hits.sigma_v.assign(sample.hits.size(), 25);
  EXPECT_THAT([&] { return sample.reconstruct(execution()); }, throws<InputError>("micrometres"));

  Sample barrel = Sample(load_detector("alice-barrel"), {.bz = 0.5F}).add({});
  barrel.matching[its_source].sigma_u.assign(barrel.matching[its_source].x.size(), 5);
  barrel.matching[its_source].sigma_v = barrel.matching[its_source].sigma_u;
  EXPECT_THAT([&] { return barrel.reconstruct(execution()); }, throws<InputError>("micrometres"));

  // Long strips are no such case.
  Sample strips(silicon(barrels({20, 35, 50, 70, 100}, 110), "sigma_u = 0.003\nsigma_v = 3"),
                {.bz = 2});
  EXPECT_GE(found_in(strips.shoot({{1, 10}, {-0.8, 0.8}}, 30, 5, exact)).every_hit.value(), 0.9);
}

SAGITTA_ON_EVERY_BACKEND(Layouts);

}  // namespace
}  // namespace sagitta::test
