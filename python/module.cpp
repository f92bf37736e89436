// sagitta._core: the Reconstructor over arrays that already have the right types.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <mutex>

#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "sagitta/algorithms/reconstructor.hpp"
#include "sagitta/io/config.hpp"

namespace py = pybind11;

namespace sagitta {
namespace {

/// Views the arrays of a table, which `columns` keeps alive.
template <class View>
View view_of(py::dict const& columns) {
  View view;
  auto const take = [&]<class T>(char const* name, std::span<T const>& column) {
    using Array = py::array_t<T, py::array::c_style>;
    if (columns.contains(name)) {
      if (!py::isinstance<Array>(columns[name])) {
        throw py::type_error(std::string(name) + " has not been converted");
      }
      auto const array = py::reinterpret_borrow<Array>(columns[name]);
      column = {array.data(), static_cast<std::size_t>(array.size())};
    }
  };
  for_each_column([&](ColumnInfo info, auto& column) { take(info.name, column); }, view);
  take("offsets", view.offsets);
  return view;
}

/// Arrays that share the memory of `tracks`, and free it together.
py::dict arrays_of(std::unique_ptr<Tracks> owned) {
  Tracks const& tracks = *owned;
  py::capsule const owner(owned.release(), [](void* held) { delete static_cast<Tracks*>(held); });
  py::dict arrays;
  auto const add = [&]<class T>(std::string const& name, std::size_t width,
                                Column<T> const& column) {
    std::vector<std::size_t> shape{column.size() / width, width};
    shape.resize(width > 1 ? 2 : 1);
    arrays[name.c_str()] = py::array_t<T>(shape, column.data(), owner);
  };
  add("offsets", 1, tracks.offsets);
  for_each_track_column(add, tracks);
  for_each_hit_list(
      [&](std::string const& name, auto list) {
        add(name + "_offsets", 1, list.offsets);
        add(name + "_index", 1, list.index);
      },
      tracks);
  add("status", 1, tracks.status);
  add("rejected_hits", 1, tracks.rejected_hits);
  add("cut_offsets", 1, tracks.cut_offsets);
  add("cut_times", 1, tracks.cut_times);
  auto const add_all = [&](std::string const& prefix, auto const& table) {
    for_each_column(
        [&](ColumnInfo info, auto const& column) { add(prefix + info.name, info.width, column); },
        table);
  };
  add("vertex_offsets", 1, tracks.vertices.offsets);
  add_all("vertex_", tracks.vertices);
  add("v0_offsets", 1, tracks.v0s.offsets);
  add_all("v0_", tracks.v0s);
  add_all("hit_", tracks.track_hits);
  return arrays;
}

class Engine {
 public:
  explicit Engine(Reconstructor reconstructor) : reconstructor_(std::move(reconstructor)) {}

  /// The arrays of the tracks, and any warning about the beam line.
  template <class Hits>
  py::tuple reconstruct(py::dict const& hits, py::dict const& its, py::dict const& trd) {
    auto const view = view_of<Hits>(hits);
    MatchingHits const matching{view_of<SpacePoints>(its), view_of<SpacePoints>(trd)};
    auto tracks = std::make_unique<Tracks>();
    std::optional<std::string> warning;
    {
      py::gil_scoped_release const release;
      std::scoped_lock const lock(mutex_);
      reconstructor_.reconstruct(view, matching, *tracks);
      // The beam line is that of every call, so the first calls settle it.
      if (tracks_checked_ < enough_tracks) {
        warning = reconstructor_.check_beam(*tracks, checked_rows(view));
        tracks_checked_ += warning ? enough_tracks : tracks->size();
      }
    }
    return py::make_tuple(arrays_of(std::move(tracks)), warning);
  }

 private:
  static constexpr std::size_t enough_tracks = 1000;

  std::size_t tracks_checked_ = 0;
  std::mutex mutex_;
  Reconstructor reconstructor_;
};

using Path = std::optional<std::string>;

std::unique_ptr<Engine> make_engine(std::string const& name, float bz, bool continuous,
                                    float beam_x, float beam_y, float beam_z, float beam_slope_x,
                                    float beam_slope_y, std::optional<float> beam_sigma_z,
                                    Path const& field_map, Path const& calibration,
                                    std::map<std::string, std::string> const& values,
                                    std::optional<std::string> const& backend, int threads,
                                    std::size_t memory_limit) {
  // Files are read while the GIL is held, since only one thread may use HDF5.
  Detector const detector = load_detector(name);
  Conditions const conditions{
      bz,
      continuous ? Readout::continuous : Readout::triggered,
      beam_x,
      beam_y,
      beam_sigma_z,
      calibration ? load_calibration(*calibration, detector) : Calibration{},
      field_map ? load_field_map(*field_map, detector) : FieldMap{},
      beam_z,
      beam_slope_x,
      beam_slope_y};
  Settings settings;
  for (auto const& [key, value] : values) {
    settings.set(key, value);
  }
  Execution const execution{backend ? std::optional(parse_backend(*backend)) : std::nullopt,
                            threads, memory_limit};
  py::gil_scoped_release const release;
  return std::make_unique<Engine>(Reconstructor(detector, conditions, settings, execution));
}

void define(py::module_& module) {
  auto const& error = py::register_exception<Error>(module, "Error");
  py::tuple const of_values = py::make_tuple(error, py::handle(PyExc_ValueError));
  py::register_exception<InputError>(module, "InputError", of_values);
  py::register_exception<ConfigError>(module, "ConfigError", of_values);
  py::register_exception<MachineError>(module, "MachineError", error);

  py::class_<Engine>(module, "Engine")
      .def(py::init(&make_engine))
      .def("from_points", &Engine::reconstruct<SpacePoints>)
      .def("from_clusters", &Engine::reconstruct<TpcClusters>);
  module.attr("__version__") = SAGITTA_VERSION;
  module.def("detectors", &detector_presets, "The names of the presets.");
  module.def(
      "backends",
      [] {
        std::vector<std::string_view> names;
        for (Backend const backend : built_backends()) {
          names.push_back(to_string(backend));
        }
        return names;
      },
      "The back ends of this build, with the default first.");
}

}  // namespace
}  // namespace sagitta

PYBIND11_MODULE(_core, module) { sagitta::define(module); }  // NOLINT: the macro's own names
