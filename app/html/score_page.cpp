#include "score_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sagitta::app {
namespace {

constexpr std::size_t most_kernels = 20;
constexpr int points_of_a_plot = 18;

Bins pt_bins(int count) { return {"pT (GeV)", 0.1, 10, count, true}; }
Bins phi_bins(int count) { return {"φ (rad)", -std::numbers::pi, std::numbers::pi, count}; }

template <class Item, class Field>
std::vector<double> values_of(std::vector<Item> const& items, Field field) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), field);
  return values;
}

template <class Item>
std::vector<Sample> samples_of(std::vector<Item> const& items, float Item::*at) {
  std::vector<Sample> samples(items.size());
  std::ranges::transform(items, samples.begin(), [&](Item const& item) {
    return Sample{item.*at, item.value};
  });
  return samples;
}

struct Variable {
  char const* key;
  char const* name;
  float Entry::*field;
  Bins bins;
};

/// `width_plot` or one like it, in some unit.
auto in_unit(decltype(width_plot)* plot, char const* unit, double scale) {
  return [=](std::string const& title, Bins const& bins, std::span<Sample const> samples) {
    return plot(title, unit, scale, bins, samples);
  };
}

}  // namespace

void ScoredRun::gather(Tracks const& found) {
  for (std::size_t event = 0; event < found.events(); ++event) {
    if (!has_failed(found, event)) {
      tracks.push_back(static_cast<double>(found.offsets[event + 1] - found.offsets[event]));
    }
  }
  for (std::size_t t = 0; t < found.size(); ++t) {
    pt.push_back(found.pt[t]);
    eta.push_back(found.eta[t]);
    phi.push_back(found.phi[t]);
    d0.push_back(found.d0[t]);
    z0.push_back(found.z0[t]);
    hits.push_back(static_cast<double>(found.hits(t).size()));
    holes.push_back(found.holes[t]);
    chi2.push_back(found.chi2[t] / std::max<double>(found.ndf[t], 1));
    if (found.dedx[t] > 0 && found.charge[t] != 0) {
      dedx.push_back({found.pt[t] * std::cosh(found.eta[t]), found.dedx[t]});
    }
  }
}

ScorePage::ScorePage(std::span<ScoredRun const> runs) : runs_(runs) {
  if (runs.front().basis != ScoredRun::Basis::nothing) {
    add_figures();
    add_efficiency();
    add_section("Fake rate");
    add_against("fake_rate", "Fake rate", &Entries::fake, 3, share_plot);
    add_quality();
    add_resolution();
    add_pulls();
  }
  add_distributions();
}

void ScorePage::add_section(std::string const& title, std::string const& text) {
  if (!sections_.empty() && sections_.back()["plots"].empty()) {
    sections_.erase(sections_.size() - 1);
  }
  sections_.push_back({{"title", title}, {"text", text}, {"plots", Json::array()}});
}

void ScorePage::add_plot(std::string const& name,
                         std::function<Json(ScoredRun const&)> const& make) {
  Json plot = make(runs_.front());
  if (runs_.size() > 1) {
    plot = compared(plot, make(runs_.back()));
  }
  plot["name"] = name;
  sections_.back()["plots"].push_back(plot);
}

std::vector<double> ScorePage::pooled(
    std::function<std::vector<double>(ScoredRun const&)> const& values) const {
  std::vector<double> all;
  for (ScoredRun const& run : runs_) {
    std::ranges::copy(values(run), std::back_inserter(all));
  }
  return all;
}

void ScorePage::add_against(std::string const& name, std::string const& title, EntryList list,
                            std::size_t count, Maker const& make) {
  bool const is_of_hits = runs_.front().basis == ScoredRun::Basis::ids && list != &Entries::fake;
  std::array const variables{Variable{"pt", "pT", &Entry::pt, pt_bins(points_of_a_plot)},
                             Variable{"eta", "η", &Entry::eta, {"η", -1, 1, points_of_a_plot}},
                             Variable{"phi", "φ", &Entry::phi, phi_bins(points_of_a_plot)}};
  for (Variable const& variable : std::span(variables).first(count)) {
    std::vector<double> const values =
        pooled([&](ScoredRun const& run) { return values_of(run.entries.*list, variable.field); });
    if (std::ranges::none_of(values, [](double value) { return std::isfinite(value); })) {
      continue;
    }
    Bins bins = variable.field == &Entry::phi ? variable.bins : variable.bins.covering(values);
    bins.label += is_of_hits ? " of the innermost hit" : "";
    add_plot(fmt::format("{}_{}", name, variable.key), [&](ScoredRun const& run) {
      return make(fmt::format("{} against {}", title, variable.name), bins,
                  samples_of(run.entries.*list, variable.field));
    });
  }
}

void ScorePage::add_figures() {
  for (ScoredRun const& run : runs_) {
    add_section(runs_.size() > 1 ? "Figures of " + run.name : "Figures",
                selection_text(run.figures));
    for (Table const& table : tables_of(run.figures)) {
      sections_.back()["plots"].push_back({{"kind", "table"}, {"title", ""}, {"rows", table}});
    }
  }
}

void ScorePage::add_efficiency() {
  ScoredRun const& first = runs_.front();
  add_section(
      "Efficiency",
      fmt::format("Of the selection{}.{}", first.plots_soft_ones ? " and the soft particles" : "",
                  first.entries.found_by_hits.empty()
                      ? ""
                      : " A plot against the radius or the hits is without the cut on them."));
  add_against("efficiency", "Efficiency", &Entries::found, 3, share_plot);

  auto const add_by = [&](char const* name, char const* title, Bins const& bins,
                          std::vector<ValueAt> const Entries::*list) {
    add_plot(name, [&](ScoredRun const& run) {
      return share_plot(title, bins, samples_of(run.entries.*list, &ValueAt::at));
    });
  };
  if (auto const radii = values_of(first.entries.found_by_radius, &ValueAt::at); !radii.empty()) {
    bool const is_of_hits = first.basis == ScoredRun::Basis::ids;
    add_by("efficiency_radius",
           is_of_hits ? "Efficiency against radius" : "Efficiency against production radius",
           {is_of_hits ? "radius of the innermost hit (cm)" : "from the beam line (cm)", 0,
            std::floor(std::ranges::max(radii)) + 1, points_of_a_plot},
           &Entries::found_by_radius);
  }
  if (auto const hits = values_of(first.entries.found_by_hits, &ValueAt::at); !hits.empty()) {
    double const step = std::ceil(std::ranges::max(hits) / points_of_a_plot);
    double const count = std::ceil(std::ranges::max(hits) / step);
    add_by("efficiency_hits", "Efficiency against hits",
           {"layers or rows with a hit", 0.5, 0.5 + step * count, static_cast<int>(count)},
           &Entries::found_by_hits);
  }
}

void ScorePage::add_quality() {
  add_section("Completeness, holes and clones", "Of those that were found.");
  add_against("completeness", "Completeness", &Entries::completeness, 2,
              in_unit(mean_plot, "% of the hits on the best track", 100));
  if (std::ranges::all_of(runs_, &ScoredRun::has_holes)) {
    add_against("holes", "Holes", &Entries::holes, 2, in_unit(mean_plot, "on the best track", 1));
  }
  add_against("clone_rate", "Clone rate", &Entries::clones, 2, in_unit(mean_plot, "%", 100));
}

void ScorePage::add_resolution() {
  constexpr double um = 1e4;
  add_section("Resolution",
              "Half the width of the central 68% of the errors. A bias is their median.");
  add_against("pt_resolution", "pT resolution", &Entries::pt_error, 2,
              in_unit(width_plot, "%", 100));
  add_against("pt_bias", "pT bias", &Entries::pt_error, 1, in_unit(median_plot, "%", 100));
  add_against("phi_resolution", "φ resolution", &Entries::phi_error, 1,
              in_unit(width_plot, "mrad", 1000));
  add_against("d0_resolution", "d0 resolution", &Entries::d0_error, 2,
              in_unit(width_plot, "µm", um));
  add_against("z0_resolution", "z0 resolution", &Entries::z0_error, 2,
              in_unit(width_plot, "µm", um));
}

void ScorePage::add_pulls() {
  std::array const keys{"d0", "z0", "phi", "tan_lambda", "q_over_pt"};
  std::array const names{"d0", "z0", "φ", "tan λ", "q/pT"};
  add_section("Pulls", "Of the primaries.");
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (!runs_.front().pulls.at(k).empty()) {
      add_plot(fmt::format("pull_{}", keys.at(k)),
               [&](ScoredRun const& run) { return pull_plot(names.at(k), run.pulls.at(k)); });
    }
  }
}

void ScorePage::add_distributions() {
  add_section("Distributions", "Of all tracks.");
  if (std::vector<Sample> const& dedx = runs_.front().dedx; !dedx.empty()) {
    Bins const momentum{"p (GeV)", 0.1, 10, 90, true};
    Bins const charge{"charge per cm", 10, 1000, 60, true};
    Json plot =
        density_plot("dE/dx against momentum", momentum.covering(values_of(dedx, &Sample::at)),
                     charge.covering(values_of(dedx, &Sample::value)), dedx);
    plot["name"] = "dedx";
    sections_.back()["plots"].push_back(plot);
  }
  auto const spread = [&](char const* name, char const* title, Bins const& usual,
                          std::vector<double> ScoredRun::*values) {
    Bins const bins = values == &ScoredRun::phi ? usual : usual.covering(pooled(values));
    add_plot(name, [&](ScoredRun const& run) { return histogram(title, bins, run.*values); });
  };
  spread("pt", "pT", pt_bins(40), &ScoredRun::pt);
  spread("eta", "η", {"η"}, &ScoredRun::eta);
  spread("phi", "φ", phi_bins(40), &ScoredRun::phi);
  spread("hits", "Hits on a track", {"hits"}, &ScoredRun::hits);
  if (std::ranges::all_of(runs_, &ScoredRun::has_holes)) {
    spread("holes", "Holes on a track", {"holes"}, &ScoredRun::holes);
  }
  spread("chi2", "Fit quality", {"χ² / ndf"}, &ScoredRun::chi2);
  spread("d0", "d0", {"d0 (cm)"}, &ScoredRun::d0);
  spread("z0", "z0", {"z0 (cm)"}, &ScoredRun::z0);
  spread("tracks", "Tracks in an event", {"tracks"}, &ScoredRun::tracks);
}

void ScorePage::add(Timing const& timing) {
  std::vector<KernelTime> kernels = timing.kernels;
  std::ranges::sort(kernels, std::greater{}, &KernelTime::seconds);
  Json plot{{"kind", "ranking"}, {"title", timing.source}, {"unit", "ms"}};
  double others = 0;
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    if (i < most_kernels) {
      plot["bars"].push_back({{"name", kernels[i].name}, {"value", 1000 * kernels[i].seconds}});
    } else {
      others += kernels[i].seconds;
    }
  }
  if (others > 0) {
    plot["bars"].push_back({{"name", fmt::format("{} others", kernels.size() - most_kernels)},
                            {"value", 1000 * others}});
  }
  if (kernels.empty()) {
    plot = note("", timing.source);
  }
  plot["name"] = "kernels";
  add_section("Time per kernel");
  sections_.back()["plots"].push_back(plot);
}

Json ScorePage::plots() const {
  Json all = Json::object();
  for (Json const& section : sections_) {
    for (Json const& plot : section["plots"]) {
      if (plot.contains("name")) {
        all[plot["name"].get<std::string>()] = plot;
      }
    }
  }
  return all;
}

std::string ScorePage::html(std::string const& title, std::string const& subtitle) const {
  Json data{{"title", title}, {"subtitle", subtitle}, {"sections", sections_}};
  for (ScoredRun const& run : runs_) {
    data["runs"].push_back(run.name);
  }
  return html_page(PageKind::plots, data);
}

}  // namespace sagitta::app
