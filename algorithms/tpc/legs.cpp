// Final fits over first legs, and the exact points that they need where there are distortions.
#include "algorithms/tpc/legs.hpp"

#include "algorithms/tpc/locate.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

using Knowledge = FittedTrack::Knowledge;

/// Leaves each fit's shift with its points.
struct SpreadShifts {
  static constexpr char const* label = "sagitta::tpc::spread_shifts";
  ConstView<Fit> fits;
  ConstView<Segment> segments;
  ConstView<Link> links;
  View<ExactPoint> exact;

  SAGITTA_INLINE void operator()(Crew const& crew, int i) const {
    Fit const& fit = fits[i];
    for (int piece = 0, entry = fit.entry; piece < fit.pieces;
         ++piece, entry = links[other_end(entry)].end) {
      Segment const& segment = segments[segment_of(entry)];
      crew.share({0, segment.count}, [&](int h) { exact[segment.hits[h].at.point].z = fit.shift; });
    }
  }
};

/// In the points' order, in which the map is read from one end to the other.
struct CorrectPoints {
  static constexpr char const* label = "sagitta::tpc::correct_points";
  LocateCluster locate;
  EventOffsets events;  ///< Of the points.
  ConstView<int> input_offsets;
  ConstView<std::uint32_t> source;
  View<ExactPoint> exact;

  SAGITTA_INLINE void operator()(Range todo) const {
    Corrector corrector(locate);
    int event = events.event_of(todo.begin);
    for (int point = todo.begin; point < todo.end; ++point) {
      while (events.offsets[event + 1] <= point) {
        ++event;
      }
      int const row = input_offsets[event] + static_cast<int>(source[point]);
      if (is_given(locate.corrected)) {
        exact[point] = locate.corrected[row];
        continue;
      }
      float const shift = locate.model.is_continuous ? exact[point].z : 0;
      if (is_finite(shift) && locate.is_valid(row)) {
        corrector.add(row, shift, exact[point]);
      }
    }
    corrector.finish();
  }
};

Buffer<ExactPoint> correct_points(Stream& stream, Buffer<Fit> const& fits, Legs const& legs,
                                  Model const& model) {
  Points const& points = legs.points;
  // A point that no fit takes keeps a NaN as its shift.
  auto exact = model.is_continuous ? stream.filled<ExactPoint>(points.count, 0xFF)
                                   : stream.buffer<ExactPoint>(points.count);
  LocateCluster locate = locator_of(legs.clusters, model);
  locate.corrected = points.corrected;
  if (model.is_continuous) {
    launch(stream, fits.count(), SpreadShifts{fits, legs.segments.heads, legs.links, exact});
  }
  launch(stream, points.count,
         CorrectPoints{locate,
                       {points.event_offsets, points.events},
                       points.input_offsets,
                       points.source,
                       exact});
  return exact;
}

struct StartLegs {
  static constexpr char const* label = "sagitta::tpc::start_legs";
  ConstView<FittedTrack> tracks;
  ConstView<Leg> legs;
  ConstView<Segment> segments;
  bool with_flight;
  Model model;
  matching::Model around;
  View<Fit> fits;

  SAGITTA_FUNCTION void operator()(int i) const {
    FittedTrack const& track = tracks[i];
    Leg const& leg = legs[i];
    Fit& fit = fits[i];
    fit = {.at = {},
           .entry = with_flight ? leg.first : leg.last,
           .pieces = leg.pieces,
           .flight = track.starts_inwards ? -1.F : 1.F,
           .shift = track.t0 * model.drift_per_bin};
    if (leg.pieces == 0) {
      return;
    }
    // A fit's state heads outwards, in the frame of its first hit.
    SegmentHit const& hit = hit_at(segments, fit.entry);
    Traveller traveller{track.first, track.radius};
    if (track.starts_inwards) {
      reverse(traveller.track);
    }
    auto& t = traveller.track.state;
    RowPlace const place = model.place(hit.at.sector, model.rows[hit.at.row], 0, hit.y);
    float const radius = sqrt(square(place.x) + square(place.y));
    // Among rectangles a radius tells nothing, and the fit goes to its first hit by itself.
    if (model.has_sectors() && (track.knowledge == Knowledge::stations ||
                                abs(radius - track.radius) > 2 * model.rows[hit.at.row].height)) {
      around.navigator.travel(traveller, radius);
    }
    if (track.knowledge == Knowledge::stations) {
      around.loosen(t, track.side, square(track.t0_error));
    }
    rotate<float>(t, turn_between(traveller.track.frame, place.frame), model.bend, max_sin, true);
    if (track.knowledge != Knowledge::guess) {
      inflate(t, 1 / guess_inflation);
    }
    fit.at = {t, place.frame};
  }
};

struct EndLegs {
  static constexpr char const* label = "sagitta::tpc::end_legs";
  ConstView<Fit> fits;
  Model model;
  View<FittedTrack> tracks;

  SAGITTA_FUNCTION void operator()(int i) const {
    if (fits[i].pieces > 0) {
      take_fit(fits[i], model, tracks[i]);
    }
  }
};

}  // namespace

Buffer<ExactPoint> run_final_fits(Stream& stream, Buffer<Fit>& fits, Legs const& legs,
                                  bool is_rough, Model const& model, Smoothing const* smoothing) {
  auto exact =
      legs.needs_exact_points ? correct_points(stream, fits, legs, model) : Buffer<ExactPoint>{};
  run_fits(stream, fits, legs.segments, legs.points, model,
           {legs.links, exact, is_rough, smoothing});
  return exact;
}

void filter_legs(Stream& stream, Buffer<FittedTrack>& tracks, Legs const& legs, matching::Way way,
                 bool is_rough, Model const& model, matching::Model const& around,
                 Smoothing const* smoothing) {
  auto fits = stream.buffer<Fit>(tracks.size());
  launch(stream, tracks.count(),
         StartLegs{tracks, legs.of_track, legs.segments.heads, way == matching::Way::outwards,
                   model, around, fits});
  run_final_fits(stream, fits, legs, is_rough, model, smoothing);
  launch(stream, tracks.count(), EndLegs{fits, model, tracks});
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
