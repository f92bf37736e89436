// The library inside a program that has threads of its own, and runs Kokkos itself.
#include <future>

#include "policies/stream.hpp"
#include "sagitta/algorithms/views.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

class HostProgram : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    if (!Kokkos::is_initialized()) {
      Kokkos::initialize();
      std::atexit([] { Kokkos::finalize(); });
    }
  }

  template <class T>
  static Kokkos::View<T*, Memory> as_view(Column<T> const& values) {
    Kokkos::View<T*, Memory> view("test::column", values.size());
    Kokkos::deep_copy(view, Kokkos::View<T const*, Kokkos::HostSpace, Kokkos::MemoryUnmanaged>(
                                values.data(), values.size()));
    return view;
  }
};

TEST_F(HostProgram, ThreadsWithAReconstructorEachGiveTheTracksOfOne) {
  std::array const samples{test::Sample().add({.dn_deta = 50}, 3),
                           test::pixels().add({.per_event = 10}, 3)};
  std::vector<std::future<Tracks>> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) {
    threads.push_back(std::async(std::launch::async, [&sample = samples.at(i % 2)] {
      Tracks first = sample.reconstruct({.backend = backend});
      for (int again = 0; again < 3; ++again) {
        EXPECT_TRUE(sample.reconstruct({.backend = backend}) == first);
      }
      return first;
    }));
  }
  std::array const found{threads[0].get(), threads[1].get(), threads[2].get(), threads[3].get()};
  for (int i = 0; i < 4; ++i) {
    EXPECT_GT(found.at(i).size(), 50U);
    EXPECT_TRUE(found.at(i) == samples.at(i % 2).reconstruct({.backend = backend}));
  }
}

TEST_F(HostProgram, ViewsOnTheCallersInstanceGiveTheTracksOfHostColumns) {
  test::Sample sample = test::Sample().add({.dn_deta = 50}, 3);
  sample.hits.pad[sample.hits.offsets[1] + 2] = 999;
  auto const sector = as_view(sample.hits.sector);
  auto const row = as_view(sample.hits.row);
  auto const pad = as_view(sample.hits.pad);
  auto const time = as_view(sample.hits.time);
  TpcClusters const clusters{column(sector), column(row), column(pad), column(time),
                             sample.hits.offsets};
  Execution const own = on_instance(Stream::separate_instance(), {.policies = {.batch_hits = 1}});
  sample.hits.q_tot = sample.hits.q_max = {};
  EXPECT_TRUE(Reconstructor(sample.detector, sample.conditions, {}, own).reconstruct(clusters) ==
              sample.reconstruct({.backend = backend}));
  EXPECT_THAT(
      [&] {
        return Reconstructor(sample.detector, sample.conditions, {.strict = true}, own)
            .reconstruct(clusters);
      },
      testing::AllOf(test::throws<InputError>("row 2 of event 1"),
                     test::throws<InputError>("pad 999")));
}

}  // namespace
}  // namespace sagitta::SAGITTA_BACKEND
