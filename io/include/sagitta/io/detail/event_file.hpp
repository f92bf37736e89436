#pragma once

#include <optional>
#include <string>

#include "sagitta/core/detail/events.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/io/detail/hdf5.hpp"
#include "sagitta/io/detail/pending_file.hpp"

namespace sagitta {

inline constexpr int format_version = 1;

/// A range of events.
using Events = hdf5::Rows;

/// Throws InputError for a file of a later format.
void check_format(hdf5::Reader const& file);
/// Writes the root attributes that describe a run.
void write_run(hdf5::Writer& file, Detector const& detector, Conditions const& conditions);

/// A table's offsets for some events, counted from their first row, and the rows they cover.
hdf5::Rows slice_offsets(Column<std::uint64_t> const& offsets, Events events,
                         Column<std::uint64_t>& into);

/// What a file says of some events, besides their hits.
struct EventLabels {
  Column<std::uint64_t> id;  ///< Without the column, the event's number.
  Column<std::int64_t> time_origin;
};

/// A file of events, read a few at a time. The constructor checks its tables.
class EventFile {
 public:
  explicit EventFile(std::filesystem::path const& path);

  [[nodiscard]] hdf5::Reader const& file() const { return file_; }
  [[nodiscard]] std::string const& table() const { return table_; }
  [[nodiscard]] std::uint64_t events() const { return offsets_.size() - 1; }
  [[nodiscard]] Column<std::uint64_t> const& offsets() const { return offsets_; }

  [[nodiscard]] Detector detector() const;
  /// `bz` overrides the file's, which may then be absent.
  [[nodiscard]] Conditions conditions(std::optional<float> bz = {}) const;

  /// The events from `first` on, up to `end`, that have at most `hits` together; at least one.
  [[nodiscard]] Events batch(std::uint64_t first, std::uint64_t end, std::uint64_t hits) const;

  void read(Events events, HitTable& hits) const;
  [[nodiscard]] EventLabels read_labels(Events events) const;
  [[nodiscard]] Truth read_truth(Events events) const;
  [[nodiscard]] ReferenceTracks read_reference(Events events) const;

 private:
  /// The rows of some events in a table other than the hits'.
  hdf5::Rows rows_in(std::string const& table, std::string const& column, Events events,
                     Column<std::uint64_t>& offsets) const;

  hdf5::Reader file_;
  std::string table_;
  Column<std::uint64_t> offsets_;
};

/// Writes simulated events with their truth.
class EventWriter {
 public:
  EventWriter(std::filesystem::path const& path, Detector const& detector,
              Conditions const& conditions);

  void append(HitTable const& hits, Truth const& truth);
  void commit();

 private:
  PendingFile pending_;
  hdf5::Writer file_;
};

}  // namespace sagitta
