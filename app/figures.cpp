#include "figures.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace sagitta::app {
namespace {

Json to_json(Figure figure, double unit = 1) { return figure ? Json(*figure * unit) : Json(); }

std::string label(std::string key) {
  std::ranges::replace(key, '_', ' ');
  if (key == "trackml score") {
    return "TrackML score";
  }
  if (key.starts_with("dedx ")) {
    return "dE/dx" + key.substr(4);
  }
  if (key == "k0s") {
    return "K0s";
  }
  return key.starts_with("pt ") ? "pT" + key.substr(2) : key;
}

std::string cell(std::string const& key, Json const& value) {
  if (!value.is_number_float()) {
    return value.is_null() ? "-" : value.dump();
  }
  bool const is_share = !key.starts_with("pull_") && !key.ends_with("_um") &&
                        !key.ends_with("_mev") && key != "phi_resolution" && key != "trackml_score";
  return is_share ? fmt::format("{:.2f}%", 100 * value.get<double>())
                  : fmt::format("{:.3g}", value.get<double>());
}

Json selection_figures(SelectionScore const& selection, std::size_t all) {
  std::size_t const count = selection.efficiency.count();
  return {
      {"particles", count},
      {"efficiency", to_json(selection.efficiency.value())},
      {"clone_rate", to_json(selection.clone_rate.value())},
      {"completeness", to_json(selection.completeness.value())},
      {"right_charge", to_json(selection.right_charge.value())},
      {"share", all > 0 ? Json(static_cast<double>(count) / static_cast<double>(all)) : Json()}};
}

Json cuts_of(SelectionCuts const& cuts, bool only_primaries) {
  auto const given = [](auto const& cut) { return cut ? Json(*cut) : Json(); };
  return {{"primary", only_primaries},           {"min_pt", given(cuts.min_pt)},
          {"max_pt", given(cuts.max_pt)},        {"max_eta", given(cuts.max_eta)},
          {"min_hits", given(cuts.min_hits)},    {"max_radius", given(cuts.max_radius)},
          {"min_purity", given(cuts.min_purity)}};
}

/// The figures with the selection as a row like the others.
Json as_rows(Json figures) {
  if (figures.contains("selection")) {
    Json selection = figures["selection"];
    if (selection.contains("fake_rate")) {
      figures["selection_fakes"] = selection["fake_rate"];
    }
    selection.erase("fake_rate");
    selection.erase("cuts");
    figures["selection"] = selection;
  }
  return figures;
}

}  // namespace

Json counts_of(std::size_t tracks, std::size_t failed_events) {
  Json counts{{"tracks", tracks}};
  if (failed_events > 0) {
    counts["failed_events"] = failed_events;
  }
  return counts;
}

Json figures_of(TruthScore const& score) {
  Json figures = counts_of(score.tracks, score.failed_events);
  bool const has_momenta = score.context.has_momenta;
  figures.update({{"fake_rate", to_json(score.fake_rate.value())},
                  {"soft_fake_rate", to_json(score.soft_fake_rate.value())}});
  if (has_momenta) {
    figures.update({{"pt_resolution", to_json(central_width(score.pt_errors))},
                    {"pt_bias", to_json(median(score.pt_errors))},
                    {"pull_width", to_json(central_width(score.pulls))}});
  }
  if (score.trackml_score.count() > 0) {
    figures["trackml_score"] = to_json(score.trackml_score.value());
  }
  if (!score.pion_dedx.empty()) {
    figures["dedx_resolution"] = to_json(score.dedx_resolution());
  }
  std::size_t const all = score.all.efficiency.count();
  figures["selection"] = selection_figures(score.chosen, all);
  figures["selection"].update(
      {{"fake_rate", to_json(score.chosen_fake_rate.value())},
       {"cuts", cuts_of(score.cuts, has_momenta && !score.cuts.max_radius)}});
  figures["all"] = selection_figures(score.all, all);
  if (!has_momenta) {
    return figures;
  }
  for (SelectionScore const& selection : score.selections) {
    figures[selection.name] = selection_figures(selection, all);
  }
  for (Source const& source : sources) {
    if (MatchingScore const& part = score.matched[source]; part.efficiency.count() > 0) {
      figures[source.key] = {{"particles", part.efficiency.count()},
                             {"efficiency", to_json(part.efficiency.value())},
                             {"wrong_rate", to_json(part.wrong_rate.value())}};
    }
  }
  for (auto const& [name, figure] :
       {std::pair("pull_means", &median), {"pull_widths", &central_width}}) {
    std::array const parameters{"d0", "z0", "phi", "tan_lambda", "q_over_pt"};
    for (std::size_t k = 0; k < parameters.size(); ++k) {
      figures[name][parameters.at(k)] = to_json(figure(score.perigee_pulls.at(k)));
    }
  }
  return figures;
}

Json figures_of(ReferenceScore const& score) {
  Json figures = counts_of(score.tracks, score.failed_events);
  figures.update({{"reference_tracks", score.efficiency.count()},
                  {"efficiency", to_json(score.efficiency.value())},
                  {"clone_rate", to_json(score.clone_rate.value())},
                  {"pt_resolution", to_json(central_width(score.pt_errors))},
                  {"pt_bias", to_json(median(score.pt_errors))},
                  {"phi_resolution", to_json(central_width(score.phi_errors))}});
  figures["selection"] = {{"tracks", score.efficiency.count()},
                          {"efficiency", to_json(score.efficiency.value())},
                          {"share", to_json(score.share.value())},
                          {"cuts", cuts_of(score.cuts, false)}};
  return figures;
}

Json figures_of(VertexScore const& score) {
  return {{"vertices",
           {{"collisions", score.efficiency.count()},
            {"efficiency", to_json(score.efficiency.value())},
            {"extra", to_json(score.extra.value())},
            {"pull_x", to_json(central_width(score.pulls[0]))},
            {"pull_y", to_json(central_width(score.pulls[1]))},
            {"pull_z", to_json(central_width(score.pulls[2]))}}}};
}

Json figures_of(KaonScore const& score) {
  constexpr double mev = 1e3;
  return {{"k0s",
           {{"decays", score.efficiency.count()},
            {"efficiency", to_json(score.efficiency.value())},
            {"purity", to_json(score.purity.value())},
            {"shift_mev", to_json(median(score.mass_errors), mev)},
            {"width_mev", to_json(central_width(score.mass_errors), mev)}}}};
}

Json figures_of(ResidualScore const& score) {
  constexpr double um = 1e4;
  Json figures = Json::object();
  for (std::size_t i = 0; i < score.bands.size(); ++i) {
    if (ResidualScore::Band const& band = score.bands[i]; !band.pulls[0].empty()) {
      figures[score.rows_per_band > 1 ? fmt::format("rows_from_{}", i * score.rows_per_band)
                                      : fmt::format("layer_{}", i)] = {
          {"hits", band.pulls[0].size()},
          {"shift_u_um", to_json(median(band.residuals[0]), um)},
          {"shift_v_um", to_json(median(band.residuals[1]), um)},
          {"pull_u", to_json(central_width(band.pulls[0]))},
          {"pull_v", to_json(central_width(band.pulls[1]))}};
    }
  }
  return figures;
}

std::string selection_text(Json const& figures) {
  if (!figures.contains("selection")) {
    return "";
  }
  Json const& cuts = figures["selection"]["cuts"];
  std::vector<std::string> parts;
  if (cuts["primary"].get<bool>()) {
    parts.emplace_back("primary");
  }
  for (auto const& [key, words] : {std::pair("min_pt", "pT > {:g} GeV"),
                                   {"max_pt", "pT ≤ {:g} GeV"},
                                   {"max_eta", "|η| < {:g}"},
                                   {"min_hits", "hits in at least {:g} layers or rows"},
                                   {"max_radius", "made within {:g} cm of the beam line"}}) {
    if (!cuts[key].is_null()) {
      parts.push_back(fmt::format(fmt::runtime(words), cuts[key].get<double>()));
    }
  }
  std::string const whole = figures.contains("all")
                                ? fmt::format("all {} particles that left a hit",
                                              figures["all"]["particles"].get<std::size_t>())
                                : "the reference tracks";
  Json const& share = figures["selection"]["share"];
  return fmt::format("The selection holds {} of {}{}{}.",
                     share.is_null() ? "none" : cell("share", share), whole,
                     parts.empty() ? "" : ":\n", fmt::join(parts, ", "));
}

std::vector<Table> tables_of(Json const& figures) {
  std::vector<Table> tables(1);
  Json const rows = as_rows(figures);
  for (auto const& [key, value] : rows.items()) {
    if (!value.is_object()) {
      tables.front().push_back({label(key), cell(key, value)});
      continue;
    }
    std::vector<std::string> heading{""};
    std::vector<std::string> row{label(key)};
    for (auto const& [column, figure] : value.items()) {
      heading.push_back(label(column));
      row.push_back(cell(key.starts_with("pull_") ? key : column, figure));
    }
    if (tables.size() == 1 || tables.back().front() != heading) {
      tables.push_back({heading});
    }
    tables.back().push_back(row);
  }
  return tables;
}

}  // namespace sagitta::app
