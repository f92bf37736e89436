#pragma once

#include <span>

#include "page.hpp"

// Values in bins, as plots.js draws them.
namespace sagitta::app {

struct Bins {
  std::string label;
  double low = 0;
  double high = 1;
  int count = 40;
  bool is_log = false;

  /// These, over all but the furthest of some values.
  [[nodiscard]] Bins covering(std::vector<double> values) const;
  /// −1 outside.
  [[nodiscard]] int of(double value) const;
  [[nodiscard]] std::vector<double> edges() const;
};

struct Sample {
  double at;
  double value;
};

/// The share of values that are 1, in percent, with Wilson's 68% interval.
Json share_plot(std::string const& title, Bins const& bins, std::span<Sample const> samples);
/// Half the width of the central 68%, times `scale`.
Json width_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
                std::span<Sample const> samples);
/// The median with its error, times `scale`. It may have either sign.
Json median_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
                 std::span<Sample const> samples);
/// The mean with its error, times `scale`, of values that are not negative.
Json mean_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
               std::span<Sample const> samples);
Json histogram(std::string const& title, Bins const& bins, std::span<double const> values);
/// With the Gaussian of width 1 that it should follow.
Json pull_plot(std::string const& name, std::vector<double> const& pulls);
Json density_plot(std::string const& title, Bins const& across, Bins const& up,
                  std::span<Sample const> samples);
Json note(std::string const& title, std::string const& text);

/// Points or a histogram with those of a second run in the same bins as "other", and with the
/// second over the first as "ratio". Its errors are those of independent runs.
Json compared(Json first, Json const& second);

}  // namespace sagitta::app
