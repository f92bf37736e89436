#include "score_page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace sagitta::app {
namespace {

constexpr std::size_t most_kernels = 20;

Bins pt_bins(int count) { return {"pT (GeV)", 0.1, 10, count, true}; }
Bins phi_bins(int count) { return {"φ (rad)", -std::numbers::pi, std::numbers::pi, count}; }

template <class Item, class Field>
std::vector<double> values_of(std::vector<Item> const& items, Field field) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), field);
  return values;
}

struct Variable {
  char const* name;
  float Entry::*field;
  Bins bins;

  [[nodiscard]] std::vector<Sample> of(std::vector<Entry> const& entries) const {
    std::vector<Sample> samples(entries.size());
    std::ranges::transform(entries, samples.begin(), [this](Entry const& entry) {
      return Sample{entry.*field, entry.value};
    });
    return samples;
  }
};

std::array<Variable, 3> variables_of(std::vector<Entry> const& entries) {
  constexpr int count = 18;
  Bins const eta{"η", -1, 1, count};
  return {{{"pT", &Entry::pt, pt_bins(count).covering(values_of(entries, &Entry::pt))},
           {"η", &Entry::eta, eta.covering(values_of(entries, &Entry::eta))},
           {"φ", &Entry::phi, phi_bins(count)}}};
}

}  // namespace

void ScorePage::gather(Tracks const& tracks) {
  for (std::size_t event = 0; event < tracks.events(); ++event) {
    if (tracks.status[event] == event_status::done) {
      tracks_.push_back(static_cast<double>(tracks.offsets[event + 1] - tracks.offsets[event]));
    }
  }
  for (std::size_t t = 0; t < tracks.size(); ++t) {
    pt_.push_back(tracks.pt[t]);
    eta_.push_back(tracks.eta[t]);
    phi_.push_back(tracks.phi[t]);
    d0_.push_back(tracks.d0[t]);
    z0_.push_back(tracks.z0[t]);
    hits_.push_back(static_cast<double>(tracks.hits(t).size()));
    chi2_.push_back(tracks.chi2[t] / std::max<double>(tracks.ndf[t], 1));
    if (tracks.dedx[t] > 0 && tracks.charge[t] != 0) {
      dedx_.push_back({tracks.pt[t] * std::cosh(tracks.eta[t]), tracks.dedx[t]});
    }
  }
}

void ScorePage::add_section(std::string const& title, Json plots) {
  sections_.push_back({{"title", title}, {"plots", std::move(plots)}});
}

void ScorePage::add_figures(Json const& figures) {
  Json plots = Json::array();
  for (Table const& table : tables_of(figures)) {
    plots.push_back({{"kind", "table"}, {"title", ""}, {"rows", table}});
  }
  add_section("Figures", plots);
}

void ScorePage::add_entries(Entries const& entries) {
  auto const add_shares = [&](char const* title, std::vector<Entry> const& some) {
    Json plots = Json::array();
    for (Variable const& variable : variables_of(some)) {
      plots.push_back(share_plot(fmt::format("{} against {}", title, variable.name), variable.bins,
                                 variable.of(some)));
    }
    add_section(title, plots);
  };
  add_shares("Efficiency", entries.found);
  if (!entries.fake.empty()) {
    add_shares("Fake rate", entries.fake);
  }
  auto const [pt, eta, phi] = variables_of(entries.pt_error);
  add_section(
      "Resolution",
      {width_plot("pT resolution against pT", "%", 100, pt.bins, pt.of(entries.pt_error)),
       width_plot("pT resolution against η", "%", 100, eta.bins, eta.of(entries.pt_error)),
       width_plot("φ resolution against pT", "mrad", 1000, pt.bins, pt.of(entries.phi_error))});
}

void ScorePage::add(TruthScore const& score) {
  add_entries(score.entries);
  std::array const names{"d0", "z0", "φ", "tan λ", "q/pT"};
  Json plots = Json::array();
  for (std::size_t k = 0; k < names.size(); ++k) {
    if (!score.perigee_pulls.at(k).empty()) {
      plots.push_back(pull_plot(names.at(k), score.perigee_pulls.at(k)));
    }
  }
  if (!plots.empty()) {
    add_section("Pulls", plots);
  }
}

void ScorePage::add(ReferenceScore const& score) { add_entries(score.entries); }

void ScorePage::add_distributions() {
  auto const spread = [](char const* title, Bins const& bins, std::vector<double> const& values) {
    return histogram(title, bins.covering(values), values);
  };
  Json plots{spread("pT", pt_bins(40), pt_),
             spread("η", {"η"}, eta_),
             histogram("φ", phi_bins(40), phi_),
             spread("Hits on a track", {"hits"}, hits_),
             spread("Fit quality", {"χ² / ndf"}, chi2_),
             spread("d0", {"d0 (cm)"}, d0_),
             spread("z0", {"z0 (cm)"}, z0_),
             spread("Tracks in an event", {"tracks"}, tracks_)};
  if (!dedx_.empty()) {
    Bins const momentum{"p (GeV)", 0.1, 10, 90, true};
    Bins const charge{"charge per cm", 10, 1000, 60, true};
    plots.insert(
        plots.begin(),
        density_plot("dE/dx against momentum", momentum.covering(values_of(dedx_, &Sample::at)),
                     charge.covering(values_of(dedx_, &Sample::value)), dedx_));
  }
  add_section("Distributions", plots);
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
  add_section("Time per kernel", Json::array({kernels.empty() ? note("", timing.source) : plot}));
}

std::string ScorePage::html(std::string const& title, std::string const& subtitle) const {
  return html_page(PageKind::plots,
                   {{"title", title}, {"subtitle", subtitle}, {"sections", sections_}});
}

}  // namespace sagitta::app
