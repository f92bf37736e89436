// From a fragment's digits to its clusters. A team takes a stretch of one line, and goes through it
// in tiles that fit its scratch memory.
#include "algorithms/clustering/charge_map.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {
namespace {

/// The most time bins of a line that are one item of work.
constexpr int stretch_bins = 512;

/// The pads and time bins whose peaks a tile keeps.
struct Area {
  int line;
  Range pads;
  Range times;
};

/// What a team keeps in its scratch memory beside the map.
struct Tally {
  std::uint64_t first_cluster;
  int peaks;
  int kept;
  int has_duplicates;
};

SAGITTA_INLINE bool is_within(int value, Range range, int margin) {
  return static_cast<unsigned>(value - range.begin + margin) <
         static_cast<unsigned>(range.size() + 2 * margin);
}

/// One team's work on one tile after another. The map is all zeros between them.
class TileWork {
 public:
  SAGITTA_INLINE TileWork(Team const& team, Tile const& tile)
      : team_(team),
        // No two peaks touch, so each list has at most one entry of two bytes for four cells.
        capacity_(min((size_of(tile.scratch) - spare) * 4 / 5 / 8 * 8, 0xFFF8)),
        tally_(*reinterpret_cast<Tally*>(&tile.scratch[0])),
        map_{.cells = span_of(tile.scratch, spare / 2, capacity_ + spare / 2), .stride = 0},
        peaks_(list_at(tile, spare / 2 + capacity_)),
        kept_(list_at(tile, spare / 2 + capacity_ + capacity_ / 8)) {}

  [[nodiscard]] SAGITTA_INLINE int capacity() const { return capacity_; }

  /// Steps 1 to 5: leaves the peaks marked, and those of the area listed. Returns the digits that
  /// the area has more than once, as far as this thread met them.
  SAGITTA_INLINE int find_peaks(Fragment const& fragment, Area const& area,
                                ClusterSettings const& cuts) {
    area_ = area;
    map_.stride = area.pads.size() + 2 * halo;
    Range const digits =
        fragment.covering(area.line, {area.times.begin - halo, area.times.end + halo});
    cells_ = span_of(fragment.cells, digits.begin, digits.size());
    origin_ = fragment.origin();
    if (!is_clean_) {
      each({0, capacity_}, [&](int i) { map_.cells[i] = 0; });
      is_clean_ = true;
    }
    Kokkos::single(Kokkos::PerTeam(team_), [&] { tally_ = {}; });
    team_.team_barrier();
    int const duplicates = fill();
    team_.team_barrier();
    list_peaks(cuts.min_peak);
    team_.team_barrier();
    each({0, tally_.peaks},
         [&](int i) { peaks_[i] = map_.is_noise(peaks_[i], cuts.valley) ? 0 : peaks_[i]; });
    team_.team_barrier();
    mark_peaks();
    team_.team_barrier();
    return duplicates;
  }

  /// Steps 6 and 7: writes a cluster for each listed peak, with no line if it is too small.
  SAGITTA_INLINE void write_clusters(Gains const& gains, ClusterSettings const& cuts,
                                     Appender<FoundCluster> const& out) {
    int const count = tally_.kept;
    if (count > 0) {
      Kokkos::single(Kokkos::PerTeam(team_), [&] { tally_.first_cluster = out.reserve(count); });
    }
    team_.team_barrier();
    int const volume = area_.line / gains.chamber.row_count;
    int const row = area_.line % gains.chamber.row_count;
    auto const is_live = [&](int pad) {
      return pad >= 0 && pad < gains.chamber.rows[row].pads &&
             (gains.is_ideal() || gains.at(volume, gains.volumes.sector(volume), row, pad) > 0);
    };
    each({0, tally_.first_cluster + count <= out.items.extent(0) ? count : 0}, [&](int i) {
      FoundCluster cluster = map_.cluster(kept_[i], cuts.split_share);
      int const pad = pad_of(kept_[i]);
      cluster.pad += to_float(pad);
      cluster.time += to_float(time_of(kept_[i]));
      cluster.flags |= is_live(pad - 1) && is_live(pad + 1) ? 0 : cluster_flag::edge;
      cluster.line = cluster.q_tot >= cuts.min_charge ? area_.line : -1;
      out.items[tally_.first_cluster + i] = cluster;
    });
    team_.team_barrier();
  }

  /// Clears only what was filled.
  SAGITTA_INLINE void clear() const {
    each_digit(halo, [&](Cell const& /*cell*/, int place) { map_.cells[place] = 0; });
  }

 private:
  /// Floats for the tally, and for a pack that is read beyond the map.
  static constexpr int spare = 16;

  using List = std::span<std::uint16_t>;

  /// A list of places, from float `first` of the scratch memory on.
  [[nodiscard]] SAGITTA_INLINE List list_at(Tile const& tile, int first) const {
    return {reinterpret_cast<std::uint16_t*>(checked(tile.scratch, first, capacity_ / 8)),
            static_cast<std::size_t>(capacity_ / 4)};
  }

  template <class Visit>
  SAGITTA_INLINE void each(Range range, Visit const& visit) const {
    Kokkos::parallel_for(Kokkos::TeamThreadRange(team_, range.begin, range.end), visit);
  }

  /// Calls `visit(cell, place)` for the digits within `margin` of the area.
  template <class Visit>
  SAGITTA_INLINE void each_digit(int margin, Visit const& visit) const {
    int const corner = (origin_ - area_.times.begin + halo) * map_.stride + halo - area_.pads.begin;
    each({0, static_cast<int>(cells_.size())}, [&](int i) {
      Cell const cell = cells_[i];
      if (is_within(cell.time + origin_, area_.times, margin) &&
          is_within(cell.pad, area_.pads, margin)) {
        visit(cell, corner + cell.time * map_.stride + cell.pad);
      }
    });
  }

  [[nodiscard]] SAGITTA_INLINE int pad_of(int place) const {
    return place % map_.stride - halo + area_.pads.begin;
  }
  [[nodiscard]] SAGITTA_INLINE int time_of(int place) const {
    return place / map_.stride - halo + area_.times.begin;
  }
  [[nodiscard]] SAGITTA_INLINE bool is_near(int place, int margin) const {
    return is_within(pad_of(place), area_.pads, margin) &&
           is_within(time_of(place), area_.times, margin);
  }

  SAGITTA_INLINE int fill() {
    int duplicates = 0;
    each_digit(halo, [&](Cell const& cell, int place) {
      if (map_.raise(place, cell.charge)) {
        Kokkos::atomic_fetch_max(&tally_.has_duplicates, 1);
        duplicates += is_near(place, 0) ? 1 : 0;
      }
    });
    return duplicates;
  }

  /// Appends a place to a list if `wanted`. A CPU does so without a branch.
  SAGITTA_INLINE static void push(List list, int& size, int place, bool wanted) {
    if constexpr (!on_device) {
      list[size] = static_cast<std::uint16_t>(place);
      size += wanted ? 1 : 0;
    } else if (wanted) {
      list[Kokkos::atomic_fetch_add(&size, 1)] = static_cast<std::uint16_t>(place);
    }
  }

  /// The peaks that may share charge with the area's.
  SAGITTA_INLINE void list_peaks(float least) {
    constexpr int margin = 2 * cluster_reach;
    if (tally_.has_duplicates == 0) {
      each_digit(margin, [&](Cell const& /*cell*/, int place) {
        push(peaks_, tally_.peaks, place, map_.is_peak(place, least));
      });
      return;
    }
    // A digit that is there twice would be listed twice.
    each({0, (area_.times.size() + 2 * halo) * map_.stride}, [&](int place) {
      push(peaks_, tally_.peaks, place, is_near(place, margin) && map_.is_peak(place, least));
    });
  }

  SAGITTA_INLINE void mark_peaks() {
    each({0, tally_.peaks}, [&](int i) {
      if (int const place = peaks_[i]; place > 0) {
        map_.cells[place] = -map_.cells[place];
        push(kept_, tally_.kept, place, is_near(place, 0));
      }
    });
  }

  Team const& team_;
  int capacity_;  ///< Cells of the map.
  Tally& tally_;
  ChargeMap map_;
  List peaks_;
  List kept_;
  bool is_clean_ = false;
  Area area_{};
  std::span<Cell const> cells_;
  int origin_ = 0;
};

struct FindClusters {
  static constexpr char const* label = "sagitta::clustering::find_clusters";
  static constexpr int least_scratch = 8192;
  Fragment fragment;
  int stretches;  ///< In a line.
  Gains gains;
  ClusterSettings cuts;
  Appender<FoundCluster> out;
  View<int> duplicates;

  /// One of `count` nearly equal parts of a range.
  SAGITTA_INLINE static Range part_of(Range range, int count, int index) {
    // Both factors have 16 bits at most.
    auto const start = [&](unsigned part) {
      return range.begin + static_cast<int>(static_cast<unsigned>(range.size()) * part /
                                            static_cast<unsigned>(count));
    };
    return {start(index), start(index + 1)};
  }

  SAGITTA_FUNCTION void operator()(Team const& team, Tile const& tile) const {
    TileWork work(team, tile);
    for (int item = tile.items.begin; item < tile.items.end; ++item) {
      int const line = item / stretches;
      Range const times = part_of(fragment.times, stretches, item % stretches);
      if (fragment.covering(line, times).size() == 0) {
        continue;
      }
      // A row is cut into strips only if a tile would else be shorter than its halo.
      int const pads = gains.chamber.rows[line % gains.chamber.row_count].pads;
      int const strips = (pads - 1) / (work.capacity() / (4 * halo) - 2 * halo) + 1;
      int const tiles =
          (times.size() - 1) / (work.capacity() / ((pads - 1) / strips + 1 + 2 * halo) - 2 * halo) +
          1;
      for (int i = 0; i < strips * tiles; ++i) {
        Area const area{line, part_of({0, pads}, strips, i / tiles),
                        part_of(times, tiles, i % tiles)};
        if (fragment.covering(line, area.times).size() == 0) {
          continue;
        }
        if (int const again = work.find_peaks(fragment, area, cuts);
            again > 0 && is_given(duplicates)) {
          Kokkos::atomic_add(&duplicates[gains.volumes.event(line / gains.chamber.row_count)],
                             again);
        }
        work.write_clusters(gains, cuts, out);
        work.clear();
      }
    }
  }
};

}  // namespace

Appended<FoundCluster> find_in_fragment(Stream& stream, Fragment const& fragment, int digits,
                                        Gains const& gains, ClusterSettings const& cuts,
                                        Buffer<int> const& duplicates) {
  constexpr int digits_per_cluster = 5;
  int const stretches = (fragment.times.size() - 1) / stretch_bins + 1;
  int const items = countable(static_cast<std::uint64_t>(gains.volumes.count()) *
                              gains.chamber.row_count * stretches);
  View<int> counts = duplicates.from(0);  // Only the first try counts them.
  return collect<FoundCluster>(
      stream, 256 + digits / digits_per_cluster, [&](Appender<FoundCluster> out) {
        launch(stream, items,
               FindClusters{fragment, stretches, gains, cuts, out, std::exchange(counts, {})});
      });
}

}  // namespace sagitta::SAGITTA_BACKEND::clustering
