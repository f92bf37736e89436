// From stored tracks to the legs that a refit goes through. Each is one segment, and a point is a
// row of the input.
#include "algorithms/tpc/legs.hpp"
#include "algorithms/tpc/locate.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

struct NumberRows {
  static constexpr char const* label = "sagitta::tpc::number_rows";
  EventOffsets events;
  View<std::uint32_t> source;
  SAGITTA_INLINE void operator()(int i) const {
    source[i] = i - events.offsets[events.event_of(i)];
  }
};

template <class Locate>
struct GatherLegs {
  static constexpr char const* label = "sagitta::tpc::gather_legs";
  Locate locate;
  ConstView<int> input_offsets;
  ConstView<std::uint64_t> offsets;
  ConstView<std::uint32_t> index;
  View<FittedTrack> tracks;
  View<SegmentHit> hits;
  View<float> dx;
  View<Segment> segments;
  View<Leg> legs;

  /// Whether a track's rows go one way and then well back, as a looper's do.
  [[nodiscard]] SAGITTA_INLINE bool turns_back(int i) const {
    constexpr int clear_rows = 8;
    Range rows{};
    int rise = 0;
    int fall = 0;
    for (std::uint64_t k = offsets[i]; k < offsets[i + 1]; ++k) {
      Located const hit = locate(input_offsets[tracks[i].event] + static_cast<int>(index[k]));
      if (!hit.valid) {
        break;
      }
      int const row = hit.line % locate.model.row_count;
      rows = k == offsets[i] ? Range{row, row} : Range{min(rows.begin, row), max(rows.end, row)};
      rise = max(rise, row - rows.begin);
      fall = max(fall, rows.end - row);
    }
    return min(rise, fall) >= clear_rows;
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    Model const& model = locate.model;
    FittedTrack& track = tracks[i];
    auto const size = static_cast<int>(offsets[i + 1] - offsets[i]);
    auto const own = span_of(hits, offsets[i], size);
    // Bare lists of hits have no flags.
    if (track.flags == 0 && model.has_sectors() && turns_back(i)) {
      track.flags |= track_flag::looper;
    }
    int direction = 0;
    int rows_gained = 0;
    int count = 0;
    for (; count < size; ++count) {
      int const point = input_offsets[track.event] + static_cast<int>(index[offsets[i] + count]);
      Located const hit = locate(point);
      int const row = hit.line % model.row_count;
      int const volume = hit.line / model.row_count;
      // Each rectangle counts its rows anew.
      bool const has_step =
          count > 0 && (model.has_sectors() || volume % model.sectors == own[count - 1].at.sector);
      int const step = has_step ? row - own[count - 1].at.row : 0;
      if (!hit.valid || ((track.flags & track_flag::looper) != 0 && step * direction < 0)) {
        count -= hit.valid ? 1 : 0;  // The hit at the turning point may be either leg's.
        break;
      }
      direction = direction != 0 ? direction : step;
      rows_gained += step;
      own[count] = {hit.y,
                    hit.z,
                    {.point = point,
                     .row = static_cast<std::uint16_t>(row),
                     .sector = static_cast<std::uint8_t>(volume % model.sectors)}};
      if (is_given(dx)) {
        dx[point] = hit.dx;
      }
      if (count == 0) {
        track.side = side_of(model.planes[volume].side, track.flags, model);
      }
    }
    track.starts_inwards = rows_gained < 0;
    for (int h = 0; h < count / 2 && !track.starts_inwards; ++h) {
      exchange(own[h], own[count - 1 - h]);
    }
    segments[i] = {{}, own.data(), count, track.event * model.sides};
    int const first = 2 * i + (track.starts_inwards ? 1 : 0);
    legs[i] = {first, other_end(first), count >= min_fit_hits ? 1 : 0};
  }
};

template <class Hits>
Legs gather_legs(Stream& stream, Staged<Hits> const& input, StoredTracks const& stored,
                 Buffer<FittedTrack>& tracks, Model const& model) {
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  Legs legs{.points = {.events = events.count(),
                       .count = size,
                       .source = stream.buffer<std::uint32_t>(size),
                       .rejected = events.take_rejected()},
            .segments = {stream.buffer<Segment>(tracks.size()), {}},
            .links = stream.filled<Link>(2 * tracks.size(), 0xFF),
            .of_track = stream.buffer<Leg>(tracks.size())};
  refer_to(legs, input);
  Points& points = legs.points;
  if constexpr (OfClusters<Hits>) {
    points.has_marks = is_given(input.resident.flags);
    // One segment may have both sides, which only exact points tell apart.
    legs.needs_exact_points = model.is_continuous || model.distortion.is_map();
  } else {
    points.buffers.dx = stream.buffer<float>(size);
  }
  launch(stream, size, NumberRows{{events.offsets(), events.count()}, points.source});
  auto const locate = locator_of(input.resident, model);
  launch(stream, tracks.count(),
         GatherLegs<std::decay_t<decltype(locate)>>{
             locate, events.offsets(), stored.hits.offsets, stored.hits.index, tracks,
             legs.segments.hits.emplace_back(stream.buffer<SegmentHit>(stored.hits.index.size())),
             points.buffers.dx, legs.segments.heads, legs.of_track});
  points.input_offsets = events.take_offsets();
  points.event_offsets = every_nth(stream, points.input_offsets, 1, points.events + 1);
  return legs;
}

}  // namespace

Legs legs_of(Stream& stream, Staged<TpcClusters> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, Model const& model) {
  return gather_legs(stream, input, stored, tracks, model);
}

Legs legs_of(Stream& stream, Staged<SpacePoints> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, Model const& model) {
  return gather_legs(stream, input, stored, tracks, model);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
