// From the fits to a detector, and to the list of what has changed in it.
#include "algorithms/calibration/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/support/text.hpp"

namespace sagitta::calibration {
namespace {

/// Highland's formula and the mix of masses leave the material's scale uncertain by this share.
constexpr double scattering_doubt = 0.1;

/// To the second digit of its uncertainty.
double rounded_to(double value, double uncertainty) {
  double const scale = std::pow(10., 1 - std::floor(std::log10(uncertainty)));
  return std::round(value * scale) / scale + 0.;
}

class Lister {
 public:
  explicit Lister(Calibrated& result) : result_(&result) {}

  /// Sets a value, unless it has no uncertainty. Tells whether it has.
  bool set(std::string key, float& value, double next, double uncertainty) {
    double const before = value;
    bool const is_measured = uncertainty > 0;
    value = is_measured ? static_cast<float>(rounded_to(next, uncertainty)) : value;
    result_->values.push_back({std::move(key), before, value, uncertainty, is_measured});
    return is_measured;
  }

  /// The same for a value that stays above `least`, and keeps three digits however uncertain it is.
  bool set_positive(std::string key, float& value, double next, double uncertainty, double least) {
    next = std::max(next, 1.1 * least);
    bool const is_measured = set(std::move(key), value, next, std::min(uncertainty, next / 30));
    result_->values.back().uncertainty = uncertainty;
    return is_measured;
  }

  void note(std::string sentence) { result_->notes.push_back(std::move(sentence)); }
  void note_all(char const* sentence, std::vector<std::string> const& names) {
    std::string list;
    for (std::string const& name : names) {
      list += (list.empty() ? ": " : ", ") + name;
    }
    if (!list.empty()) {
      note(sentence + list);
    }
  }

 private:
  Calibrated* result_;
};

void set_beam(BeamFit const& fit, Detector& detector, Lister& list) {
  BeamSpot const& spot = fit.spot();
  BeamSpot const& errors = fit.uncertainties();
  BeamLine& beam = detector.beam;
  // They are those at the spot's middle, which is uncertain too.
  auto const at_middle = [&](float error, float slope) {
    return error > 0 ? std::hypot(error, slope * errors.z) : 0;
  };
  bool const has_line = list.set("beam.x", beam.x, spot.x, at_middle(errors.x, spot.slope_x));
  list.set("beam.y", beam.y, spot.y, at_middle(errors.y, spot.slope_y));
  bool const has_length = list.set("beam.z", beam.z, spot.z, errors.z);
  list.set("beam.sigma_z", detector.beam_sigma_z, spot.sigma_z, errors.sigma_z);
  list.set("beam.slope_x", beam.slope_x, spot.slope_x, errors.slope_x);
  list.set("beam.slope_y", beam.slope_y, spot.slope_y, errors.slope_y);
  if (!has_line) {
    list.note("the beam line is as it was, since the tracks do not come from one line");
  }
  if (!has_length) {
    list.note("the beam spot's z and length are as they were, for want of primary vertices");
  }
}

void set_layer_errors(VarianceFit const& fit, Detector& detector, Lister& list) {
  constexpr double least_error = 1e-5;  // That a detector file may have.
  std::vector<std::string> unmeasured;
  for (int number = 0; auto const& [key, layer] : layers_of(detector)) {
    int measured = 0;
    for (int const axis : {0, 1}) {
      int const variance = Layout::error_variance(number, axis);
      float& sigma = axis == 0 ? layer->sigma_u : layer->sigma_v;
      double const next = sigma * std::sqrt(fit.factor(variance));
      measured += list.set_positive(key + (axis == 0 ? ".sigma_u" : ".sigma_v"), sigma, next,
                                    next * fit.uncertainty(variance) / 2, least_error)
                      ? 1
                      : 0;
    }
    if (measured == 0) {
      unmeasured.push_back(key);
    }
    ++number;
  }
  list.note_all("these keep their errors, as their hits have their own or are on no track",
                unmeasured);
}

void set_material(VarianceFit const& fit, Detector& detector, Lister& list) {
  auto const variance = static_cast<int>(2 * layers_of(detector).size());
  double const next = std::min(detector.material_scale * fit.factor(variance), 99.);
  double const share =
      fit.is_measured(variance) ? std::hypot(fit.uncertainty(variance), scattering_doubt) : 0;
  list.set_positive("material_scale", detector.material_scale, next, next * share, 0.01);
  if (share == 0) {
    list.note(
        "the material is as it was, since that needs a field, and hits in the layers if there are "
        "any");
  }
}

void set_gas(Estimates const& fits, TpcGeometry& tpc, Lister& list) {
  Resolution const next = fits.resolution.resolution();
  Resolution const errors = fits.resolution.uncertainties();
  for (auto const& [key, term] : {std::pair("floor_y", &Resolution::floor_y),
                                  {"floor_z", &Resolution::floor_z},
                                  {"diffusion_y", &Resolution::diffusion_y},
                                  {"diffusion_z", &Resolution::diffusion_z},
                                  {"electrons_per_cm", &Resolution::electrons_per_cm}}) {
    list.set_positive(text("resolution.", key), tpc.resolution.*term, next.*term, errors.*term, 0);
  }
  if (!list.set("mip_dedx", tpc.mip_dedx, fits.ionisation.mip_dedx, fits.ionisation.uncertainty)) {
    list.note(
        "mip_dedx is as it was, for want of tracks with charges and a momentum near the minimum");
  }
}

void set_shifts(AlignmentFit const& fit, Detector& detector, Lister& list) {
  int first = 0;
  std::vector<std::string> unmoved;
  auto const shift = [&](std::string const& key, std::array<float, 3>& values) {
    for (int axis = 0; axis < 3; ++axis) {
      list.set(text(key, ".shift[", axis, "]"), values.at(axis),
               values.at(axis) + fit.change(first + axis), fit.uncertainty(first + axis));
    }
    if (fit.uncertainty(first) == 0) {
      unmoved.push_back(key);
    }
  };
  for (auto const& [key, layer] : layers_of(detector)) {
    shift(key, layer->shift);
    first += Layout::moves_per_part;
  }
  constexpr double degrees = 180 / std::numbers::pi;
  std::vector<SectorShift> const given = std::exchange(detector.tpc.sector_shifts, {});
  for (int sector = 0; sector < detector.tpc.plane_count(); ++sector) {
    auto const known = std::ranges::find(given, sector, &SectorShift::sector);
    SectorShift one = known != given.end() ? *known : SectorShift{sector};
    std::string const key = text("sectors[", sector, "]");
    shift(key, one.shift);
    list.set(key + ".turn_deg", one.turn_deg, one.turn_deg + degrees * fit.change(first + 3),
             degrees * fit.uncertainty(first + 3));
    if (one != SectorShift{sector}) {
      detector.tpc.sector_shifts.push_back(one);
    }
    first += Layout::moves_per_part;
  }
  list.note_all("these stay where they were, as too few tracks cross them", unmoved);
}

}  // namespace

Estimates::Estimates(Detector detector, Layout const& layout, bool aligns)
    : given(std::move(detector)),
      beam(layout.geometry.beam),
      variances(layout.coherent_variance() + 1, layout.material_variance()),
      resolution(given.tpc.resolution),
      alignment(aligns ? std::optional(AlignmentFit(layout)) : std::nullopt) {
  BeamSpot const& spot = beam.spot();
  given.beam = {spot.x, spot.y, spot.z, spot.slope_x, spot.slope_y};
  given.beam_sigma_z = spot.sigma_z;
  given.toml.clear();
}

Calibrated Estimates::state() const {
  Calibrated result;
  Detector& detector = result.detector = given;
  Lister list(result);
  set_beam(beam, detector, list);
  set_material(variances, detector, list);
  if (detector.kind == DetectorKind::tpc) {
    set_gas(*this, detector.tpc, list);
  }
  set_layer_errors(variances, detector, list);
  if (alignment) {
    set_shifts(*alignment, detector, list);
    result.held_modes = alignment->held_modes();
  }
  return result;
}

}  // namespace sagitta::calibration
