#include "sagitta/algorithms/detail/evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

constexpr double unbounded = std::numeric_limits<double>::infinity();

/// Of sorted values, with linear interpolation.
double quantile(std::vector<double> const& sorted, double share) {
  double const place = share * static_cast<double>(sorted.size() - 1);
  auto const below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

bool has_failed(Tracks const& found, std::size_t event) {
  return event < found.status.size() && found.status[event] != event_status::done;
}

/// What an event's hits and tracks say of one particle.
struct Found {
  int hits = 0;
  int rows = 0;
  int tracks = 0;
  int best_hits = 0;
  std::size_t best = 0;
  bool selected = false;  ///< As a primary that was found.
};

/// With the noise at index 0.
std::vector<Found> count_rows(HitTable const& hits, Truth const& truth, std::size_t event) {
  std::vector<Found> found(truth.offsets[event + 1] - truth.offsets[event] + 1);
  std::vector<std::pair<int, std::uint64_t>> crossed;
  for (std::uint64_t hit = hits.offsets[event]; hit < hits.offsets[event + 1]; ++hit) {
    int const label = truth.hit_particle[hit];
    if (label < 0 || label >= std::ssize(found)) {
      throw InputError(
          text("a hit names particle ", label, ", but its event has ", found.size() - 1));
    }

    crossed.emplace_back(label, hits.row.empty() ? hit : hits.row[hit]);
  }
  std::ranges::sort(crossed);
  crossed.erase(std::unique(crossed.begin(), crossed.end()), crossed.end());
  for (auto const& [label, row] : crossed) {
    ++found[label].rows;
  }
  return found;
}

/// The particle that gave a track most hits, and how many; particle 0 if it is a fake.
std::pair<int, int> match(std::span<std::uint32_t const> on_track,
                          std::span<std::int32_t const> labels, double min_purity) {
  std::map<int, int> given;
  for (std::uint32_t const hit : on_track) {
    if (hit >= labels.size()) {
      throw InputError(text("a track names hit ", hit, ", but its event has ", labels.size()));
    }
    ++given[labels[hit]];
  }
  for (auto const& [label, count] : given) {
    if (on_track.size() >= 3 && count >= min_purity * static_cast<double>(on_track.size())) {
      return {label, count};
    }
  }
  return {0, 0};
}

/// The pulls at the beam line, where a primary starts, and the charge per cm.
void score_fit(Truth const& truth, std::size_t row, Found const& f, Tracks const& found,
               TruthScore& score) {
  std::size_t const t = f.best;
  double const pt = std::hypot(truth.px[row], truth.py[row]);
  if (found.charge[t] != 0) {
    std::array<double, state_size> const errors{
        found.d0[t], found.z0[t] - truth.vz[row],
        std::remainder(found.phi[t] - std::atan2(truth.py[row], truth.px[row]),
                       2 * std::numbers::pi),
        std::sinh(found.eta[t]) - truth.pz[row] / pt,
        found.charge[t] / double{found.pt[t]} - truth.charge[row] / pt};
    // Without silicon hits, the z0 of continuous readout is no measurement.
    bool const has_z0 = found.t0_error[t] == 0 || found.its_offsets[t + 1] > found.its_offsets[t];
    for (std::size_t k = 0; k < state_size; ++k) {
      if (float const variance = found.perigee_covariance[covariance_size * t + k * (k + 3) / 2];
          variance > 0 && (k != 1 || has_z0)) {
        score.perigee_pulls.at(k).push_back(errors.at(k) / std::sqrt(variance));
      }
    }
  }
  if (std::abs(truth.pdg[row]) == 211 && std::abs(std::hypot(pt, truth.pz[row]) - 0.5) < 0.1 &&
      f.best_hits >= score.dedx_hits && found.dedx[t] > 0) {
    score.pion_dedx.push_back(found.dedx[t]);
  }
}

void score_matching(PointTable const& table, std::size_t event, Truth const& truth,
                    std::vector<Found> const& particles,
                    HitList<Column<std::uint64_t> const, Column<std::uint32_t> const> lists,
                    MatchingScore& score) {
  if (table.particle.empty()) {
    return;
  }
  auto const labels =
      std::span(table.particle)
          .subspan(table.offsets[event], table.offsets[event + 1] - table.offsets[event]);
  std::map<int, int> left;
  for (int const label : labels) {
    ++left[label];
  }
  for (int label = 1; label < std::ssize(particles); ++label) {
    std::size_t const row = truth.offsets[event] + label - 1;
    if (Found const& f = particles[label];
        f.selected && left[label] >= 2 && std::hypot(truth.px[row], truth.py[row]) > 1) {
      auto const own =
          std::span(lists.index)
              .subspan(lists.offsets[f.best], lists.offsets[f.best + 1] - lists.offsets[f.best]);
      bool const wrong = std::ranges::any_of(
          own, [&](std::uint32_t hit) { return hit >= labels.size() || labels[hit] != label; });
      score.efficiency.add(!own.empty() && !wrong ? 1 : 0);
      if (!own.empty()) {
        score.wrong_rate.add(wrong ? 1 : 0);
      }
    }
  }
}

void add_entries(Truth const& truth, std::size_t row, Found const& f, Tracks const& found,
                 Entries& entries) {
  float const pt = std::hypot(truth.px[row], truth.py[row]);
  float const eta = std::asinh(truth.pz[row] / pt);
  float const phi = std::atan2(truth.py[row], truth.px[row]);
  entries.found.push_back({pt, eta, phi, f.tracks > 0 ? 1.F : 0.F});
  if (f.tracks > 0 && found.charge[f.best] != 0) {
    entries.pt_error.push_back({pt, eta, phi, found.pt[f.best] / pt - 1});
    entries.phi_error.push_back(
        {pt, eta, phi, std::remainder(found.phi[f.best] - phi, 2 * std::numbers::pi_v<float>)});
  }
}

void score_purity(Tracks const& found, std::size_t track, bool is_fake, TruthScore& score) {
  if (float const pt = found.pt[track]; pt > score.soft().min_pt) {
    (pt < score.primary().min_pt ? score.soft_fake_rate : score.fake_rate).add(is_fake ? 1 : 0);
    score.entries.fake.push_back({pt, found.eta[track], found.phi[track], is_fake ? 1.F : 0.F});
  }
}

void score_resolution(Truth const& truth, std::size_t row, std::size_t track, Tracks const& found,
                      TruthScore& score) {
  double const pt = std::hypot(truth.px[row], truth.py[row]);
  if (pt > 1 && pt < 2 && found.charge[track] != 0) {
    score.pt_errors.push_back(found.pt[track] / pt - 1);
    if (float const variance = found.covariance[covariance_size * (track + 1) - 1]; variance > 0) {
      score.pulls.push_back((found.state[state_size * (track + 1) - 1] - truth.charge[row] / pt) /
                            std::sqrt(variance));
    }
  }
}

void score_particle(Truth const& truth, std::size_t row, Found& f, Tracks const& found,
                    TruthScore& score) {
  double const pt = std::hypot(truth.px[row], truth.py[row]);
  for (SelectionScore& selection : score.selections) {
    if ((truth.primary[row] != 0) != selection.primary || pt <= selection.min_pt ||
        pt > selection.max_pt || std::abs(std::asinh(truth.pz[row] / pt)) >= score.max_eta ||
        f.rows < selection.min_rows) {
      continue;
    }
    selection.efficiency.add(f.tracks > 0 ? 1 : 0);
    if (&selection == &score.primary() || &selection == &score.soft()) {
      add_entries(truth, row, f, found, score.entries);
    }
    if (f.tracks == 0) {
      continue;
    }
    selection.clone_rate.add(f.tracks - 1);
    selection.completeness.add(static_cast<double>(f.best_hits) / f.hits);
    selection.right_charge.add(found.charge[f.best] == truth.charge[row] ? 1 : 0);
    if (&selection == &score.primary()) {
      f.selected = true;
      score_fit(truth, row, f, found, score);
      score_resolution(truth, row, f.best, found, score);
    }
  }
}

std::vector<SelectionScore> selections_of(Detector const& detector) {
  if (detector.kind == DetectorKind::silicon) {
    auto const barrels = std::ranges::count(detector.silicon.layers, true, &Layer::is_barrel);
    return {{"primary", true, 0.9, unbounded, 4},
            {"soft", true, 0.3, 0.9, 4},
            {"triplet", true, 0.9, unbounded, 3},
            {"displaced", false, 0.5, unbounded, std::clamp(static_cast<int>(barrels), 4, 7)}};
  }
  auto const rows = [&](int of_152) {
    return std::min(of_152, static_cast<int>(of_152 * detector.tpc.rows.size() / 152));
  };
  return {{"primary", true, 0.15, unbounded, rows(70)},
          {"soft", true, 0.05, 0.15, rows(30)},
          {"secondary", false, 0.15, unbounded, rows(70)}};
}

}  // namespace

Figure central_width(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? Figure() : (quantile(values, 0.84) - quantile(values, 0.16)) / 2;
}

Figure median(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? Figure() : quantile(values, 0.5);
}

TruthScore::TruthScore(Detector const& detector)
    : min_purity(detector.kind == DetectorKind::tpc ? 0.9 : 0.75),
      max_eta(detector.kind == DetectorKind::tpc ? 0.9 : 2.5),
      selections(selections_of(detector)),
      dedx_hits(std::min(120, static_cast<int>(120 * detector.tpc.rows.size() / 152))) {}

Figure TruthScore::dedx_resolution() const {
  return pion_dedx.empty() ? Figure()
                           : central_width(pion_dedx).value_or(0) / median(pion_dedx).value_or(1);
}

void TruthScore::add(HitTable const& hits, Truth const& truth, Tracks const& found,
                     MatchingTables const& matching) {
  add(hits, truth, truth.hit_particle, hits.offsets, found, matching);
}

void TruthScore::add(HitTable const& hits, Truth const& truth, Clusters const& clusters,
                     Tracks const& found, MatchingTables const& matching) {
  add(hits, truth, nearest_labels(clusters, hits, truth), clusters.offsets, found, matching);
}

void TruthScore::add(HitTable const& hits, Truth const& truth, std::span<std::int32_t const> labels,
                     std::span<std::uint64_t const> offsets, Tracks const& found,
                     MatchingTables const& matching) {
  tracks += found.size();
  for (std::size_t event = 0; event < hits.events(); ++event) {
    if (has_failed(found, event)) {
      ++failed_events;
      continue;
    }
    std::vector<Found> particles = count_rows(hits, truth, event);
    auto const own = labels.subspan(offsets[event], offsets[event + 1] - offsets[event]);
    for (int const label : own) {
      ++particles[label].hits;
    }
    MatchedEvent known{event, {}, std::vector<bool>(particles.size())};
    for (std::size_t track = found.offsets[event]; track < found.offsets[event + 1]; ++track) {
      auto const [label, shared] = match(found.hits(track), own, min_purity);
      known.particle_of.push_back(label);
      score_purity(found, track, label == 0, *this);
      Found& particle = particles[label];
      ++particle.tracks;
      if (shared >= particle.best_hits) {
        particle.best_hits = shared;
        particle.best = track;
      }
    }
    for (std::size_t label = 1; label < particles.size(); ++label) {
      std::size_t const row = truth.offsets[event] + label - 1;
      score_particle(truth, row, particles[label], found, *this);
      known.is_findable[label] =
          particles[label].rows >= primary().min_rows &&
          std::abs(truth.pz[row]) < std::sinh(max_eta) * std::hypot(truth.px[row], truth.py[row]);
    }
    vertices.add(known, truth, found);
    kaons.add(known, truth, found);
    if (truth.hit_weight.size() == labels.size() && !labels.empty()) {
      auto const weights = std::span(truth.hit_weight).subspan(offsets[event], own.size());
      if (Figure const score = trackml_score_of(found, event, own, weights)) {
        trackml_score.add(*score);
      }
    }
    for (Source const& source : sources) {
      score_matching(matching[source], event, truth, particles,
                     {found.*source.offsets, found.*source.index}, matched[source]);
    }
  }
}

void ReferenceScore::add(ReferenceTracks const& known, Tracks const& found) {
  // Each is several times a TPC's resolution.
  constexpr double max_eta_error = 0.03;
  constexpr double max_phi_error = 0.05;
  constexpr double max_pt_error = 0.15;
  tracks += found.size();
  for (std::size_t event = 0; event < found.events(); ++event) {
    if (has_failed(found, event)) {
      ++failed_events;
      continue;
    }
    for (std::size_t i = known.offsets[event]; i < known.offsets[event + 1]; ++i) {
      std::vector<std::pair<double, double>> near;  // Errors in φ and pT.
      for (std::size_t t = found.offsets[event]; t < found.offsets[event + 1]; ++t) {
        double const turn = std::remainder(found.phi[t] - known.phi[i], 2 * std::numbers::pi);
        double const error = found.pt[t] / known.pt[i] - 1;
        if (found.charge[t] == known.charge[i] &&
            std::abs(found.eta[t] - known.eta[i]) < max_eta_error &&
            std::abs(turn) < max_phi_error && std::abs(error) < max_pt_error) {
          near.emplace_back(turn, error);
        }
      }
      efficiency.add(near.empty() ? 0 : 1);
      auto const entry = [&](double value) {
        return Entry{known.pt[i], known.eta[i],
                     std::remainder(known.phi[i], 2 * std::numbers::pi_v<float>),
                     static_cast<float>(value)};
      };
      entries.found.push_back(entry(near.empty() ? 0 : 1));
      if (!near.empty()) {
        auto const [turn, error] =
            std::ranges::min(near, {}, [](auto pair) { return std::abs(pair.first); });
        clone_rate.add(static_cast<double>(near.size() - 1));
        phi_errors.push_back(turn);
        pt_errors.push_back(error);
        entries.pt_error.push_back(entry(error));
        entries.phi_error.push_back(entry(turn));
      }
    }
  }
}

}  // namespace sagitta
