#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/tables/events.hpp"
#include "sagitta/core/detector.hpp"

// Space points from text tables. Failures are ConfigErrors with the file, the line and the cause.
namespace sagitta {

/// The centimetres in "um", "mm", "cm" or "m"; empty for any other word.
std::optional<double> cm_in(std::string_view unit);

struct ImportOptions {
  std::optional<double> unit{};  ///< In cm. Default: the heading's, else the layout's, else cm.
  /// For any of our columns, its name in the heading or its place from 1; "_" to ignore it.
  std::map<std::string, std::string> columns{};
};

/// The events of one file.
struct Imported {
  enum class Layout { plain, alice, trackml };

  Layout layout = Layout::plain;
  double unit = 1;
  PointTable hits;
  PointTable its;  ///< Has offsets only in ALICE's layout.
  Column<std::int64_t> hit_id;
  Column<std::int64_t> event_id;  ///< Empty if the file does not number its events.
  /// Of each event, if the file gives them as whole numbers.
  Column<std::int64_t> run, subrun;
  std::optional<Truth> truth;
  std::uint64_t left_out = 0;              ///< Hits of other detectors.
  std::string columns;                     ///< The names of those that the file gives.
  std::vector<std::string> ignored;        ///< The file's names for those that are not used.
  std::vector<std::string> ignored_truth;  ///< The same in TrackML's files of truth.
};

Imported parse_points(std::string_view text, Detector const& detector,
                      ImportOptions const& options);
/// The same from a file, with the truth that lies beside one of TrackML.
Imported import_points(std::filesystem::path const& path, Detector const& detector,
                       ImportOptions const& options);

/// The names that TrackML's truth, particles and cells may have beside the file `hits`.
std::vector<std::string> companions_of(std::filesystem::path const& hits);

}  // namespace sagitta
