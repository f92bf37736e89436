#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/tables/events.hpp"
#include "io/files/pending_file.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/hdf5/transfers.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/packed.hpp"

namespace sagitta {

inline constexpr int format_version = 1;
/// An event may have this many rows in a table.
inline constexpr std::uint64_t max_event_rows = 2'000'000'000;

inline constexpr char const* cluster_table = "/tpc_clusters";
inline constexpr char const* point_table = "/hits";
inline constexpr char const* digit_table = "/tpc_digits";
inline constexpr char const* page_table = "/tpc_pages";
inline constexpr char const* packed_table = "/tpc_packed";
inline constexpr char const* true_cluster_table = "/tpc_true_clusters";
inline constexpr char const* fault_table = "/page_faults";

/// The attribute of link-based pages that says which channel map they were written with:
/// `plain_order`, or what `channel_order_of` gives.
inline constexpr char const* channel_order = "channel_order";
inline constexpr char const* plain_order = "plain";
std::string channel_order_of(ChannelMap map);

/// A range of events.
using Events = hdf5::Rows;

/// Throws InputError for a file of a later format.
void check_format(hdf5::Reader const& file);
/// The detector that the root attributes name or describe.
Detector read_detector(hdf5::Reader const& file);
/// Writes the root attributes that describe a run.
void write_run(hdf5::Writer& file, Detector const& detector, Conditions const& conditions);

void write_detector(hdf5::Writer& file, Detector const& detector);
void write_field(hdf5::Writer& file, float bz);

/// The maps of `conditions`, where `load_field_map` and `load_calibration` find them.
void write_maps(hdf5::Writer& file, Detector const& detector, Conditions const& conditions);
bool has_calibration(hdf5::Reader const& file);

/// Append what was wrong with some events, the first of which the log calls `first_event`.
void write_page_faults(hdf5::Writer& file, RawLog const& log, std::uint64_t first_event,
                       std::uint64_t events);
void write_raw_log(hdf5::Writer& file, RawLog const& log, std::uint64_t first_event);

/// A table's offsets for some events, counted from their first row, and the rows they cover.
hdf5::Rows slice_offsets(Column<std::uint64_t> const& offsets, Events events,
                         Column<std::uint64_t>& into);

/// What a file says of some events, besides their hits.
struct EventLabels {
  /// Without the column, the event's number. A negative one is in two's complement.
  Column<std::uint64_t> id;
  Column<std::int64_t> time_origin;
  Column<std::uint8_t> status;  ///< Not 0 for an event that failed in an earlier step.
};

/// Which of the two types of 64 bits some event ids need.
struct IdRange {
  bool needs_signed = false;
  bool needs_unsigned = false;
};

/// Appends to /events/id, which has a sign only if `is_signed`.
void write_ids(hdf5::Writer& file, Column<std::uint64_t> const& ids, bool is_signed);

void write_packed(hdf5::Writer& file, Packed const& packed);

/// For a file that could not be read: throws an InputError that names the first damaged block of
/// its packed clusters, if it has any.
void explain_damage(std::filesystem::path const& path);

/// Where the units and events of a file's packed clusters are, as in `Packed`.
struct PackedIndex {
  explicit PackedIndex(hdf5::Reader const& file);
  void read(hdf5::Reader const& file, Events events, PackedEvents& into) const;

  Column<std::uint64_t> unit_offsets, unit_events, offsets;
};

/// Where the events of a file are. It is all that a job keeps of an input that is not open.
class EventIndex {
 public:
  [[nodiscard]] std::string const& path() const { return path_; }
  [[nodiscard]] std::string const& table() const { return table_; }
  [[nodiscard]] bool is_raw() const { return table_ == digit_table || table_ == page_table; }
  /// Whether its clusters have to be made, and so go into the track file.
  [[nodiscard]] bool gives_clusters() const { return is_raw() || table_ == packed_table; }
  [[nodiscard]] std::uint64_t events() const { return offsets_.size() - 1; }
  [[nodiscard]] Column<std::uint64_t> const& offsets() const { return offsets_; }

  /// The events from `first` on, up to `end`, that have at most `hits` together; at least one if
  /// there is any.
  [[nodiscard]] Events batch(std::uint64_t first, std::uint64_t end, std::uint64_t hits) const;

  /// Throws an InputError that names the file.
  [[noreturn]] void fail(std::string const& problem) const;

  bool operator==(EventIndex const&) const = default;

 private:
  friend class EventFile;

  std::string path_;
  std::string table_;
  Column<std::uint64_t> offsets_;
  Column<std::uint64_t> unit_events_;  ///< Of packed clusters.
};

/// A file of events, read a few at a time. The constructor checks its tables.
class EventFile : public EventIndex {
 public:
  /// Without a `table`, the first that the file has of clusters, points, packed clusters, digits
  /// and pages.
  explicit EventFile(std::filesystem::path const& path, std::string table = {});

  [[nodiscard]] hdf5::Reader const& file() const { return file_; }
  [[nodiscard]] EventIndex const& index() const { return *this; }

  [[nodiscard]] Detector detector() const { return read_detector(file_); }
  /// `bz` overrides the file's, which may then be absent.
  [[nodiscard]] Conditions conditions(std::optional<float> bz = {}) const;

  /// Clusters come without their widths unless `with_widths`. With `later`, only the offsets and
  /// the columns' sizes can be relied on until that has run.
  void read(Events events, HitTable& hits, bool with_widths = true,
            hdf5::Transfers* later = nullptr) const;
  void read(Events events, EventData& data, bool with_widths = true,
            hdf5::Transfers* later = nullptr) const;
  /// Those of the tables that the file has and the detector has layers for.
  void read_matching(Events events, Detector const& detector, MatchingTables& tables,
                     bool with_truth = false, hdf5::Transfers* later = nullptr) const;
  [[nodiscard]] EventLabels read_labels(Events events) const;
  [[nodiscard]] Column<std::uint8_t> read_status(Events events) const;
  [[nodiscard]] IdRange id_range() const;
  /// Without /particles, the hits' ids make the particles, and all their columns are 0.
  [[nodiscard]] Truth read_truth(Events events) const;
  [[nodiscard]] ReferenceTracks read_reference(Events events) const;

 private:
  /// The rows of some events in a table other than the hits'.
  hdf5::Rows rows_in(std::string const& table, std::string const& column, Events events,
                     Column<std::uint64_t>& offsets) const;

  void read_pages(Events events, Pages& pages, hdf5::Transfers* later) const;

  hdf5::Reader file_;
  std::optional<PackedIndex> packed_;
  mutable std::optional<IdRange> id_range_;  ///< Once it has been asked for.
  /// Of the sources' tables, once they have been asked for.
  mutable std::map<std::string, Column<std::uint64_t>> matching_offsets_;
};

/// Whether a file has frames whose times are doubles.
bool may_have_late_times(EventFile const& input);

/// For a frame whose times are doubles that a float would round, gives the tables that were read
/// times from a later origin, and moves that of `labels`. Tells whether there was such a frame.
bool recount_late_times(EventFile const& input, Events events, HitTable& hits,
                        MatchingTables& matching, EventLabels& labels);

/// Writes events with their truth.
class EventWriter {
 public:
  EventWriter(std::filesystem::path const& path, Detector const& detector,
              Conditions const& conditions);

  void append(HitTable const& hits, Truth const& truth);
  void append(MatchingTables const& tables);
  void append(Digits const& digits, Clusters const& true_clusters, Truth const& truth);
  void append_truth(std::string const& table, Truth const& truth);
  hdf5::Writer& file() { return file_; }
  void commit();

 private:
  PendingFile pending_;
  hdf5::Writer file_;
};

/// A new event file with the attributes and the tables of another, but for those that are
/// `replaced`.
class ConvertedFile {
 public:
  ConvertedFile(std::filesystem::path const& path, EventFile const& input,
                std::vector<std::string> const& replaced);

  hdf5::Writer& file() { return file_; }
  void commit();

 private:
  PendingFile pending_;
  hdf5::Writer file_;
};

}  // namespace sagitta
