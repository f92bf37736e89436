// From a fragment's digits to its clusters. A team takes a stretch of one line, and goes through it
// in tiles that fit its scratch memory.
#include "algorithms/clustering/charge_map.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {
namespace {

/// The most time bins of a line that are one item of work.
constexpr int stretch_bins = 512;

/// The pads and time bins whose peaks a tile keeps.
struct Area {
  Range pads;
  Range times;
  /// The cells of the map before and after the pads of a time bin. Nothing lies beyond the ends of
  /// a row, so there one gap serves both neighbours.
  int before;
  int after;
};

/// Where a line is.
struct LinePlace {
  int line;
  int volume;
  int row;
  int pads;
};

/// The threads of a CPU would queue at the counter if they went there for each tile.
using ClusterBox = Outbox<FoundCluster, on_device ? 1 : 256>;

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
  SAGITTA_INLINE explicit TileWork(Tile const& tile)
      : tile_(tile),
        // For 32 cells there is a word of marks. No two peaks touch, so each of two lists has at
        // most one entry of two bytes for four cells.
        capacity_(min((size_of(tile.scratch) - 2 * spare) / (32 + 1 + 8) * 32, 0xFFE0)),
        tally_(*reinterpret_cast<Tally*>(&tile.scratch[0])),
        map_{.cells = span_of(tile.scratch, spare, capacity_ + spare),
             .marks = array_at<unsigned>(tile, spare + capacity_, capacity_ / 32 + 1),
             .stride = 0},
        peaks_(array_at<std::uint16_t>(tile, 2 * spare + capacity_ / 32 * 33, capacity_ / 4)),
        kept_(array_at<std::uint16_t>(tile, 2 * spare + capacity_ / 32 * 37, capacity_ / 4)) {}

  /// The cells that the time bins of a tile may take, with its halo.
  [[nodiscard]] SAGITTA_INLINE int capacity() const { return capacity_ - halo; }

  /// Steps 1 to 5: leaves the peaks marked, and those of the area listed. Returns the digits that
  /// the area has more than once, as far as this thread met them.
  SAGITTA_INLINE int find_peaks(Fragment const& fragment, int line, Area const& area,
                                ClusterSettings const& cuts) {
    area_ = area;
    map_.stride = area.before + area.pads.size() + area.after;
    Range const digits = fragment.covering(line, {area.times.begin - halo, area.times.end + halo});
    cells_ = span_of(fragment.cells, digits.begin, digits.size());
    origin_ = fragment.origin();
    if (!is_clean_) {
      clear_all();
      is_clean_ = true;
    }
    if (tile_.thread() == 0) {
      tally_ = {};
    }
    tile_.meet();
    int const duplicates = fill();
    tile_.meet();
    list_peaks(cuts.min_peak);
    tile_.meet();
    drop_noise(cuts.valley);
    tile_.meet();
    mark_peaks();
    tile_.meet();
    return duplicates;
  }

  /// Steps 6 and 7: writes a cluster for each listed peak, with no line if it is too small.
  SAGITTA_INLINE void write_clusters(LinePlace const& at, Gains const& gains,
                                     ClusterSettings const& cuts, ClusterBox& box) {
    auto const is_live = [&](int pad) {
      return pad >= 0 && pad < at.pads &&
             (gains.is_ideal() ||
              gains.at(at.volume, gains.volumes.sector(at.volume), at.row, pad) > 0);
    };
    auto const cluster_at = [&](int peak) {
      FoundCluster cluster = map_.cluster(peak, cuts.split_share);
      int const pad = pad_of(peak);
      cluster.pad += to_float(pad);
      cluster.time += to_float(time_of(peak));
      cluster.flags |= is_live(pad - 1) && is_live(pad + 1) ? 0 : cluster_flag::edge;
      cluster.line = cluster.q_tot >= cuts.min_charge ? at.line : -1;
      return cluster;
    };
    int const count = tally_.kept;
    if constexpr (!on_device) {
      tile_.share({0, count}, [&](int i) { box(cluster_at(kept_[i])); });
      return;
    }
    // The last thread, which seldom has a cluster, waits for the counter while the others compute.
    Appender<FoundCluster> const& out = box.append;
    if (tile_.thread() + 1 == tile_.threads()) {
      tally_.first_cluster = out.reserve(count);
    }
    for (int first = 0; first < count; first += tile_.threads()) {
      int const i = first + tile_.thread();
      FoundCluster const cluster = i < count ? cluster_at(kept_[i]) : FoundCluster{};
      tile_.meet();
      if (i < count && tally_.first_cluster + count <= out.items.extent(0)) {
        out.items[tally_.first_cluster + i] = cluster;
      }
    }
    tile_.meet();
  }

  /// A GPU clears the whole map sooner than it reads the digits again.
  SAGITTA_INLINE void clear() const {
    if constexpr (on_device) {
      clear_all();
    } else {
      each_digit(halo, [&](Cell const& /*cell*/, int place) { map_.cells[place] = 0; });
      clear_marks();
    }
  }

 private:
  /// Floats for the tally, and as many for a pack that is read beyond the map.
  static constexpr int spare = 16;

  using List = std::span<std::uint16_t>;

  /// So many values from float `first` of the scratch memory on.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE static std::span<T> array_at(Tile const& tile, int first, int size) {
    auto const floats = static_cast<int>(size * sizeof(T) / sizeof(float));
    return {reinterpret_cast<T*>(checked(tile.scratch, first, floats)),
            static_cast<std::size_t>(size)};
  }

  SAGITTA_INLINE void clear_marks() const {
    tile_.share({0, static_cast<int>(map_.marks.size())}, [&](int i) { map_.marks[i] = 0; });
  }

  SAGITTA_INLINE void clear_all() const {
    struct alignas(16) Four {
      Array<float, 4> cells;
    };
    tile_.share({0, capacity_ / 4},
                [&](int i) { reinterpret_cast<Four&>(map_.cells[4 * i]) = {}; });
    clear_marks();
  }

  /// Calls `visit(cell, place)` for the digits within `margin` of the area.
  template <class Visit>
  SAGITTA_INLINE void each_digit(int margin, Visit const& visit) const {
    int const corner =
        (origin_ - area_.times.begin + halo) * map_.stride + area_.before - area_.pads.begin;
    tile_.share({0, static_cast<int>(cells_.size())}, [&](int i) {
      Cell const cell = cells_[i];
      if (is_within(cell.time + origin_, area_.times, margin) &&
          is_within(cell.pad, area_.pads, margin)) {
        visit(cell, corner + cell.time * map_.stride + cell.pad);
      }
    });
  }

  [[nodiscard]] SAGITTA_INLINE int pad_of(int place) const {
    return place % map_.stride - area_.before + area_.pads.begin;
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
    tile_.share({0, (area_.times.size() + 2 * halo) * map_.stride}, [&](int place) {
      push(peaks_, tally_.peaks, place, is_near(place, margin) && map_.is_peak(place, least));
    });
  }

  /// A peak that is noise leaves a zero in the list. A thread that has it alone needs no branch.
  SAGITTA_INLINE void drop_noise(float valley) {
    constexpr int shares = grains.valley_shares;
    tile_.share({0, tally_.peaks * shares}, [&](int i) {
      auto volatile& entry = shared_word(&peaks_[i / shares]);
      if (int const place = entry; place > 0) {
        if (bool const is_noise = map_.is_noise(place, i % shares, valley);
            is_noise || shares == 1) {
          entry = static_cast<std::uint16_t>(is_noise ? 0 : place);
        }
      }
    });
  }

  SAGITTA_INLINE void mark_peaks() {
    tile_.share({0, tally_.peaks}, [&](int i) {
      if (int const place = peaks_[i]; place > 0) {
        map_.mark(place);
        push(kept_, tally_.kept, place, is_near(place, 0));
      }
    });
  }

  Tile const& tile_;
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

  /// Goes through some pads of a line in tiles. `strip` has all the times.
  SAGITTA_INLINE void take_strip(TileWork& work, LinePlace const& at, Area const& strip,
                                 ClusterBox& box) const {
    int const most_bins =
        work.capacity() / (strip.before + strip.pads.size() + strip.after) - 2 * halo;
    int const tiles = (strip.times.size() - 1) / most_bins + 1;
    int const bins = (strip.times.size() - 1) / tiles + 1;
    Area area = strip;
    for (int time = strip.times.begin; time < strip.times.end; time += bins) {
      area.times = {time, min(time + bins, strip.times.end)};
      if (fragment.covering(at.line, area.times).size() == 0) {
        continue;
      }
      if (int const again = work.find_peaks(fragment, at.line, area, cuts);
          again > 0 && is_given(duplicates)) {
        Kokkos::atomic_add(&duplicates[gains.volumes.event(at.volume)], again);
      }
      work.write_clusters(at, gains, cuts, box);
      work.clear();
    }
  }

  SAGITTA_FUNCTION void operator()(Tile const& tile) const {
    TileWork work(tile);
    ClusterBox::Storage storage;
    ClusterBox box{out, storage};
    for (int item = tile.items.begin; item < tile.items.end; ++item) {
      int const line = item / stretches;
      Range const times = part_of(fragment.times, stretches, item % stretches);
      if (fragment.covering(line, times).size() == 0) {
        continue;
      }
      int const row = line % gains.chamber.row_count;
      LinePlace const at{line, line / gains.chamber.row_count, row, gains.chamber.rows[row].pads};
      // A row is cut into strips only if a tile would else be shorter than its halo.
      int const strips = (at.pads - 1) / (work.capacity() / (4 * halo) - 2 * halo) + 1;
      for (int i = 0; i < strips; ++i) {
        take_strip(work, at,
                   {part_of({0, at.pads}, strips, i), times, strips > 1 ? halo : 2 * cluster_reach,
                    strips > 1 ? halo : 0},
                   box);
      }
    }
    out(storage.values, box.count);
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
