#pragma once

#include <optional>

#include "io/tracks/track_file.hpp"
#include "options.hpp"
#include "reading.hpp"
#include "sagitta/algorithms/unpacker.hpp"

namespace sagitta::app {

/// Some events with their tracks.
struct PairedEvents {
  HitTable hits;  ///< Those whose rows the tracks name.
  MatchingTables matching;
  EventLabels labels;
  Tracks tracks;           ///< With the marks of both files.
  HitChecksums checksums;  ///< For a file of tracks that are made from these.
};

/// A file of events and one of their tracks, which may be those of a range of them.
class Pairing {
 public:
  /// Whether clusters may stand for their packed copy, which has them rounded and in another order.
  enum class Original { taken, refused };

  /// `flags` are for unpacking clusters and decoding pages, and must outlive it.
  Pairing(std::string const& events_path, std::string const& tracks_path, Original original,
          ComputeOptions const& flags);

  /// The events that the tracks are of.
  [[nodiscard]] Events range() const { return {first_, first_ + tracks.events()}; }
  /// Those from `first` on that have about `hits`; none at the end of the range.
  [[nodiscard]] Events batch(std::uint64_t first, std::uint64_t hits) const {
    return events.batch(first, range().end, hits);
  }
  /// Throws an InputError that names both files if the tracks were made from other hits.
  void read(Events some, Detector const& detector, PairedEvents& into, bool with_truth = false);

  EventFile events;
  TrackFile tracks;
  /// Tracks from raw or packed data name the clusters in their own file.
  std::optional<EventFile> own;

 private:
  void read_input(Events some, Detector const& detector, EventLabels& labels, bool with_truth);
  void check_sums(Events some, Checksums const& recorded, Checksums const& found,
                  std::string_view table) const;
  void check_clusters(Events some, Detector const& detector, Clusters const& clusters,
                      Checksums const& recorded, Checksums const& found);
  bool open_pages(Events some, Detector const& detector);
  Unpacker& unpacker();
  [[noreturn]] void refuse(std::string const& cause) const;

  std::uint64_t first_;
  Original original_;
  ComputeOptions const& flags_;
  std::optional<Unpacker> unpacker_;
  EventData input_;  ///< Of the events last read; packed clusters are unpacked.
  Workers workers_{reading_threads(
      flags_.threads > 0 ? flags_.threads : static_cast<int>(std::thread::hardware_concurrency()))};
};

}  // namespace sagitta::app
