// Hits that are off together, as real ones are, and the particles that must stay apart all the
// same.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

class DisplacedHits : public OnBackend {
 protected:
  /// A hit in its sector's frame.
  struct Local {
    int particle;
    int row;
    double x;
    double y;
  };

  DisplacedHits() { sample.shoot({{0.2, 2}, {-0.8, 0.8}}, 6, 60, points); }

  /// Moves each hit by `shift(hit)`, whose real part is along the row and imaginary part along z.
  template <class Shift>
  void displace(Shift const& shift) {
    HitTable& hits = sample.hits;
    double const sector = 2 * std::numbers::pi / sample.detector.tpc.sectors;
    for (std::size_t i = 0; i < hits.x.size(); ++i) {
      std::complex<double> const place(hits.x[i], hits.y[i]);
      auto const frame = std::polar(1.0, sector * std::round(std::arg(place) / sector));
      auto const local = place / frame;
      std::complex<double> const by =
          shift(Local{sample.truth.hit_particle[i], hits.row[i], local.real(), local.imag()});
      hits.x[i] -= static_cast<float>(by.real() * frame.imag());
      hits.y[i] += static_cast<float>(by.real() * frame.real());
      hits.z[i] += static_cast<float>(by.imag());
    }
  }

  /// Gives every particle a run of `length` rows, each in another place and direction. `size(u)`
  /// is its shift in cm, from u = 0 at its start to 1 at its end.
  template <class Size>
  void add_runs(int length, Size const& size) {
    int const places = static_cast<int>(sample.detector.tpc.rows.size()) - length + 1;
    displace([&](Local const& hit) {
      double const u = (hit.row - 17 * hit.particle % places + 0.5) / length;
      return (u > 0 && u < 1 ? size(u) : 0) * std::polar(1.0, 2.4 * hit.particle);
    });
  }

  [[nodiscard]] TruthScore expect_whole_tracks(Tracks const& tracks) const {
    TruthScore score = sample.score(tracks);
    EXPECT_GE(score.primary().efficiency.value(), 0.99);
    EXPECT_LE(score.primary().clone_rate.value(), 0.02);
    EXPECT_GE(score.primary().completeness.value(), 0.97);
    std::vector<std::uint32_t> first(
        tracks.hit_index.data(), tracks.hit_index.data() + tracks.hit_offsets[tracks.offsets[1]]);
    std::ranges::sort(first);
    EXPECT_EQ(std::ranges::adjacent_find(first), first.end()) << "a hit is on one track, once";
    return score;
  }

  static void expect_unit_pulls(TruthScore const& score, double room = 0.25) {
    for (std::vector<double> const& pulls : score.perigee_pulls) {
      EXPECT_NEAR(central_width(pulls).value_or(0), 1, room);
    }
  }

  static constexpr Response points{.as_points = true, .outliers = 0};
  Sample sample{parse_detector(other_tpc, "other"), {.bz = 0.5F}};
};

TEST_P(DisplacedHits, ARunNeitherSplitsATrackNorPullsItsFit) {
  add_runs(8, [](double /*u*/) { return 0.6; });
  Tracks const tracks = sample.reconstruct(execution());
  expect_unit_pulls(expect_whole_tracks(tracks));
  Reconstructor reconstructor(sample.detector, sample.conditions, {}, execution());
  expect_unit_pulls(sample.score(reconstructor.refit(sample.hits.points(), {}, tracks)));
}

TEST_P(DisplacedHits, AShortRunThatIsFarOffIsGivenToItsTrack) {
  add_runs(4, [](double /*u*/) { return 1.0; });
  expect_unit_pulls(expect_whole_tracks(sample.reconstruct(execution())));
}

TEST_P(DisplacedHits, APieceThatCrossesATracksGapIsJoined) {
  add_runs(10, [](double u) { return 0.6 * (2 * u - 1); });
  expect_unit_pulls(expect_whole_tracks(sample.reconstruct(execution())));
}

TEST_P(DisplacedHits, PiecesThatInterleaveAreJoined) {
  // Every other row of the middle ones, so that one piece takes the even rows and one the odd.
  displace([](Local const& hit) {
    return std::complex(0.0, hit.row > 25 && hit.row < 40 && hit.row % 2 == 0 ? 0.7 : 0);
  });
  EXPECT_LE(expect_whole_tracks(sample.reconstruct(execution())).fake_rate.value(), 0.01);
}

TEST_P(DisplacedHits, HitsThatAnEdgePullsInwardsStayOnTheirTracks) {
  TpcGeometry const& tpc = sample.detector.tpc;
  displace([&](Local const& hit) {
    double const inside = tpc.live_half_width(tpc.rows[hit.row]) - std::abs(hit.y);
    return std::complex(std::copysign(0.6, -hit.y) * std::max(1 - inside / 2, 0.0), 0.0);
  });
  // Wider errors lessen a pull that goes on for many rows, but only a calibration can undo it.
  expect_unit_pulls(expect_whole_tracks(sample.reconstruct(execution())), 0.5);
}

TEST_P(DisplacedHits, TwoTracksThatRunSideBySideStayTwo) {
  sample = Sample(sample.detector, sample.conditions);
  for (int event = 0; event < 20; ++event) {
    // They stay within the road in which either looks for its own pieces.
    Particle const one{.pt = 3, .eta = 0.3, .phi = 0.01 * event};
    Particle other = one;
    other.vz = 1.2;
    sample.add_event({one, other}, points);
  }
  TruthScore const score = expect_whole_tracks(sample.reconstruct(execution()));
  EXPECT_EQ(score.tracks, 40U);
}

TEST_P(DisplacedHits, AKinkStaysTwoTracks) {
  // Without a field, and turned by 0.08 rad at x = 100 cm in the middle of a sector.
  sample = Sample(sample.detector, {.bz = 0});
  for (int event = 0; event < 20; ++event) {
    sample.add_event({{.pt = 3, .eta = 0.2, .phi = 0.004 * event}}, points);
  }
  displace([](Local const& hit) { return std::polar(0.08 * std::max(hit.x - 100, 0.0), 1.0); });
  EXPECT_EQ(sample.reconstruct(execution()).size(), 40U);
}

TEST_P(DisplacedHits, AKinkThatFollowingGoesThroughIsPartedByTheFit) {
  sample = Sample(sample.detector, sample.conditions);
  for (int event = 0; event < 20; ++event) {
    sample.add_event({{.pt = 2, .eta = 0.2, .phi = 0.004 * event}}, points);
  }
  displace([](Local const& hit) { return std::complex(0.0, 0.015 * std::max(hit.x - 100, 0.0)); });
  Settings blind;
  blind.tpc.kink_chi2 = 1e6;
  Tracks const whole = sample.reconstruct(execution(), blind);
  EXPECT_LE(whole.size(), 24U);
  Tracks const tracks = sample.reconstruct(execution());
  EXPECT_GE(tracks.size(), 38U);
  EXPECT_GT(tracks.hit_index.size(), 0.99 * whole.hit_index.size());
  std::vector<double> slopes;
  for (float const eta : tracks.eta) {
    slopes.push_back(std::abs(std::sinh(eta) - std::sinh(0.2) - 0.0075));
  }
  EXPECT_NEAR(median(slopes).value_or(0), 0.0075, 0.002) << "each part has its own slope";
}

SAGITTA_ON_EVERY_BACKEND(DisplacedHits);

}  // namespace
}  // namespace sagitta::test
