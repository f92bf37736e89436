#include "io/tracks/track_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "io/events/table_io.hpp"

namespace sagitta {
namespace {

std::string checksum_of(Source const& source) {
  return fmt::format("/events/{}_checksum", source.key);
}

std::uint64_t count_tracks(hdf5::Reader const& file) {
  return file.has("/tracks/pt") || !file.has("/tracks/hit_offsets")
             ? file.stored_rows("/tracks/pt")
             : std::max<std::uint64_t>(file.stored_rows("/tracks/hit_offsets"), 1) - 1;
}

}  // namespace

TrackWriter::TrackWriter(std::filesystem::path const& path, EventFile const& input,
                         Detector const& detector, Conditions const& conditions,
                         StopAfter stop_after, HeldMaps held)
    : pending_(path),
      file_(pending_.temporary()),
      continuous_(conditions.readout == Readout::continuous),
      has_vertices_(!continuous_),
      from_raw_(input.is_raw()),
      has_clusters_(input.gives_clusters()),
      has_tracks_(stop_after == StopAfter::tracks) {
  file_.order_by_event();
  file_.copy_attributes(input.file());
  write_run(file_, detector, conditions);
  file_.remove("packed_version");
  columns_.add(input, detector);
  Conditions rest = conditions;
  if (from_raw_ && !rest.calibration.pad_gain.empty()) {
    rest.calibration.pad_gain.clear();
    file_.set("gains_applied", 1);
  }
  file_.set(field_checksum, checksum_of(rest.field));
  file_.set(calibration_checksum, checksum_of(rest.calibration));
  // With clusters, the file can be an input in its turn, and holds all that they still need.
  if (!has_clusters_ && !held.field) {
    rest.field = {};
  }
  if (!has_clusters_ && !held.calibration) {
    rest.calibration = {};
  }
  write_maps(file_, detector, rest);
}

void TrackColumns::add(EventFile const& input, Detector const& detector) {
  hdf5::Reader const& file = input.file();
  charges = charges || (detector.kind == DetectorKind::tpc &&
                        (input.gives_clusters() || file.has(input.table() + "/q_tot") ||
                         file.has(input.table() + "/q_max")));
  for (Source const& source : sources) {
    matched[source] = matched[source] || (source.is_in(detector) && file.has(source.table));
  }
  ids.needs_signed = ids.needs_signed || input.id_range().needs_signed;
  ids.needs_unsigned = ids.needs_unsigned || input.id_range().needs_unsigned;
  if (ids.needs_signed && ids.needs_unsigned) {
    input.fail("/events/id: one output cannot hold both negative ids and ids of 2^63 or more");
  }
}

void TrackWriter::append_tracks(Tracks const& tracks) {
  file_.append_offsets("/tracks/offsets", tracks.offsets);
  for_each_hit_list(
      [&](std::string const& name, auto list) {
        if (std::ranges::none_of(sources, [&](Source const& source) {
              return name == source.key && !columns_.matched[source];
            })) {
          file_.append_offsets("/tracks/" + name + "_offsets", list.offsets);
          file_.lend("/tracks/" + name + "_index", list.index);
        }
      },
      tracks);
  for_each_track_column(
      [&](std::string const& name, std::size_t width, auto const& column) {
        if ((continuous_ || !name.starts_with("t0")) && (has_vertices_ || name != "vertex") &&
            (columns_.charges || !name.starts_with("dedx")) && (has_masses_ || name != "mass")) {
          file_.lend("/tracks/" + name, column, width);
        }
      },
      tracks);

  auto const lend_all = [&](std::string const& group, auto const& table) {
    for_each_column(
        [&](ColumnInfo info, auto const& column) {
          file_.lend(group + "/" + info.name, column, info.width);
        },
        table);
  };
  if (has_residuals_) {
    lend_all("/track_hits", tracks.track_hits);
  }
  for_each_event_table(
      [&](std::string const& name, auto const& table) {
        if (name == "v0s" ? has_v0s_ : has_vertices_) {
          file_.append_offsets("/" + name + "/offsets", table.offsets);
          lend_all("/" + name, table);
        }
      },
      tracks);

  file_.append_offsets("/cuts/offsets", tracks.cut_offsets);
  file_.append("/cuts/time", tracks.cut_times);
}

void TrackWriter::append(RawResult const& result, Provenance const& from) {
  append_events(result.tracks, from);
  if (has_clusters_) {
    write_table(file_, cluster_table, result.clusters.view());
  }
  if (from_raw_) {
    write_raw_log(file_, result.log, from.first_event);
  }
  file_.end_batch();
}

void TrackWriter::append(Tracks const& tracks, Provenance const& from) {
  append_events(tracks, from);
  file_.end_batch();
}

void TrackWriter::append_events(Tracks const& tracks, Provenance const& from) {
  is_empty_ = false;
  if (has_tracks_) {
    append_tracks(tracks);
  }
  Column<std::uint64_t> source_event(tracks.events());
  std::iota(source_event.begin(), source_event.end(), from.first_event);
  file_.append("/events/status", tracks.status);

  file_.append("/events/rejected_hits", tracks.rejected_hits);
  write_ids(file_, from.labels.id, columns_.ids.needs_signed);
  file_.append("/events/time_origin", from.labels.time_origin);
  file_.append("/events/source_file", Column<std::uint32_t>(tracks.events(), from.file));
  file_.append("/events/source_event", source_event);
  auto const record = [&](char const* name, Checksums const& sums, bool wanted) {
    if (wanted && !sums.empty()) {
      file_.append(name, sums);
    }
  };
  record("/events/hit_checksum", from.checksums.hits, has_tracks_);
  for (Source const& source : sources) {
    record(checksum_of(source).c_str(), from.checksums.matched[source],
           has_tracks_ && columns_.matched[source]);
  }
}

void TrackWriter::commit() {
  if (is_empty_) {
    append(RawResult{}, {});
  }
  file_.close();
  pending_.commit();
}

TrackFile::TrackFile(std::filesystem::path const& path)
    : file_(path), offsets_(file_.offsets("/tracks/offsets", count_tracks(file_))) {
  check_format(file_);
  for_each_hit_list([&](std::string const& list) {
    std::string const name = "/tracks/" + list + "_offsets";
    if (list == "hit" || file_.has(name)) {
      auto const& own = list_offsets_[list] =
          file_.offsets(name, file_.stored_rows("/tracks/" + list + "_index"));
      if (own.size() != offsets_.back() + 1) {
        file_.fail(fmt::format("{} has {} values, but {} tracks need one more", name, own.size(),
                               offsets_.back()));
      }
    }
  });
}

std::uint64_t TrackFile::first_source(EventFile const& source) const {
  if (events() == source.events()) {
    return 0;
  }
  Column<std::uint64_t> sources;
  if (file_.has("/events/source_event")) {
    file_.read("/events/source_event", {0, events()}, sources);
  }
  if (sources.size() != events() || (!sources.empty() && sources.back() >= source.events()) ||
      std::ranges::adjacent_find(sources, [](auto a, auto b) { return a >= b || b - a > 1; }) !=
          sources.end()) {
    file_.fail(fmt::format("has {} events, which are no range of the {} in {}", events(),
                           source.events(), source.file().path().string()));
  }
  return sources.empty() ? 0 : sources.front();
}

HitChecksums TrackFile::read_checksums(Events events) const {
  auto const recorded = [&](char const* name) {
    Checksums sums;
    if (file_.has(name)) {
      file_.read(name, events, sums);
    }
    return sums;
  };
  HitChecksums all{recorded("/events/hit_checksum"), {}};
  for (Source const& source : sources) {
    all.matched[source] = recorded(checksum_of(source).c_str());
  }
  return all;
}

bool TrackFile::is_from_start() const {
  Column<std::uint64_t> sources;
  if (file_.has("/events/source_event")) {
    file_.read("/events/source_event", {0, events()}, sources);
  }
  std::uint64_t next = 0;
  return std::ranges::all_of(sources, [&](std::uint64_t event) { return event == next++; });
}

Tracks TrackFile::read(Events events) const {
  Tracks tracks;
  hdf5::Rows const rows = slice_offsets(offsets_, events, tracks.offsets);
  for_each_hit_list(
      [&](std::string const& name, auto list) {
        list.offsets.assign(rows.size() + 1, 0);
        if (list_offsets_.contains(name)) {
          file_.read("/tracks/" + name + "_index",
                     slice_offsets(list_offsets_.at(name), rows, list.offsets), list.index);
        }
      },
      tracks);
  auto const read_or_zero = [&](std::string const& name, hdf5::Rows range, std::size_t width,
                                auto& column) {
    column.assign(range.size() * width, name == "/tracks/vertex" ? -1 : 0);
    if (file_.has(name)) {
      file_.read(name, range, column, width);
    }
  };
  for_each_track_column([&](std::string const& name, std::size_t width,
                            auto& column) { read_or_zero("/tracks/" + name, rows, width, column); },
                        tracks);
  read_or_zero("/events/rejected_hits", events, 1, tracks.rejected_hits);
  read_or_zero("/events/status", events, 1, tracks.status);
  tracks.cut_offsets.assign(events.size() + 1, 0);
  if (file_.has("/cuts")) {
    auto const cuts = file_.offsets("/cuts/offsets", file_.stored_rows("/cuts/time"));
    file_.read("/cuts/time", slice_offsets(cuts, events, tracks.cut_offsets), tracks.cut_times);
  }
  auto const read_all = [&](std::string const& group, hdf5::Rows range, auto& table) {
    for_each_column(
        [&](ColumnInfo info, auto& column) {
          std::string const name = group + "/" + info.name;
          info.required ? file_.read(name, range, column, info.width)
                        : read_or_zero(name, range, info.width, column);
        },
        table);
  };
  if (file_.has("/track_hits")) {
    Column<std::uint64_t> const& hits = list_offsets_.at("hit");
    read_all("/track_hits", {hits[rows.begin], hits[rows.end]}, tracks.track_hits);
  }
  for_each_event_table(
      [&](std::string const& name, auto& table) {
        std::string const group = "/" + name;
        table.offsets.assign(events.size() + 1, 0);
        if (file_.has(group)) {
          auto const all = file_.offsets(group + "/offsets", file_.stored_rows(group + "/z"));
          if (all.size() != offsets_.size()) {
            file_.fail(fmt::format("{} has {} events, but /tracks has {}", group, all.size() - 1,
                                   this->events()));
          }
          read_all(group, slice_offsets(all, events, table.offsets), table);
        }
      },
      tracks);
  return tracks;
}

}  // namespace sagitta
