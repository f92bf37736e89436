// From links to chains of segments in the order of flight, and the start of their final fits.
#include "algorithms/primitives/components.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/tpc/direction.hpp"
#include "algorithms/tpc/legs.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

struct LinksToEdges {
  static constexpr char const* label = "sagitta::tpc::links_to_edges";
  ConstView<Link> links;
  View<Edge> edges;

  SAGITTA_INLINE void operator()(int end) const {
    edges[end] = {segment_of(end), links[end].end > end ? segment_of(links[end].end) : -1};
  }
};

struct CountOrigins {
  static constexpr char const* label = "sagitta::tpc::count_origins";
  DirectionFinder finder;

  SAGITTA_FUNCTION void operator()(int s) const {
    Segment const& segment = finder.segments[s];
    if (segment.count < min_fit_hits) {
      return;
    }
    Pointing const inner(finder.states, 2 * s, finder.model);
    if (Origins::is_counted(segment, inner, finder.model)) {
      auto const counts = finder.origins.of(segment.group);
      int const bin = Origins::bin_of(inner.z + inner.tgl * inner.arc, finder.model);
      if (bin >= 0 && bin < Origins::bins) {
        Kokkos::atomic_add(&counts[bin], 1);
      }
      Kokkos::atomic_add(&counts[Origins::bins], 1);
    }
  }
};

/// The lowest segment of each component walks it.
struct WalkChains {
  static constexpr char const* label = "sagitta::tpc::walk_chains";
  ConstView<int> components;
  ConstView<Link> links;
  DirectionFinder finder;
  View<Chain> chains;

  /// A free end of the segment's chain. A ring is opened at the segment.
  [[nodiscard]] SAGITTA_INLINE int free_end(int segment) const {
    int end = 2 * segment;
    while (links[end].end != no_end && segment_of(links[end].end) != segment) {
      end = other_end(links[end].end);
    }
    return end;
  }

  SAGITTA_FUNCTION void operator()(int segment) const {
    auto const& segments = finder.segments;
    Model const& model = finder.model;
    Chain& chain = chains[segment];
    chain.hits = 0;
    if (components[segment] != segment || segments[segment].count < min_fit_hits) {
      return;
    }
    int const first = free_end(segment);
    Chain made{.entry = first};
    float low = no_match;
    float high = -no_match;
    int last = first;
    for (int entry = first; entry != no_end && (made.pieces == 0 || entry != first);
         entry = links[last].end) {
      last = other_end(entry);
      ++made.pieces;
      made.hits += segments[segment_of(entry)].count;
      made.flags |= is_outer(entry) != is_outer(first) ? track_flag::looper : 0;
      made.flags |= segments[segment_of(entry)].is_merged ? track_flag::merged : 0;
      low = min(low, min(hit_at(segments, entry).z, hit_at(segments, last).z));
      high = max(high, max(hit_at(segments, entry).z, hit_at(segments, last).z));
      Link const& link = links[last];
      if (link.end != no_end && link.shift_variance >= 0 &&
          link.shift_variance < made.crossing.shift_variance) {
        made.crossing = link;
      }
    }
    low -= model.cathode();
    high -= model.cathode();
    bool const crosses = model.is_continuous ? made.crossing.end != no_end
                                             : model.only_side == 0 && low < 0 && high > 0;
    made.flags |= finder.is_cosmic(first, last) ? track_flag::cosmic : 0;
    made.flags |=
        (crosses ? track_flag::crosses_electrode : 0) | (made.pieces > 1 ? track_flag::merged : 0);
    made.least_shift = -low;
    made.most_shift = max(model.half_length - high, -low);
    if (made.hits >= model.cuts.min_hits && finder.runs_backwards(made, first, last, {low, high})) {
      made.entry = last;
    }
    chain = made;
  }
};

/// Segments are in the order of their passes. Chains are put in that of their places, so that the
/// kernels that read their points find those of a neighbour in the cache.
struct KeyChains {
  static constexpr char const* label = "sagitta::tpc::key_chains";
  ConstView<int> kept;
  ConstView<Segment> segments;
  int sectors;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    Segment const& segment = segments[kept[i]];
    SegmentHit const& middle = segment.hits[segment.count / 2];
    keys[i] = {key_in_group(segment.group * sectors + middle.at.sector, middle.z), middle.at.point,
               kept[i]};
  }
};

struct SortChains {
  static constexpr char const* label = "sagitta::tpc::sort_chains";
  ConstView<Keyed> keys;
  ConstView<Chain> walked;
  View<Chain> sorted;

  SAGITTA_INLINE void operator()(int i) const { sorted[i] = walked[keys[i].item]; }
};

struct StartFinalFits {
  static constexpr char const* label = "sagitta::tpc::start_final_fits";
  ConstView<Chain> chains;
  ConstView<Segment> segments;
  EndStates states;
  ConstView<Link> links;
  Model model;
  View<Fit> fits;
  View<Leg> legs;

  /// Drift velocity · t0: exact across the electrode, else what takes the track to the middle of
  /// the beam spot.
  [[nodiscard]] SAGITTA_INLINE float shift_of(Chain const& chain) const {
    if (chain.crossing.end != no_end) {
      return chain.crossing.shift;
    }
    FramedState const start = states[chain.entry];
    Circle const circle = circle_of(start, model.bend);
    float const arc = arc_to(circle, bearing(circle, model.beam_x, model.beam_y));
    float const side = model.side_of_group(segments[segment_of(chain.entry)].group);
    return clamp(side * model.beam_z - start.state.p[par_z] - start.state.p[par_tgl] * arc,
                 chain.least_shift, chain.most_shift);
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    Chain const& chain = chains[i];

    int last = other_end(chain.entry);
    int pieces = 1;
    while (pieces < chain.pieces && is_outer(links[last].end) == is_outer(chain.entry)) {
      last = other_end(links[last].end);
      ++pieces;
    }
    Fit fit{.at = states[last],
            .entry = last,
            .pieces = pieces,
            .flight = is_outer(chain.entry) ? -1.F : 1.F};
    if (model.is_continuous) {
      fit.shift = shift_of(chain);
      fit.at.state.p[par_z] += fit.shift;
      if (model.side_of_group(segments[segment_of(last)].group) < 0) {
        mirror_z(fit.at.state);
      }
    }
    fits[i] = fit;
    legs[i] = {chain.entry, last, pieces};
  }
};

}  // namespace

Buffer<Chain> build_chains(Stream& stream, Legs const& legs, SegmentFits const& fits,
                           Model const& model) {
  Points const& points = legs.points;
  Segments const& segments = legs.segments;
  Buffer<Link> const& links = legs.links;
  int const count = segments.heads.count();
  auto const edges = stream.buffer<Edge>(links.size());
  launch(stream, links.count(), LinksToEdges{links, edges});
  auto const components = connected_components(stream, count, edges);
  auto const walked = stream.buffer<Chain>(count);
  auto const origins = stream.filled<int>(
      model.is_continuous ? 0 : std::size_t{Origins::bins + 1} * points.events, 0);
  DirectionFinder const finder{segments.heads,
                               fits.states(),
                               {origins},
                               {legs.clusters.sector, points.source, points.input_offsets},
                               model};
  launch(stream, model.is_continuous ? 0 : count, CountOrigins{finder});
  launch(stream, count, WalkChains{components, links, finder, walked});
  Selection const kept = compact(stream, count, IsLongEnough{walked, model.cuts.min_hits});
  auto keys = stream.buffer<Keyed>(kept.count);
  launch(stream, kept.count, KeyChains{kept.indices, segments.heads, model.sectors, keys});
  key_sort(stream, keys);
  auto chains = stream.buffer<Chain>(kept.count);
  launch(stream, kept.count, SortChains{keys, walked, chains});
  return chains;
}

Buffer<Fit> start_final_fits(Stream& stream, Buffer<Chain> const& chains, Segments const& segments,
                             SegmentFits const& fits, Buffer<Link> const& links, Model const& model,
                             Buffer<Leg>& legs) {
  auto final_fits = stream.buffer<Fit>(chains.size());
  legs = stream.buffer<Leg>(chains.size());
  launch(stream, chains.count(),
         StartFinalFits{chains, segments.heads, fits.states(), links, model, final_fits, legs});
  return final_fits;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
