// The whole chain on each back end, with a counter for each kernel's seconds.
#include <benchmark/benchmark.h>

#include "sagitta/algorithms/detail/any_input.hpp"
#include "sagitta/algorithms/detail/simulation.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

void chain(benchmark::State& state, char const* preset, Collisions const& collisions, int events) {
  Detector const detector = load_detector(preset);
  bool const is_frame = detector.kind == DetectorKind::tpc && collisions.per_event > 1;
  Conditions const conditions{.bz = usual_field(detector),
                              .readout = is_frame ? Readout::continuous : Readout::triggered};
  HitTable hits;
  Truth truth;
  for (int event = 0; event < events; ++event) {
    Random random = event_random(1, event);
    simulate_event(detector, conditions,
                   generate_particles(detector, conditions, collisions, random),
                   usual_response(detector), random, hits, truth);
  }
  Backend const backend = built_backends().at(state.range());
  Reconstructor reconstructor(detector, conditions, {}, {.backend = backend, .time_kernels = true});
  Tracks tracks;
  reconstruct(reconstructor, hits, tracks);
  Usage const warm_up = reconstructor.usage();
  for ([[maybe_unused]] auto const iteration : state) {
    reconstruct(reconstructor, hits, tracks);
  }

  state.SetLabel(std::string(to_string(backend)));
  state.SetItemsProcessed(state.iterations() * std::ssize(hits.row));
  auto const book = [&state](Usage const& usage, double sign) {
    for (KernelTime const& kernel : usage.kernels) {
      benchmark::Counter& counter = state.counters[kernel.name.substr(kernel.name.rfind(':') + 1)];
      counter = {counter.value + sign * kernel.seconds, benchmark::Counter::kAvgIterations};
    }
  };
  book(reconstructor.usage(), 1);
  book(warm_up, -1);
}

void on_each_backend(benchmark::internal::Benchmark* benchmark) {
  benchmark->DenseRange(0, static_cast<int>(built_backends().size()) - 1);
  benchmark->Unit(benchmark::kMillisecond)->UseRealTime();
}

BENCHMARK_CAPTURE(chain, pp, "alice-tpc", {.dn_deta = 7}, 500)->Apply(on_each_backend);
BENCHMARK_CAPTURE(chain, central, "alice-tpc", {.dn_deta = 2000}, 1)->Apply(on_each_backend);
BENCHMARK_CAPTURE(chain, frame, "alice-tpc", {.dn_deta = 550, .per_event = 25}, 1)
    ->Apply(on_each_backend);
BENCHMARK_CAPTURE(chain, pu50, "cms-pixel", {.per_event = 50}, 100)->Apply(on_each_backend);
BENCHMARK_CAPTURE(chain, pu200, "cms-pixel", {.per_event = 200}, 20)->Apply(on_each_backend);

}  // namespace
}  // namespace sagitta
