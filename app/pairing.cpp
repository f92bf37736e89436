#include "pairing.hpp"

#include <fmt/format.h>

#include "marks.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"

namespace sagitta::app {

Pairing::Pairing(std::string const& events_path, std::string const& tracks_path, Original original,
                 ComputeOptions const& flags)
    : events(events_path),
      tracks(tracks_path),
      first_(tracks.first_source(events)),
      original_(original),
      flags_(flags) {
  if (tracks.file().has(cluster_table)) {
    own.emplace(tracks_path, cluster_table);
    if (own->events() != tracks.events()) {
      own->fail(fmt::format("{} has {} events, but /tracks has {}", cluster_table, own->events(),
                            tracks.events()));
    }
  }
  if (own && events.table() == point_table) {
    refuse("they were made from clusters, and that has space points");
  }
  if (!own && events.is_raw()) {
    refuse(fmt::format("they were made from a file of clusters or points, and that has {}",
                       events.table()));
  }
  if (!own && !tracks.file().has("/events/hit_checksum") && tracks.events() == events.events() &&
      !tracks.is_from_start()) {
    fmt::print(stderr,
               "sagitta: warning: {} was made from several files or a part of one, and has no "
               "checksums, so it cannot be checked against {}\n",
               tracks_path, events_path);
  }
}

void Pairing::refuse(std::string const& cause) const {
  std::string const sources = tracks.file().text("source_files").value_or("");
  bool const has_one = !sources.empty() && sources.find('\n') == std::string::npos;
  tracks.file().fail(fmt::format("these are not the tracks of {}: {}{}", events.path(), cause,
                                 has_one ? fmt::format(" (their input was {})", sources) : ""));
}

void Pairing::read(Events some, Detector const& detector, PairedEvents& into, bool with_truth) {
  Events const stored{some.begin - first_, some.end - first_};
  into.labels = events.read_labels(some);
  read_input(some, detector, into.labels, with_truth);
  HitChecksums const recorded = tracks.read_checksums(stored);
  into.checksums = checksums_of(input_, workers_);
  if (own) {
    own->read(stored, into.hits, false);
    check_clusters(some, detector, into.hits, recorded.hits, into.checksums.hits);
    into.checksums.hits = recorded.hits;
  } else {
    check_sums(some, recorded.hits, into.checksums.hits, events.table());
    std::swap(into.hits, input_.hits);
  }
  for (Source const& source : sources) {
    if (source.is_in(detector)) {
      check_sums(some, recorded.matched[source], into.checksums.matched[source], source.table);
    }
  }
  std::swap(into.matching, input_.matching);
  into.tracks = tracks.read(stored);
  keep_marks(into.labels.status, into.tracks);
}

Unpacker& Pairing::unpacker() {
  return unpacker_ ? *unpacker_ : unpacker_.emplace(flags_.execution());
}

/// Reads the events as the tracker got them.
void Pairing::read_input(Events some, Detector const& detector, EventLabels& labels,
                         bool with_truth) {
  hdf5::Transfers transfers;
  read_for_tracking(events, some, detector, input_, labels, transfers, with_truth);
  transfers.run(workers_);
  if (input_.kind == EventData::Kind::packed) {
    try {
      unpack(unpacker(), input_.packed, input_.hits);
    } catch (InputError const& error) {
      events.fail(fmt::format("{}: {}", packed_table, error.what()));
    }
    input_.kind = EventData::Kind::hits;
  }
}

void Pairing::check_sums(Events some, Checksums const& recorded, Checksums const& found,
                         std::string_view table) const {
  // Tracks that were made without silicon or TRD hits name none, whatever the event has.
  bool const is_optional = table != events.table();
  for (std::size_t event = 0; event < recorded.size(); ++event) {
    if (recorded[event] != found[event] && (recorded[event] != 0 || !is_optional)) {
      refuse(fmt::format("{} of its event {} has other hits, or has them in another order", table,
                         some.begin + event));
    }
  }
}

/// The tracks name clusters of their own file, so any form of the same event will do: its digits
/// for its pages, or its clusters for their packed copy.
void Pairing::check_clusters(Events some, Detector const& detector, Clusters const& clusters,
                             Checksums const& recorded, Checksums const& found) {
  Checksums const expected = events.is_raw() ? recorded : checksums_of(clusters.view());
  if (expected == found) {
    return;
  }
  if (input_.kind == EventData::Kind::pages && !open_pages(some, detector)) {
    if (!recorded.empty()) {
      refuse("they were made from other pages, or from digits");
    }
    return;
  }
  for (std::size_t event = 0; event < some.size(); ++event) {
    if (!expected.empty() && expected[event] == found[event]) {
      continue;
    }
    if (input_.kind == EventData::Kind::digits
            ? !stem_from(clusters.view(), input_.digits.view(), event)
            : !stem_from(clusters.view(), input_.hits.clusters(), event)) {
      refuse(fmt::format("{} of its event {} has other hits", events.table(), some.begin + event));
    }
    if (original_ == Original::refused && events.table() == cluster_table) {
      refuse(
          fmt::format("they were made from a packed or raw form of its event {}, whose clusters "
                      "are in another order; give that file",
                      some.begin + event));
    }
  }
}

/// Replaces the pages that were read by their digits or, without their channel map, by the true
/// clusters of a simulation. Tells whether either is to be had.
bool Pairing::open_pages(Events some, Detector const& detector) {
  ChannelMap const channels = flags_.channels_of(events, detector);
  try {
    RawLog log;
    unpacker().decode(input_.pages.view(channels), detector.tpc, input_.digits, log, some.begin);
    input_.kind = EventData::Kind::digits;
  } catch (MachineError const&) {
    throw;
  } catch (Error const&) {
    if (!events.file().has(true_cluster_table)) {
      return false;
    }
    EventFile(events.path(), true_cluster_table).read(some, input_, false);
  }
  return true;
}

}  // namespace sagitta::app
