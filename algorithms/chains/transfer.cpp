#include "sagitta/algorithms/detail/transfer.hpp"

#include "sagitta/core/detail/events.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

template <class T>
void make_resident(Stream& stream, std::span<T const>& column,
                   std::vector<Buffer<std::byte>>& copies) {
  if (column.empty()) {
    column = {};
  } else if (on_device) {
    void const* const copy = copies.emplace_back(stream.upload(std::as_bytes(column))).data();
    column = {static_cast<T const*>(copy), column.size()};
  }
}

template <class Hits>
Staged<Hits> stage_columns(Stream& stream, Hits const& hits, auto... columns) {
  Staged<Hits> staged{hits, hits, {}};
  staged.resident.offsets = {};
  if (on_device) {
    stream.arena().reserve((((hits.*columns).size_bytes() + Arena::alignment) + ...));
  }
  (make_resident(stream, staged.resident.*columns, staged.copies), ...);
  return staged;
}

template <class T>
void append(Stream& stream, Column<T>& column, T const* values, std::size_t count) {
  column.resize(column.size() + count);
  stream.download(column.data() + column.size() - count, values, count);
}

/// Appends all but the leading zero of a batch's offsets, moved to go on from those in `column`.
template <class T>
void append_offsets(Stream& stream, Column<std::uint64_t>& column, Buffer<T> const& offsets) {
  Column<T> values;
  append(stream, values, offsets.data() + 1, offsets.size() - 1);
  std::uint64_t const before = column.back();
  for (T const value : values) {
    column.push_back(before + value);
  }
}

}  // namespace

Staged<TpcClusters> stage(Stream& stream, TpcClusters const& clusters) {
  return stage_columns(stream, clusters, &TpcClusters::sector, &TpcClusters::row, &TpcClusters::pad,
                       &TpcClusters::time);
}

Staged<SpacePoints> stage(Stream& stream, SpacePoints const& points) {
  return stage_columns(stream, points, &SpacePoints::x, &SpacePoints::y, &SpacePoints::z,
                       &SpacePoints::layer, &SpacePoints::sigma_u, &SpacePoints::sigma_v);
}

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks) {
  auto const append_all = [&](auto, auto, auto& to, auto const& from) {
    append(stream, to, from.data(), from.size());
  };
  for_each_track_column(append_all, tracks, table.columns);
  append(stream, tracks.hit_index, table.hit_index.data(), table.hit_index.size());
  append(stream, tracks.rejected_hits, table.rejected_hits.data(), table.rejected_hits.size());
  append_offsets(stream, tracks.hit_offsets, table.hit_offsets);
  append_offsets(stream, tracks.offsets, table.offsets);
  if (table.vertices.offsets.size() > 0) {
    for_each_vertex_column(
        [&](auto name, auto& to, auto const& from) { append_all(name, 1, to, from); },
        tracks.vertices, table.vertices);
    append_offsets(stream, tracks.vertices.offsets, table.vertices.offsets);
  }
  tracks.vertices.offsets.resize(tracks.offsets.size(), 0);
  tracks.status.resize(tracks.events(), event_status::done);
  tracks.cut_offsets.resize(tracks.offsets.size(), tracks.cut_times.size());
}

}  // namespace sagitta::SAGITTA_BACKEND
