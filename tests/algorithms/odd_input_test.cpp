// What real runs bring: noise, bursts, holes and tracks that never leave.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/tables/columns.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {
namespace {

/// Appends a copy of a hit, as noise, to the last event.
void repeat(Sample& sample, std::size_t hit) {
  HitTable& h = sample.hits;
  auto const again = [hit](auto& column) {
    if (!column.empty()) {
      auto const value = column[hit];
      column.push_back(value);
    }
  };
  for_each_column([&](ColumnInfo, auto& column) { again(column); }, static_cast<Clusters&>(h));
  again(h.x);
  again(h.y);
  again(h.z);
  sample.truth.hit_particle.push_back(0);
  ++h.offsets.back();
}

class OddInput : public OnBackend {
 protected:
  static std::array<Sample, 3> kinds() {
    return {Sample(), Sample({.bz = 0.5F, .readout = Readout::continuous}), pixels()};
  }

  static Sample& add_usual(Sample& sample, int events = 1, double noise = -1) {
    Response response = usual_response(sample.detector);
    response.noise = noise >= 0 ? noise : response.noise;
    return sample.add({.per_event = sample.detector.kind == DetectorKind::tpc ? 1 : 50}, events,
                      response);
  }

  static Tracks sound_tracks(Sample const& sample, std::size_t memory_limit = 0) {
    Tracks tracks = sample.reconstruct(limited(memory_limit));
    for_each_track_column(
        [](char const* name, auto, auto const& column) {
          EXPECT_TRUE(std::ranges::none_of(column, [](auto value) { return std::isnan(value); }))
              << name;
        },
        tracks);
    EXPECT_THAT(tracks.chi2, testing::Each(testing::Ge(0)));
    EXPECT_EQ(not_positive(tracks), 0) << "covariances that fail a Cholesky test";
    return tracks;
  }

  /// Puts what `spoil` makes of a usual event between two others, and returns its tracks.
  template <class Spoil>
  static Tracks between_good_events(Sample sample, Spoil const& spoil, double noise = -1,
                                    std::size_t memory_limit = 500'000'000) {
    Sample good = sample;
    Tracks const expected = sound_tracks(add_usual(good, 3));
    add_usual(add_usual(sample), 1, noise);
    spoil(sample, sample.hits.offsets[1]);
    Tracks const tracks = sound_tracks(add_usual(sample), memory_limit);
    EXPECT_TRUE(event_of(tracks, 0) == event_of(expected, 0));
    EXPECT_TRUE(event_of(tracks, 2) == event_of(expected, 2));
    return event_of(tracks, 1);
  }

  /// Keeps the hits of the last event for which `keep(hit)` holds.
  template <class Keep>
  static void keep_only(Sample& sample, Keep const& keep) {
    HitTable& h = sample.hits;
    std::vector<bool> kept(h.size());
    for (std::size_t hit = 0; hit < kept.size(); ++hit) {
      kept[hit] = hit < h.offsets[h.events() - 1] || keep(hit);
    }
    auto const thin = [&](auto& column) {
      std::size_t size = 0;
      for (std::size_t hit = 0; hit < column.size(); ++hit) {
        column[size] = column[hit];
        size += kept[hit] ? 1 : 0;
      }
      column.resize(size);
    };
    for_each_column([&](ColumnInfo, auto& column) { thin(column); }, static_cast<Clusters&>(h));
    thin(h.x);
    thin(h.y);
    thin(h.z);
    thin(sample.truth.hit_particle);
    h.offsets.back() = h.row.size();
  }
};

TEST_P(OddInput, NoHitOneHitOneLayerOrNoiseAloneGiveNoTracks) {
  for (Sample const& kind : kinds()) {
    for (int const which : {0, 1, 2, 3}) {
      Tracks const tracks = between_good_events(kind, [which](Sample& sample, std::size_t first) {
        keep_only(sample, [&](std::size_t hit) {
          return std::array{false, hit == first, sample.hits.row[hit] == 2,
                            sample.truth.hit_particle[hit] == 0}
              .at(which);
        });
      });
      EXPECT_EQ(tracks.status[0], event_status::done);
      // Among thousands of noise hits in silicon, four may line up.
      EXPECT_LE(tracks.size(), which == 3 && !kind.detector.silicon.layers.empty() ? 3U : 0U)
          << which;
    }
  }
}

TEST_P(OddInput, FiftyTimesTheHitsAreDoneOrMarked) {
  for (Sample const& kind : kinds()) {
    // With room for its hits, the silicon event would be done in pieces, and take minutes.
    bool const is_tpc = kind.detector.kind == DetectorKind::tpc;
    Tracks const tracks = between_good_events(
        kind, [](Sample& /*sample*/, std::size_t /*first*/) {}, 60,
        is_tpc ? 500'000'000 : 20'000'000);
    if (is_tpc) {
      EXPECT_GT(tracks.size(), 5U);
    } else {
      EXPECT_EQ(tracks.status[0], event_status::over_memory_limit);
    }
  }
}

TEST_P(OddInput, WholeRowsThatFireCostNoTrackElsewhere) {
  Sample quiet;
  std::size_t const expected = event_of(sound_tracks(add_usual(quiet, 2)), 1).size();
  Tracks const tracks = between_good_events(Sample(), [](Sample& sample, std::size_t first) {
    for (int i = 0; i < 5 * 66 * 480; ++i) {
      repeat(sample, first);
      sample.hits.sector.back() = 3;
      sample.hits.row.back() = static_cast<std::uint16_t>(20 + i % 5);
      sample.hits.pad.back() = static_cast<float>(i / 5 % 66);
      sample.hits.time.back() = std::floor(static_cast<float>(i) / (5 * 66));
    }
  });
  EXPECT_NEAR(static_cast<double>(tracks.size()), static_cast<double>(expected), 2);
}

TEST_P(OddInput, AHundredThousandHitsAtOnePointOrAtAFewEnd) {
  for (Sample const& kind : kinds()) {
    for (int const points : {1, 4}) {
      for (float const blur : {0.F, 1e-7F}) {
        Tracks const tracks = between_good_events(kind, [&](Sample& sample, std::size_t first) {
          // The hits of one particle, in layers or rows that follow each other.
          while (sample.truth.hit_particle.at(first) == 0 ||
                 sample.truth.hit_particle.at(first) != sample.truth.hit_particle.at(first + 3)) {
            ++first;
          }
          for (int i = 0; i < 100'000; ++i) {
            repeat(sample, first + i % points);
            (sample.hits.is_clusters ? sample.hits.time : sample.hits.z).back() +=
                blur * static_cast<float>(i);
          }
        });
        EXPECT_TRUE(tracks.size() > 5 || (blur > 0 && tracks.status[0] != event_status::done));
      }
    }
  }
}

TEST_P(OddInput, EveryHitTwiceGivesEachTrackOnce) {
  for (Sample const& kind : kinds()) {
    auto const once = static_cast<double>(
        between_good_events(kind, [](Sample& /*sample*/, std::size_t /*first*/) {}).size());
    Tracks const twice = between_good_events(kind, [](Sample& sample, std::size_t first) {
      for (std::size_t hit = first, end = sample.hits.size(); hit < end; ++hit) {
        repeat(sample, hit);
      }
    });
    EXPECT_NEAR(static_cast<double>(twice.size()), once, 0.1 * once);
  }
}

TEST_P(OddInput, TracksAreFoundInAnyFieldAndHaveAMomentumWhereItBends) {
  for (float const bz : {0.F, 1e-30F, -1e-6F, 1e-3F, -0.02F, -0.5F}) {
    for (Sample sample : {Sample({.bz = bz}), pixels({.bz = 4 * bz})}) {
      SCOPED_TRACE(testing::Message()
                   << sample.detector.name << " in " << sample.conditions.bz << " T");
      Tracks const tracks =
          sound_tracks(add_usual(sample, sample.detector.kind == DetectorKind::tpc ? 20 : 2));
      TruthScore const score = sample.score(tracks);
      EXPECT_GE(score.primary().efficiency.value(), 0.98);
      auto const straight = std::ranges::count_if(
          tracks.flags, [](int flags) { return (flags & track_flag::no_momentum) != 0; });
      EXPECT_EQ(straight, std::abs(bz) < 0.01 ? std::ssize(tracks.flags) : 0);
      if (std::abs(bz) < 0.01) {
        EXPECT_THAT(tracks.charge, testing::Each(0));
      } else {
        // In the weak field, scattering bends a track about as much as the field does.
        EXPECT_GE(score.primary().right_charge.value(), bz < -0.1 ? 0.99 : 0.65);
      }
    }
  }
}

TEST_P(OddInput, TracksAreFollowedAcrossADeadSectorAndDeadRows) {
  for (char const* const dead :
       {"{ sectors = 4 }, { sectors = [22, 23] }", "{ rows = [60, 79] }"}) {
    Sample sample(parse_detector(std::string("base = 'alice-tpc'\ndead = [") + dead + "]", "holed"),
                  {.bz = 0.5F});
    sample.add({.dn_deta = 200}, 3);
    for (bool const named : {true, false}) {
      SCOPED_TRACE(testing::Message() << dead << (named ? ", named" : ", not named"));
      sample.detector.tpc.dead.resize(named ? sample.detector.tpc.dead.size() : 0);
      TruthScore const score = sample.score(sound_tracks(sample));
      EXPECT_GE(score.primary().efficiency.value(), 0.99);
      EXPECT_LE(score.primary().clone_rate.value(), named ? 0.02 : 0.04);
      EXPECT_GE(score.primary().completeness.value(), 0.97);
    }
  }
}

TEST_P(OddInput, TracksAreFollowedAcrossAMissingPixelLayer) {
  for (int const layer : {0, 1, 3}) {
    Sample sample(
        parse_detector("base = 'cms-pixel'\ndead = [" + std::to_string(layer) + "]", "holed"),
        {.bz = 3.8F});
    sample.add({.per_event = 20}, 5, usual_response(sample.detector));
    TruthScore const score = sample.score(sound_tracks(sample));
    EXPECT_GE(score.triplet().efficiency.value(), 0.95) << layer;
    EXPECT_LE(score.fake_rate.value(), 0.05) << layer;
  }
  Sample sample(parse_detector("base = 'trackml-pixel'\ndead = [6]", "holed"), {.bz = 2});
  sample.add({.per_event = 20}, 5, usual_response(sample.detector)).detector =
      load_detector("trackml-pixel");
  EXPECT_GE(sample.score(sound_tracks(sample)).primary().efficiency.value(), 0.98) << "not named";
}

TEST_P(OddInput, ALooperOrATrackOnAnEdgeIsFoundOnce) {
  using std::numbers::pi;
  for (Readout const readout : {Readout::triggered, Readout::continuous}) {
    for (Particle const& particle :
         std::vector<Particle>{{.pt = 0.11, .eta = 0.1, .phi = 1, .vz = -30},
                               {.pt = 0.12, .eta = 0, .phi = 1, .vz = 5},
                               {.pt = 0.04,
                               .eta = 0,
                               .phi = 1.5,
                               .species = 11,
                               .vx = 150,
                               .vz = 80,
                               .primary = false},
                               {.pt = 2, .eta = 0.3, .phi = pi},
                               {.pt = 2, .eta = 0.3, .phi = -pi, .charge = -1},
                               {.pt = 4, .eta = 0.3, .phi = pi / 9 + 0.03}}) {
      Sample sample({.bz = 0.5F, .readout = readout});
      Tracks const tracks = sound_tracks(sample.add_event({particle}));
      EXPECT_EQ(tracks.size(), 1U) << "pT " << particle.pt << ", phi " << particle.phi
                                   << ", readout " << static_cast<int>(readout);
    }
  }
}

TEST_P(OddInput, OneClusterFarOffInTimeChangesNoTrack) {
  Sample sample =
      Sample({.bz = 0.5F, .readout = Readout::continuous}).add({.dn_deta = 200, .per_event = 4});
  Tracks const expected = sound_tracks(sample);
  repeat(sample, 0);
  sample.hits.time.back() = 1e6;
  EXPECT_TRUE(sound_tracks(sample) == expected);
}

SAGITTA_ON_EVERY_BACKEND(OddInput);

}  // namespace
}  // namespace sagitta::test
