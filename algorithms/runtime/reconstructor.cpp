// The public face: checks what a caller passes, picks the back end and takes hits to tracks within
// the memory limit.
#include "algorithms/runtime/reconstructor_state.hpp"
#include "algorithms/runtime/slicing.hpp"

namespace sagitta {

std::size_t Reconstructor::State::batch_hits() const {
  std::size_t const per_hit =
      detector.kind == DetectorKind::tpc ? tpc_workspace_per_hit : pixel_workspace_per_hit;
  return std::min(engine->batch_hits(), memory_limit / (2 * per_hit));
}

TpcEngine& Reconstructor::State::chamber() const {
  if (detector.kind != DetectorKind::tpc) {
    throw ConfigError(
        text("the detector ", detector.name, " is no TPC, and takes space points only"));
  }
  if (!detector.tpc.takes_clusters()) {
    throw ConfigError(text("the detector ", detector.name,
                           " takes space points only: clusters need drift_per_bin, and pads and "
                           "pad_width in every row"));
  }
  return static_cast<TpcEngine&>(*engine);
}

void Reconstructor::State::require_host_columns(char const* what) const {
  if (is_resident) {
    throw ConfigError(
        text(what, " must be in host memory; use a Reconstructor without an instance"));
  }
}

void Reconstructor::State::check_matching(MatchingHits const& matching) const {
  auto const check = [this](SpacePoints const& points, std::vector<Layer> const& layers,
                            char const* name) {
    if (!(points.x.empty() && points.offsets.empty()) && layers.empty()) {
      throw ConfigError(text("the detector ", detector.name, " has no layers for ", name));
    }
    if (!points.x.empty() && points.time.empty() && readout == Readout::continuous) {
      throw InputError(text("in continuous readout, ", name, " need the column time"));
    }
  };
  check(matching.its, detector.its.layers, "silicon hits");
  check(matching.trd, detector.trd.layers, "tracklets");
}

template <class Hits>
bool Reconstructor::State::try_batch(Batch<Hits> const& batch, Tracks& tracks) const {
  auto const offsets = batch.hits.offsets;
  bool const can_cut = readout == Readout::continuous && offsets.size() == 2 && !is_resident;
  if ((!can_cut || (offsets[1] - offsets[0]) * tpc_workspace_per_hit <= memory_limit) && fits([&] {
        engine->run({&batch, 1}, tracks);
      })) {
    return true;
  }
  if constexpr (OfClusters<Hits>) {
    return can_cut && fits([&] {
             run_in_slices(*engine, batch, detector.tpc, settings.strict, memory_limit, tracks);
           });
  }
  return false;
}

template <class Hits>
void Reconstructor::State::track(Batch<Hits> const& all, Tracks& tracks) const {
  auto const cut = batches(all, batch_hits());
  if (memory_limit == no_limit && fits([&] { engine->run(std::span(cut), tracks); })) {
    return;
  }
  tracks.clear();
  for (Batch<Hits> const& batch : cut) {
    if (batch.hits.offsets.size() > 2 && try_batch(batch, tracks)) {
      continue;
    }
    for (Batch<Hits> const& event : batches(batch, 0)) {
      if (!try_batch(event, tracks)) {
        end_event(tracks, 0, event_status::over_memory_limit);
      }
    }
  }
}

template void Reconstructor::State::track(Batch<TpcClusters> const&, Tracks&) const;

Reconstructor::Reconstructor(Detector const& detector, Conditions const& conditions,
                             Settings const& settings, Execution const& execution) {
  detector.validate();
  conditions.validate();
  conditions.calibration.validate(detector);
  conditions.field.validate(detector);
  settings.validate();
  Detector calibrated = detector;
  calibrated.tpc.drift_per_bin =
      conditions.calibration.drift_per_bin.value_or(detector.tpc.drift_per_bin);
  auto engine = make_for(execution, [&]<Backend On>() -> std::unique_ptr<Engine> {
    if (detector.kind == DetectorKind::tpc) {
      return make_tpc_engine<On>(calibrated, conditions, settings, execution);
    }
    return make_pixel_engine<On>(detector, conditions, settings, execution);
  });
  state_ = std::make_unique<State>(
      State{calibrated, conditions.readout, settings,
            execution.instance && execution.backend >= Backend::cuda,
            execution.memory_limit > 0 ? execution.memory_limit : no_limit,
            Owned<Engine>(engine.release()), BeamCheck(detector, conditions, settings)});
}

Reconstructor::Reconstructor(Reconstructor&& other) noexcept = default;
Reconstructor& Reconstructor::operator=(Reconstructor&& other) noexcept = default;
Reconstructor::~Reconstructor() = default;

void Reconstructor::reconstruct(TpcClusters const& clusters, MatchingHits const& matching,
                                Tracks& tracks, std::size_t first_event) {
  compute_or_clear(
      [&] { tracks.clear(); },
      [&] {
        static_cast<void>(state_->chamber());
        state_->track(state_->checked(for_tracking(clusters), matching, first_event).all(), tracks);
      });
}

void Reconstructor::reconstruct(SpacePoints const& points, MatchingHits const& matching,
                                Tracks& tracks, std::size_t first_event) {
  compute_or_clear(
      [&] { tracks.clear(); },
      [&] { state_->track(state_->checked(points, matching, first_event).all(), tracks); });
}

void Reconstructor::reconstruct(TpcClusters const& clusters, Tracks& tracks,
                                std::size_t first_event) {
  reconstruct(clusters, MatchingHits{}, tracks, first_event);
}

void Reconstructor::reconstruct(SpacePoints const& points, Tracks& tracks,
                                std::size_t first_event) {
  reconstruct(points, MatchingHits{}, tracks, first_event);
}

Tracks Reconstructor::reconstruct(TpcClusters const& clusters) {
  Tracks tracks;
  reconstruct(clusters, tracks);
  return tracks;
}

Tracks Reconstructor::reconstruct(SpacePoints const& points) {
  Tracks tracks;
  reconstruct(points, tracks);
  return tracks;
}

std::optional<std::string> Reconstructor::check_beam(Tracks const& tracks, std::size_t hits) const {
  BeamCheck check = state_->beam;
  check.add(tracks);
  return check.warning(hits);
}

std::size_t Reconstructor::batch_hits() const {
  // A GPU overlaps the copies of one batch with the kernels of another, and a caller who reads
  // files does well to read more than a CPU's batch at a time.
  constexpr std::size_t batches = 8;
  return batches * state_->batch_hits();
}

Usage Reconstructor::usage() const { return state_->engine->usage(); }

}  // namespace sagitta
