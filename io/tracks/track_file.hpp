#pragma once

#include "io/events/event_file.hpp"
#include "io/events/hit_identity.hpp"
#include "sagitta/core/settings.hpp"

namespace sagitta {

/// Where the events of some tracks came from.
struct Provenance {
  std::uint32_t file = 0;  ///< Its place among the inputs.
  std::uint64_t first_event = 0;
  EventLabels labels;
  HitChecksums checksums{};
};

/// The columns of a track file that depend on its inputs.
struct TrackColumns {
  bool charges = false;
  PerSource<bool> matched;
  IdRange ids;

  /// Adds those that an input gives. Throws InputError if no type holds the ids of all.
  void add(EventFile const& input, Detector const& detector);
};

/// The maps that a track file must hold for a refit, since its events do not. Of the others it has
/// only a checksum, as a calibration can be larger than the tracks of a job.
struct HeldMaps {
  bool field = false;
  bool calibration = false;
};

/// The root attributes with those checksums.
inline constexpr char const* field_checksum = "field_checksum";
inline constexpr char const* calibration_checksum = "calibration_checksum";

class TrackWriter {
 public:
  /// The root attributes are those of `input`, with the run's on top. Stopped after clusters, the
  /// file has no tracks.
  TrackWriter(std::filesystem::path const& path, EventFile const& input, Detector const& detector,
              Conditions const& conditions, StopAfter stop_after = StopAfter::tracks,
              HeldMaps held = {});

  /// Makes room for the columns of all inputs. Call it before any `append`.
  void expect(TrackColumns const& columns) { columns_ = columns; }
  /// The same for the tables that settings ask for.
  void expect(Settings const& settings) {
    has_residuals_ = settings.residuals;
    has_v0s_ = settings.v0s;
    has_masses_ = settings.identify;
  }
  void set(std::string const& attribute, std::string const& value) { file_.set(attribute, value); }
  /// Copies a table of another file.
  void copy(hdf5::Reader const& from, std::string const& table) { file_.copy(from, table); }
  void append(Tracks const& tracks, Provenance const& from);
  /// With the clusters if the input had none as such, and the log if it is raw.
  void append(RawResult const& result, Provenance const& from);
  void commit();

 private:
  void append_events(Tracks const& tracks, Provenance const& from);
  void append_tracks(Tracks const& tracks);

  PendingFile pending_;
  hdf5::Writer file_;
  bool continuous_;
  bool has_vertices_;
  bool from_raw_;
  bool has_clusters_;
  bool has_tracks_;
  TrackColumns columns_;
  bool has_residuals_ = false;
  bool has_v0s_ = false;
  bool has_masses_ = false;
  bool is_empty_ = true;
};

/// A file of tracks, read a few events at a time. It may hold no more than their lists of hits.
class TrackFile {
 public:
  explicit TrackFile(std::filesystem::path const& path);

  [[nodiscard]] hdf5::Reader const& file() const { return file_; }
  [[nodiscard]] std::uint64_t events() const { return offsets_.size() - 1; }
  /// Columns that the file lacks are zero.
  [[nodiscard]] Tracks read(Events events) const;
  [[nodiscard]] HitChecksums read_checksums(Events events) const;
  /// The event of `source` that its first came from. Throws InputError unless all follow in order.
  [[nodiscard]] std::uint64_t first_source(EventFile const& source) const;
  /// Whether its events came from one input, from the first on.
  [[nodiscard]] bool is_from_start() const;

 private:
  hdf5::Reader file_;
  Column<std::uint64_t> offsets_;
  std::map<std::string, Column<std::uint64_t>> list_offsets_;
};

}  // namespace sagitta
