// Merging: finds for each open end the ends that could match it, and links the best pairs.
#include "algorithms/primitives/append.hpp"
#include "algorithms/primitives/bits.hpp"
#include "algorithms/primitives/key_sort.hpp"
#include "algorithms/primitives/scan.hpp"
#include "algorithms/tpc/end_comparison.hpp"
#include "algorithms/tpc/offers.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// Open ends are sorted by group, bin of sin λ and z.
constexpr int dip_bins = 32;
/// The usual number of ends in a cell of the grid along z.
constexpr int ends_per_cell = 3;
/// Each round links the ends that are each other's best; the rest try again.
constexpr int rounds = 3;
/// The quick tests allow this many standard deviations, squared.
constexpr float quick_chi2 = 14;

/// What the dip angle of a short segment may be off by, in radians.
constexpr float short_dip_error = 0.03F;

SAGITTA_INLINE int dip_bin(float tgl) {
  return truncate(
      clamp((tgl / sqrt(1 + square(tgl)) + 1) * (0.5F * dip_bins), 0.F, dip_bins - 1.F));
}

/// The sorted open ends, heading away from their segments, as columns that are read by the pack.
struct Probes {
  enum Field {
    x,
    y,
    z,
    cos,
    sin,
    tgl,
    curvature,
    position2,
    angle2,
    tgl2,
    curvature2,
    doubt,
    fields
  };
  Array<View<float>, fields> columns;
  ConstView<Keyed> keys;

  [[nodiscard]] SAGITTA_INLINE float& at(Field field, int i) const { return columns[field][i]; }
  [[nodiscard]] SAGITTA_INLINE Real from(Field field, int i) const {
    return load(columns[field], i);
  }
  [[nodiscard]] SAGITTA_INLINE auto group(Field field, int i) const {
    return load_group(columns[field], i);
  }
  [[nodiscard]] SAGITTA_INLINE int end(int i) const { return keys[i].item; }
};

/// Fills a grid along z whose lines are the bins of the dip.
struct FindCells {
  static constexpr char const* label = "sagitta::tpc::find_cells";
  Probes probes;
  ConstView<int> bin_offsets;
  Grid grid;
  View<int> offsets;

  SAGITTA_INLINE void operator()(int cell) const {
    int const line = cell / grid.bins;
    offsets[cell] =
        partition_point({bin_offsets[line], bin_offsets[min(line + 1, size_of(bin_offsets) - 1)]},
                        [&](int i) { return grid.bucket(line, probes.at(Probes::z, i)) < cell; });
  }
};

/// The squares of the differences that the quick tests allow for one end.
struct Tolerance {
  float position2;
  float angle2;
  float tgl2;
  float curvature2;

  SAGITTA_INLINE Tolerance(TrackState<float> const& t, float bend)
      : position2(quick_chi2 * (t.var(par_y) + t.var(par_z) + square(slack_position))),
        angle2(quick_chi2 * (t.var(par_sin) / square(t.cos()) + square(slack_angle))),
        tgl2(quick_chi2 * (t.var(par_tgl) + square(slack_angle))),
        curvature2(quick_chi2 * square(bend) *
                   (t.var(par_qpt) + square(slack_qpt * t.p[par_qpt]))) {}
};

struct IsOpen {
  ConstView<float> reach;

  SAGITTA_INLINE bool operator()(int end) const { return reach[end] > 0; }
};

struct KeyEnds {
  static constexpr char const* label = "sagitta::tpc::key_ends";
  ConstView<int> open;
  ConstView<Segment> segments;
  EndStates states;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    int const end = open[i];
    auto const& t = states[end].state;
    int const bin = segments[segment_of(end)].group * dip_bins +
                    dip_bin(is_outer(end) ? t.p[par_tgl] : -t.p[par_tgl]);
    keys[i] = {.key = key_in_group(bin, t.p[par_z]), .item = end};
  }
};

struct MakeProbes {
  static constexpr char const* label = "sagitta::tpc::make_probes";
  EndStates states;
  Model model;
  Probes probes;

  SAGITTA_INLINE void operator()(int i) const {
    FramedState const track = leaving(states, probes.end(i));
    Circle const circle = circle_of(track, model.bend);
    probes.at(Probes::x, i) = circle.x;
    probes.at(Probes::y, i) = circle.y;
    probes.at(Probes::z, i) = track.state.p[par_z];
    probes.at(Probes::cos, i) = circle.heading.cos;
    probes.at(Probes::sin, i) = circle.heading.sin;
    probes.at(Probes::tgl, i) = track.state.p[par_tgl];
    probes.at(Probes::curvature, i) = circle.curvature;
    Tolerance const own(track.state, model.bend);
    probes.at(Probes::position2, i) = own.position2;
    probes.at(Probes::angle2, i) = own.angle2;
    probes.at(Probes::tgl2, i) = own.tgl2;
    probes.at(Probes::curvature2, i) = own.curvature2;
    probes.at(Probes::doubt, i) = track.state.var(model.bend != 0 ? par_qpt : par_sin);
  }
};

/// An end that looks for partners among the ends that are measured no better than itself.
struct Seeker {
  int probe;
  Circle circle;
  float z;
  float tgl;
  float doubt;
  float reach;
  Tolerance own;  ///< With the scattering on the way.

  SAGITTA_INLINE static Tolerance after(int end, Circle const& circle, Matcher const& match) {
    Model const& model = match.model;
    TrackState<float> t = match.states[end].state;
    float const arc = 0.5F * match.reach[end];
    // What the search allows for the maps is in the ends' errors already. Adding it again for the
    // whole reach would let several times as many pairs through.
    Medium gas = model.medium;
    gas.scattering *= model.cuts.search_scattering;
    gas.loss_memory = model.search_medium.loss_memory;
    cross_material<float>(t, arc, with_walls(gas, end, circle, arc, model), 0);
    return {t, model.bend};
  }

  SAGITTA_INLINE Seeker(Probes const& p, int i, Matcher const& match)
      : probe(i),
        circle{p.at(Probes::x, i),
               p.at(Probes::y, i),
               {p.at(Probes::cos, i), p.at(Probes::sin, i)},
               p.at(Probes::curvature, i)},
        z(p.at(Probes::z, i)),
        tgl(p.at(Probes::tgl, i)),
        doubt(p.at(Probes::doubt, i)),
        reach(match.reach[p.end(i)]),
        own(after(p.end(i), circle, match)) {}

  /// Which of a group of ends have the same curvature and the given tan λ, and are measured no
  /// better.
  [[nodiscard]] SAGITTA_INLINE unsigned shares_momentum(Probes const& p, int first,
                                                        float other_tgl) const {
    auto const doubts = p.group(Probes::doubt, first);
    auto const curvatures = p.group(Probes::curvature, first);
    auto const curvatures2 = p.group(Probes::curvature2, first);
    auto const tgls = p.group(Probes::tgl, first);
    auto const tgls2 = p.group(Probes::tgl2, first);
    return group_bits([&](int k) {
      return Real(doubt) <= doubts[k] &&
             square(curvatures[k] + circle.curvature) <= own.curvature2 + curvatures2[k] &&
             square(tgls[k] - other_tgl) < own.tgl2 + tgls2[k];
    });
  }

  /// Which of a pack of ends lie on the same circle.
  [[nodiscard]] SAGITTA_INLINE Mask shares_circle(Probes const& p, int first) const {
    Real const dx = p.from(Probes::x, first) - circle.x;
    Real const dy = p.from(Probes::y, first) - circle.y;
    Real const chord2 = square(dx) + square(dy);
    Real const turn2 = own.angle2 + own.curvature2 * chord2;
    Bearing<Real> const seen = bearing(circle, p.from(Probes::x, first), p.from(Probes::y, first));
    // Along a circle the direction changes by the curvature times the chord, turned left. The
    // other end heads back.
    Real const off_cos = p.from(Probes::cos, first) + circle.heading.cos - circle.curvature * dy;
    Real const off_sin = p.from(Probes::sin, first) + circle.heading.sin + circle.curvature * dx;
    Real const position2 = own.position2 + p.from(Probes::position2, first);
    return chord2 < Real(square(reach)) &&
           square(miss_distance(circle, seen)) <
               position2 + chord2 * (own.angle2 + 0.25F * own.curvature2 * chord2) &&
           square(off_cos) + square(off_sin) <
               turn2 + p.from(Probes::angle2, first) + position2 * square(circle.curvature);
  }

  /// Whether an end on the same circle is within reach, and at the right height.
  [[nodiscard]] SAGITTA_INLINE bool shares_helix(Probes const& p, int j, bool across) const {
    float const arc =
        arc_ahead(circle, bearing(circle, p.at(Probes::x, j), p.at(Probes::y, j)), max_overlap);
    float const slip2 =
        own.tgl2 + square(tgl) * min(own.angle2 + own.curvature2 * square(arc), 0.1F);
    return arc < reach &&
           (across || square(z + tgl * arc - p.at(Probes::z, j)) <
                          own.position2 + p.at(Probes::position2, j) + slip2 * square(arc));
  }
};

/// Two open ends, by their places among the probes.
struct alignas(16) EndPair {
  int seeker;
  int other;
  bool across;
  float score;  ///< Once it is weighed.
};

/// Each open end looks through the ends that it could reach, and lists those that pass the quick
/// tests.
struct MatchEnds {
  static constexpr char const* label = "sagitta::tpc::match_ends";
  using Found = Outbox<EndPair, grains.cells>;
  Probes probes;
  int first;  ///< The probe of the first item.
  Grid grid;
  ConstView<Segment> segments;
  Matcher match;
  Appender<EndPair> append;

  SAGITTA_INLINE void search(Crew const& crew, Seeker const& seeker, int group, Slice slice,
                             bool across, Found& found) const {
    Probes const own = probes;  // The compiler can tell that no store changes a local copy.
    float const tgl = across ? seeker.tgl : -seeker.tgl;
    float const spread = sqrt(seeker.own.tgl2) + short_dip_error * (1 + square(tgl));
    int const last_bin = group * dip_bins + dip_bin(tgl + spread);
    for (int bin = group * dip_bins + dip_bin(tgl - spread); bin <= last_bin; ++bin) {
      Range const near_in_z = grid.covering(bin, slice);
      crew.probe(near_in_z, [&](int at) {
        unsigned bits = seeker.shares_momentum(own, at, tgl);
        if (bits == 0) {
          return;
        }
        bits = bits_within(near_in_z, at,
                           lanes > 1 ? bits & lane_bits(seeker.shares_circle(probes, at)) : bits);
        for (; bits != 0; bits &= bits - 1) {
          int const j = at + lowest_bit(bits);
          if (float const z = probes.at(Probes::z, j);
              !(z < slice.low) && z < slice.high &&
              (lanes > 1 || any(seeker.shares_circle(probes, j))) &&
              segment_of(probes.end(j)) != segment_of(probes.end(seeker.probe)) &&
              seeker.shares_helix(probes, j, across)) {
            found({seeker.probe, j, across, no_match});
          }
        }
      });
      crew.meet();  // Else a GPU lets those who are done go ahead, and search each bin apart.
    }
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    if (crew.most(append.is_hopeless() ? 1 : 0) > 0) {
      return;
    }
    int const i = first + item;
    if (!on_device && item + 1 < size_of(probes.keys) - first) {
      FramedState const& next = match.states[probes.end(i + 1)];
      prefetch_all(&next.state.x, sizeof next / sizeof(float));
      prefetch(&next.frame.sin, 0);
      prefetch(&segments[segment_of(probes.end(i + 1))].group, 0);
      prefetch(match.reach, probes.end(i + 1));
    }
    Found::Storage storage;
    Found found{append, storage};
    Seeker const seeker(probes, i, match);
    Model const& model = match.model;
    float const rise =
        clamp(seeker.tgl * seeker.reach, -2 * model.half_length, 2 * model.half_length);
    float const pad =
        max_overlap * (1 + abs(seeker.tgl)) + 0.25F * sqrt(seeker.own.tgl2) * seeker.reach;
    int const group = segments[segment_of(probes.end(i))].group;
    bool const may_cross = model.sides == 2 && seeker.tgl < sqrt(seeker.own.tgl2);
    for (int across = 0; across <= (may_cross ? 1 : 0); ++across) {
      float const high = across != 0 ? abs(rise) : max(rise, 0.F);
      search(crew, seeker, group ^ across, {seeker.z + min(rise, 0.F) - pad, seeker.z + high + pad},
             across != 0, found);
    }
    found.close({crew});
  }
};

struct ScorePairs {
  static constexpr char const* label = "sagitta::tpc::score_pairs";
  Probes probes;
  Matcher match;
  View<EndPair> pairs;

  SAGITTA_FUNCTION void operator()(int k) const {
    EndPair& pair = pairs[k];
    pair.score = match(probes.end(pair.seeker), probes.end(pair.other), pair.across).score;
  }
};

struct IsMatch {
  ConstView<EndPair> pairs;
  SAGITTA_INLINE bool operator()(int k) const { return pairs[k].score < no_match; }
};

/// Makes both ends of a match an offer, unless one has a link. The best offer stays.
struct MakeOffers {
  static constexpr char const* label = "sagitta::tpc::make_offers";
  Probes probes;
  ConstView<EndPair> matches;
  ConstView<Link> links;
  Offers offers;

  SAGITTA_INLINE void operator()(int k) const {
    EndPair const pair = matches[k];
    if (links[probes.end(pair.seeker)].end == no_end &&
        links[probes.end(pair.other)].end == no_end) {
      offers.bid(pair.seeker, offer(pair.score, pair.other));
      offers.bid(pair.other, offer(pair.score, pair.seeker));
    }
  }
};

/// The pairs that match, in several lists. Where there are many to test, the ends look for theirs a
/// share at a time.
std::vector<Buffer<EndPair>> find_matches(Stream& stream, MatchEnds search, int ends) {
  // An end mostly has one or two. Where loopers come back through thick walls, it has dozens.
  constexpr std::size_t pairs_per_end = 64;
  std::size_t const room =
      std::clamp<std::size_t>(pairs_per_end * ends, std::size_t{1} << 14U, std::size_t{1} << 22U);
  std::vector<Buffer<EndPair>> matches;
  for (int size = ends; search.first < ends;) {
    size = std::min(size, ends - search.first);
    try {
      auto const pairs = collect<EndPair>(
          stream, std::min(room, stream.arena().room() / sizeof(EndPair) / 2),
          [&](Appender<EndPair> append) {
            search.append = append;
            launch(stream, size, search);
          },
          4 * room * sizeof(EndPair));
      launch(stream, pairs.count, ScorePairs{search.probes, search.match, pairs.items});
      matches.push_back(
          gather(stream, pairs.items, compact(stream, pairs.count, IsMatch{pairs.items})));
      search.first += size;
    } catch (OverLimit const&) {
      if (size == 1) {
        throw;
      }
      size = (size + 3) / 4;
    }
  }
  return matches;
}

struct AcceptOffers {
  static constexpr char const* label = "sagitta::tpc::accept_offers";
  Probes probes;
  Offers offers;
  ConstView<Segment> segments;
  Matcher match;
  View<Link> links;

  SAGITTA_INLINE void operator()(int i) const {
    int const j = partner_in(offers.highest(i));
    if (offers.highest(i) == Offers::none || partner_in(offers.highest(j)) != i) {
      return;
    }
    int const end = probes.end(i);
    Link link{.end = probes.end(j)};
    if (segments[segment_of(end)].group != segments[segment_of(link.end)].group) {
      Match const crossing = probes.at(Probes::doubt, i) < probes.at(Probes::doubt, j)
                                 ? match(end, link.end, true)
                                 : match(link.end, end, true);
      link = {link.end, crossing.shift, crossing.score < no_match ? crossing.shift_variance : -1};
    }
    links[end] = link;
  }
};

}  // namespace

Buffer<Link> link_segments(Stream& stream, Segments const& segments, SegmentFits const& fits,
                           Points const& points, Model const& model) {
  ConstView<Segment> const heads = segments.heads;
  int const ends = 2 * segments.heads.count();
  Selection const open = compact(stream, ends, IsOpen{fits.reach});
  auto keys = stream.buffer<Keyed>(open.count);
  launch(stream, open.count, KeyEnds{open.indices, heads, fits.states(), keys});
  key_sort(stream, keys);
  int const lines = points.events * model.sides * dip_bins;
  auto const bins = group_offsets(stream, keys, lines);
  std::size_t const stride = group_start(keys.count()) + 2 * group_size;
  auto const columns = stream.buffer<float>(Probes::fields * stride);
  Probes probes{{}, keys};
  for (int field = 0; field < Probes::fields; ++field) {
    probes.columns[field] = View<float>(columns.data() + field * stride, stride);
  }
  launch(stream, open.count, MakeProbes{fits.states(), model, probes});
  GridTable const cells(stream, lines, 1 + open.count / lines / ends_per_cell, points.z_range.low,
                        std::max(points.z_range.high - points.z_range.low, 1.F));
  launch(stream, cells.offsets.count(), FindCells{probes, bins, cells.view, cells.offsets});

  static_assert(no_end == -1, "filled with ones below");
  auto links = stream.filled<Link>(ends, 0xFF);
  Matcher const match{fits.states(), fits.reach, model};
  auto const matches = find_matches(stream, {probes, 0, cells.view, heads, match, {}}, open.count);
  for (int round = 0; round < rounds; ++round) {
    ClaimTable<std::uint64_t> const offers(stream, open.count);
    for (Buffer<EndPair> const& some : matches) {
      launch(stream, some.count(), MakeOffers{probes, some, links, offers});
    }
    launch(stream, open.count, AcceptOffers{probes, offers, heads, match, links});
  }
  return links;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
