#pragma once

#include <gtest/gtest.h>

#include "sagitta/algorithms/detail/evaluation.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/algorithms/reconstructor.hpp"

namespace sagitta::test {

/// A TPC unlike ALICE's, with nothing but the keys that space points need.
inline constexpr char const* other_tpc = R"(
kind = "tpc"
sectors = 12
first_sector_deg = 0
half_length = 150.0
rows = [
  { first = 40.0, pitch = 1.2, count = 30 },
  { first = 80.0, pitch = 2.0, count = 42 },
]
)";

/// Hits with their errors, and nothing else to make it hard.
inline constexpr Response clean{.missing = 0, .outliers = 0, .noise = 0};

/// Particles from one place, spread evenly over these ranges; pT is so in its logarithm.
struct Gun {
  std::array<double, 2> pt;
  std::array<double, 2> eta;
  Particle from{};
};

/// Simulated events.
struct Sample {
  explicit Sample(Conditions const& run = {.bz = 0.5F});
  Sample(Detector chamber, Conditions run);

  Sample& add(Collisions const& collisions, int events = 1, Response const& response = {});
  Sample& add_event(std::vector<Particle> const& particles, Response const& response = clean);
  Sample& shoot(Gun const& gun, int events, int each, Response const& response);

  [[nodiscard]] Tracks reconstruct(Execution const& execution, Settings const& settings = {}) const;
  [[nodiscard]] TruthScore score(Tracks const& tracks) const;
  /// The hits that are not noise.
  [[nodiscard]] std::size_t true_hits(std::size_t event) const;

  Detector detector;
  Conditions conditions;
  HitTable hits;
  MatchingTables matching;
  Truth truth;
  std::uint64_t seed = 7;
};

/// No events yet, in the CMS pixel detector.
Sample pixels(Conditions const& run = {.bz = 3.8F});

/// One event of `tracks`, as if it had been alone.
Tracks event_of(Tracks const& tracks, std::size_t event);

/// The number of covariances that fail a Cholesky test in doubles.
int not_positive(Tracks const& tracks);

/// A test that runs on every back end of the build.
class OnBackend : public testing::TestWithParam<Backend> {
 protected:
  /// With more threads than most test machines have cores, so that they interleave.
  [[nodiscard]] static Execution execution() { return {.backend = GetParam(), .threads = 3}; }
  [[nodiscard]] static Execution limited(std::size_t bytes) {
    Execution within = execution();
    within.memory_limit = bytes;
    return within;
  }
};

}  // namespace sagitta::test

#define SAGITTA_ON_EVERY_BACKEND(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(On, Suite, testing::ValuesIn(sagitta::built_backends()), \
                           [](auto const& test) { return std::string(to_string(test.param)); })
