#pragma once

#include <optional>
#include <vector>

#include "core/geometry/surface.hpp"
#include "core/tables/column_memory.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/sources.hpp"
#include "policies/stream.hpp"

// Tables between the caller's memory and that of the kernels.
namespace sagitta::SAGITTA_BACKEND {

template <template <class> class Holder>
struct ClusterColumns {
  Holder<std::uint16_t> sector, row;
  Holder<float> pad, time, sigma_pad, sigma_time, q_max, q_tot;
  Holder<std::uint8_t> flags;
};

template <template <class> class Holder>
struct DigitColumns {
  Holder<std::uint16_t> sector, row, pad;
  Holder<std::uint32_t> time;
  Holder<float> charge;
};

/// The columns of each kind of input, as kernels read them. An absent one is empty.
template <class Hits>
struct Columns;

template <>
struct Columns<TpcClusters> : ClusterColumns<ConstView> {};

template <>
struct Columns<TpcDigits> : DigitColumns<ConstView> {};

template <>
struct Columns<SpacePoints> {
  ConstView<float> x, y, z;
  ConstView<std::uint16_t> layer;
  ConstView<float> sigma_u, sigma_v, q_tot, time, slope, stereo;

  /// The layer that a point states, or `no_layer`.
  [[nodiscard]] SAGITTA_INLINE int stated_layer(int i) const {
    return is_given(layer) ? layer[i] : no_layer;
  }
};

template <>
struct Columns<TpcPages> {
  ConstView<std::uint8_t> sector, endpoint, pages;
};

/// Hits where kernels can read them: in place on the host, else copies.
template <class Hits>
struct Staged {
  Hits host;
  Columns<Hits> resident;
  std::vector<Buffer<std::byte>> copies;
  std::span<std::uint32_t const> rows{};  ///< For messages, if they were picked from one event.
  Buffer<float> aligned{};                ///< The x, y and z of space points that were moved.
};

/// Defined for each kind of input.
template <class Hits>
Staged<Hits> stage(Stream& stream, Hits const& hits);

/// The same, but it leaves it to the caller to make the `copies`.
template <class Hits>
Staged<Hits> stage_later(Stream& stream, Hits const& hits, std::vector<Copy>& copies);

/// The caller's own columns, if kernels can read them all where they lie.
std::optional<Columns<TpcClusters>> in_place(Stream const& stream, TpcClusters const& clusters);

/// The clusters of a batch, where kernels wrote them.
struct ClusterTable : ClusterColumns<Buffer> {
  Buffer<int> offsets;
};

/// The columns that tracking reads of some tables, as one input with these `offsets`. All tables
/// but the first continue its last event.
Staged<TpcClusters> join(Stream& stream,
                         std::vector<std::shared_ptr<ClusterTable const>> const& parts,
                         std::vector<std::uint64_t>& offsets);

/// The digits of a batch, where kernels wrote them.
struct DigitTable : DigitColumns<Buffer> {
  Buffer<int> offsets;
};

/// Makes room for `size` rows in every column of a table.
template <template <template <class> class> class Table>
Table<View> allocate(Stream& stream, Table<Buffer>& table, std::size_t size) {
  Table<View> views{};
  for_each_column(
      [&]<class T>(ColumnInfo info, Buffer<T>& column, View<T>& view) {
        column = stream.buffer<T>(info.width * size);
        view = column.from(0);
      },
      table, views);
  return views;
}

/// Makes room at the end of a caller's column, and returns the copy that fills it. `growth` is how
/// many times as long as then the column is expected to get, so that it need not move again.
template <class T>
Copy appending(Stream const& stream, Column<T>& to, std::span<T const> from, double growth = 1) {
  resize_with_room(to, to.size() + from.size(), growth);
  stream.expect_column(to.data());
  return {to.data() + to.size() - from.size(), from.data(), from.size_bytes()};
}

template <class T>
std::span<T const> values_of(Buffer<T> const& buffer) {
  return {buffer.data(), buffer.size()};
}

/// Each appends a table's events. If it `continues`, its one event is the rest of the last.
void append_rows(Stream& stream, ClusterTable const& table, Clusters& clusters, bool continues,
                 double growth = 1);
void append_rows(Stream& stream, DigitTable const& table, Digits& digits, bool continues,
                 double growth = 1);

/// The per-track columns of `Tracks`.
template <template <class> class Holder>
struct TrackColumns {
  Holder<float> pt, eta, phi, d0, z0, perigee_covariance;
  Holder<std::int8_t> charge;
  Holder<float> x, alpha, state, covariance, chi2;
  Holder<std::uint16_t> ndf, flags;
  Holder<float> t0, t0_error;
  Holder<std::int32_t> vertex;
  Holder<float> dedx, dedx_max, mass;
  Holder<std::uint16_t> dedx_hits, holes;
};

template <template <class> class Holder>
struct VertexColumns {
  Holder<float> x, y, z, z_error, covariance;
  Holder<std::uint32_t> tracks;
};

template <template <class> class Holder>
struct V0Columns {
  Holder<std::uint32_t> positive, negative;
  Holder<float> x, y, z, px, py, pz, mass_k0s, mass_lambda, mass_antilambda, mass_photon, chi2;
};

template <template <class> class Holder>
struct TrackHitColumns {
  Holder<float> residual, sigma;
  Holder<std::uint8_t> in_fit;
};

template <template <class> class Holder>
struct ExtrapolatedColumns {
  Holder<std::uint8_t> reached;
  Holder<float> x, y, z, pt, eta, phi, path, covariance;
};

/// The offsets of these two are empty where none are looked for.
struct VertexTable : VertexColumns<Buffer> {
  Buffer<int> offsets;
};
struct V0Table : V0Columns<Buffer> {
  Buffer<int> offsets;
};

/// A list of hits for each track, as rows of its event.
struct HitLists {
  Buffer<std::uint64_t> offsets;
  Buffer<std::uint32_t> index;
};

/// The tracks of a batch, where kernels wrote them.
struct TrackTable {
  TrackColumns<Buffer> columns;
  Buffer<int> offsets;
  Buffer<std::uint32_t> rejected_hits;
  HitLists hits;
  PerSource<HitLists> matched;  ///< Empty where there are no such hits.
  VertexTable vertices;
  V0Table v0s;
  TrackHitColumns<Buffer> track_hits;
};

/// Appends the rows of a table that has no offsets.
template <class Table, class Owned>
void append_plain(Stream& stream, Table const& table, Owned& owned) {
  std::vector<Copy> copies;
  for_each_column(
      [&](ColumnInfo, auto& to, auto const& from) {
        copies.push_back(appending(stream, to, values_of(from)));
      },
      owned, table);
  stream.copy_out(copies);
}

/// Appends only a table's vertices and V0s, for tracks whose events end at `events`.
void append_vertices(Stream& stream, TrackTable const& table, Tracks& tracks, std::size_t events,
                     double growth = 1);

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks, double growth = 1);

}  // namespace sagitta::SAGITTA_BACKEND
