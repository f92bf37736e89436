#pragma once

#include <array>

#include "sagitta/core/detector.hpp"
#include "sagitta/core/settings.hpp"
#include "sagitta/core/tables.hpp"

// The one list of the sources of hits that a TPC's tracks are matched to. The public structs have a
// member for each, which all other code reaches through here.
namespace sagitta {

/// Where a source's sensors are, seen from the TPC's gas.
enum class Placement { inside, outside };

struct Source {
  std::size_t number;
  char const* key;    ///< In track files, settings and scores.
  char const* table;  ///< In event files.
  char const* noun;   ///< For messages.
  Placement placement;

  std::vector<Layer> const& (*layers)(Detector const&);
  SpacePoints MatchingHits::*hits;
  Column<std::uint64_t> Tracks::*offsets;
  Column<std::uint32_t> Tracks::*index;
  int MatchingSettings::*min_hits;

  [[nodiscard]] bool is_in(Detector const& detector) const { return !layers(detector).empty(); }
};

inline std::vector<Layer> const& its_layers(Detector const& detector) {
  return detector.its.layers;
}
inline std::vector<Layer> const& trd_layers(Detector const& detector) {
  return detector.trd.layers;
}

inline constexpr Source its_source{.number = 0,
                                   .key = "its",
                                   .table = "/its_hits",
                                   .noun = "silicon hits",
                                   .placement = Placement::inside,
                                   .layers = its_layers,
                                   .hits = &MatchingHits::its,
                                   .offsets = &Tracks::its_offsets,
                                   .index = &Tracks::its_index,
                                   .min_hits = &MatchingSettings::min_its_hits};

inline constexpr Source trd_source{.number = 1,
                                   .key = "trd",
                                   .table = "/trd_tracklets",
                                   .noun = "tracklets",
                                   .placement = Placement::outside,
                                   .layers = trd_layers,
                                   .hits = &MatchingHits::trd,
                                   .offsets = &Tracks::trd_offsets,
                                   .index = &Tracks::trd_index,
                                   .min_hits = &MatchingSettings::min_trd_hits};

/// From the inside out.
inline constexpr std::array sources{its_source, trd_source};

template <class T>
struct PerSource {
  std::array<T, sources.size()> values{};

  T& operator[](Source const& source) { return values.at(source.number); }
  T const& operator[](Source const& source) const { return values.at(source.number); }
};

/// Whether two detectors differ in no more than their names and their usual beam spots.
inline bool is_same_geometry(Detector const& a, Detector const& b) {
  return a.tpc == b.tpc && a.silicon == b.silicon && a.material == b.material && a.its == b.its &&
         a.trd == b.trd && a.material_scale == b.material_scale;
}

}  // namespace sagitta
