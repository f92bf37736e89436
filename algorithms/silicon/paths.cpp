// From accepted candidates, or from stored tracks, to the lists of hits that the final fit takes.
#include "algorithms/silicon/tracks.hpp"
#include "algorithms/tables/batch_events.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

struct ListCandidates {
  static constexpr char const* label = "sagitta::pixel::list_candidates";
  ConstView<Candidate> candidates;
  HitsView hits;
  View<FittedTrack> tracks;
  View<HitPath> paths;

  SAGITTA_INLINE void operator()(int i) const {
    Candidate const& candidate = candidates[i];
    int* const list = candidate.hits;
    // The hits of overlapping modules go to their places along the chord of the track.
    int const last = list[candidate.layers - 1];
    float const dr = hits.r[last] - hits.r[list[0]];
    float const dz = hits.z[last] - hits.z[list[0]];
    for (int k = candidate.layers; k < candidate.count; ++k) {
      int const hit = list[k];
      auto const is_beyond = [&](int other) {
        return (hits.r[other] - hits.r[hit]) * dr + (hits.z[other] - hits.z[hit]) * dz > 0;
      };
      int place = k;
      for (; place > 0 && is_beyond(list[place - 1]); --place) {
        list[place] = list[place - 1];
      }
      list[place] = hit;
    }
    paths[i] = {list, candidate.count};
    FittedTrack track;
    track.first.frame = {.cos = 1, .sin = 0};
    track.hits = candidate.count;
    track.event = hits.event_of(last);
    tracks[i] = track;
  }
};

struct NumberRows {
  static constexpr char const* label = "sagitta::pixel::number_rows";
  HitsView hits;
  ConstView<int> event_offsets;
  View<int> hit_of_row;

  SAGITTA_INLINE void operator()(int hit) const {
    hit_of_row[event_offsets[hits.event_of(hit)] + static_cast<int>(hits.sources[hit])] = hit;
  }
};

struct ListStored {
  static constexpr char const* label = "sagitta::pixel::list_stored";
  ConstView<FittedTrack> tracks;
  ConstView<std::uint64_t> offsets;
  ConstView<std::uint32_t> rows;
  ConstView<int> event_offsets;
  ConstView<int> hit_of_row;  ///< −1 if it is invalid.
  View<int> lists;
  View<HitPath> paths;

  SAGITTA_INLINE void operator()(int i) const {
    auto const list = span_of(lists, offsets[i], static_cast<int>(offsets[i + 1] - offsets[i]));
    int count = 0;
    for (std::uint64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
      list[count] = hit_of_row[event_offsets[tracks[i].event] + static_cast<int>(rows[k])];
      count += list[count] >= 0 ? 1 : 0;
    }
    paths[i] = {list.data(), count};
  }
};

}  // namespace

Paths collect_paths(Stream& stream, std::vector<Candidates> const& found, Hits const& hits) {
  std::size_t count = 0;
  for (Candidates const& of_pass : found) {
    count += of_pass.heads.size();
  }
  Paths all{stream.buffer<FittedTrack>(count), stream.buffer<HitPath>(count)};
  int first = 0;
  for (Candidates const& of_pass : found) {
    launch(stream, of_pass.heads.count(),
           ListCandidates{of_pass.heads, hits.view, all.tracks.from(first), all.paths.from(first)});
    first += of_pass.heads.count();
  }
  return all;
}

Paths collect_paths(Stream& stream, StoredTracks const& stored, Hits const& hits,
                    std::span<std::uint64_t const> event_offsets) {
  BatchEvents const events(stream, event_offsets);
  auto const hit_of_row = stream.filled<int>(events.hits(), 0xFF);
  launch(stream, hits.count, NumberRows{hits.view, events.offsets(), hit_of_row});
  Paths all{stream.upload<FittedTrack>(stored.tracks), stream.buffer<HitPath>(stored.tracks.size()),
            stream.buffer<int>(stored.hits.index.size())};
  launch(stream, all.tracks.count(),
         ListStored{all.tracks, stored.hits.offsets, stored.hits.index, events.offsets(),
                    hit_of_row, all.hits, all.paths});
  return all;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
