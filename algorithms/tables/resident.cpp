#include "algorithms/tables/resident.hpp"

#include <map>

#include "algorithms/primitives/append.hpp"
#include "core/tables/events.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// Appends all but the leading zero of a batch's offsets, moved to go on from those in `column`.
template <class T>
void append_offsets(Column<std::uint64_t>& column, Column<T> const& offsets) {
  std::uint64_t const before = column.back();
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    column.push_back(before + offsets[i]);
  }
}

/// Makes room at the end of a column, and returns the copy that fills it.
template <class T>
Copy appending(Column<T>& to, Buffer<T> const& from) {
  to.resize(to.size() + from.size());
  return {to.data() + to.size() - from.size(), from.data(), from.size() * sizeof(T)};
}

template <class Table, class Owned>
void append_columns(Stream& stream, Table const& table, Owned& owned, bool continues) {
  Column<int> offsets;
  std::vector<Copy> copies{appending(offsets, table.offsets)};
  for_each_column(
      [&](ColumnInfo, auto& to, auto const& from) { copies.push_back(appending(to, from)); }, owned,
      table);
  stream.copy_out(copies);
  if (continues) {
    owned.offsets.back() += offsets.back();
  } else {
    append_offsets(owned.offsets, offsets);
  }
}

}  // namespace

template <class Hits>
Staged<Hits> stage(Stream& stream, Hits const& hits) {
  Staged<Hits> staged{hits, {}, {}};
  bool const copies_columns = on_device && !stream.has_resident_input();
  if (copies_columns) {
    std::size_t bytes = 0;
    for_each_column(
        [&](ColumnInfo, auto column) { bytes += column.size_bytes() + Arena::alignment; }, hits);
    stream.arena().reserve(bytes);
  }
  std::vector<Copy> copies;
  for_each_column(
      [&]<class T>(ColumnInfo, std::span<T const> column, ConstView<T>& view) {
        void const* place = column.data();
        if (copies_columns && !column.empty()) {
          void* const copy =
              staged.copies.emplace_back(stream.buffer<std::byte>(column.size_bytes())).data();
          copies.push_back({copy, column.data(), column.size_bytes()});
          place = copy;
        }
        view = ConstView<T>(static_cast<T const*>(place), column.size());
      },
      hits, staged.resident);
  stream.copy_in(copies);
  return staged;
}

template Staged<TpcClusters> stage(Stream&, TpcClusters const&);
template Staged<SpacePoints> stage(Stream&, SpacePoints const&);
template Staged<TpcDigits> stage(Stream&, TpcDigits const&);
template Staged<TpcPages> stage(Stream&, TpcPages const&);

Staged<TpcClusters> join(Stream& stream,
                         std::vector<std::shared_ptr<ClusterTable const>> const& parts,
                         std::vector<std::uint64_t>& offsets) {
  std::vector<int> own(parts.front()->offsets.size());
  stream.download(own.data(), parts.front()->offsets.data(), own.size());
  offsets.assign(own.begin(), own.end());
  for (auto const& part : std::span(parts).subspan(1)) {
    offsets.back() += part->sector.size();
  }
  Staged<TpcClusters> all{{.offsets = offsets}, {}, {}};
  std::vector<Copy> copies;
  auto const join_column = [&]<class T>(ConstView<T>& column,
                                        Buffer<T> ClusterColumns<Buffer>::*member) {
    std::byte* to =
        all.copies.emplace_back(stream.buffer<std::byte>(countable(offsets.back()) * sizeof(T)))
            .data();
    column = ConstView<T>(reinterpret_cast<T const*>(to), offsets.back());
    for (auto const& part : parts) {
      Buffer<T> const& from = (*part).*member;
      to += copies.emplace_back(Copy{to, from.data(), from.size() * sizeof(T)}).bytes;
    }
  };
  join_column(all.resident.sector, &ClusterTable::sector);
  join_column(all.resident.row, &ClusterTable::row);
  join_column(all.resident.pad, &ClusterTable::pad);
  join_column(all.resident.time, &ClusterTable::time);
  join_column(all.resident.q_max, &ClusterTable::q_max);
  join_column(all.resident.q_tot, &ClusterTable::q_tot);
  join_column(all.resident.flags, &ClusterTable::flags);
  stream.copy_within(copies);
  return all;
}

void append_rows(Stream& stream, ClusterTable const& table, Clusters& clusters, bool continues) {
  append_columns(stream, table, clusters, continues);
}

void append_rows(Stream& stream, DigitTable const& table, Digits& digits, bool continues) {
  append_columns(stream, table, digits, continues);
}

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks) {
  std::vector<Copy> copies;
  auto const append = [&](auto& to, auto const& from) { copies.push_back(appending(to, from)); };
  Column<int> offsets;
  std::map<std::string_view, Column<std::uint64_t>> list_offsets;
  Column<int> vertex_offsets;
  append(offsets, table.offsets);

  append(vertex_offsets, table.vertices.offsets);
  append(list_offsets["hit"], table.hits.offsets);
  append(tracks.hit_index, table.hits.index);
  for (Source const& source : sources) {
    append(list_offsets[source.key], table.matched[source].offsets);
    append(tracks.*source.index, table.matched[source].index);
  }
  append(tracks.rejected_hits, table.rejected_hits);
  for_each_track_column([&](auto, auto, auto& to, auto const& from) { append(to, from); }, tracks,
                        table.columns);
  for_each_vertex_column([&](auto, auto& to, auto const& from) { append(to, from); },
                         tracks.vertices, table.vertices);
  stream.copy_out(copies);
  append_offsets(tracks.offsets, offsets);
  for_each_hit_list(
      [&](char const* name, auto list) {
        append_offsets(list.offsets, list_offsets[name]);
        list.offsets.resize(tracks.pt.size() + 1, list.index.size());
      },
      tracks);
  append_offsets(tracks.vertices.offsets, vertex_offsets);
  tracks.vertices.offsets.resize(tracks.offsets.size(), 0);
  tracks.status.resize(tracks.events(), event_status::done);
  tracks.cut_offsets.resize(tracks.offsets.size(), tracks.cut_times.size());
}

}  // namespace sagitta::SAGITTA_BACKEND
