#include "sagitta/core/settings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <type_traits>

#include "core/support/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

struct Entry {
  std::string_view key;
  double low;
  double high;
  std::string_view meaning;
};

constexpr std::size_t max_passes = 100;

template <class Pass, class Visit>
void for_each_of_pass(Pass& pass, std::size_t number, Visit& visit) {
  auto const each = [&](Entry entry, auto& value) {
    std::string const key = text("passes.", number, ".", entry.key);
    entry.key = key;
    visit(entry, value);
  };
  each({"min_pt", 0, 100, "Least pT of its seeds, in GeV; 0 takes min_pt"}, pass.min_pt);
  each({"d0_sigma", 0, 100, "Spread of its seeds' d0, in cm; 0 takes pixel.d0_sigma"},
       pass.d0_sigma);
  each({"max_z0", 0, 1e4, "Largest |z0 - beam_z| of its seeds, in cm; 0 takes pixel.max_z0"},
       pass.max_z0);
  each({"min_radius", 0, 1e4, "Its seeds have no hit nearer to the axis than this, in cm"},
       pass.min_radius);
  each({"first_layer", 0, 100, "A seed starts after at least so many layers beyond that radius"},
       pass.first_layer);
  each({"last_layer", 0, 100, "And after at most so many; first_layer if that is more"},
       pass.last_layer);
  each({"skipped_layers", 0, 10, "Most layers without a hit within a seed"}, pass.skipped_layers);
  each({"min_seed_score", -100, 100, "Least log odds of a seed against a chance alignment"},
       pass.min_seed_score);
  each({"min_score", -100, 1000, "The same for a track"}, pass.min_score);
  each({"best_seeds_only", 0, 1, "Of the seeds that end on one hit, follow only the likeliest"},
       pass.best_seeds_only);
  each({"max_event_hits", 0, 2e9, "Larger events skip the pass; 0 for no limit"},
       pass.max_event_hits);
  each({"displaced", 0, 1, "Its tracks may be electrons, and need not come from the beam line"},
       pass.displaced);
}

/// The one list of settings: calls `visit(entry, value)` for each.
template <class S, class Visit>
void for_each_setting(S& s, Visit&& visit) {
  visit({"min_pt", 0, 100,
         "The pT above which efficiency is full, in GeV; 0: 0.01 in a TPC, 0.5 in silicon"},
        s.min_pt);
  visit({"displaced", 0, 1, "In silicon, also find tracks that do not come from the beam line"},
        s.displaced);
  visit({"mass", 1e-4, 10,
         "Mass assumed for scattering and energy loss, in GeV; an electron's also radiates"},
        s.mass);
  visit({"charge", 1, 100, "Size of the charge assumed; pt stays pT over it"}, s.charge);
  visit({"residuals", 0, 1, "Give each hit's residual from its track fitted without it"},
        s.residuals);
  visit({"v0s", 0, 1, "Find the decays of K0s and Lambda, and conversions"}, s.v0s);
  visit({"identify", 0, 1, "In a TPC, fit each track with the mass that its dE/dx favours"},
        s.identify);
  visit({"strict", 0, 1, "An invalid hit is an error, and is not just left out"}, s.strict);
  visit({"stop_after", 0, 1, "For digits or pages, the last stage: clusters or tracks"},
        s.stop_after);
  visit({"clusters.min_peak", 0, 1e6, "Least charge of a cluster's highest cell, in ADC counts"},
        s.clusters.min_peak);
  visit({"clusters.min_charge", 0, 1e6, "Least charge of a cluster, in ADC counts"},
        s.clusters.min_charge);
  visit({"clusters.valley", 0, 1e6,
         "Least dip between a peak and a higher cell nearby, in ADC counts"},
        s.clusters.valley);
  visit({"clusters.split_share", 0, 1,
         "A cluster that gives up this share of its charge is flagged as split"},
        s.clusters.split_share);
  visit({"clusters.hot_share", 0.01, 1,
         "A pad that fires in more than this share of the time is masked"},
        s.clusters.hot_share);
  visit({"tpc.min_hits", 0, 4096, "Fewest hits of a track; 0 takes a tenth of the rows"},
        s.tpc.min_hits);
  visit({"tpc.max_missed_rows", 1, 4096, "Rows without a hit after which following stops"},
        s.tpc.max_missed_rows);
  visit({"tpc.seed_chi2", 1, 1000, "Largest chi2 of the kink between three neighbours"},
        s.tpc.seed_chi2);
  visit({"tpc.max_slope_z", 0, 100,
         "Largest dz/dx of a seed, doubled in late passes; 0 takes the beam spot's steepest, or 3"},
        s.tpc.max_slope_z);
  visit({"tpc.search_chi2", 1, 1000, "Largest chi2 of a hit in following, where it is empty"},
        s.tpc.search_chi2);
  visit({"tpc.search_margin", 0, 10, "Added in quadrature to hit errors in following, in cm"},
        s.tpc.search_margin);
  visit({"tpc.search_scattering", 1, 1000,
         "Factor on the scattering variance in following and merging, for heavier particles"},
        s.tpc.search_scattering);
  visit({"tpc.crowding_error", 0, 100, "Growth of a hit's variance with occupancy, in cm^4"},
        s.tpc.crowding_error);
  visit({"tpc.crowding_cut", 0, 1000, "tpc.search_chi2 halves at one hit in this area, in cm^2"},
        s.tpc.crowding_cut);
  visit({"tpc.min_own_fraction", 0.1, 1, "Share of a candidate's hits that no better one has"},
        s.tpc.min_own_fraction);
  visit({"tpc.merge_chi2", 0, 1000,
         "Largest chi2 between two segments that are joined; less over a long gap"},
        s.tpc.merge_chi2);
  visit({"tpc.merge_gap", 0, 10, "Longest gap within a leg, over the radial length of the rows"},
        s.tpc.merge_gap);
  visit({"tpc.outlier_chi2", 1, 1e6, "Above this chi2, a hit loses weight in the fit"},
        s.tpc.outlier_chi2);
  visit({"tpc.reject_chi2", 1, 1e6, "Above this chi2, a hit is left out of the fit"},
        s.tpc.reject_chi2);
  visit({"tpc.split_error", 0, 10, "Added in quadrature to the errors of a split cluster, in cm"},
        s.tpc.split_error);
  visit(
      {"tpc.edge_error", 0, 10, "The same along the row for an edge or single-pad cluster, in cm"},
      s.tpc.edge_error);
  visit({"tpc.run_error", 0, 100,
         "How far a run of hits may be off together, as a sigma in cm; 0 takes two cluster widths"},
        s.tpc.run_error);
  visit({"tpc.run_chi2", 4, 1e6, "Least gain in chi2 for which a run of hits counts as displaced"},
        s.tpc.run_chi2);
  visit({"tpc.edge_width", 0, 100,
         "Errors of space points grow within this many tpc.run_error of a sector's edge"},
        s.tpc.edge_width);
  visit({"tpc.join_chi2", 0, 1000,
         "Largest rise in chi2 when pieces that adjoin or interleave are fitted as one"},
        s.tpc.join_chi2);
  visit({"tpc.kink_chi2", 4, 1e6, "Least gain in chi2 for which a track is parted at a kink"},
        s.tpc.kink_chi2);
  visit({"dedx.kept_share", 0.1, 1,
         "Share of a track's charges, the lowest, whose mean is its dE/dx"},
        s.dedx.kept_share);
  visit({"dedx.threshold", 0, 1e6, "The q_max under which a cluster is lost, in ADC counts"},
        s.dedx.threshold);
  visit({"dedx.cluster_spread", 0.01, 10,
         "For identify: the relative error of dE/dx, times the root of its number of hits"},
        s.dedx.cluster_spread);
  visit({"dedx.plateau", 10, 1e4, "The p / mass at which the relativistic rise of dE/dx ends"},
        s.dedx.plateau);
  visit({"dedx.pion_odds", 0, 100,
         "Log odds of a pion against a kaon or a proton; twice that against e or d"},
        s.dedx.pion_odds);
  visit({"matching.chi2", 1, 1000, "Largest chi2 of a silicon hit or a tracklet"}, s.matching.chi2);
  visit({"matching.hole_penalty", 0, 100, "Log odds lost for a layer that is crossed without one"},
        s.matching.hole_penalty);
  visit({"matching.min_score", -100, 100, "Least log odds of a match against chance"},
        s.matching.min_score);
  visit({"matching.min_its_hits", 1, 12, "Fewest silicon hits of a match"},
        s.matching.min_its_hits);
  visit({"matching.min_trd_hits", 1, 12, "Fewest tracklets of a match"}, s.matching.min_trd_hits);
  visit({"pixel.min_hits", 0, 100,
         "Fewest layers with a hit on a track; 0 takes 4, or 3 where many directions have no more"},
        s.pixel.min_hits);
  visit({"pixel.max_skipped_layers", 0, 10, "Most layers without a hit between two hits"},
        s.pixel.max_skipped_layers);
  visit({"pixel.max_z0", 0, 1e4, "Largest |z0 - beam_z|, in cm; 0 takes 3.5 beam_sigma_z + 0.3"},
        s.pixel.max_z0);
  visit({"pixel.d0_sigma", 1e-3, 10,
         "Spread of d0 that is allowed for, in cm; up to three times this is found"},
        s.pixel.d0_sigma);
  visit({"pixel.search_chi2", 1, 1000, "Largest chi2 between two cells that connect"},
        s.pixel.search_chi2);
  visit({"pixel.search_mass", 0, 10, "Mass assumed for scattering when cells connect, in GeV"},
        s.pixel.search_mass);
  visit({"pixel.max_chi2", 1, 1e6, "Largest chi2 of a fit, over its degrees of freedom + 3"},
        s.pixel.max_chi2);
  visit({"pixel.min_score", -100, 100, "Least log odds of a track against a chance alignment"},
        s.pixel.min_score);
  visit({"pixel.hole_penalty", 0, 100, "Log odds lost for a layer that is crossed without a hit"},
        s.pixel.hole_penalty);
  visit({"pixel.max_shared_hits", 0, 10, "Most hits that a track shares with better ones"},
        s.pixel.max_shared_hits);
  visit({"pixel.share_penalty", 0, 100, "Log odds lost for each of those"}, s.pixel.share_penalty);
  visit({"pixel.vertex_separation", 0, 100, "Vertices closer than this are one, in cm"},
        s.pixel.vertex_separation);
  visit({"pixel.vertex_split", 0, 1e6,
         "Least log odds of two vertices against one, if there are no others"},
        s.pixel.vertex_split);
  visit({"pixel.vertex_chi2", 1, 1000, "Largest chi2 between a track and its vertex"},
        s.pixel.vertex_chi2);
  visit({"pixel.vertex_min_tracks", 2, 1000, "Fewest tracks of a vertex"},
        s.pixel.vertex_min_tracks);
  visit({"v0.min_d0_chi2", 0, 1e6, "Least chi2 of a V0's tracks against the beam line"},
        s.v0.min_d0_chi2);
  visit({"v0.max_chi2", 1, 1e4, "Largest chi2 of a V0, which must point at a collision"},
        s.v0.max_chi2);
  visit({"v0.max_qt", 0.01, 10, "Largest momentum of its tracks across its flight, in GeV"},
        s.v0.max_qt);
  visit({"follow.chi2", 1, 1000, "Largest chi2 of a hit when a seed is followed through silicon"},
        s.follow.chi2);
  visit({"follow.seed_chi2", 1, 1000, "Largest chi2 of the third hit of such a seed"},
        s.follow.seed_chi2);
  visit({"follow.stop_penalty", 0, 100, "Log odds lost by a track that ends within the detector"},
        s.follow.stop_penalty);
  visit({"follow.branch_margin", 0, 100,
         "A second choice on a layer is followed too if its log odds are lower by less"},
        s.follow.branch_margin);
  visit({"follow.max_branches", 0, 1000, "Most second choices that are followed for one seed"},
        s.follow.max_branches);
  for (std::size_t number = 0; number < s.passes.size(); ++number) {
    for_each_of_pass(s.passes[number], number, visit);
  }
}

/// The number of passes that a key needs there to be.
std::size_t passes_for(std::string_view key) {
  constexpr std::string_view prefix = "passes.";
  std::size_t number = 0;
  if (!key.starts_with(prefix) ||
      std::from_chars(key.data() + prefix.size(), key.data() + key.size(), number).ec !=
          std::errc{}) {
    return 0;
  }
  check_range("the number of a pass", static_cast<double>(number), 0, max_passes - 1);
  return number + 1;
}

/// The rule that is no range.
void check_min_hits(int min_hits) {
  if (min_hits != 0) {
    check_range("pixel.min_hits", min_hits, 3, 100);
  }
}

template <class T>
T parse(std::string_view key, std::string_view word) {
  if constexpr (std::is_same_v<T, bool>) {
    if (word != "true" && word != "false") {
      throw ConfigError(text(key, " is '", word, "', but must be true or false"));
    }
    return word == "true";
  } else if constexpr (std::is_same_v<T, StopAfter>) {
    if (word != "tracks" && word != "clusters") {
      throw ConfigError(text(key, " is '", word, "', but must be clusters or tracks"));
    }
    return word == "tracks" ? StopAfter::tracks : StopAfter::clusters;
  } else {
    T value{};
    auto const [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size()) {
      throw ConfigError(text(key, " is '", word, "', but must be ",
                             std::is_integral_v<T> ? "a whole number" : "a number"));
    }
    return value;
  }
}

template <class T>
std::string format(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_same_v<T, StopAfter>) {
    return value == StopAfter::tracks ? "tracks" : "clusters";
  } else {
    std::array<char, 32> digits{};
    return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
  }
}

}  // namespace

void Settings::set(std::string_view key, std::string_view value) {
  std::vector<std::string> known;
  bool found = false;
  Settings changed = *this;
  changed.passes.resize(std::max(passes.size(), passes_for(key)));
  for_each_setting(changed, [&]<class T>(Entry const& entry, T& field) {
    known.emplace_back(entry.key);
    if (entry.key == key) {
      T const parsed = parse<T>(key, value);
      check_range(key, static_cast<double>(parsed), entry.low, entry.high);
      if (key == "pixel.min_hits") {
        check_min_hits(static_cast<int>(parsed));
      }
      field = parsed;
      found = true;
    }
  });
  if (!found) {
    throw ConfigError(unknown_name("setting", key, known));
  }
  *this = std::move(changed);
}

void Settings::validate() const {
  for_each_setting(*this, [](Entry const& entry, auto value) {
    check_range(entry.key, static_cast<double>(value), entry.low, entry.high);
  });
  check_min_hits(pixel.min_hits);
}

std::vector<SettingInfo> Settings::list() const {
  std::vector<SettingInfo> all;
  for_each_setting(*this, [&all](Entry const& entry, auto value) {
    all.push_back({std::string(entry.key), format(value), std::string(entry.meaning)});
  });
  return all;
}

}  // namespace sagitta
