// Writing event files.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/geometry/geometry.hpp"
#include "io/events/event_file.hpp"
#include "io/events/table_io.hpp"

namespace sagitta {
namespace {

/// The shortest decimal that gives the float, so that 0.2 reads as 0.2.
double as_given(float value) { return std::stod(fmt::to_string(value)); }

/// Appends a list that is sorted by event as a table, and returns a function that appends one of
/// its columns.
template <class Entry>
auto list_writer(hdf5::Writer& file, std::string const& table, std::vector<Entry> const& list,
                 std::uint64_t first_event, std::uint64_t events) {
  Column<std::uint64_t> offsets;
  for (std::uint64_t event = first_event; event <= first_event + events; ++event) {
    offsets.push_back(std::ranges::lower_bound(list, event, {}, &Entry::event) - list.begin());
  }
  file.append_offsets(table + "/offsets", offsets);
  return [&file, table, &list](char const* name, auto const& value_of) {
    std::vector<std::decay_t<std::invoke_result_t<decltype(value_of), Entry const&>>> column(
        list.size());
    std::ranges::transform(list, column.begin(),
                           [&](Entry const& entry) { return std::invoke(value_of, entry); });
    file.append(table + "/" + name, column);
  };
}

}  // namespace

void write_detector(hdf5::Writer& file, Detector const& detector) {
  file.set("detector", detector.name);
  file.remove("detector_toml");
  if (!detector.toml.empty()) {
    file.set("detector_toml", detector.toml);
  }
}

void write_field(hdf5::Writer& file, float bz) { file.set("bz", as_given(bz)); }

void write_run(hdf5::Writer& file, Detector const& detector, Conditions const& conditions) {
  file.set("format_version", format_version);
  write_detector(file, detector);
  write_field(file, conditions.bz);
  file.set("readout", conditions.readout == Readout::continuous ? "continuous" : "triggered");
  file.remove("drift_per_bin");
  file.remove("time_offset");
  if (auto const drift = conditions.calibration.drift_per_bin) {
    file.set("drift_per_bin", as_given(*drift));
  }
  if (conditions.calibration.time_offset != 0) {
    file.set("time_offset", as_given(conditions.calibration.time_offset));
  }
  BeamSpot const beam = beam_of(detector, conditions);
  file.set("beam_x", as_given(beam.x));
  file.set("beam_y", as_given(beam.y));
  file.set("beam_z", as_given(beam.z));
  for (auto const& [name, slope] :
       {std::pair("beam_slope_x", beam.slope_x), {"beam_slope_y", beam.slope_y}}) {
    slope != 0 ? file.set(name, as_given(slope)) : file.remove(name);
  }
  file.set("beam_sigma_z", as_given(beam.sigma_z));
}

void write_ids(hdf5::Writer& file, Column<std::uint64_t> const& ids, bool is_signed) {
  if (is_signed) {
    file.append("/events/id", Column<std::int64_t>(ids.begin(), ids.end()));
  } else {
    file.append("/events/id", ids);
  }
}

void write_page_faults(hdf5::Writer& file, RawLog const& log, std::uint64_t first_event,
                       std::uint64_t events) {
  auto const column = list_writer(file, fault_table, log.page_faults, first_event, events);
  column("sector", &PageFault::sector);
  column("endpoint", &PageFault::endpoint);
  column("orbit", &PageFault::orbit);
  column("cause", [](PageFault const& fault) { return static_cast<std::uint8_t>(fault.cause); });
  column("pages", &PageFault::pages);
}

void write_raw_log(hdf5::Writer& file, RawLog const& log, std::uint64_t first_event) {
  write_page_faults(file, log, first_event, log.rejected_digits.size());
  auto const column =
      list_writer(file, "/hot_pads", log.hot_pads, first_event, log.rejected_digits.size());
  column("sector", &HotPad::sector);
  column("row", &HotPad::row);
  column("pad", &HotPad::pad);
  file.append("/events/rejected_digits", log.rejected_digits);
  file.append("/events/duplicate_digits", log.duplicate_digits);
}

EventWriter::EventWriter(std::filesystem::path const& path, Detector const& detector,
                         Conditions const& conditions)
    : pending_(path), file_(pending_.temporary()) {
  write_run(file_, detector, conditions);
  write_maps(file_, detector, conditions);
}

void EventWriter::append(HitTable const& hits, Truth const& truth) {
  if (hits.is_clusters) {
    write_table(file_, cluster_table, hits.clusters());
  } else {
    write_table(file_, point_table, hits.points());
  }
  append_truth(hits.is_clusters ? cluster_table : point_table, truth);
}

void EventWriter::append(MatchingTables const& tables) {
  for (Source const& source : sources) {
    if (PointTable const& table = tables[source]; !table.offsets.empty()) {
      write_table(file_, source.table, table.view());
      file_.append(std::string(source.table) + "/particle", table.particle);
    }
  }
}

void EventWriter::append(Digits const& digits, Clusters const& true_clusters, Truth const& truth) {
  write_table(file_, digit_table, digits.view());
  write_table(file_, true_cluster_table, true_clusters.view());
  append_truth(true_cluster_table, truth);
}

void EventWriter::append_truth(std::string const& table, Truth const& truth) {
  file_.append(table + "/particle", truth.hit_particle);
  if (!truth.hit_weight.empty()) {
    file_.append(table + "/weight", truth.hit_weight);
  }
  file_.append_offsets("/particles/offsets", truth.offsets);
  // Imported particles have no more than momenta and places.
  for_each_particle_column(
      [&](std::string const& name, auto const& column) {
        if (column.size() == truth.px.size()) {
          file_.append("/particles/" + name, column);
        }
      },
      truth);
  if (truth.vertices.offsets.size() == truth.offsets.size()) {
    file_.append_offsets("/true_vertices/offsets", truth.vertices.offsets);
    file_.append("/true_vertices/x", truth.vertices.x);
    file_.append("/true_vertices/y", truth.vertices.y);
    file_.append("/true_vertices/z", truth.vertices.z);
  }
}

void EventWriter::commit() {
  file_.close();
  pending_.commit();
}

ConvertedFile::ConvertedFile(std::filesystem::path const& path, EventFile const& input,
                             std::vector<std::string> const& replaced)
    : pending_(path), file_(pending_.temporary()) {
  file_.copy_attributes(input.file());
  file_.set("format_version", format_version);
  for (std::string const& name : input.file().members("/")) {
    if (std::ranges::find(replaced, "/" + name) == replaced.end()) {
      file_.copy(input.file(), name);
    }
  }
  file_.copy_event_ids(input.file());
}

void ConvertedFile::commit() {
  file_.close();
  pending_.commit();
}

}  // namespace sagitta
