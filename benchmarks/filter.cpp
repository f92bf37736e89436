// The arithmetic limit of following and fitting: the filter alone, on data in registers.
#include <benchmark/benchmark.h>

#include "core/track/kalman.hpp"
#include "core/track/propagate.hpp"

namespace sagitta {
namespace {

template <class T>
void filter_step(benchmark::State& state) {
  constexpr int rows = 152;
  Medium const gas{.scattering = 6e-9F, .loss = 2e-6F, .loss_memory = 10, .mass2 = 0.02F};
  auto const all = T(0.F) < T(1.F);
  for ([[maybe_unused]] auto const iteration : state) {
    TrackState<T> t{85.F, {0.F, 0.F, 0.1F, 0.5F, 1.F}, {}};
    for (int k = 0; k < parameters; ++k) {
      t.var(k) = 0.1F;
    }
    benchmark::DoNotOptimize(t);
    for (int row = 1; row <= rows; ++row) {
      auto const step = propagate<T>(t, 85 + to_float(row), -0.0015F, max_sin, all);
      cross_material<T>(t, step.arc, gas, 1.F);
      update<T>(t, 0.01F, -0.01F, residual_weight<T>(t, 0.005F, 0.005F), all);
    }
    benchmark::DoNotOptimize(t);
  }
  state.counters["per_hit"] = {
      rows * Lanes<T>::count,
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

BENCHMARK_TEMPLATE(filter_step, float);
BENCHMARK_TEMPLATE(filter_step, Pack);

}  // namespace
}  // namespace sagitta
