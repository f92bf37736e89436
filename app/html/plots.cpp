#include "plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "sagitta/algorithms/detail/evaluation.hpp"

namespace sagitta::app {
namespace {

Json plot(char const* kind, std::string const& title, Bins const& bins, std::string const& y) {
  return {{"kind", kind}, {"title", title},        {"x", bins.label},
          {"y", y},       {"edges", bins.edges()}, {"log", bins.is_log}};
}

/// A point for each bin with `least` values, which `summarise` gives with its interval.
template <class Summarise>
Json points_plot(std::string const& title, std::string const& y, Bins const& bins,
                 std::span<Sample const> samples, std::size_t least, Summarise const& summarise) {
  std::vector<std::vector<double>> binned(bins.count);
  for (Sample const& sample : samples) {
    if (int const bin = bins.of(sample.at); bin >= 0 && std::isfinite(sample.value)) {
      binned[bin].push_back(sample.value);
    }
  }
  if (std::ranges::none_of(binned, [&](auto const& values) { return values.size() >= least; })) {
    return note(title, "Too few entries.");
  }
  Json all = plot("points", title, bins, y);
  bool is_high = true;
  for (auto const& values : binned) {
    Json point;
    if (values.size() >= least) {
      auto const [value, low, high] = summarise(values, static_cast<double>(values.size()));
      point = {{"value", value}, {"low", low}, {"high", high}, {"count", values.size()}};
      is_high = is_high && value > 50;
    }
    all["points"].push_back(point);
  }
  all["from_zero"] = !is_high;
  return all;
}

/// A bin of points or of a histogram: its value and the error of that. NaN if it has none.
std::pair<double, double> content_of(Json const& plot, std::size_t bin) {
  if (plot.contains("counts")) {
    auto const count = plot["counts"][bin].get<double>();
    return {count, std::sqrt(count)};
  }
  Json const& point = plot["points"][bin];
  if (point.is_null()) {
    return {NAN, NAN};
  }
  return {point["value"].get<double>(),
          (point["high"].get<double>() - point["low"].get<double>()) / 2};
}

}  // namespace

Bins Bins::covering(std::vector<double> values) const {
  Bins bins = *this;
  std::erase_if(values,
                [&](double value) { return !std::isfinite(value) || (is_log && value <= 0); });
  if (values.empty()) {
    return bins;
  }
  std::ranges::sort(values);
  std::size_t const furthest = values.size() / (is_log ? 2000 : 100);
  bins.low = values[furthest];
  bins.high = values[values.size() - 1 - furthest];
  if (is_log) {
    bins.low /= 1.001;
    bins.high *= 1.001;
  } else if (std::ranges::all_of(
                 values, [](double v) { return std::abs(v) < 1e9 && v == std::floor(v); })) {
    double const step = std::ceil((bins.high - bins.low + 1) / count);
    bins.count = static_cast<int>(std::ceil((bins.high - bins.low + 1) / step));
    bins.low -= 0.5;
    bins.high = bins.low + step * bins.count;
  } else {
    double const margin = 0.05 * (bins.high - bins.low) + 1e-6 * (1 + std::abs(bins.low));
    bins.low -= margin;
    bins.high += margin;
  }
  return bins;
}

int Bins::of(double value) const {
  double const share =
      is_log ? std::log(value / low) / std::log(high / low) : (value - low) / (high - low);
  return share >= 0 && share <= 1 ? std::min(static_cast<int>(share * count), count - 1) : -1;
}

std::vector<double> Bins::edges() const {
  std::vector<double> edges;
  for (int i = 0; i <= count; ++i) {
    double const share = static_cast<double>(i) / count;
    edges.push_back(is_log ? low * std::pow(high / low, share) : std::lerp(low, high, share));
  }
  return edges;
}

Json share_plot(std::string const& title, Bins const& bins, std::span<Sample const> samples) {
  return points_plot(title, "%", bins, samples, 3, [](std::vector<double> const& values, double n) {
    double const k = std::accumulate(values.begin(), values.end(), 0.0);
    double const half = std::sqrt(k * (n - k) / n + 0.25);
    return std::array{100 * k / n, 100 * (k + 0.5 - half) / (n + 1),
                      100 * (k + 0.5 + half) / (n + 1)};
  });
}

Json width_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
                std::span<Sample const> samples) {
  return points_plot(
      title, unit, bins, samples, 10, [&](std::vector<double> const& values, double n) {
        double const width = scale * central_width(values).value_or(0);
        return std::array{width, width * (1 - 1 / std::sqrt(n)), width * (1 + 1 / std::sqrt(n))};
      });
}

Json median_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
                 std::span<Sample const> samples) {
  Json all =
      points_plot(title, unit, bins, samples, 10, [&](std::vector<double> const& values, double n) {
        // The median of Gaussian values scatters by σ √(π / 2n).
        double const error = std::abs(scale) * central_width(values).value_or(0) *
                             std::sqrt(std::numbers::pi / (2 * n));
        double const middle = scale * median(values).value_or(0);
        return std::array{middle, middle - error, middle + error};
      });
  all["signed"] = true;
  return all;
}

Json mean_plot(std::string const& title, std::string const& unit, double scale, Bins const& bins,
               std::span<Sample const> samples) {
  return points_plot(
      title, unit, bins, samples, 3, [&](std::vector<double> const& values, double n) {
        double const mean = std::accumulate(values.begin(), values.end(), 0.0) / n;
        double squares = 0;
        for (double const value : values) {
          squares += (value - mean) * (value - mean);
        }
        double const error = std::sqrt(squares / (n - 1) / n);
        return std::array{scale * mean, scale * (mean - error), scale * (mean + error)};
      });
}

Json histogram(std::string const& title, Bins const& bins, std::span<double const> values) {
  std::vector<std::uint64_t> counts(bins.count);
  std::size_t outside = 0;
  for (double const value : values) {
    int const bin = bins.of(value);
    bin >= 0 ? ++counts[bin] : ++outside;
  }
  Json all = plot("histogram", title, bins,
                  outside > 0 ? fmt::format("entries ({} outside)", outside) : "entries");
  all["counts"] = counts;
  return all;
}

Json pull_plot(std::string const& name, std::vector<double> const& pulls) {
  Bins const bins{"error over its stated uncertainty", -5, 5};
  Json all = histogram(fmt::format("Pull of {}: median {:.2f}, width {:.2f}", name,
                                   median(pulls).value_or(0), central_width(pulls).value_or(0)),
                       bins, pulls);
  std::vector<double> const edges = bins.edges();
  auto const below = [&](int i) { return std::erf(edges[i] / std::numbers::sqrt2) / 2; };
  for (int i = 0; i < bins.count; ++i) {
    all["curve"].push_back(static_cast<double>(pulls.size()) * (below(i + 1) - below(i)));
  }
  return all;
}

Json density_plot(std::string const& title, Bins const& across, Bins const& up,
                  std::span<Sample const> samples) {
  std::vector<std::uint64_t> counts(static_cast<std::size_t>(across.count) * up.count);
  for (Sample const& sample : samples) {
    if (across.of(sample.at) >= 0 && up.of(sample.value) >= 0) {
      ++counts[across.of(sample.at) * up.count + up.of(sample.value)];
    }
  }
  Json all = plot("density", title, across, up.label);
  all["y_edges"] = up.edges();
  all["counts"] = counts;
  return all;
}

Json note(std::string const& title, std::string const& text) {
  return {{"kind", "note"}, {"title", title}, {"text", text}};
}

Json compared(Json first, Json const& second) {
  if (second["kind"] == "note") {
    return first;
  }
  std::size_t const bins = second["edges"].size() - 1;
  if (first["kind"] == "note") {
    first = second;
    first["points"] = std::vector<Json>(bins);
  }
  char const* const content = second.contains("counts") ? "counts" : "points";
  first["other"] = {{"title", second["title"]}, {content, second[content]}};
  for (std::size_t bin = 0; bin < bins; ++bin) {
    auto const [below, below_error] = content_of(first, bin);
    auto const [above, above_error] = content_of(second, bin);
    double const ratio = above / below;
    double const error = std::hypot(above_error, ratio * below_error) / std::abs(below);
    first["ratio"].push_back(
        std::isfinite(ratio)
            ? Json{{"value", ratio}, {"low", ratio - error}, {"high", ratio + error}}
            : Json());
  }
  return first;
}

}  // namespace sagitta::app
