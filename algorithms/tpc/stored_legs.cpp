// From stored tracks to the legs that a refit goes through. Each is one segment, and a point is a
// row of the input.
#include "algorithms/tpc/locate.hpp"
#include "algorithms/tpc/legs.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct NumberRows {
  static constexpr char const* label = "sagitta::tpc::number_rows";
  EventsView events;
  std::uint32_t* source;
  SAGITTA_INLINE void operator()(int i) const {
    source[i] = i - events.offsets[events.event_of(i)];
  }
};

template <class Locate>
struct GatherLegs {
  static constexpr char const* label = "sagitta::tpc::gather_legs";
  Locate locate;
  int const* input_offsets;
  std::uint64_t const* offsets;
  std::uint32_t const* index;
  FittedTrack* tracks;
  SegmentHit* hits;
  float* dx;
  Segment* segments;
  Leg* legs;

  SAGITTA_FUNCTION void operator()(int i) const {
    TpcModel const& model = locate.model;
    FittedTrack& track = tracks[i];
    SegmentHit* const own = hits + offsets[i];
    auto const size = static_cast<int>(offsets[i + 1] - offsets[i]);
    int direction = 0;
    int count = 0;
    for (; count < size; ++count) {
      int const point = input_offsets[track.event] + static_cast<int>(index[offsets[i] + count]);
      Located const hit = locate(point);
      int const row = hit.line % model.row_count;
      int const step = count > 0 ? row - own[count - 1].at.row : 0;
      if (!hit.valid || ((track.flags & track_flag::looper) != 0 && step * direction < 0)) {
        count -= hit.valid ? 1 : 0;  // The hit at the turning point may be either leg's.
        break;
      }
      direction = direction != 0 ? direction : step;
      int const volume = hit.line / model.row_count;
      own[count] = {hit.y,
                    hit.z,
                    {point, static_cast<std::uint16_t>(row),
                     static_cast<std::uint8_t>(volume % model.sectors), 0, 0, 0}};
      if (dx != nullptr) {
        dx[point] = hit.dx;
      }
      if (count == 0) {
        track.side = side_of(volume >= model.sectors, track.flags, model);
      }
    }
    track.starts_inwards = count > 0 && own[count - 1].at.row < own[0].at.row;
    for (int h = 0; h < count / 2 && !track.starts_inwards; ++h) {
      SegmentHit const kept = own[h];
      own[h] = own[count - 1 - h];
      own[count - 1 - h] = kept;
    }
    segments[i] = {{}, own, count, track.event * model.sides};
    int const first = 2 * i + (track.starts_inwards ? 1 : 0);
    legs[i] = {first, other_end(first), count >= 3 ? 1 : 0};
  }
};

template <class Hits>
Legs gather_legs(Stream& stream, Staged<Hits> const& input, StoredTracks const& stored,
                 Buffer<FittedTrack>& tracks, TpcModel const& model) {
  BatchEvents events(stream, input.host.offsets);
  int const size = events.hits();
  Legs legs{{events.count(),
             size,
             0,
             {},
             PointBuffers(stream, 0, false),
             stream.buffer<std::uint32_t>(size),
             {},
             events.take_rejected()},
            {stream.buffer<Segment>(tracks.size()), {}},
            stream.filled<Link>(2 * tracks.size(), 0xFF),
            stream.buffer<Leg>(tracks.size())};
  refer_to(legs, input);
  Points& points = legs.points;
  if constexpr (OfClusters<Hits>) {
    points.has_marks = !input.resident.flags.empty();
    // One segment may have both sides, which only exact points tell apart.
    legs.needs_exact_points = model.continuous() || model.distortion.nodes != nullptr;
  } else {
    points.buffers.dx = stream.buffer<float>(size);
  }
  launch(stream, size, NumberRows{events.view(), points.source.data()});
  auto const locate = locator_of(input.resident, model);
  launch(stream, tracks.count(),
         GatherLegs<std::decay_t<decltype(locate)>>{
             locate, events.view().offsets, stored.hits.offsets.data(), stored.hits.index.data(),
             tracks.data(),
             legs.segments.hits.emplace_back(stream.buffer<SegmentHit>(stored.hits.index.size()))
                 .data(),
             points.buffers.dx.data(), legs.segments.heads.data(), legs.of_track.data()});
  points.input_offsets = events.take_offsets();
  points.event_offsets = every_nth(stream, points.input_offsets, 1, points.events + 1);
  return legs;
}

}  // namespace

Legs legs_of(Stream& stream, Staged<TpcClusters> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, TpcModel const& model) {
  return gather_legs(stream, input, stored, tracks, model);
}

Legs legs_of(Stream& stream, Staged<SpacePoints> const& input, StoredTracks const& stored,
             Buffer<FittedTrack>& tracks, TpcModel const& model) {
  return gather_legs(stream, input, stored, tracks, model);
}

}  // namespace sagitta::SAGITTA_BACKEND
