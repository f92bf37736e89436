#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/tables/columns.hpp"
#include "core/tables/sources.hpp"
#include "sagitta/core/raw.hpp"

namespace sagitta {

/// The hits of some events, owned: either clusters or space points. For points, `row` is the layer,
/// which may be absent.
struct HitTable : Clusters {
  bool is_clusters = true;
  Column<float> x, y, z;                   ///< Space points only.
  Column<float> sigma_u, sigma_v, stereo;  ///< Of space points; may be absent.

  [[nodiscard]] TpcClusters clusters() const { return view(); }
  [[nodiscard]] SpacePoints points() const {
    return {x, y, z, row, offsets, sigma_u, sigma_v, q_tot, {}, {}, stereo};
  }
};

/// The hits of one source in some events, owned. Without offsets, there is no such table.
struct PointTable {
  Column<float> x, y, z;
  Column<std::uint16_t> layer;
  Column<std::uint64_t> offsets;
  Column<float> sigma_u, sigma_v, q_tot, time, slope, stereo;
  Column<std::int32_t> particle;  ///< Truth, as `Truth::hit_particle`.

  [[nodiscard]] SpacePoints view() const {
    return {x, y, z, layer, offsets, sigma_u, sigma_v, q_tot, time, slope, stereo};
  }
};

struct MatchingTables : PerSource<PointTable> {
  [[nodiscard]] std::size_t size() const {
    std::size_t hits = 0;
    for (PointTable const& table : values) {
      hits += table.x.size();
    }
    return hits;
  }

  [[nodiscard]] MatchingHits view() const {
    MatchingHits all;
    for (Source const& source : sources) {
      all.*source.hits = (*this)[source].view();
    }
    return all;
  }
};

/// The packed units that hold some events, and maybe others before and after them.
struct PackedEvents {
  Column<std::uint8_t> bytes;
  Column<std::uint64_t> offsets{0};  ///< Of the clusters of the events that are meant.
  std::size_t first_unit = 0;
  std::size_t skipped = 0;  ///< The events before them.
};

/// The input of some events, of which one table is in use.
struct EventData {
  enum class Kind { hits, digits, pages, packed };

  Kind kind = Kind::hits;
  HitTable hits;
  Digits digits;
  Pages pages;
  std::span<PadChannel const> channels;  ///< Of the pages.
  PackedEvents packed;
  MatchingTables matching;

  [[nodiscard]] Column<std::uint64_t> const& offsets() const {
    if (kind == Kind::hits || kind == Kind::packed) {
      return kind == Kind::hits ? hits.offsets : packed.offsets;
    }
    return kind == Kind::digits ? digits.offsets : pages.offsets;
  }
  [[nodiscard]] std::size_t events() const { return offsets().size() - 1; }
};

/// Where the collisions of each event were.
struct TrueVertices {
  Column<std::uint64_t> offsets{0};  ///< No more than that if they are not known.
  Column<float> x, y, z;
};

/// The values of `Truth::origin` that the simulation gives.
namespace origin {
inline constexpr std::uint8_t prompt = 0;
inline constexpr std::uint8_t strange_decay = 2;
inline constexpr std::uint8_t other = 5;
}  // namespace origin

/// Simulation truth, which reconstruction never sees.
struct Truth {
  Column<std::uint64_t> offsets{0};
  Column<float> px, py, pz, vx, vy, vz, t0;
  Column<std::int8_t> charge;
  Column<std::int32_t> pdg;
  Column<std::uint8_t> primary;
  Column<std::int32_t> hit_particle;  ///< Per hit: its event's particle from 1, or 0 for noise.
  Column<float> hit_weight;           ///< Per hit, in the score of TrackML; may be absent.
  Column<std::uint8_t> origin;
  Column<std::int32_t> collision;  ///< Its row among its event's `vertices`.
  Column<std::int32_t> parent;     ///< Equal within an event for the products of one decay; else 0.
  Column<std::int32_t> parent_pdg;  ///< What decayed.
  TrueVertices vertices;
};

/// An experiment's own tracks, for recorded data.
struct ReferenceTracks {
  Column<std::uint64_t> offsets{0};
  Column<float> pt, eta, phi;
  Column<std::int8_t> charge;
};

/// Calls `visit(name, values per track, column of each table...)` for each per-track column.
template <class Visit, class... Tables>
void for_each_track_column(Visit&& visit, Tables&... tables) {
  std::size_t const one = 1;
  visit("pt", one, tables.pt...);
  visit("eta", one, tables.eta...);
  visit("phi", one, tables.phi...);
  visit("d0", one, tables.d0...);
  visit("z0", one, tables.z0...);
  visit("perigee_covariance", covariance_size, tables.perigee_covariance...);
  visit("charge", one, tables.charge...);
  visit("x", one, tables.x...);
  visit("alpha", one, tables.alpha...);
  visit("state", state_size, tables.state...);
  visit("covariance", covariance_size, tables.covariance...);
  visit("chi2", one, tables.chi2...);
  visit("ndf", one, tables.ndf...);
  visit("flags", one, tables.flags...);
  visit("t0", one, tables.t0...);
  visit("t0_error", one, tables.t0_error...);
  visit("vertex", one, tables.vertex...);
  visit("dedx", one, tables.dedx...);
  visit("dedx_max", one, tables.dedx_max...);
  visit("dedx_hits", one, tables.dedx_hits...);
  visit("holes", one, tables.holes...);
  visit("mass", one, tables.mass...);
}

template <class Offsets, class Index>
struct HitList {
  Offsets& offsets;
  Index& index;
};

/// Calls `visit(name, list of each table...)` for each of a track's lists of hits.
template <class Visit, class... Tables>
void for_each_hit_list(Visit&& visit, Tables&... tables) {
  [[maybe_unused]] auto const list = []<class Offsets, class Index>(Offsets& offsets,
                                                                    Index& index) {
    return HitList<Offsets, Index>{offsets, index};
  };
  visit("hit", list(tables.hit_offsets, tables.hit_index)...);
  for (Source const& source : sources) {
    visit(source.key, list(tables.*source.offsets, tables.*source.index)...);
  }
}

/// Calls `visit(name, table of each...)` for the tables that have rows of their own for each event.
template <class Visit, class... Tables>
void for_each_event_table(Visit&& visit, Tables&... tables) {
  visit("vertices", tables.vertices...);
  visit("v0s", tables.v0s...);
}

/// Calls `visit(name, column)` for each per-particle column.
template <class Visit, class Table>
void for_each_particle_column(Visit&& visit, Table& truth) {
  visit("px", truth.px);
  visit("py", truth.py);
  visit("pz", truth.pz);
  visit("vx", truth.vx);
  visit("vy", truth.vy);
  visit("vz", truth.vz);
  visit("t0", truth.t0);
  visit("charge", truth.charge);
  visit("pdg", truth.pdg);
  visit("primary", truth.primary);
  visit("origin", truth.origin);
  visit("collision", truth.collision);
  visit("parent", truth.parent);
  visit("parent_pdg", truth.parent_pdg);
}

void append_track(Tracks const& from, std::size_t track, Tracks& to);
/// Appends all that an event has, for `end_event` to end.
void append_content(Tracks const& from, std::size_t event, Tracks& to);
/// Makes an event of the tracks, vertices, V0s and cuts that were appended since the last.
void end_event(Tracks& tracks, std::uint32_t rejected_hits, std::uint8_t status);

/// Puts the tracks of each event in the order of a track file: by falling pT, or by time.
void sort_tracks(Tracks& tracks, bool by_time);

/// Throws InputError, naming `place`, unless the offsets rise from 0 to `rows`.
void check_offsets(std::span<std::uint64_t const> offsets, std::uint64_t rows,
                   std::string_view place);

}  // namespace sagitta
