// A refit needs no more than a track's hits: it starts from the helix through three of them.
#include "algorithms/tpc/legs.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

struct GuessFromHits {
  static constexpr char const* label = "sagitta::tpc::guess_from_hits";
  ConstView<Leg> legs;
  ConstView<Segment> segments;
  ConstView<float> dx;
  ConstView<std::uint16_t> sectors;  ///< Of clusters; else absent.
  Model model;
  View<FittedTrack> tracks;

  struct Place {
    Direction<float> across;
    float z;
  };

  [[nodiscard]] SAGITTA_INLINE Place place_of(SegmentHit const& hit, float t0) const {
    // In continuous readout a hit has the drift coordinate of its own side.
    float const z = model.is_continuous ? model.planes[sectors[hit.at.point]].side *
                                              (hit.z + t0 * model.drift_per_bin)
                                        : hit.z;
    float const off = is_given(dx) ? dx[hit.at.point] : 0;
    return {model.place(hit.at.sector, model.rows[hit.at.row], off, hit.y).global(), z};
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    if (legs[i].pieces == 0) {
      return;
    }
    FittedTrack& track = tracks[i];
    Segment const& segment = segments[i];
    Array<Place, 3> const places{place_of(hit_at(segments, legs[i].first), track.t0),
                                 place_of(segment.hits[segment.count / 2], track.t0),
                                 place_of(hit_at(segments, legs[i].last), track.t0)};
    auto const chord = [&](int from, int to) {
      return Direction<float>{places[to].across.cos - places[from].across.cos,
                              places[to].across.sin - places[from].across.sin};
    };
    auto const length = [](Direction<float> v) { return sqrt(square(v.cos) + square(v.sin)); };
    Direction<float> const first = chord(0, 1);
    float const a = length(first);
    float const b = length(chord(1, 2));
    float const k = model.bend != 0
                        ? 2 * turn_between(first, chord(0, 2)).sin / (a * b * length(chord(0, 2)))
                        : 0;
    auto const arc_of = [k](float span) {
      float const sin = clamp(0.5F * k * span, -1.F, 1.F);
      return abs(sin) < 1e-3F ? span : 2 * atan2(sin, sqrt(1 - square(sin))) / k;
    };
    float const sin = clamp(0.5F * k * a, -1.F, 1.F);
    Direction<float> const heading =
        turned<float>({first.cos / a, first.sin / a}, {sqrt(1 - square(sin)), -sin});
    Direction<float> const local = turn_between(heading, places[0].across);
    float const arc = arc_of(a) + arc_of(b);
    float const qpt = model.bend != 0 ? k / model.bend : 0;
    TrackState<float> t{
        local.cos, {local.sin, places[0].z, 0, (places[2].z - places[0].z) / arc, qpt}, {}};
    // The fit widens these a hundredfold. They are those of hits that are off by a millimetre.
    constexpr float variance = 0.01F;
    t.var(par_y) = t.var(par_z) = variance;
    t.var(par_sin) = min(16 * variance / square(arc), 1e-3F);
    t.var(par_tgl) = min(2 * variance / square(arc), 1e-3F);
    t.var(par_qpt) = model.bend != 0 ? min(variance * square(8 / (square(arc) * model.bend)),
                                           1 + 0.01F * square(qpt))
                                     : 1e-2F;
    if (is_sound(t) && is_finite(t.x)) {
      track.first = {t, heading};
      track.radius = length(places[0].across);
    }
  }
};

}  // namespace

void guess_from_hits(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs,
                     Model const& model) {
  launch(stream, tracks.count(),
         GuessFromHits{legs.of_track, legs.segments.heads, legs.points.buffers.dx,
                       legs.clusters.sector, model, tracks});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
