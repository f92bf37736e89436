#include "algorithms/tables/slice.hpp"

#include "algorithms/primitives/bits.hpp"
#include "algorithms/primitives/counting.hpp"
#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// One row of a slice, by its number in three tables.
struct RowNumbers {
  int in_slice;
  std::size_t in_frame;
  std::size_t in_copy;
};

struct OpenRows {
  ConstView<PickedRows> picked;
  ConstView<std::uint64_t> taken;
  View<int> starts;

  [[nodiscard]] SAGITTA_INLINE std::uint64_t open_in(PickedRows const& some) const {
    return some.rows & ~taken[some.block];
  }

  /// Calls `visit(row, line of its block)` for this member's share of a picked block's open rows.
  template <class Visit>
  SAGITTA_INLINE void for_each(Crew const& crew, int i, Visit const& visit) const {
    PickedRows const some = picked[i];
    std::uint64_t const open = open_in(some);
    int const start = starts[i];
    crew.share({0, block_rows}, [&](int row) {
      if (std::uint64_t const bit = std::uint64_t{1} << row; (open & bit) != 0) {
        visit(RowNumbers{start + count_bits(open & (bit - 1)),
                         std::size_t{some.block} * block_rows + row,
                         some.before + count_bits(some.rows & (bit - 1))},
              some.line);
      }
    });
  }
};

struct CountOpenRows {
  static constexpr char const* label = "sagitta::slicing::count_rows";
  OpenRows open;

  SAGITTA_INLINE void operator()(int i) const {
    open.starts[i] = count_bits(open.open_in(open.picked[i]));
  }
};

template <class T>
SAGITTA_INLINE T value_at(ConstView<T> const& column, std::size_t row) {
  return is_given(column) ? column[row] : 0;
}

template <class T>
SAGITTA_INLINE void set_if_given(View<T> const& column, int row, T value) {
  if (is_given(column)) {
    column[row] = value;
  }
}

// Across a bus, loads take microseconds. So each of the next two makes all of its own before it
// stores anything.

struct FetchPlaces {
  static constexpr char const* label = "sagitta::slicing::fetch_places";
  OpenRows open;
  FrameSlice::Source from;
  ClusterColumns<View> to;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    open.for_each(crew, i, [&](RowNumbers const& row, std::uint32_t line) {
      auto const& c = from.columns;
      std::size_t const at = from.is_copy ? row.in_copy : row.in_frame;
      float const pad = c.pad[at];
      float const time = c.time[at];
      std::uint8_t const flags = value_at(c.flags, at);
      line = line == mixed_lines ? line_at(c, at) : line;
      to.sector[row.in_slice] = sector_of(line);
      to.row[row.in_slice] = pad_row_of(line);
      to.pad[row.in_slice] = pad;
      to.time[row.in_slice] = time;
      set_if_given(to.flags, row.in_slice, flags);
    });
  }
};

struct FetchCharges {
  static constexpr char const* label = "sagitta::slicing::fetch_charges";
  OpenRows open;
  FrameSlice::Source from;
  View<float> q_max;
  View<float> q_tot;

  SAGITTA_INLINE void operator()(Crew const& crew, Range todo) const {
    for (int i = todo.begin; i < todo.end; ++i) {
      open.for_each(crew, i, [&](RowNumbers const& row, std::uint32_t /*line*/) {
        std::size_t const at = from.is_copy ? row.in_copy : row.in_frame;
        float const largest = value_at(from.columns.q_max, at);
        float const total = value_at(from.columns.q_tot, at);
        set_if_given(q_max, row.in_slice, largest);
        set_if_given(q_tot, row.in_slice, total);
      });
    }
  }
};

struct NumberRows {
  static constexpr char const* label = "sagitta::slicing::number_rows";
  OpenRows open;
  View<std::uint32_t> in_frame;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    open.for_each(crew, i, [&](RowNumbers const& row, std::uint32_t /*line*/) {
      in_frame[row.in_slice] = static_cast<std::uint32_t>(row.in_frame);
    });
  }
};

struct KeepTracks {
  static constexpr char const* label = "sagitta::slicing::keep_tracks";
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> index;
  ConstView<float> times;
  float cut;
  ConstView<std::uint32_t> in_frame;
  View<std::uint64_t> taken;
  View<std::uint8_t> is_kept;
  Counting counting{};

  SAGITTA_INLINE void operator()(Crew const& crew, int track) const {
    Range const all{0, static_cast<int>(offsets[track + 1] - offsets[track])};
    auto const hits = span_of(index, offsets[track], all.end);
    int early = 0;
    crew.share(all, [&](int k) { early += times[hits[k]] < cut ? 1 : 0; });
    early = crew.sum(early);
    is_kept[track] = early > 0 ? 1 : 0;
    crew.share(early > 0 ? all : Range{}, [&](int k) {
      std::uint32_t const row = hits[k] = in_frame[hits[k]];
      counting.set_bits(taken[row / block_rows], std::uint64_t{1} << row % block_rows);
    });
  }
};

}  // namespace

FrameSlice::FrameSlice(Stream& copies, std::span<PickedRows const> picked, TakenRows const& taken)
    : taken_(taken), starts_(copies.buffer<int>(picked.size() + 1)) {
  copies.expect_column(picked.data());
  picked_ = copies.upload(picked);
  launch(copies, picked_.count(), CountOpenRows{{picked_, taken_, starts_}});
  offsets_[1] = counts_to_offsets(copies, starts_);
}

Staged<TpcClusters> FrameSlice::make_columns(Stream& copies, Source const& source) {
  Staged<TpcClusters> staged{{.offsets = offsets_}, {}, {}};
  for_each_column(
      [&]<class T>(ColumnInfo, ConstView<T> const& from, Buffer<T>& buffer, View<T>& column,
                   ConstView<T>& resident) {
        buffer = copies.buffer<T>(is_given(from) ? offsets_[1] : 0);
        resident = column = buffer.from(0);
      },
      source.columns, buffers_, columns_, staged.resident);
  return staged;
}

void FrameSlice::fetch_places(Stream& stream, Source const& source) const {
  launch(stream, picked_.count(), FetchPlaces{{picked_, taken_, starts_}, source, columns_});
}

void FrameSlice::fetch_charges(Stream& stream, Source const& source) const {
  if (is_given(columns_.q_max) || is_given(columns_.q_tot)) {
    launch(stream, picked_.count(),
           FetchCharges{{picked_, taken_, starts_}, source, columns_.q_max, columns_.q_tot});
  }
}

Buffer<std::uint8_t> FrameSlice::keep_tracks(Stream& stream, HitLists const& hits,
                                             float time) const {
  auto const in_frame = stream.buffer<std::uint32_t>(offsets_[1]);
  auto is_kept = stream.buffer<std::uint8_t>(hits.offsets.size() - 1);
  launch(stream, picked_.count(), NumberRows{{picked_, taken_, starts_}, in_frame});
  launch(stream, is_kept.count(),
         KeepTracks{hits.offsets, hits.index, columns_.time, time, in_frame, taken_, is_kept});
  return is_kept;
}

}  // namespace sagitta::SAGITTA_BACKEND
