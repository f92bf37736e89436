#include "calibration_page.hpp"

#include <fmt/format.h>

#include "plots.hpp"

namespace sagitta::app {
namespace {

struct ResidualAxis {
  std::size_t number;
  char const* name;
};

/// For the layers or the sectors of one list, which is the start of their names.
Json plots_of_parts(std::string const& list, Calibrated const& result) {
  constexpr double micrometres = 1e4;
  Json pulls = Json::array();
  Json widths = Json::array();
  Json medians = Json::array();
  for (auto const& [axis, name] : {ResidualAxis{0, "u"}, ResidualAxis{1, "v"}}) {
    for (auto const& [parts, when] :
         {std::pair(&result.before, "before"), {&result.after, "after"}}) {
      std::vector<double> all;
      std::vector<Sample> pull_by_part;
      std::vector<Sample> residual_by_part;
      int count = 0;
      for (PartResiduals const& part : *parts) {
        if (!part.part.starts_with(list)) {
          continue;
        }
        for (std::size_t i = 0; i < part.pulls.at(axis).size(); ++i) {
          all.push_back(part.pulls.at(axis)[i]);
          pull_by_part.push_back({static_cast<double>(count), all.back()});
          residual_by_part.push_back({static_cast<double>(count), part.residuals.at(axis)[i]});
        }
        ++count;
      }
      Bins const bins{list, -0.5, count - 0.5, count};
      std::string const title = fmt::format("{}, {}", name, when);
      pulls.push_back(pull_plot(title, all));
      widths.push_back(width_plot("Width of the pulls of " + title, "σ", 1, bins, pull_by_part));
      medians.push_back(
          median_plot("Median residual along " + title, "µm", micrometres, bins, residual_by_part));
    }
  }
  pulls.insert(pulls.end(), widths.begin(), widths.end());
  pulls.insert(pulls.end(), medians.begin(), medians.end());
  return pulls;
}

}  // namespace

std::vector<std::array<std::string, 4>> rows_of_values(Calibrated const& result) {
  std::vector<std::array<std::string, 4>> rows;
  for (CalibratedValue const& value : result.values) {
    if (value.measured) {
      rows.push_back({value.key, fmt::format("{:.5g}", value.before),
                      fmt::format("{:.5g}", value.after),
                      fmt::format("{:.2g}", value.uncertainty)});
    }
  }
  return rows;
}

std::vector<std::string> remarks_on(Calibrated const& result) {
  std::vector<std::string> remarks;
  remarks.reserve(result.held_modes.size() + result.notes.size());
  for (std::string const& mode : result.held_modes) {
    remarks.push_back("held, since the tracks cannot see it: " + mode);
  }
  remarks.insert(remarks.end(), result.notes.begin(), result.notes.end());
  return remarks;
}

std::string calibration_page(Calibrated const& result, std::string const& subtitle) {
  Json sections = Json::array();
  for (PartResiduals const& part : result.after) {
    if (part.part.ends_with("[0]")) {
      std::string const list = part.part.substr(0, part.part.find('['));
      sections.push_back(
          {{"title", "Residuals in " + list}, {"plots", plots_of_parts(list, result)}});
    }
  }
  auto rows = rows_of_values(result);
  rows.insert(rows.begin(), {"", "before", "after", "uncertainty"});
  Json values = Json::array({{{"kind", "table"}, {"title", ""}, {"rows", rows}}});
  for (std::string const& remark : remarks_on(result)) {
    values.push_back(note("", remark));
  }
  sections.push_back({{"title", "Values"}, {"plots", values}});
  return html_page(PageKind::plots, {{"title", "Calibration of " + result.detector.name},
                                     {"subtitle", subtitle},
                                     {"sections", sections}});
}

}  // namespace sagitta::app
