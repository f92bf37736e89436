#include "core/geometry/field.hpp"

#include <cmath>

#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/io/config.hpp"
#include "support/scratch.hpp"
#include "support/states.hpp"

namespace sagitta::test {
namespace {

/// Position and momentum.
using Phase = std::array<double, 6>;

class InAMap : public testing::Test {
 protected:
  /// The derivative by x, with the map interpolated in double precision.
  [[nodiscard]] Phase lorentz(Phase const& at, double charge) const {
    auto const [x, y, z, px, py, pz] = at;
    double const r = std::hypot(x, y);
    double const u = (r - map.r.first) / (map.r.last - map.r.first) * (map.r.nodes - 1);
    double const v = (z - map.z.first) / (map.z.last - map.z.first) * (map.z.nodes - 1);
    auto const value = [&, px = px](std::vector<float> const& b) {
      float const* const corner = &b.at(static_cast<int>(u) * map.z.nodes + static_cast<int>(v));
      auto const along_z = [&](float const* node) {
        return std::lerp<double>(node[0], node[1], v - std::floor(v));
      };
      return std::lerp(along_z(corner), along_z(corner + map.z.nodes), u - std::floor(u)) * charge *
             0.00299792458 / px;
    };
    double const bx = value(map.br) * x / r;
    double const by = value(map.br) * y / r;
    double const bz = value(map.bz);
    return {1, py / px, pz / px, py * bz - pz * by, pz * bx - px * bz, px * by - py * bx};
  }

  [[nodiscard]] Phase runge_kutta(Phase at, double to, double charge) const {
    constexpr int steps = 4000;
    double const h = (to - at[0]) / steps;
    auto const plus = [](Phase sum, double factor, Phase const& term) {
      for (std::size_t k = 0; k < sum.size(); ++k) {
        sum.at(k) += factor * term.at(k);
      }
      return sum;
    };
    for (int step = 0; step < steps; ++step) {
      Phase const a = lorentz(at, charge);
      Phase const b = lorentz(plus(at, h / 2, a), charge);
      Phase const c = lorentz(plus(at, h / 2, b), charge);
      Phase const d = lorentz(plus(at, h, c), charge);
      at = plus(plus(plus(plus(at, h / 6, a), h / 3, b), h / 3, c), h / 6, d);
    }
    return at;
  }

  Detector detector = load_detector("alice-barrel");
  FieldMap map = solenoid_field(detector, 0.5, 0.05);
};

TEST_F(InAMap, PropagationOverTheTpcIsWithinTwentyMicronsOfRungeKutta) {
  FieldTable const table(compile(detector), {.field = map});
  Field const field = table.view();
  auto const& rows = detector.tpc.rows;
  for (Parameters const& p : {Parameters{3, 60, 0.1, 0.9, 1},
                              {-9, -70, 0.4, -0.8, 3.3},
                              {12, 200, -0.3, -1.5, -2},
                              {0, 10, 0.05, 0.1, -0.1}}) {
    TrackState<float> t = state_of(rows.front().x, p);
    for (PadRow const& row : rows) {
      ASSERT_TRUE(propagate_in<float>(field, t, {1, 0}, row.x, max_sin, true).done);
    }
    double const pt = 1 / std::abs(p[par_qpt]);
    Phase const exact =
        runge_kutta({rows.front().x, p[par_y], p[par_z], pt * std::cos(std::asin(p[par_sin])),
                     pt * p[par_sin], pt * p[par_tgl]},
                    rows.back().x, p[par_qpt] * pt);
    EXPECT_LT(std::hypot(t.p[par_y] - exact[1], t.p[par_z] - exact[2]), 20e-4)
        << "q/pT " << p[par_qpt];
    EXPECT_NEAR(std::abs(t.p[par_qpt]) * std::hypot(exact[3], exact[4]), 1, 1e-4);
  }
}

TEST_F(InAMap, OneThatIsTooSmallOrNotFiniteIsRefusedWithThePlace) {
  auto const validate = [this] { map.validate(detector); };
  EXPECT_NO_THROW(validate());
  map.br[24] = NAN;
  EXPECT_THAT(validate, throws<ConfigError>("br at r = 0, z = 0 cm is nan"));
  map.z.last = 300;
  EXPECT_THAT(validate, throws<ConfigError>(
                            "z from -350 to 300 cm, but the detector has it from -350 to 350"));

  Calibration calibration{.distortion = space_charge(detector.tpc, 1)};
  auto const validate_distortion = [&] { calibration.validate(detector); };
  calibration.distortion.dy[(152 + 3) * 35 + 9] = INFINITY;
  EXPECT_THAT(validate_distortion,
              throws<ConfigError>("dy in sector 1, row 3 at node (1, 2) is inf"));
  calibration.distortion.drift.last = 200;
  EXPECT_THAT(validate_distortion, throws<ConfigError>("drifts from 0 to 200"));
}

}  // namespace
}  // namespace sagitta::test
