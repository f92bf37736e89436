#include "sagitta/algorithms/detail/evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numbers>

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

/// The pulls at the beam line, where a primary starts, and the charge per cm.
void score_fit(Truth const& truth, std::size_t row, ParticleMatch const& f, Tracks const& found,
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
    for (std::size_t k = 0; k < state_size; ++k) {
      if (float const variance = found.perigee_covariance[covariance_size * t + k * (k + 3) / 2];
          variance > 0 && (k != 1 || measures_z0(found, t))) {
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
                    std::vector<ParticleMatch> const& particles,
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
    if (ParticleMatch const& f = particles[label];
        f.is_found_primary && left[label] >= 2 && std::hypot(truth.px[row], truth.py[row]) > 1) {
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

void score_purity(Tracks const& found, std::size_t track, bool is_fake, TruthScore& score) {
  float const pt = found.pt[track];
  float const value = is_fake ? 1 : 0;
  bool const is_above_soft = pt > score.soft().min_pt;
  bool const is_in_cuts = score.cuts.takes(pt, found.eta[track]);
  if (is_above_soft) {
    (pt < score.primary().min_pt ? score.soft_fake_rate : score.fake_rate).add(value);
  }
  if (is_in_cuts) {
    score.chosen_fake_rate.add(value);
  }
  if (score.is_usual ? is_above_soft : is_in_cuts) {
    score.entries.fake.push_back({pt, found.eta[track], found.phi[track], value});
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

bool is_in(SelectionScore const& selection, TrueParticle const& particle, TruthScore const& score) {
  return particle.primary == selection.primary && particle.pt > selection.min_pt &&
         particle.pt <= selection.max_pt && std::abs(particle.eta) < score.max_eta &&
         particle.rows >= selection.min_rows;
}

bool is_chosen(TrueParticle const& particle, TruthScore const& score) {
  SelectionCuts const& cuts = score.cuts;
  bool const is_near = cuts.max_radius ? particle.radius <= *cuts.max_radius
                                       : particle.primary || !score.context.has_momenta;
  return is_near && cuts.takes(particle.pt, particle.eta) && particle.rows >= cuts.min_hits;
}

bool is_plotted(TrueParticle const& particle, TruthScore const& score) {
  return is_chosen(particle, score) || (score.is_usual && is_in(score.soft(), particle, score));
}

void add_entries(TrueParticle const& particle, Truth const& truth, ParticleMatch const& f,
                 Tracks const& found, TruthScore& score) {
  Entries& entries = score.entries;
  float const is_found = f.tracks > 0 ? 1 : 0;
  if (is_plotted(particle, score)) {
    entries.found.push_back(particle.entry(is_found));
    if (f.tracks > 0) {
      particle.add_track(truth, f, found, score.context, entries);
    }
  }
  // A plot against the radius or the hits is without the cut on them.
  TrueParticle prompt = particle;
  prompt.primary = true;
  prompt.radius = 0;
  if (std::isfinite(particle.radius) && is_plotted(prompt, score)) {
    entries.found_by_radius.push_back({static_cast<float>(particle.radius), is_found});
  }
  TrueParticle long_one = particle;
  long_one.rows = std::numeric_limits<int>::max();
  if (particle.rows > 0 && is_plotted(long_one, score)) {
    entries.found_by_hits.push_back({static_cast<float>(particle.rows), is_found});
  }
}

void score_particle(TrueParticle const& particle, Truth const& truth, ParticleMatch& f,
                    Tracks const& found, TruthScore& score) {
  auto const count_in = [&](SelectionScore& selection, bool holds) {
    if (holds) {
      selection.efficiency.add(f.tracks > 0 ? 1 : 0);
    }
    if (holds && f.tracks > 0) {
      selection.clone_rate.add(f.tracks - 1);
      selection.completeness.add(static_cast<double>(f.best_hits) / f.hits);
      if (score.context.has_momenta) {
        selection.right_charge.add(found.charge[f.best] == truth.charge[particle.row] ? 1 : 0);
      }
    }
  };
  for (SelectionScore& selection : score.selections) {
    count_in(selection, is_in(selection, particle, score));
  }
  count_in(score.chosen, is_chosen(particle, score));
  count_in(score.all, particle.rows > 0);
  add_entries(particle, truth, f, found, score);
  if (f.tracks > 0 && is_in(score.primary(), particle, score)) {
    f.is_found_primary = true;
    score_fit(truth, particle.row, f, found, score);
    score_resolution(truth, particle.row, f.best, found, score);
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

TruthScore::TruthScore(Detector const& detector, SelectionCuts const& asked,
                       TruthContext const& known)
    : context(known),
      min_purity(asked.min_purity.value_or(detector.kind == DetectorKind::tpc ? 0.9 : 0.75)),
      max_eta(detector.kind == DetectorKind::tpc ? 0.9 : 2.5),
      cuts(asked),
      is_usual(known.has_momenta && !asked.limits()),
      selections(selections_of(detector)),
      dedx_hits(std::min(120, static_cast<int>(120 * detector.tpc.rows.size() / 152))) {
  cuts.min_purity = min_purity;
  cuts.min_hits = asked.min_hits.value_or(primary().min_rows);
  if (context.has_momenta) {
    cuts.min_pt = asked.min_pt.value_or(primary().min_pt);
    cuts.max_eta = asked.max_eta.value_or(max_eta);
  }
}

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
    auto const own = labels.subspan(offsets[event], offsets[event + 1] - offsets[event]);
    MatchedEvent known(event, hits, truth, own, found, min_purity);
    std::vector<ParticleMatch>& particles = known.particles;
    for (std::size_t track = 0; track < known.particle_of.size(); ++track) {
      score_purity(found, found.offsets[event] + track, known.particle_of[track] == 0, *this);
    }
    for (std::size_t label = 1; label < particles.size(); ++label) {
      TrueParticle const particle(hits, truth, truth.offsets[event] + label - 1, particles[label],
                                  context);
      score_particle(particle, truth, particles[label], found, *this);
      known.is_findable[label] =
          particle.rows >= primary().min_rows && std::abs(particle.eta) < max_eta;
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

}  // namespace sagitta
