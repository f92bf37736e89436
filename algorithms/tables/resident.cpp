#include "algorithms/tables/resident.hpp"

#include "algorithms/primitives/append.hpp"
#include "core/tables/events.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// Appends all but the leading zero of a batch's offsets, moved to go on from those in `column`.
void append_offsets(Column<std::uint64_t>& column, Column<int> const& offsets) {
  std::uint64_t const before = column.back();
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    column.push_back(before + offsets[i]);
  }
}

/// The copy that fills a column of the host's own.
Copy fetching(Column<int>& to, Buffer<int> const& from) {
  to.resize(from.size());
  return {to.data(), from.data(), from.size() * sizeof(int)};
}

template <class Table, class Owned>
void append_columns(Stream& stream, Table const& table, Owned& owned, bool continues,
                    double growth) {
  Column<int> offsets;
  std::vector<Copy> copies{fetching(offsets, table.offsets)};
  for_each_column(
      [&](ColumnInfo, auto& to, auto const& from) {
        copies.push_back(appending(stream, to, values_of(from), growth));
      },
      owned, table);
  stream.copy_out(copies);
  if (continues) {
    owned.offsets.back() += offsets.back();
  } else {
    append_offsets(owned.offsets, offsets);
  }
}

}  // namespace

template <class Hits>
Staged<Hits> stage_later(Stream& stream, Hits const& hits, std::vector<Copy>& copies) {
  Staged<Hits> staged{hits, {}, {}};
  bool const copies_columns = stream.is_remote() && !stream.has_resident_input();
  if (copies_columns) {
    std::size_t bytes = 0;
    for_each_column(
        [&](ColumnInfo, auto column) { bytes += column.size_bytes() + Arena::alignment; }, hits);
    stream.arena().reserve(bytes);
  }
  for_each_column(
      [&]<class T>(ColumnInfo, std::span<T const> column, ConstView<T>& view) {
        void const* place = column.data();
        if (copies_columns && !column.empty()) {
          stream.expect_column(column.data());
          void* const copy =
              staged.copies.emplace_back(stream.buffer<std::byte>(column.size_bytes())).data();
          copies.push_back({copy, column.data(), column.size_bytes()});
          place = copy;
        }
        view = ConstView<T>(static_cast<T const*>(place), column.size());
      },
      hits, staged.resident);
  return staged;
}

template <class Hits>
Staged<Hits> stage(Stream& stream, Hits const& hits) {
  std::vector<Copy> copies;
  Staged<Hits> staged = stage_later(stream, hits, copies);
  stream.copy_in(copies);
  return staged;
}

template Staged<TpcClusters> stage_later(Stream&, TpcClusters const&, std::vector<Copy>&);
template Staged<TpcClusters> stage(Stream&, TpcClusters const&);
template Staged<SpacePoints> stage(Stream&, SpacePoints const&);
template Staged<TpcDigits> stage(Stream&, TpcDigits const&);
template Staged<TpcPages> stage(Stream&, TpcPages const&);

std::optional<Columns<TpcClusters>> in_place(Stream const& stream, TpcClusters const& clusters) {
  Columns<TpcClusters> views;
  bool has_all = true;
  for_each_column(
      [&]<class T>(ColumnInfo, std::span<T const> column, ConstView<T>& view) {
        if (!column.empty()) {
          view = ConstView<T>(static_cast<T const*>(stream.readable(column.data())), column.size());
          has_all = has_all && view.data() != nullptr;
        }
      },
      clusters, views);
  return has_all ? std::optional(views) : std::nullopt;
}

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

void append_rows(Stream& stream, ClusterTable const& table, Clusters& clusters, bool continues,
                 double growth) {
  append_columns(stream, table, clusters, continues, growth);
}

void append_rows(Stream& stream, DigitTable const& table, Digits& digits, bool continues,
                 double growth) {
  append_columns(stream, table, digits, continues, growth);
}

void append_vertices(Stream& stream, TrackTable const& table, Tracks& tracks, std::size_t events,
                     double growth) {
  for_each_event_table(
      [&](auto, auto const& from, auto& to) {
        if (from.offsets.size() > 0) {
          append_columns(stream, from, to, false, growth);
        }
        to.offsets.resize(events + 1, to.z.size());
      },
      table, tracks);
}

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks, double growth) {
  std::size_t const before = tracks.size();
  std::size_t const after = before + table.columns.pt.size();
  Column<int> offsets;
  // The host has work to do on the offsets, so they come first, and all else meanwhile.
  std::vector<Copy> first{fetching(offsets, table.offsets)};
  std::vector<Copy> others;
  auto const append = [&](auto& to, auto const& from) {
    others.push_back(appending(stream, to, values_of(from), growth));
  };
  struct Ends {
    std::span<std::uint64_t> all;
    std::uint64_t start;
    bool are_copied;
  };
  std::vector<Ends> lists;
  auto const append_list = [&](Column<std::uint64_t>& ends, Column<std::uint32_t>& index,
                               HitLists const& from) {
    if (from.offsets.size() > 0) {
      first.push_back(appending(stream, ends, values_of(from.offsets).subspan(1), growth));
    }
    resize_with_room(ends, after + 1, growth);
    lists.push_back({std::span(ends).subspan(before + 1), ends[before], from.offsets.size() > 0});
    append(index, from.index);
  };
  append_list(tracks.hit_offsets, tracks.hit_index, table.hits);
  for (Source const& source : sources) {
    append_list(tracks.*source.offsets, tracks.*source.index, table.matched[source]);
  }
  append(tracks.rejected_hits, table.rejected_hits);
  for_each_track_column([&](auto, auto, auto& to, auto const& from) { append(to, from); }, tracks,
                        table.columns);
  for_each_column([&](ColumnInfo, auto& to, auto const& from) { append(to, from); },
                  tracks.track_hits, table.track_hits);

  stream.copy_out(first);
  stream.start_copy_out(others);
  for (Ends const& ends : lists) {
    // The batch's lists count from 0. Where it has none, all are empty.
    if (ends.are_copied) {
      std::ranges::for_each(ends.all, [start = ends.start](std::uint64_t& end) { end += start; });
    } else {
      std::ranges::fill(ends.all, ends.start);
    }
  }
  if (stream.is_remote()) {
    stream.wait();
  }

  append_offsets(tracks.offsets, offsets);
  append_vertices(stream, table, tracks, tracks.events(), growth);
  tracks.status.resize(tracks.events(), event_status::done);
  tracks.cut_offsets.resize(tracks.offsets.size(), tracks.cut_times.size());
}

}  // namespace sagitta::SAGITTA_BACKEND
