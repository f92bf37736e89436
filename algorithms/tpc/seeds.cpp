// Seeding with a cellular automaton, among the points that no segment has yet.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/primitives/sift.hpp"
#include "algorithms/tpc/nearest.hpp"
#include "algorithms/tpc/segments.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// The free points of a pass are copied into a table of their own, with a coarser grid whose
/// bins, the *strips*, are this many of the points' bins. Its lines are the pass's rows.
constexpr int bins_per_strip = 4;
/// A point with more possible neighbours than this in a row starts no seed: some pair of them would
/// fit by chance, and trying all takes their square. Tracks are still followed through such places.
constexpr int max_neighbours = 256;
/// Space points lie off their rows. Two count as this share of their rows' distance apart at least.
constexpr float least_run = 0.3F;

struct Strips {
  Grid points;
  std::span<PassRow const> rows;
  int pass_rows;
  int row_count;
  int per_line;

  /// Some strips of one line.
  struct Stretch {
    Range strips;
    int line;
    int line_of_points;
  };

  /// Takes from `todo` its first strips that are in one line.
  SAGITTA_INLINE Stretch take_line(Range& todo) const {
    int const line = todo.begin / per_line;
    int const volume = line / pass_rows;
    Range const own{todo.begin, min(todo.end, (line + 1) * per_line)};
    todo.begin = own.end;
    return {own, line, volume * row_count + rows[line - volume * pass_rows].row};
  }

  [[nodiscard]] SAGITTA_INLINE Range points_of(Stretch const& some) const {
    int const start = some.line * per_line;
    return points.in_bins(some.line_of_points, (some.strips.begin - start) * bins_per_strip,
                          min((some.strips.end - start) * bins_per_strip, points.bins) - 1);
  }
};

/// Calls `visit(first, bits)` with a bit for each free point of a range.
template <class Visit>
SAGITTA_INLINE void sift_free(View<float> const& y, Range range, Visit const& visit) {
  auto const test = [&](int at) {
    auto const some = load_group(y, at);
    return group_bits([&](int k) { return is_free(some[k]); });
  };
  sift_blocks<16>({}, range, test, visit);
}

struct CountFree {
  static constexpr char const* label = "sagitta::tpc::count_free";
  Strips strips;
  View<float> y;
  View<int> counts;

  SAGITTA_INLINE void operator()(Range todo) const {
    CountFree const own = *this;  // The compiler can tell that no store changes a local copy.
    while (todo.size() > 0) {
      auto const [all, line, line_of_points] = own.strips.take_line(todo);
      for (int strip = all.begin; strip < all.end; ++strip) {
        int count = 0;
        sift_free(
            own.y, own.strips.points_of({{strip, strip + 1}, line, line_of_points}),
            [&](int /*first*/, unsigned bits) { count += count_bits(static_cast<int>(bits)); });
        own.counts[strip] = count;
      }
    }
  }
};

struct FreeTable {
  PointColumns points;
  View<int> line;
  Grid grid;
};

struct CopyFree {
  static constexpr char const* label = "sagitta::tpc::copy_free";
  Strips strips;
  PointColumns points;
  FreeTable table;

  SAGITTA_INLINE void operator()(Range todo) const {
    CopyFree const own = *this;  // As in CountFree.
    FreeTable const& to = own.table;
    int slot = to.grid.offsets[todo.begin];
    while (todo.size() > 0 && slot < to.grid.offsets[todo.end]) {
      auto const some = own.strips.take_line(todo);
      sift_free(own.points.y, own.strips.points_of(some), one_by_one([&](int i) {
                  to.points.y[slot] = own.points.y[i];
                  to.points.z[slot] = own.points.z[i];
                  to.line[slot] = some.line;
                  if (is_given(own.points.dx)) {
                    to.points.dx[slot] = own.points.dx[i];
                  }
                  ++slot;
                }));
    }
  }
};

struct alignas(8) Neighbours {
  int below;
  int above;
};

/// For each point, the pair of points in the rows below and above that makes the least kink.
struct FindNeighbours {
  static constexpr char const* label = "sagitta::tpc::find_neighbours";
  FreeTable table;
  int lines;
  std::span<PassRow const> rows;
  int pass_rows;
  PassCuts pass;
  float widest_step;
  Model model;
  View<Neighbours> neighbours;

  /// Where the neighbours of a point can be, in a row that is `step` away.
  [[nodiscard]] SAGITTA_INLINE Slice slice(int point, float step) const {
    float const reach = pass.max_slope_z * step;
    return {table.points.z[point] - reach, table.points.z[point] + reach};
  }

  /// The points that a tile's neighbours are among, `side` lines further on. They are contiguous,
  /// since the table is sorted. If they fit, the team copies them to its scratch memory.
  [[nodiscard]] SAGITTA_INLINE PointColumns row_window(Tile const& tile, int side) const {
    // For y and z, on both sides.
    int const capacity = group_start(size_of(tile.scratch) / 4);
    auto const around = [&](int i) {
      return table.grid.covering(min(max(table.line[i] + side, 0), lines - 1),
                                 slice(i, 1.01F * widest_step));
    };
    bool const at_edge =
        table.line[tile.items.begin] + side < 0 || table.line[tile.items.end - 1] + side >= lines;
    Range const range{group_start(around(tile.items.begin).begin), around(tile.items.end - 1).end};
    if (at_edge || range.size() + group_size > capacity) {
      return table.points;
    }
    auto const y = span_of(tile.scratch, (side + 1) * capacity, capacity);
    auto const z = span_of(tile.scratch, (side + 2) * capacity, capacity);
    tile.share({0, range.size()}, [&](int i) {
      y[i] = table.points.y[range.begin + i];
      z[i] = table.points.z[range.begin + i];
    });
    // The copies keep the table's numbers.
    return {View<float>(y.data() - range.begin, range.end + group_size),
            View<float>(z.data() - range.begin, range.end + group_size), table.points.dx};
  }

  /// Where a point's neighbours are sought.
  struct Vicinity {
    int k;  ///< Its row among the pass's.
    Range below;
    Range above;
  };

  [[nodiscard]] SAGITTA_INLINE Vicinity vicinity_of(int middle) const {
    int const line = table.line[middle];
    int const k = line % pass_rows;
    if (!rows[k].is_middle) {
      return {k, {}, {}};
    }
    float const x = model.rows[rows[k].row].x;
    return {k, table.grid.covering(line - 1, slice(middle, x - model.rows[rows[k - 1].row].x)),
            table.grid.covering(line + 1, slice(middle, model.rows[rows[k + 1].row].x - x))};
  }

  [[nodiscard]] SAGITTA_INLINE Neighbours best_pair(int middle, Vicinity const& near_it,
                                                    PointColumns const& lower,
                                                    PointColumns const& upper) const {
    Neighbours best{-1, -1};
    auto [k, below, above] = near_it;
    if (below.size() == 0 || above.size() == 0) {
      return best;
    }
    PlaneRow const& row = model.rows[rows[k].row];
    float const step_down = row.x - model.rows[rows[k - 1].row].x;
    float const step_up = model.rows[rows[k + 1].row].x - row.x;
    float const y = table.points.y[middle];
    float const z = table.points.z[middle];
    float const dx = is_given(lower.dx) ? lower.dx[middle] : 0.F;
    Slice const slice_down = slice(middle, step_down);
    Slice const slice_up = slice(middle, step_up);
    if (max(below.size(), above.size()) > long_range) {
      below = narrowed(below, lower.z, slice_down);
      above = narrowed(above, upper.z, slice_up);
      if (max(below.size(), above.size()) > max_neighbours) {
        return best;
      }
    }
    float const drift = model.drift(z, !model.is_continuous);

    float least = model.cuts.seed_chi2;
    for (int at = below.begin; at < below.end; at += lanes) {
      Real const rise_y = y - load(lower.y, at);
      Mask const near = Lanes<Real>::index() + at < below.end &&
                        abs(rise_y) < Real(pass.max_slope_y * step_down) &&
                        slice_down.holds(load(lower.z, at));
      for (unsigned bits = lane_bits(near); bits != 0;) {
        int const low = at + pop_lane<Real>(bits);
        float const run = is_given(lower.dx)
                              ? max(step_down + dx - lower.dx[low], least_run * step_down)
                              : step_down;
        float const by_run = 1 / run;
        float const slope_y = (y - lower.y[low]) * by_run;
        float const slope_z = (z - lower.z[low]) * by_run;
        float const ahead = step_up - dx;
        auto const hit = model.search_errors.at(row.height, drift, slope_y, slope_z);
        // The errors of three hits, and the kink of a circle, whose curvature counts as 2σ.
        float const lever = ahead * by_run;
        float const three_hits = 2 * (1 + lever + square(lever));
        float const secant2 = 1 + square(slope_y);
        float const kink2 = square(0.25F * pass.max_curvature * ahead * (run + ahead)) * secant2;
        Window const window{y + slope_y * ahead,
                            z + slope_z * ahead,
                            slope_y,
                            slope_z,
                            {1 / (three_hits * hit.y + kink2 * square(secant2)), 0,
                             1 / (three_hits * hit.z + kink2 * square(slope_y * slope_z))},
                            slice_up};
        Nearest const high = nearest(upper, above, window);
        // A steep pair has a wider window, and must not win by that alone.
        float const cost = high.chi2 + 0.5F * square(slope_y);
        if (cost < least) {
          least = cost;
          best = {low, high.point};
        }
      }
    }
    return best;
  }

  SAGITTA_FUNCTION void operator()(Tile const& tile) const {
    PointColumns const lower = row_window(tile, -1);
    PointColumns const upper = row_window(tile, 1);
    tile.meet();
    // A CPU finds the ranges of many points first, so that a wrong guess does not wait for them.
    constexpr int block = on_device ? 1 : 32;
    tile.share({0, (tile.items.size() + block - 1) / block}, [&](int part) {
      int const first = tile.items.begin + part * block;
      int const count = on_device ? 1 : min(tile.items.end - first, block);
      Array<Vicinity, block> vicinities;
      for (int i = 0; i < count; ++i) {
        vicinities[i] = vicinity_of(first + i);
      }
      for (int i = 0; i < count; ++i) {
        neighbours[first + i] = best_pair(first + i, vicinities[i], lower, upper);
      }
    });
  }
};

/// Links count only where both points chose each other.
struct MutualLinks {
  ConstView<Neighbours> neighbours;

  [[nodiscard]] SAGITTA_INLINE int next(int point) const {
    int const above = neighbours[point].above;
    return above >= 0 && neighbours[above].below == point ? above : -1;
  }

  /// The last of `length` linked points from `point` on, or −1 if there are fewer.
  [[nodiscard]] SAGITTA_INLINE int last_of(int point, int length) const {
    for (int i = 1; i < length && point >= 0; ++i) {
      point = next(point);
    }
    return point;
  }
};

struct StartsChain {
  MutualLinks links;
  int min_chain;

  SAGITTA_INLINE bool operator()(int point) const {
    int const below = links.neighbours[point].below;
    return below >= 0 && links.next(below) != point && links.last_of(point, min_chain) >= 0;
  }
};

struct MakeSeeds {
  static constexpr char const* label = "sagitta::tpc::make_seeds";
  ConstView<int> starts;
  StartsChain chains;
  FreeTable table;
  std::span<PassRow const> rows;
  int pass_rows;
  std::span<PlaneRow const> row_models;
  View<Seed> seeds;

  [[nodiscard]] SAGITTA_INLINE int row_of(int point) const {
    return rows[table.line[point] % pass_rows].row;
  }
  [[nodiscard]] SAGITTA_INLINE float dx_of(int point) const {
    return is_given(table.points.dx) ? table.points.dx[point] : 0.F;
  }

  SAGITTA_INLINE void operator()(int i) const {
    auto const& p = table.points;
    int const start = starts[i];
    int const low = chains.links.neighbours[start].below;
    int const high = chains.links.neighbours[chains.links.last_of(start, chains.min_chain)].above;
    float const planes = row_models[row_of(high)].x - row_models[row_of(low)].x;
    float const run = max(planes + dx_of(high) - dx_of(low), least_run * planes);
    float const slope_y = (p.y[high] - p.y[low]) / run;
    float const slope_z = (p.z[high] - p.z[low]) / run;
    seeds[i] = {p.y[start] - slope_y * dx_of(start),
                p.z[start] - slope_z * dx_of(start),
                slope_y,
                slope_z,
                row_of(start),
                table.line[start] / pass_rows};
  }
};

}  // namespace

Buffer<Seed> find_seeds(Stream& stream, Points const& points, Pass const& pass,
                        Model const& model) {
  PointColumns const all = points.buffers.columns();
  Grid const& grid = points.grid.view;
  int const pass_rows = static_cast<int>(pass.rows.size());
  int const lines = points.events * model.sides * model.sectors * pass_rows;
  Strips const strips{grid, pass.rows, pass_rows, model.row_count,
                      (grid.bins - 1) / bins_per_strip + 1};
  int const strip_count = lines * strips.per_line;
  auto offsets = stream.buffer<int>(strip_count + 1);
  launch(stream, strip_count, CountFree{strips, all.y, offsets});
  int const size = counts_to_offsets(stream, offsets);

  PointBuffers const free_points(stream, size, is_given(all.dx));
  auto const line = stream.buffer<int>(size);
  FreeTable const table{free_points.columns(),
                        line,
                        {offsets, strips.per_line, grid.low, grid.bins_per_unit / bins_per_strip}};
  launch(stream, strip_count, CopyFree{strips, all, table});

  auto const neighbours = stream.buffer<Neighbours>(size);
  launch(stream, size,
         FindNeighbours{table, lines, pass.rows, pass_rows, pass.cuts, pass.widest_step, model,
                        neighbours});

  StartsChain const chains{{neighbours}, pass.cuts.min_chain};
  Selection const starts = compact(stream, size, chains);
  auto seeds = stream.buffer<Seed>(starts.count);
  launch(stream, starts.count,
         MakeSeeds{starts.indices, chains, table, pass.rows, pass_rows, model.rows, seeds});
  return seeds;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
