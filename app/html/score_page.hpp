#pragma once

#include "../figures.hpp"
#include "../timing.hpp"
#include "plots.hpp"

namespace sagitta::app {

/// The page of `evaluate`. Sections stand in the order in which they are added.
class ScorePage {
 public:
  /// Gathers values for `add_distributions`.
  void gather(Tracks const& tracks);

  void add_figures(Json const& figures);
  void add(TruthScore const& score);
  void add(ReferenceScore const& score);
  void add_distributions();
  void add(Timing const& timing);

  [[nodiscard]] std::string html(std::string const& title, std::string const& subtitle) const;

 private:
  void add_entries(Entries const& entries);
  void add_section(std::string const& title, Json plots);

  std::vector<double> pt_, eta_, phi_, d0_, z0_, hits_, chi2_, tracks_;
  std::vector<Sample> dedx_;
  Json sections_ = Json::array();
};

}  // namespace sagitta::app
