#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/tables/events.hpp"
#include "io/csv/event_keys.hpp"
#include "sagitta/core/detector.hpp"

// Space points from text tables. Failures are ConfigErrors with the file, the line and the cause.
namespace sagitta {

/// What a file calls a particle: a number, a name, or the five parts of a barcode of ACTS.
struct ParticleId {
  enum class Kind : std::uint64_t { blank, negative, number, name, barcode };

  Kind kind = Kind::blank;
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  auto operator<=>(ParticleId const&) const = default;
};

struct ImportOptions {
  std::optional<double> unit{};  ///< In cm. Default: the heading's, else the layout's, else cm.
  ColumnNames columns{};
  ColumnNames particle_columns{};
  /// The `particle_id` of noise. Default: 0 and all below, unless a table of particles has them.
  std::optional<std::int64_t> noise_id{};
  Conditions conditions{};  ///< Primaries start on its beam line.
  /// The rows of a large table wait on the disk beside this file; without it, in memory.
  std::filesystem::path scratch_beside{};
};

/// Some whole events of one file.
struct Imported {
  enum class Layout { plain, alice, trackml, acts };

  // Of the whole file:
  Layout layout = Layout::plain;
  double unit = 1;
  bool is_unit_known = false;  ///< Or else cm are assumed.
  bool has_event = false, has_run = false, has_subrun = false;
  bool has_ids = false;
  bool has_particle_ids = false;
  bool has_volumes = false;  ///< Whether its layer numbers, if any, count within a volume.
  std::size_t file_events = 0;
  std::uint64_t left_out = 0;        ///< Hits of other detectors.
  std::string columns;               ///< The names of those that the file gives.
  std::vector<std::string> ignored;  ///< The file's names for those that are not used.

  bool is_first = true;  ///< Of its file's parts.
  PointTable hits;
  PointTable its;  ///< Has offsets only in ALICE's layout.
  Column<std::int64_t> hit_id;
  /// Of a space point of ACTS: its second measurement, or −1. `hit_id` is the first.
  Column<std::int64_t> second_id;
  /// Without a detector, in place of `hits.layer`: the file's number, or one for each pair of a
  /// volume and a layer.
  Column<std::uint64_t> layer_key;
  std::vector<ParticleId> particle_id;
  std::vector<EventKey> keys;
  Column<std::int64_t> event_id;  ///< Empty if the file does not number its events.

  Truth truth;                             ///< Has `hit_particle` if `has_particle_ids`.
  bool has_particles = false;              ///< Whether it has more than that.
  std::vector<std::string> ignored_truth;  ///< Columns of the other files that truth came from.
};

/// Takes a file's next part, and tells whether it wants more.
using ImportSink = std::function<bool(Imported&)>;

/// Reads a table to its end, and then hands over its events in parts: at least one, which may be
/// empty. They have no `truth` yet. `detector` may be null.
void read_points(TextPieces text, Detector const* detector, ImportOptions const& options,
                 ImportSink const& take);

/// The first part of a table that is in memory, which is all of a small one.
Imported parse_points(std::string_view text, Detector const& detector,
                      ImportOptions const& options);

}  // namespace sagitta
