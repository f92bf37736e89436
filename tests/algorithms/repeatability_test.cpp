#include <algorithm>
#include <numeric>

#include "sagitta/algorithms/detail/tuning.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"

namespace sagitta::test {
namespace {

/// Small, large and empty events: as clusters, as a frame's, as points off their planes, and in
/// silicon.
std::vector<Sample> mixed_samples() {
  std::vector<Sample> samples{Sample(), Sample({.bz = 0.5F, .readout = Readout::continuous}),
                              Sample()};
  for (Sample& sample : samples) {
    Response const response{.as_points = &sample == &samples.back()};
    int const collisions = sample.conditions.readout == Readout::continuous ? 2 : 1;
    sample.add({}, 2, response).add({.dn_deta = 200, .per_event = collisions}, 1, response);
    sample.add_event({}, response).add({}, 1, response);
  }
  for (std::size_t i = 0; i < samples.back().hits.x.size(); ++i) {
    samples.back().hits.x[i] += 0.02F * static_cast<float>(i % 5);
  }
  Response const noisy = usual_response(pixels().detector);
  samples.push_back(pixels()
                        .add({.per_event = 2}, 2, noisy)
                        .add({.per_event = 100}, 1, noisy)
                        .add_event({})
                        .add({}));
  Sample mapped = pixels();
  mapped.conditions.field = solenoid_field(mapped.detector, 3.8, 0.1);
  mapped.detector.material = {{true, 2.2F, -50, 50, 0.08F, 35.3F, 1.85F}};
  samples.push_back(mapped.add({.per_event = 5}, 3, noisy));
  Sample whole(load_detector("trackml"), {.bz = 2});
  whole.conditions.field = solenoid_field(whole.detector, 2, 0.3);
  samples.push_back(
      whole.add({.per_event = 2}, 2, noisy).add_event({}).add({.per_event = 15}, 1, noisy));
  return samples;
}

using Repeatability = OnBackend;

TEST_P(Repeatability, ASecondRunGivesTheSameBits) {
  Sample const sample = Sample().add({.dn_deta = 500});
  Reconstructor reconstructor(sample.detector, sample.conditions, {}, execution());
  Tracks const first = reconstructor.reconstruct(sample.hits.clusters());
  EXPECT_GT(first.size(), 1000U);
  EXPECT_TRUE(reconstructor.reconstruct(sample.hits.clusters()) == first);
}

TEST_P(Repeatability, EveryBackEndGivesTheSameBits) {
  if (GetParam() == built_backends().back()) {
    GTEST_SKIP() << "this is the back end that the others are compared with";
  }
  if (GetParam() >= Backend::cuda && !is_strict_build()) {
    GTEST_SKIP() << "a GPU equals a CPU only in a build with SAGITTA_STRICT";
  }
  for (Sample const& sample : mixed_samples()) {
    Tracks const tracks = sample.reconstruct(execution());
    EXPECT_GT(tracks.size(), 100U);
    EXPECT_TRUE(tracks == sample.reconstruct({.backend = built_backends().back()}));
  }
}

TEST_P(Repeatability, TheOrderOfTheRowsDoesNotMatter) {
  for (Sample const& sample : mixed_samples()) {
    auto const& offsets = sample.hits.offsets;
    std::vector<std::uint32_t> order(sample.hits.size());
    std::iota(order.begin(), order.end(), 0);
    Random random(1);
    for (std::size_t event = 0; event < sample.hits.events(); ++event) {
      std::shuffle(order.data() + offsets[event], order.data() + offsets[event + 1], random);
    }
    Sample shuffled = sample;
    auto const reorder = [&](auto&... columns) {
      (std::transform(order.begin(), order.begin() + std::ssize(columns), columns.begin(),
                      [old = columns](auto i) { return old[i]; }),
       ...);
    };
    HitTable& h = shuffled.hits;
    reorder(h.sector, h.row, h.pad, h.time, h.sigma_pad, h.sigma_time, h.q_max, h.q_tot, h.flags,
            h.x, h.y, h.z);

    Tracks tracks = shuffled.reconstruct(execution());
    for (std::size_t event = 0; event < tracks.events(); ++event) {
      for (auto i = tracks.hit_offsets[tracks.offsets[event]];
           i < tracks.hit_offsets[tracks.offsets[event + 1]]; ++i) {
        tracks.hit_index[i] = order[offsets[event] + tracks.hit_index[i]] - offsets[event];
      }
    }
    EXPECT_TRUE(tracks == sample.reconstruct(execution()));
  }
}

TEST_P(Repeatability, TheOtherEventsDoNotMatter) {
  Execution alone = execution();
  alone.policies.batch_hits = 1;
  Execution together = execution();
  together.policies.batch_hits = 1 << 24;
  for (Sample const& sample : mixed_samples()) {
    EXPECT_TRUE(sample.reconstruct(alone) == sample.reconstruct(together));
  }
}

TEST_P(Repeatability, NoPolicyChangesAResult) {
  for (Sample const& sample : mixed_samples()) {
    Reconstructor plain(sample.detector, sample.conditions, {}, execution());
    Tracks expected;
    reconstruct(plain, sample.hits, expected);
    for (std::size_t trial = 1;
         trial < kernel_choices(GetParam(), "sagitta::tpc::find_neighbours").size(); ++trial) {
      Execution tuned = execution();
      for (KernelTime const& kernel : plain.usage().kernels) {
        auto choices = kernel_choices(GetParam(), kernel.name);
        choices.front() = {.team_size = 32, .chunk_size = 3, .scratch = 256};
        tuned.policies.kernels[kernel.name] = choices[trial % choices.size()];
      }
      EXPECT_TRUE(sample.reconstruct(tuned) == expected) << "trial " << trial;
    }
  }
}

SAGITTA_ON_EVERY_BACKEND(Repeatability);

}  // namespace
}  // namespace sagitta::test
