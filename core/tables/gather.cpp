#include "core/tables/gather.hpp"

#include "core/tables/events.hpp"

namespace sagitta {

void gather_tracks(Workers& workers, Tracks const& from, std::span<std::size_t const> tracks,
                   Tracks& to) {
  constexpr std::size_t stretch_tracks = 1024;
  std::size_t const before = to.size();
  for_each_track_column(
      [&](auto, std::size_t width, auto& target) {
        resize_with_room(target, width * (before + tracks.size()));
      },
      to);
  for_each_hit_list(
      [&](auto, auto source, auto target) {
        resize_with_room(target.offsets, before + tracks.size() + 1);
        std::uint64_t end = target.offsets[before];
        for (std::size_t i = 0; i < tracks.size(); ++i) {
          if (!source.index.empty()) {
            end += source.offsets[tracks[i] + 1] - source.offsets[tracks[i]];
          }
          target.offsets[before + i + 1] = end;
        }
        resize_with_room(target.index, target.offsets.back());
      },
      from, to);
  bool const has_residuals = !from.track_hits.in_fit.empty();
  if (has_residuals) {
    for_each_column(
        [&](ColumnInfo info, auto& target) {
          resize_with_room(target, info.width * to.hit_offsets.back());
        },
        to.track_hits);
  }

  workers.for_stretches(tracks.size(), stretch_tracks, [&](std::size_t begin, std::size_t end) {
    for_each_track_column(
        [&](auto, std::size_t width, auto const& source, auto& target) {
          for (std::size_t i = begin; i < end; ++i) {
            // A call to copy one value would take longer than the copy.
            if (width == 1) {
              target[before + i] = source[tracks[i]];
            } else {
              std::copy_n(&source[width * tracks[i]], width, &target[width * (before + i)]);
            }
          }
        },
        from, to);
    for_each_hit_list(
        [&](auto, auto source, auto target) {
          for (std::size_t i = begin; i < end && !source.index.empty(); ++i) {
            std::copy(source.index.data() + source.offsets[tracks[i]],
                      source.index.data() + source.offsets[tracks[i] + 1],
                      target.index.data() + target.offsets[before + i]);
          }
        },
        from, to);
    for (std::size_t i = begin; i < end && has_residuals; ++i) {
      for_each_column(
          [&](ColumnInfo info, auto const& source, auto& target) {
            std::copy(source.data() + info.width * from.hit_offsets[tracks[i]],
                      source.data() + info.width * from.hit_offsets[tracks[i] + 1],
                      target.data() + info.width * to.hit_offsets[before + i]);
          },
          from.track_hits, to.track_hits);
    }
  });
}

void drop_tracks(Tracks& tracks, std::size_t kept) {
  for_each_track_column([&](auto, std::size_t width, auto& column) { column.resize(width * kept); },
                        tracks);
  for_each_hit_list(
      [&](auto, auto list) {
        list.offsets.resize(kept + 1);
        list.index.resize(list.offsets.back());
      },
      tracks);
  for_each_column(
      [&](ColumnInfo info, auto& column) {
        column.resize(std::min<std::size_t>(column.size(), info.width * tracks.hit_index.size()));
      },
      tracks.track_hits);
}

}  // namespace sagitta
