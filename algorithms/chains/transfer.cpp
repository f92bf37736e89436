#include "sagitta/algorithms/detail/transfer.hpp"

#include "sagitta/core/detail/events.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

template <class Hits>
Staged<Hits> stage_columns(Stream& stream, Hits const& hits, auto... columns) {
  Staged<Hits> staged{hits, hits, {}};
  staged.resident.offsets = {};
  std::vector<Copy> copies;
  auto const make_resident = [&]<class T>(std::span<T const>& column) {
    if (column.empty()) {
      column = {};
    } else if (on_device) {
      void* const place =
          staged.copies.emplace_back(stream.buffer<std::byte>(column.size_bytes())).data();
      copies.push_back({place, column.data(), column.size_bytes()});
      column = {static_cast<T const*>(place), column.size()};
    }
  };
  if (on_device) {
    stream.arena().reserve((((hits.*columns).size_bytes() + Arena::alignment) + ...));
  }
  (make_resident(staged.resident.*columns), ...);
  stream.copy_in(copies);
  return staged;
}

/// Appends all but the leading zero of a batch's offsets, moved to go on from those in `column`.
template <class T>
void append_offsets(Column<std::uint64_t>& column, Column<T> const& offsets) {
  std::uint64_t const before = column.back();
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    column.push_back(before + offsets[i]);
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
  std::vector<Copy> copies;
  auto const append = [&]<class T>(Column<T>& to, Buffer<T> const& from) {
    to.resize(to.size() + from.size());
    copies.push_back({to.data() + to.size() - from.size(), from.data(), from.size() * sizeof(T)});
  };
  Column<int> offsets;
  Column<std::uint64_t> hit_offsets;
  Column<int> vertex_offsets;
  append(offsets, table.offsets);
  append(hit_offsets, table.hit_offsets);
  append(vertex_offsets, table.vertices.offsets);
  append(tracks.hit_index, table.hit_index);
  append(tracks.rejected_hits, table.rejected_hits);
  for_each_track_column([&](auto, auto, auto& to, auto const& from) { append(to, from); }, tracks,
                        table.columns);
  for_each_vertex_column([&](auto, auto& to, auto const& from) { append(to, from); },
                         tracks.vertices, table.vertices);
  stream.copy_out(copies);
  append_offsets(tracks.offsets, offsets);
  append_offsets(tracks.hit_offsets, hit_offsets);
  append_offsets(tracks.vertices.offsets, vertex_offsets);
  tracks.vertices.offsets.resize(tracks.offsets.size(), 0);
  tracks.status.resize(tracks.events(), event_status::done);
  tracks.cut_offsets.resize(tracks.offsets.size(), tracks.cut_times.size());
}

}  // namespace sagitta::SAGITTA_BACKEND
