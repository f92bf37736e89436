// The public face: checks what a caller passes, picks the back end and takes hits to tracks within
// the memory limit.
#include "algorithms/runtime/reconstructor_state.hpp"

namespace sagitta {
namespace {

/// Throws ConfigError if the settings ask for what the detector or the conditions cannot give.
void check_possible(Detector const& detector, Conditions const& conditions,
                    Settings const& settings) {
  bool const has_field = bend_of(conditions.bz) != 0 || !conditions.field.empty();
  if (settings.v0s && conditions.readout == Readout::continuous) {
    throw ConfigError("V0s need triggered readout, in which the tracks' z is known");
  }
  if (settings.v0s && !has_field) {
    throw ConfigError("V0s need a field, for the charges and the momenta of their tracks");
  }
  if (settings.identify && (detector.kind != DetectorKind::tpc || !has_field)) {
    throw ConfigError("identify needs a TPC for dE/dx, and a field for the momenta");
  }
  if (settings.identify && detector.tpc.mip_dedx == 0) {
    throw ConfigError(text("identify needs the key mip_dedx, which the detector ", detector.name,
                           " lacks; sagitta calibrate measures it"));
  }
  if (settings.identify && settings.charge != 1) {
    throw ConfigError("identify knows only particles of charge 1");
  }
}

}  // namespace

std::size_t Reconstructor::State::batch_hits() const {
  std::size_t const per_hit =
      detector.kind == DetectorKind::tpc ? tpc_workspace_per_hit : silicon_workspace_per_hit;
  return std::min(engine->batch_hits(), memory_limit / (2 * per_hit));
}

template <class Hits>
std::vector<Batch<Hits>> Reconstructor::State::batches_in_turn(Batch<Hits> const& all) const {
  auto const offsets = all.hits.offsets;
  std::size_t const most = batch_hits();
  std::size_t const streams = engine->streams();
  std::size_t const hits = hits_in(all.hits);
  if (streams == 1 || hits <= most || memory_limit != no_limit) {
    return batches(all, most);
  }
  std::size_t largest = 0;
  for (std::size_t event = 1; event < offsets.size(); ++event) {
    largest = std::max<std::size_t>(largest, offsets[event] - offsets[event - 1]);
  }
  // In halves of a full batch. The growing ones come to `streams + 1` of them.
  std::size_t halves = streams + 1;
  while (halves * most < 2 * hits) {
    halves += 2;
  }
  return batches(all, 2 * hits / halves + std::min(largest, most / 8), streams);
}

template std::vector<Batch<SpacePoints>> Reconstructor::State::batches_in_turn(
    Batch<SpacePoints> const&) const;

template <class Hits>
std::vector<Batch<Hits>> Reconstructor::State::batches_for_solos(Batch<Hits> const& all) const {
  std::size_t const threads = engine->solos();
  if (threads == 1 || memory_limit != no_limit) {
    return {};
  }
  // No batch may hold the others up for long: for more than half a thread's share of the call,
  // beyond what a shared batch loses to its launches. That also bounds the sum of the workspaces.
  constexpr std::size_t fewest_batches = 4;
  std::size_t const share = std::min(hits_in(all.hits), batches_per_call * batch_hits()) / threads;
  auto cut = batches(all, std::min(engine->solo_hits(), share / fewest_batches));
  if (cut.size() < fewest_batches || most_hits<Hits>(cut) > share / 2 + engine->solo_hits()) {
    cut.clear();
  }
  return cut;
}

void Reconstructor::State::require_pads() const {
  if (detector.kind != DetectorKind::tpc) {
    throw ConfigError(
        text("the detector ", detector.name, " is no TPC, and takes space points only"));
  }
  if (!detector.tpc.takes_clusters()) {
    throw ConfigError(text("the detector ", detector.name,
                           " takes space points only: clusters need drift_per_bin, and pads and "
                           "pad_width in every row"));
  }
}

void Reconstructor::State::require_host_columns(char const* what) const {
  if (is_resident) {
    throw ConfigError(
        text(what, " must be in host memory; use a Reconstructor without an instance"));
  }
}

void Reconstructor::State::check_matching(MatchingHits const& matching) const {
  for (Source const& source : sources) {
    SpacePoints const& points = matching.*source.hits;
    if (!(points.x.empty() && points.offsets.empty()) && !source.is_in(detector)) {
      throw ConfigError(text("the detector ", detector.name, " has no layers for ", source.noun));
    }
    if (!points.x.empty() && points.time.empty() && readout == Readout::continuous) {
      throw InputError(text("in continuous readout, ", source.noun, " need the column time"));
    }
  }
}

template <class Hits>
bool Reconstructor::State::try_batch(Batch<Hits> const& batch, Tracks& tracks) const {
  auto const offsets = batch.hits.offsets;
  bool const can_cut = readout == Readout::continuous && offsets.size() == 2 && !is_resident;
  if ((!can_cut || (offsets[1] - offsets[0]) * tpc_workspace_per_hit <= memory_limit) && fits([&] {
        engine->run({task::FindTracks<Hits>{{&batch, 1}}, memory_limit}, {.tracks = &tracks});
      })) {
    return true;
  }
  if constexpr (OfClusters<Hits>) {
    return can_cut && fits([&] { slicer->run(batch, chamber.view(), settings.strict, tracks); });
  }
  return false;
}

template <class Hits>
void Reconstructor::State::track(Batch<Hits> const& all, Tracks& tracks) const {
  auto cut = batches_for_solos(all);
  bool const solo = !cut.empty();
  if (!solo) {
    cut = batches_in_turn(all);
  }
  if (memory_limit == no_limit && fits([&] {
        engine->run({task::FindTracks<Hits>{cut, solo}, no_limit}, {.tracks = &tracks});
      })) {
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
  check_possible(detector, conditions, settings);
  // Kernels know only p / q. For that, a charge of z acts as a mass of m / z that loses z times as
  // much energy.
  Geometry geometry = compile(detector, conditions);
  scale_losses(geometry, static_cast<float>(settings.charge));
  Settings per_charge = settings;
  per_charge.mass /= static_cast<float>(settings.charge);
  OwnedEngine engine = start_engine(execution);
  auto const claim = claim_runtime();
  engine->load(geometry, conditions, per_charge);
  state_ = std::make_unique<State>(
      State{.detector = detector,
            .chamber = geometry.chamber,
            .bz = conditions.bz,
            .readout = conditions.readout,
            .settings = settings,
            .is_resident = execution.instance && execution.backend >= Backend::cuda,
            .memory_limit = execution.memory_limit > 0 ? execution.memory_limit : no_limit,
            .engine = std::move(engine),
            .beam = BeamCheck(detector, conditions, settings)});
  state_->workers = std::make_unique<Workers>(usage().threads);
  state_->slicer =
      std::make_unique<Slicer>(*state_->engine, *state_->workers, state_->memory_limit);
}

Reconstructor::Reconstructor(Reconstructor&& other) noexcept = default;
Reconstructor& Reconstructor::operator=(Reconstructor&& other) noexcept = default;
Reconstructor::~Reconstructor() = default;

void Reconstructor::reconstruct(TpcClusters const& clusters, MatchingHits const& matching,
                                Tracks& tracks, std::size_t first_event) {
  compute_or_clear(
      [&] { tracks.clear(); },
      [&] {
        state_->require_pads();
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

std::size_t Reconstructor::batch_hits() const { return batches_per_call * state_->batch_hits(); }

Usage Reconstructor::usage() const { return state_->engine->usage(); }

}  // namespace sagitta
