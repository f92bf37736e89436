// From accepted candidates, or from stored tracks, to the lists of hits that the final fit takes.
#include "algorithms/tables/batch_events.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

struct ListCandidates {
  static constexpr char const* label = "sagitta::pixel::list_candidates";
  Candidate const* candidates;
  HitsView hits;
  FittedTrack* tracks;
  HitPath* paths;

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
    FittedTrack& track = tracks[i];
    track = {};
    track.first.frame = {1, 0};
    track.hits = candidate.count;
    track.event = hits.detail[last].event;
  }
};

struct NumberRows {
  static constexpr char const* label = "sagitta::pixel::number_rows";
  HitDetail const* detail;
  int const* event_offsets;
  int* hit_of_row;

  SAGITTA_INLINE void operator()(int hit) const {
    hit_of_row[event_offsets[detail[hit].event] + static_cast<int>(detail[hit].source)] = hit;
  }
};

struct ListStored {
  static constexpr char const* label = "sagitta::pixel::list_stored";
  FittedTrack const* tracks;
  std::uint64_t const* offsets;
  std::uint32_t const* rows;
  int const* event_offsets;
  int const* hit_of_row;  ///< −1 if it is invalid.
  int* lists;
  HitPath* paths;

  SAGITTA_INLINE void operator()(int i) const {
    int* const list = lists + offsets[i];
    int count = 0;
    for (std::uint64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
      list[count] = hit_of_row[event_offsets[tracks[i].event] + static_cast<int>(rows[k])];
      count += list[count] >= 0 ? 1 : 0;
    }
    paths[i] = {list, count};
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
           ListCandidates{of_pass.heads.data(), hits.view, all.tracks.data() + first,
                          all.paths.data() + first});
    first += of_pass.heads.count();
  }
  return all;
}

Paths collect_paths(Stream& stream, StoredTracks const& stored, Hits const& hits,
                    std::span<std::uint64_t const> event_offsets) {
  BatchEvents const events(stream, event_offsets);
  auto const hit_of_row = stream.filled<int>(events.hits(), 0xFF);
  launch(stream, hits.count,
         NumberRows{hits.view.detail, events.view().offsets, hit_of_row.data()});
  Paths all{stream.upload<FittedTrack>(stored.tracks), stream.buffer<HitPath>(stored.tracks.size()),
            stream.buffer<int>(stored.hits.index.size())};
  launch(stream, all.tracks.count(),
         ListStored{all.tracks.data(), stored.hits.offsets.data(), stored.hits.index.data(),
                    events.view().offsets, hit_of_row.data(), all.hits.data(), all.paths.data()});
  return all;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
