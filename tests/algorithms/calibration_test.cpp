#include <gmock/gmock.h>

#include "sagitta/algorithms/calibrator.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

class Calibrating : public OnBackend {
 protected:
  /// Six barrels with little material, in which the errors of stiff tracks' hits show.
  static Detector thin_barrels() {
    Detector detector;
    detector.kind = DetectorKind::silicon;
    for (float const radius : {3.F, 5.F, 8.F, 12.F, 17.F, 23.F}) {
      detector.silicon.layers.push_back({.position = radius,
                                         .low = -50,
                                         .high = 50,
                                         .sigma_u = 0.002F,
                                         .sigma_v = 0.003F,
                                         .thickness = 0.003F});
    }
    return detector;
  }

  /// Feeds a sample, `each` events at a time.
  static Calibrated calibrate(Sample const& sample, Detector const& given,
                              CalibratorOptions const& options, std::size_t each) {
    Calibrator calibrator(given, {.bz = sample.conditions.bz}, options, {}, execution());
    auto const& offsets = sample.hits.offsets;
    do {
      for (std::size_t first = 0; first < sample.hits.events(); first += each) {
        std::size_t const end = std::min(first + each, sample.hits.events());
        SpacePoints some = rows_of(sample.hits.points(), offsets[first], offsets[end]);
        std::vector<std::uint64_t> own;
        for (std::size_t event = first; event <= end; ++event) {
          own.push_back(offsets[event] - offsets[first]);
        }
        some.offsets = own;
        if (!calibrator.add(some)) {
          break;
        }
      }
    } while (calibrator.end_round());
    return calibrator.result();
  }
};

TEST_P(Calibrating, FindsErrorsAndShiftsHoweverTheEventsAreCut) {
  Detector truth = thin_barrels();
  truth.silicon.layers[2].shift = {0.01F, -0.02F, 0.015F};
  Sample sample(truth, {.bz = 2});
  sample.shoot({.pt = {1, 10}, .eta = {-1, 1}, .from = {.vx = 0.2, .vy = -0.1}}, 30, 40, clean);
  Detector given = thin_barrels();
  for (Layer& layer : given.silicon.layers) {
    layer.sigma_u /= 3;
    layer.sigma_v /= 3;
  }

  CalibratorOptions const options{.align = true, .tracks = 1000};
  Calibrated const result = calibrate(sample, given, options, 30);
  EXPECT_LT(result.events, 28);
  auto const& layers = result.detector.silicon.layers;
  EXPECT_NEAR(layers[3].sigma_u, 0.002, 0.0003);
  EXPECT_NEAR(layers[3].sigma_v, 0.003, 0.0004);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    // The held modes move all layers a little, and neighbours alike.
    float const neighbours = 0.6F * layers[1].shift.at(axis) + 0.4F * layers[3].shift.at(axis);
    EXPECT_NEAR(layers[2].shift.at(axis) - neighbours, truth.silicon.layers[2].shift.at(axis),
                0.001);
  }
  EXPECT_NEAR(result.detector.beam.x, 0.2, 0.01);
  EXPECT_NEAR(result.detector.beam.y, -0.1, 0.01);
  EXPECT_THAT(result.held_modes, testing::Contains("a shift along x of the whole detector"));
  EXPECT_EQ(to_toml(calibrate(sample, given, options, 7).detector), to_toml(result.detector));
}

TEST_P(Calibrating, SaysWhenItCannot) {
  Sample sample(thin_barrels(), {.bz = 2});
  sample.shoot({.pt = {1, 10}, .eta = {-1, 1}}, 10, 20, clean);
  auto const says = [](char const* words) {
    return testing::ThrowsMessage<InputError>(testing::HasSubstr(words));
  };
  EXPECT_THAT([&] { calibrate(sample, thin_barrels(), {.max_rounds = 1}, 10); },
              says("does not converge"));
  EXPECT_THAT([&] { calibrate(Sample(thin_barrels(), {.bz = 2}), thin_barrels(), {}, 10); },
              says("too few tracks"));
  EXPECT_THROW(
      static_cast<void>(Calibrator(thin_barrels(), {.bz = 2}, {}, {}, execution()).result()),
      ConfigError);
}

TEST_P(Calibrating, ShiftsOfSectorsAreUndoneForPointsAndClusters) {
  Detector shifted = load_detector("alice-tpc");
  for (int sector = 0; sector < 36; ++sector) {
    float const sign = sector % 2 == 0 ? 1 : -1;
    shifted.tpc.sector_shifts.push_back({sector, {0.2F, 0.5F * sign, 0.2F * sign}, -0.3F * sign});
  }
  for (bool const as_points : {false, true}) {
    Sample sample(shifted, {.bz = 0.5F});
    Response response = clean;
    response.as_points = as_points;
    sample.shoot({.pt = {1, 2}, .eta = {-0.8, 0.8}}, 1, 40, response);
    auto const usual_miss = [&] {
      Tracks const tracks = sample.reconstruct(execution());
      std::vector<double> pulls(tracks.size());
      for (std::size_t i = 0; i < tracks.size(); ++i) {
        pulls[i] =
            std::abs(tracks.d0[i]) / std::sqrt(tracks.perigee_covariance[covariance_size * i]);
      }
      return median(pulls).value_or(NAN);
    };
    EXPECT_LT(usual_miss(), 1.1);
    sample.detector.tpc.sector_shifts.clear();
    EXPECT_GT(usual_miss(), 1.8);
  }
}

TEST_P(Calibrating, EachKindOfParticleIsFittedWithItsMass) {
  Detector detector = load_detector("alice-barrel");
  Sample pions(detector, {.bz = 0.5F});
  pions.shoot({.pt = {0.45, 0.5}, .eta = {-0.1, 0.1}}, 1, 10, clean);
  Tracks const slowest = pions.reconstruct(execution());
  detector.tpc.mip_dedx =
      static_cast<float>(median({slowest.dedx.begin(), slowest.dedx.end()}).value_or(0));
  EXPECT_THAT(slowest.mass, testing::Each(0));

  for (auto const& [species, mass] :
       {std::pair(11, 0.000511F), {211, 0.13957F}, {321, 0.49368F}, {2212, 0.93827F}}) {
    Sample sample(detector, {.bz = 0.5F});
    sample.shoot({.pt = {0.3, 0.33}, .eta = {-0.3, 0.3}, .from = {.species = species}}, 3, 4,
                 clean);
    Tracks const tracks = sample.reconstruct(execution(), {.identify = true});
    EXPECT_GE(std::ranges::count(tracks.mass, mass), 10) << species;
    EXPECT_NEAR(median({tracks.pt.begin(), tracks.pt.end()}).value_or(0), 0.315, 0.012) << species;

    Reconstructor refitter(detector, sample.conditions, {.identify = true}, execution());
    EXPECT_EQ(refitter.refit(sample.hits.clusters(), sample.matching.view(), tracks).mass,
              tracks.mass);
  }
}

SAGITTA_ON_EVERY_BACKEND(Calibrating);

}  // namespace
}  // namespace sagitta::test
