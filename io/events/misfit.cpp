#include "io/events/misfit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/events/layer_numbers.hpp"
#include "io/events/table_io.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

constexpr std::size_t least_hits = 20;
constexpr std::size_t sampled_hits = 1000;
constexpr std::size_t sampled_events = 5;
constexpr std::uint64_t most_rows = 1U << 17U;
/// With a share of hits inside the detector that is under `doubtful`, a unit or a preset that gives
/// `convincing` is the cause. Under `hopeless` the hits are refused without a cause.
constexpr double hopeless = 0.25;
constexpr double doubtful = 0.8;
constexpr double convincing = 0.95;

bool is_finite(SpacePoints const& p, std::size_t i) {
  return std::isfinite(p.x[i] + p.y[i] + p.z[i]);
}
bool is_finite(TpcClusters const& c, std::size_t i) { return std::isfinite(c.pad[i] + c.time[i]); }
std::span<float const> places(SpacePoints const& points) { return points.x; }
std::span<float const> places(TpcClusters const& clusters) { return clusters.pad; }

bool is_inside(TpcClusters const& c, std::size_t i, Geometry const& geometry, float /*unit*/) {
  return geometry.chamber.view().is_on_pads(c.sector[i], c.row[i], c.pad[i]);
}

bool is_inside(SpacePoints const& p, std::size_t i, Geometry const& geometry, float unit) {
  int const stated = p.layer.empty() ? no_layer : p.layer[i];
  float const x = unit * p.x[i];
  float const y = unit * p.y[i];
  float const z = unit * p.z[i];
  return geometry.has_chamber
             ? geometry.chamber.view().locate(x, y, z, stated).is_valid
             : valid_layer(geometry.silicon.sensors, stated, std::hypot(x, y), z) != no_layer;
}

template <class Hits>
std::optional<std::string> judge(Hits const& hits, Detector const& detector) {
  auto const place = places(hits);
  std::vector<std::size_t> sample;
  for (std::size_t i = 0; i < place.size(); i += place.size() / sampled_hits + 1) {
    if (is_finite(hits, i) && (sample.empty() || place[i] != place[sample.back()])) {
      sample.push_back(i);
    }
  }
  auto const share = [&](Detector const& in, float unit) {
    Geometry const geometry = compile(in);
    return static_cast<double>(std::ranges::count_if(
               sample, [&](std::size_t i) { return is_inside(hits, i, geometry, unit); })) /
           static_cast<double>(sample.size());
  };
  if (sample.size() < least_hits || share(detector, 1) >= doubtful) {
    return {};
  }
  std::string const problem = fmt::format("{:.0f}% of the hits are not in the detector {}",
                                          100 * (1 - share(detector, 1)), detector.name);
  for (auto const& [unit, cause] : {std::pair(0.1F, "in millimetres (mm), not in cm"),
                                    {100.F, "in metres, not in cm"},
                                    {1e-4F, "in micrometres, not in cm"},
                                    {10.F, "ten times too small, as when cm are taken for mm"}}) {
    if (share(detector, unit) >= convincing) {
      return fmt::format("{}; they seem to be {}", problem, cause);
    }
  }
  for (std::string const& name : detector_presets()) {
    if (share(load_detector(name), 1) >= convincing) {
      return fmt::format("{}; it seems to be the wrong detector, as they fit {}", problem, name);
    }
  }
  if (share(detector, 1) < hopeless) {
    return problem + "; is it the wrong detector, or are the lengths in mm and not in cm?";
  }
  return {};
}

std::optional<std::string> judge_event(EventFile const& file, std::uint64_t event,
                                       Detector const& detector) {
  std::uint64_t const first = file.offsets()[event];
  std::uint64_t const size = file.offsets()[event + 1] - first;
  std::uint64_t const taken = std::min(size, most_rows);
  hdf5::Rows const rows{first + (size - taken) / 2, first + (size + taken) / 2};
  auto const wanted = [](std::string_view name) { return name == "layer"; };
  if (file.table() == point_table) {
    PointTable points;
    read_columns(file.file(), file.table(), rows, points, wanted);
    return judge(points.view(), detector);
  }
  Clusters clusters;
  read_columns(file.file(), file.table(), rows, clusters, wanted);
  return judge(clusters.view(), detector);
}

/// Rectangular planes have no one radius for a row, so each point is put on the x axis, as far out
/// as it is in its own plane.
std::optional<WrongNumbers> wrong_layers(SpacePoints points, Detector const& detector) {
  Geometry const geometry = compile(detector);
  HitSource layers = numbered_layers(geometry);
  if (detector.tpc.planes.empty()) {
    return wrong_numbers(points, layers);
  }
  Chamber const chamber = geometry.chamber.view();
  float const origin = chamber.rows.front().x - 2 * chamber.rows.front().reach();
  for (Sensor& row : layers.sensors) {
    row.position -= origin;
  }
  std::vector<float> ahead(points.x.size(), NAN);
  std::vector<float> const zeros(points.x.size());
  for (std::size_t i = 0; i < ahead.size(); ++i) {
    if (float const x = points.x[i], y = points.y[i]; is_finite(points, i)) {
      ahead[i] = std::max(chamber.seen_from(chamber.sector_at(x, y), x, y).cos - origin, 0.F);
    }
  }
  points.x = ahead;
  points.y = zeros;
  return wrong_numbers(points, layers);
}

/// The places and numbers of some rows from all over a table.
template <class Table>
Table sample_of(hdf5::Reader const& file, std::string const& table, std::uint64_t size) {
  constexpr std::uint64_t block = 1U << 13U;
  bool const is_small = size <= block * sampled_events;
  Table all;
  Table some;
  for (std::uint64_t i = 0; i < (is_small ? 1 : sampled_events); ++i) {
    std::uint64_t const first = is_small ? 0 : (size - block) / (sampled_events - 1) * i;
    read_columns(file, table, {first, is_small ? size : first + block}, some,
                 [](std::string_view name) { return name == "layer"; });
    for_each_column([](ColumnInfo, auto const& from,
                       auto& to) { to.insert(to.end(), from.begin(), from.end()); },
                    some, all);
  }
  return all;
}

std::optional<WrongNumbers> judge_numbers(EventFile const& events, Detector const& detector) {
  hdf5::Reader const& file = events.file();
  std::uint64_t const size = events.offsets().back();
  if (events.table() == cluster_table) {
    return wrong_numbers(sample_of<Clusters>(file, cluster_table, size).view(),
                         ChamberTable(detector.tpc).view());
  }
  return file.has(events.table() + "/layer")
             ? wrong_layers(sample_of<PointTable>(file, point_table, size).view(), detector)
             : std::nullopt;
}

void check_matching(hdf5::Reader const& file, Detector const& detector) {
  Geometry const geometry = compile(detector);
  for (Source const& source : sources) {
    std::string const table = source.table;
    if (!source.is_in(detector) || !file.has(table + "/layer")) {
      continue;
    }
    auto const sample =
        sample_of<PointTable>(file, table, checked_offsets<SpacePoints>(file, table).back());
    if (auto const wrong = wrong_numbers(sample.view(), geometry.matched[source])) {
      file.fail(fmt::format("{}: {}", table, wrong->text));
    }
  }
}

std::optional<std::string> judge_events(EventFile const& file, Detector const& detector) {
  std::vector<std::uint64_t> events;
  for (std::uint64_t event = 0; event < file.events(); ++event) {
    if (file.offsets()[event + 1] - file.offsets()[event] >= least_hits) {
      events.push_back(event);
    }
  }
  std::optional<std::string> problem;
  for (std::size_t i = 0; i < events.size(); i += events.size() / sampled_events + 1) {
    if (!(problem = judge_event(file, events[i], detector))) {
      break;
    }
  }
  return problem;
}

/// Hits of another detector, or in another unit, can seem to have wrong numbers too.
template <class Judge>
std::optional<Misfit> likeliest(std::optional<WrongNumbers> const& numbers,
                                Judge const& judge_places) {
  if (auto const places = numbers && numbers->is_certain ? std::nullopt : judge_places()) {
    return Misfit{*places};
  }
  return numbers ? std::optional(Misfit{numbers->text, true}) : std::nullopt;
}

}  // namespace

std::optional<Misfit> misfit(SpacePoints const& points, Detector const& detector) {
  return likeliest(wrong_layers(points, detector), [&] { return judge(points, detector); });
}

void check_suits(EventFile const& file, Detector const& detector) {
  bool const has_points = file.table() == point_table;
  if (has_points || (file.table() == cluster_table && detector.tpc.takes_clusters())) {
    if (auto const problem = likeliest(judge_numbers(file, detector),
                                       [&] { return judge_events(file, detector); })) {
      file.fail(fmt::format("{}: {}{}", file.table(), problem->text,
                            has_points && problem->is_of_layers
                                ? " (without the column layer, each hit takes the nearest)"
                                : ""));
    }
  }
  check_matching(file.file(), detector);
}

}  // namespace sagitta
