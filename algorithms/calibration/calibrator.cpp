// The rounds of a calibration: each reconstructs with the present values, and moves them once.
#include "sagitta/algorithms/calibrator.hpp"

#include <algorithm>
#include <cmath>

#include "algorithms/calibration/estimates.hpp"
#include "core/support/text.hpp"

namespace sagitta {
namespace {

using calibration::Layout;

constexpr std::size_t fewest_calibration_tracks = 100;
/// The values have settled once none moves by more than this share of its uncertainty.
constexpr double settled_move = 0.5;
/// Of each part and axis, for the plots.
constexpr std::size_t kept_residuals = 2000;

/// The silicon tracker looks only near the beam line, so that is first sought in a wide window:
/// this share of the innermost radius. That is dear, and needs few tracks.
constexpr float search_share = 0.1F;
constexpr std::size_t search_tracks = 1000;
constexpr int most_searches = 4;

/// The radius of the innermost hits.
float bore_of(Layout const& layout) {
  Chamber const& chamber = layout.chamber;
  float bore = layout.geometry.extent.radius;
  if (layout.geometry.has_chamber) {
    bore = chamber.has_sectors() ? chamber.inner_radius : chamber.depth;
  }
  for (Sensor const& layer : layout.layers) {
    bore = std::min(bore, layer.is_cylinder() ? layer.position : 0.5F * (layer.low + layer.high));
  }
  return bore;
}

void keep_residual(PartResiduals& part, std::size_t axis, double residual, double pull) {
  if (part.pulls.at(axis).size() < kept_residuals) {
    part.residuals.at(axis).push_back(static_cast<float>(residual));
    part.pulls.at(axis).push_back(static_cast<float>(pull));
  }
}

}  // namespace

struct Calibrator::State {
  Conditions conditions;
  CalibratorOptions options;
  Settings settings;
  Execution execution;
  std::unique_ptr<Layout const> layout;
  calibration::Estimates fits;
  int searches_left;

  std::optional<Reconstructor> reconstructor{};
  Tracks tracks{};
  Calibrated present{};  ///< Its events, tracks and residuals `after` are those of this round.
  std::size_t most_events = ~std::size_t{0};
  bool has_settled = false;

  [[nodiscard]] bool wants_more() const {
    return present.events < most_events &&
           present.tracks < std::min(options.tracks, searches_left > 0 ? search_tracks : SIZE_MAX);
  }

  void start_round();
  void add_track(calibration::Sample const& sample, std::size_t event, std::size_t track);
  template <class Hits>
  bool add(Hits const& hits, MatchingHits const& matching);
  /// Returns the largest move over its uncertainty.
  double step();
};

void Calibrator::State::start_round() {
  Calibrated next = fits.state();
  next.before = std::move(present.before);
  next.rounds = present.rounds + 1;
  present = std::move(next);
  Detector& detector = present.detector;
  try {
    detector.validate();
  } catch (ConfigError const& error) {
    throw InputError(
        text("the calibration does not converge: in round ", present.rounds, ", ", error.what()));
  }
  state_beam(fits.beam.spot(), conditions);
  conditions.beam_sigma_z = fits.beam.spot().sigma_z;
  layout = std::make_unique<Layout>(detector, conditions, settings.mass);
  for (auto const& [key, layer] : calibration::layers_of(detector)) {
    present.after.push_back({key});
  }
  for (int plane = 0; plane < layout->chamber.plane_count; ++plane) {
    present.after.push_back({text("sectors[", plane, "]")});
  }

  Settings own = settings;
  own.residuals = layout->geometry.has_chamber;
  own.v0s = own.identify = false;
  if (searches_left > 0) {
    own.pixel.d0_sigma = std::max(own.pixel.d0_sigma, search_share * bore_of(*layout));
  }
  reconstructor.reset();
  reconstructor.emplace(detector, conditions, own, execution);
}

void Calibrator::State::add_track(calibration::Sample const& sample, std::size_t event,
                                  std::size_t track) {
  auto const hits = hits_of(sample, event, track, *layout);
  fits.resolution.add(hits, *layout);
  fits.ionisation.add(tracks, track, *layout, settings.dedx);
  for (calibration::PlacedHit const& hit : hits) {
    for (std::size_t axis = 0; axis < 2 && hit.is_in_gas(); ++axis) {
      keep_residual(present.after[hit.part], axis, hit.residuals.at(axis),
                    hit.residuals.at(axis) / std::sqrt(hit.variances.at(axis)));
    }
  }
  if ((tracks.flags[track] & (track_flag::looper | track_flag::fit_restarted)) != 0) {
    return;
  }
  // Neighbouring hits are at first taken to be off together by a third of their floor.
  double const coherent = square(fits.given.tpc.resolution.floor_y / 3) *
                          fits.variances.factor(layout->coherent_variance());
  calibration::Trajectory const way = trace(tracks, track, hits, *layout);
  calibration::LinearTrack const linear(way, *layout, coherent);
  if (linear.ndf() <= 0) {
    return;
  }
  ++present.tracks;
  auto const response = linear.response_to(linear.noises());
  fits.variances.add(linear.noises(), response);
  if (fits.alignment) {
    fits.alignment->add(way, linear, *layout);
  }
  for (int noise = 0; calibration::Measurement const& one : way.measurements) {
    for (std::size_t axis = 0; axis < 2; ++axis, ++noise) {
      double const weight = response.weights(noise, noise);
      if (!one.hit.is_in_gas() && weight > 0) {
        keep_residual(present.after[one.hit.part], axis,
                      std::sqrt(one.hit.variances.at(axis)) * response.seen[noise] / weight,
                      response.seen[noise] / std::sqrt(weight));
      }
    }
  }
}

template <class Hits>
bool Calibrator::State::add(Hits const& hits, MatchingHits const& matching) {
  if (has_settled || !wants_more()) {
    return false;
  }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it throws
  reconstructor.value().reconstruct(hits, matching, tracks, present.events);
  calibration::Sample const sample{hits, matching, &tracks};
  for (std::size_t event = 0; event < tracks.events() && wants_more(); ++event) {
    ++present.events;
    fits.beam.add(tracks, event);
    for (std::size_t track = tracks.offsets[event]; track < tracks.offsets[event + 1]; ++track) {
      if (searches_left > 0) {
        ++present.tracks;
      } else if ((tracks.flags[track] & track_flag::fit_failed) == 0) {
        add_track(sample, event, track);
      }
    }
  }
  return wants_more();
}

double Calibrator::State::step() {
  if (present.tracks < fewest_calibration_tracks) {
    throw InputError(text("too few tracks to calibrate: ", present.events, " events have ",
                          present.tracks, " that are of use, but ", fewest_calibration_tracks,
                          " are needed. Give more events, or check the detector, the field and the "
                          "beam line"));
  }
  BeamSpot const before = fits.beam.spot();
  double const of_beam = fits.beam.step(2 * search_share * bore_of(*layout));
  if (searches_left > 0) {
    BeamSpot const& after = fits.beam.spot();
    bool const is_found =
        std::hypot(after.x - before.x, after.y - before.y) < settings.pixel.d0_sigma;
    searches_left = is_found ? 0 : searches_left - 1;
    return HUGE_VAL;
  }
  // With fewer and fewer events, the rounds end up with the same ones.
  most_events = present.events;
  if (present.before.empty()) {
    present.before = present.after;
  }
  fits.ionisation.step();
  return std::max({of_beam, fits.variances.step(layout->coherent_variance()),
                   fits.resolution.step(), fits.alignment ? fits.alignment->step() : 0});
}

Calibrator::Calibrator(Detector const& detector, Conditions const& conditions,
                       CalibratorOptions const& options, Settings const& settings,
                       Execution const& execution) {
  check_range("tracks", static_cast<double>(options.tracks), fewest_calibration_tracks, 1e9);
  check_range("max_rounds", options.max_rounds, 1, 1000);
  if (execution.instance) {
    throw ConfigError("a Calibrator reads its hits on the host, and takes no instance");
  }
  detector.validate();
  conditions.validate();
  conditions.calibration.validate(detector);
  conditions.field.validate(detector);
  auto layout = std::make_unique<Layout const>(detector, conditions, settings.mass);
  calibration::Estimates fits(detector, *layout, options.align);
  state_ = std::make_unique<State>(
      State{conditions, options, settings, execution, std::move(layout), std::move(fits),
            detector.kind == DetectorKind::silicon ? most_searches : 0});
  state_->start_round();
}

Calibrator::Calibrator(Calibrator&& other) noexcept = default;
Calibrator& Calibrator::operator=(Calibrator&& other) noexcept = default;
Calibrator::~Calibrator() = default;

bool Calibrator::add(SpacePoints const& points, MatchingHits const& matching) {
  return state_->add(points, matching);
}

bool Calibrator::add(TpcClusters const& clusters, MatchingHits const& matching) {
  return state_->add(clusters, matching);
}

bool Calibrator::end_round() {
  State& state = *state_;
  if (state.has_settled) {
    return false;
  }
  double const move = state.step();
  Calibrated& present = state.present;
  if (move < settled_move) {
    Calibrated last = state.fits.state();
    present.detector = std::move(last.detector);
    present.values = std::move(last.values);
    present.held_modes = std::move(last.held_modes);
    present.notes = std::move(last.notes);
    state.has_settled = true;
    return false;
  }
  if (present.rounds >= state.options.max_rounds) {
    throw InputError(text("the calibration does not converge: after ", present.rounds,
                          " rounds its values still move. Give more events, or check the "
                          "detector's geometry and the field"));
  }
  state.start_round();
  return true;
}

Calibrated const& Calibrator::result() const {
  if (!state_->has_settled) {
    throw ConfigError("a calibration has a result only once end_round has returned false");
  }
  return state_->present;
}

std::size_t Calibrator::batch_hits() const {
  return state_->reconstructor.value().batch_hits();  // NOLINT(bugprone-unchecked-optional-access)
}

}  // namespace sagitta
