// sagitta._core: the Reconstructor over arrays that already have the right types.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <mutex>

#include "io/hdf5/hdf5.hpp"
#include "python/arrays.hpp"
#include "python/portions.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta {
namespace {

using Text = std::optional<std::string>;

class Engine {
 public:
  Engine(Detector detector, Conditions conditions, Settings settings, Execution execution)
      : detector_(std::move(detector)),
        conditions_(std::move(conditions)),
        settings_(std::move(settings)),
        execution_(std::move(execution)),
        from_host_(detector_, conditions_, settings_, execution_) {}

  /// The arrays of the tracks, and any warning about the beam line. `progress`, unless it is None,
  /// is told the events that are done, and their total.
  template <class Hits>
  py::tuple reconstruct(py::dict const& hits, py::dict const& its, py::dict const& trd,
                        py::object const& progress) {
    Reconstructor& reconstructor =
        py::isinstance<py::capsule>(hits[OfPoints<Hits> ? "x" : "pad"]) ? in_place() : from_host_;
    Checked<Hits> const checked(view_of<Hits>(hits), 0,
                                {view_of<SpacePoints>(its), view_of<SpacePoints>(trd)});
    auto const offsets = checked.all().hits.offsets;
    auto portions = portions_of(checked.all(), reconstructor);
    if (portions.empty()) {
      portions.push_back(checked.all());
    }
    auto tracks = std::make_unique<Tracks>();
    Tracks later;
    for (Batch<Hits> const& portion : portions) {
      in_turn([&] {
        bool const is_first = portion.first_event == 0;
        reconstruct_portion(reconstructor, portion, is_first ? *tracks : later);
        if (!is_first) {
          append_events(later, *tracks);
        }
      });
      if (PyErr_CheckSignals() != 0) {
        throw py::error_already_set();
      }
      if (!progress.is_none()) {
        progress(tracks->events(), offsets.size() - 1);
      }
    }
    Text warning;
    in_turn([&] {
      // The beam line is that of every call, so the first calls settle it.
      if (tracks_checked_ < enough_tracks) {
        warning = reconstructor.check_beam(*tracks, offsets.back());
        tracks_checked_ += warning ? enough_tracks : tracks->size();
      }
    });
    return py::make_tuple(arrays_of(std::move(tracks)), warning);
  }

  [[nodiscard]] std::string configuration() const { return to_toml(settings_); }
  [[nodiscard]] std::string_view backend() const { return to_string(from_host_.usage().backend); }

 private:
  static constexpr std::size_t enough_tracks = 1000;

  /// Lets other Python threads run meanwhile, but none into this engine.
  void in_turn(auto const& work) {
    py::gil_scoped_release const release;
    std::scoped_lock const lock(mutex_);
    work();
  }

  /// The reconstructor for columns on the device, which is made when the first come.
  Reconstructor& in_place() {
    in_turn([&] {
      if (!in_place_) {
        in_place_ = std::make_unique<Reconstructor>(detector_, conditions_, settings_,
                                                    on_default_instance(execution_));
      }
    });
    return *in_place_;
  }

  Detector detector_;
  Conditions conditions_;
  Settings settings_;
  Execution execution_;
  Reconstructor from_host_;
  std::unique_ptr<Reconstructor> in_place_;
  std::size_t tracks_checked_ = 0;
  std::mutex mutex_;
};

/// `run` has the attributes of an event file that are given: the field and the beam line.
std::unique_ptr<Engine> make_engine(Detector const& detector, bool continuous,
                                    std::map<std::string, float> const& run, Text const& field_map,
                                    Text const& calibration,
                                    std::map<std::string, std::string> const& values,
                                    Text const& backend, int threads, std::size_t memory_limit) {
  Conditions conditions;
  conditions.readout = continuous ? Readout::continuous : Readout::triggered;
  auto const take = [&](char const* name, auto& value) {
    if (run.contains(name)) {
      value = run.at(name);
    }
  };
  take("bz", conditions.bz);
  take("beam_x", conditions.beam_x);
  take("beam_y", conditions.beam_y);
  take("beam_z", conditions.beam_z);
  take("beam_slope_x", conditions.beam_slope_x);
  take("beam_slope_y", conditions.beam_slope_y);
  take("beam_sigma_z", conditions.beam_sigma_z);
  conditions.states_beam_line = run.contains("beam_x") || run.contains("beam_y");
  conditions.states_beam_z = run.contains("beam_z");
  // Files are read while the GIL is held, since only one thread may use HDF5.
  if (calibration) {
    conditions.calibration = load_calibration(*calibration, detector);
  }
  if (field_map) {
    conditions.field = load_field_map(*field_map, detector);
  }
  Settings settings;
  for (auto const& [key, value] : values) {
    settings.set(key, value);
  }
  Execution const execution{backend ? std::optional(parse_backend(*backend)) : std::nullopt,
                            threads, memory_limit};
  py::gil_scoped_release const release;
  return std::make_unique<Engine>(detector, std::move(conditions), std::move(settings), execution);
}

/// Refuses a file in which the data sets of `widths` have rows that were never written, which h5py
/// takes for zeros. Returns the offsets of `rows`, each checked against its number of rows.
auto check_file(std::string const& path, std::map<std::string, std::size_t> const& widths,
                std::map<std::string, std::uint64_t> const& rows) {
  hdf5::Reader const file(path);
  for (auto const& [name, width] : widths) {
    static_cast<void>(file.stored_rows(name, width));
  }
  std::map<std::string, Column<std::uint64_t>> offsets;
  for (auto const& [name, count] : rows) {
    offsets[name] = file.offsets(name, count);
  }
  return offsets;
}

void define(py::module_& module) {
  auto const& error = py::register_exception<Error>(module, "Error");
  py::tuple const of_values = py::make_tuple(error, py::handle(PyExc_ValueError));
  error.doc() = "The base of all that sagitta raises.";
  py::register_exception<InputError>(module, "InputError", of_values).doc() =
      "Hits, tracks or a file that cannot be used.";
  py::register_exception<ConfigError>(module, "ConfigError", of_values).doc() =
      "A wrong detector, setting, option or back end.";
  py::register_exception<MachineError>(module, "MachineError", error).doc() =
      "The machine failed: its memory, its disk or its GPU.";

  py::class_<Detector>(module, "Detector")
      .def_readonly("name", &Detector::name)
      .def_readonly("toml", &Detector::toml);
  module.def("load_detector", &load_detector);
  module.def("parse_detector", &parse_detector);

  module.def("check_file", &check_file);

  py::class_<Engine>(module, "Engine")
      .def(py::init(&make_engine))
      .def("from_points", &Engine::reconstruct<SpacePoints>)
      .def("from_clusters", &Engine::reconstruct<TpcClusters>)
      .def_property_readonly("configuration", &Engine::configuration)
      .def_property_readonly("backend", &Engine::backend);
  module.def("no_tracks", [] { return arrays_of(std::make_unique<Tracks>()); });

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
