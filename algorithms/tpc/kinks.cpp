// Kinks, as where a pion decays into a muon. A filter from either end of a leg comes to each hit.
// At a kink they agree on the place, and not on direction and curvature: the test for breakpoints
// of P. Astier et al., Nucl. Instrum. Meth. A 450 (2000) 138.
#include "algorithms/tpc/legs.hpp"
#include "algorithms/tpc/residuals.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Beyond this χ² the two parts do not meet: there is a step, as at the edge of a sector that is
/// off.
constexpr float step_chi2 = 16;
/// A kink's place is unsure by so many hits. The shorter part needs them beyond a track's fewest.
constexpr int unsure_hits = 4;

struct MayHaveKink {
  ConstView<Fit> fits;
  ConstView<Chain> chains;

  SAGITTA_INLINE bool operator()(int i) const {
    return fits[i].has_swerved && !fits[i].failed && (chains[i].flags & track_flag::cosmic) == 0;
  }
};

struct StartSearch {
  static constexpr char const* label = "sagitta::tpc::start_kink_search";
  ConstView<int> suspects;
  ConstView<Fit> fits;
  ConstView<Leg> legs;
  ConstView<Segment> segments;
  ConstView<Link> links;
  View<Fit> probes;
  View<std::uint64_t> counts;
  View<Kink> kinks;
  View<float> rivals;  ///< The χ² with runs of displaced hits and no kink.

  SAGITTA_INLINE void operator()(int s) const {
    Fit const& fit = fits[suspects[s]];
    Leg const& leg = legs[suspects[s]];
    probes[s] = {.at = fit.at,
                 .entry = leg.first,
                 .pieces = leg.pieces,
                 .flight = fit.flight,
                 .shift = fit.shift};
    counts[s] = 0;
    int in_runs = 0;
    for (int piece = 0, entry = leg.first; piece < leg.pieces;
         ++piece, entry = links[other_end(entry)].end) {
      Segment const& segment = segments[segment_of(entry)];
      counts[s] += segment.count;
      for (int h = 0; h < segment.count; ++h) {
        in_runs += segment.hits[h].at.run != 0 ? 1 : 0;
      }
    }
    // The hits of a run have errors so wide that they add nothing to a χ².
    rivals[s] = fit.chi2 + to_float(2 * in_runs) +
                Kink::lost_chi2 * to_float(static_cast<int>(counts[s]) - fit.hits_used);
    kinks[s] = {};
  }
};

struct TurnBack {
  static constexpr char const* label = "sagitta::tpc::turn_back";
  ConstView<int> suspects;
  ConstView<Leg> legs;
  ConstView<Fit> probes;
  View<Fit> back;

  SAGITTA_INLINE void operator()(int s) const {
    back[s] = probes[s];
    back[s].entry = legs[suspects[s]].last;
  }
};

/// A kink must leave a good fit, and a better one than runs of displaced hits do.
struct HasKink {
  ConstView<Kink> kinks;
  ConstView<std::uint64_t> first_rows;
  ConstView<float> rivals;
  Model model;

  SAGITTA_INLINE bool operator()(int s) const {
    Kink const& kink = kinks[s];
    float const freedom = 2 * static_cast<float>(first_rows[s + 1] - first_rows[s] - 4);
    return kink.chi2.course > model.cuts.kink_chi2 && kink.chi2.place < step_chi2 &&
           kink.misfit < min(freedom + 3 * sqrt(2 * freedom), rivals[s]);
  }
};

/// The mother keeps the chain's number. The daughter gets a new one, and so does her first segment.
struct Part {
  static constexpr char const* label = "sagitta::tpc::part_at_kinks";
  ConstView<int> chosen;  ///< Among the suspects.
  ConstView<int> suspects;
  ConstView<Kink> kinks;
  ConstView<Fit> probes;
  ConstView<std::uint64_t> first_rows;
  ConstView<TrackState<float>> predictions;
  Model model;
  View<Segment> segments;
  View<Link> links;
  View<Chain> chains;
  View<Leg> legs;
  View<Fit> fits;
  View<int> changed;

  /// Gives the hits after the first `kept` to another segment. Returns the end at which that
  /// starts.
  [[nodiscard]] SAGITTA_INLINE int cut(int entry, int kept, int other) const {
    Segment& before = segments[segment_of(entry)];
    Segment& after = segments[other] = before;
    after.count = before.count - kept;
    before.count = kept;
    (is_outer(entry) ? after.hits : before.hits) += is_outer(entry) ? kept : after.count;
    int const start = 2 * other + (is_outer(entry) ? 1 : 0);
    Link const onwards = links[other_end(start)] = links[other_end(entry)];
    if (onwards.end != no_end) {
      links[onwards.end].end = other_end(start);
    }
    links[start] = links[other_end(entry)] = {no_end};
    return start;
  }

  /// In continuous readout both keep the time that a crossing of the electrode gave.
  SAGITTA_INLINE void check_crossing(Chain& chain) const {
    int last = other_end(chain.entry);
    for (int piece = 1; piece < chain.pieces; ++piece) {
      last = other_end(links[last].end);
    }
    float const sides = (hit_at(segments, chain.entry).z - model.cathode()) *
                        (hit_at(segments, last).z - model.cathode());
    chain.flags &= model.is_continuous || sides < 0 ? ~0 : ~track_flag::crosses_electrode;
  }

  SAGITTA_FUNCTION void operator()(int c) const {
    int const s = chosen[c];
    int const mother = changed[2 * c] = suspects[s];
    int const daughter = changed[2 * c + 1] = size_of(chains) - size_of(chosen) + c;
    Leg const leg = legs[mother];
    auto hits = static_cast<int>(kinks[s].row - first_rows[s]);
    int entry = leg.first;
    int passed = 0;
    int kept = hits;
    for (; kept >= segments[segment_of(entry)].count; ++passed) {
      kept -= segments[segment_of(entry)].count;
      entry = links[other_end(entry)].end;
    }
    SegmentHit const& hit = (&hit_at(segments, entry))[is_outer(entry) ? kept : -kept];
    FramedState const at_kink{predictions[kinks[s].row],
                              model.place(hit.at.sector, model.rows[hit.at.row], 0, hit.y).frame};
    hits += kept == 0 ? 1 : 0;
    int const start = cut(entry, max(kept, 1), size_of(segments) - size_of(chosen) + c);

    Chain& before = chains[mother];
    Chain& after = chains[daughter] = before;
    after.entry = start;
    after.pieces -= passed;
    after.hits -= hits;
    before.pieces = passed + 1;
    before.hits = hits;
    before.flags &= ~track_flag::looper;
    check_crossing(before);
    check_crossing(after);
    Chain& shorter = before.hits < after.hits ? before : after;
    shorter.hits = shorter.hits < model.cuts.min_hits + unsure_hits ? 0 : shorter.hits;

    legs[mother] = {leg.first, other_end(entry), passed + 1};
    legs[daughter] = {start, passed + 1 == leg.pieces ? other_end(start) : leg.last,
                      leg.pieces - passed};
    for (int const i : Array<int, 2>{mother, daughter}.values) {
      fits[i] = probes[s];
      fits[i].entry = legs[i].last;
      fits[i].pieces = legs[i].pieces;
    }
    fits[mother].at = at_kink;
  }
};

template <class T>
void lengthen(Stream& stream, Buffer<T>& buffer, int more) {
  auto longer = stream.buffer<T>(buffer.size() + more);
  stream.copy_within(std::array{Copy{longer.data(), buffer.data(), buffer.size() * sizeof(T)}});
  buffer = std::move(longer);
}

}  // namespace

void part_at_kinks(Stream& stream, Buffer<Chain>& chains, Buffer<Fit>& fits, Legs& legs,
                   Buffer<ExactPoint> const& exact, Model const& model) {
  Selection const suspects = compact(stream, fits.count(), MayHaveKink{fits, chains});
  if (suspects.count == 0) {
    return;
  }
  auto probes = stream.buffer<Fit>(suspects.count);
  auto first_rows = stream.buffer<std::uint64_t>(suspects.count + 1);
  auto const rivals = stream.buffer<float>(suspects.count);
  auto const kinks = stream.buffer<Kink>(suspects.count);
  launch(stream, suspects.count,
         StartSearch{suspects.indices, fits, legs.of_track, legs.segments.heads, legs.links, probes,
                     first_rows, kinks, rivals});
  auto const predictions =
      stream.filled<TrackState<float>>(counts_to_offsets(stream, first_rows), 0xFF);
  auto const ends = stream.buffer<std::uint64_t>(suspects.count);
  auto const chi2_before = stream.buffer<float>(predictions.size());
  Smoothing smoothing{first_rows, ends, predictions, {}, false, kinks, chi2_before};
  run_fits(stream, probes, legs.segments, legs.points, model,
           {legs.links, exact, true, &smoothing});
  auto back = stream.buffer<Fit>(suspects.count);
  launch(stream, suspects.count, TurnBack{suspects.indices, legs.of_track, probes, back});
  smoothing.goes_back = true;
  run_fits(stream, back, legs.segments, legs.points, model, {legs.links, exact, true, &smoothing});

  Selection const chosen =
      compact(stream, suspects.count, HasKink{kinks, first_rows, rivals, model});
  if (chosen.count == 0) {
    return;
  }
  lengthen(stream, legs.segments.heads, chosen.count);
  lengthen(stream, legs.links, 2 * chosen.count);
  lengthen(stream, legs.of_track, chosen.count);
  lengthen(stream, chains, chosen.count);
  lengthen(stream, fits, chosen.count);
  Selection const changed{stream.buffer<int>(std::size_t{2} * chosen.count), 2 * chosen.count};
  launch(stream, chosen.count,
         Part{ConstView<int>(chosen.indices.data(), chosen.count), suspects.indices, kinks, probes,
              first_rows, predictions, model, legs.segments.heads, legs.links, chains,
              legs.of_track, fits, changed.indices});
  run_fits(stream, fits, legs.segments, legs.points, model, {legs.links, exact, true}, &changed);

  Selection const kept = compact(stream, chains.count(), IsLongEnough{chains, model.cuts.min_hits});
  chains = gather(stream, chains, kept);
  fits = gather(stream, fits, kept);
  legs.of_track = gather(stream, legs.of_track, kept);
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
