#pragma once

#include <functional>

#include "../figures.hpp"
#include "../timing.hpp"
#include "plots.hpp"

namespace sagitta::app {

/// All that is shown of one file of tracks.
struct ScoredRun {
  /// What it was scored against.
  enum class Basis { nothing, reference, ids, particles };

  /// Gathers the values of the distributions.
  void gather(Tracks const& found);

  std::string name;
  Basis basis = Basis::nothing;
  bool plots_soft_ones = false;  ///< Besides the selection.
  bool has_holes = false;
  Json figures;
  Entries entries;
  std::array<std::vector<double>, state_size> pulls;
  std::vector<double> pt, eta, phi, d0, z0, hits, holes, chi2, tracks;
  std::vector<Sample> dedx;
};

/// The page of `evaluate`.
class ScorePage {
 public:
  /// Of one run, or of two on the same plots. They must outlive it.
  explicit ScorePage(std::span<ScoredRun const> runs);

  void add(Timing const& timing);

  /// Each by its name.
  [[nodiscard]] Json plots() const;
  [[nodiscard]] std::string html(std::string const& title, std::string const& subtitle) const;

 private:
  using EntryList = std::vector<Entry> Entries::*;
  using Maker = std::function<Json(std::string const&, Bins const&, std::span<Sample const>)>;

  void add_figures();
  void add_efficiency();
  void add_quality();
  void add_resolution();
  void add_pulls();
  void add_distributions();

  void add_section(std::string const& title, std::string const& text = "");
  /// Adds to the last section what `make` gives for each run.
  void add_plot(std::string const& name, std::function<Json(ScoredRun const&)> const& make);
  /// Plots some entries against pT, η and φ, or the first `count` of these that they have.
  void add_against(std::string const& name, std::string const& title, EntryList list,
                   std::size_t count, Maker const& make);
  /// What `values` gives for all runs, so that the same bins cover each.
  [[nodiscard]] std::vector<double> pooled(
      std::function<std::vector<double>(ScoredRun const&)> const& values) const;

  std::span<ScoredRun const> runs_;
  Json sections_ = Json::array();
};

}  // namespace sagitta::app
