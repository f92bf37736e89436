// Merging. One test serves every kind of break: carry the better measured end along its helix to
// the other, and compare all five parameters there.
#include "sagitta/algorithms/detail/primitives/key_sort.hpp"
#include "sagitta/algorithms/detail/primitives/scan.hpp"
#include "sagitta/algorithms/detail/tpc/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

/// Open ends are sorted by group, bin of sin λ and z.
constexpr int dip_bins = 64;
/// Each round links the ends that are each other's best; the rest try again.
constexpr int rounds = 3;
/// Two segments may overlap by this much, in cm.
constexpr float max_overlap = 3;
/// Among matches the nearest wins, with a unit of χ² counting as this many cm.
constexpr float cm_per_chi2 = 2;
/// A prediction that is less certain than this across the track, in cm, matches by chance.
constexpr float max_spread = 10;
/// What the filter does not know of, in cm, radians, tan λ and relative q/pT.
constexpr float slack_position = 0.1F;
constexpr float slack_angle = 0.003F;
constexpr float slack_qpt = 0.01F;

constexpr std::uint64_t no_offer = ~std::uint64_t{0};

SAGITTA_INLINE int dip_bin(float tgl) {
  return truncate(
      clamp((tgl / sqrt(1 + square(tgl)) + 1) * (0.5F * dip_bins), 0.F, dip_bins - 1.F));
}

/// An end, heading away from its segment.
SAGITTA_INLINE FramedState leaving(EndStates const& states, int end, TpcModel const& model) {
  FramedState track = framed(states[end], model);
  if (!is_outer(end)) {
    reverse(track);
  }
  return track;
}

/// What the search reads of an open end, heading away from its segment.
struct Probe {
  Circle circle;
  float z;
  float tgl;
  float curvature_variance;
  float reach;
  int end;
};

struct IsOpen {
  float const* reach;

  SAGITTA_INLINE bool operator()(int end) const { return reach[end] > 0; }
};

struct KeyEnds {
  static constexpr char const* label = "sagitta::tpc::key_ends";
  int const* open;
  Segment const* segments;
  EndStates states;
  Keyed* keys;

  SAGITTA_INLINE void operator()(int i) const {
    int const end = open[i];
    auto const& t = states[end].state;
    int const bin = segments[segment_of(end)].group * dip_bins +
                    dip_bin(is_outer(end) ? t.p[par_tgl] : -t.p[par_tgl]);
    keys[i] = {static_cast<std::uint64_t>(bin) << 32U | sortable(t.p[par_z]), 0, end};
  }
};

struct MakeProbes {
  static constexpr char const* label = "sagitta::tpc::make_probes";
  Keyed const* keys;
  EndStates states;
  float const* reach;
  TpcModel model;
  Probe* probes;

  SAGITTA_INLINE void operator()(int i) const {
    int const end = keys[i].item;
    FramedState const track = leaving(states, end, model);
    auto const& t = track.state;
    probes[i] = {circle_of(track, model.bend),
                 t.p[par_z],
                 t.p[par_tgl],
                 t.var(par_qpt) * square(model.bend) + (model.bend == 0 ? t.var(par_sin) : 0.F),
                 reach[end],
                 end};
  }
};

struct Match {
  float score;  ///< `no_match` if the two do not fit.
  float shift;
  float shift_variance;
};

struct Matcher {
  EndStates states;
  TpcModel model;

  /// The path from `from` to `to` if that lies roughly on its circle, else `no_match`.
  [[nodiscard]] SAGITTA_INLINE static float rough_arc(Probe const& from, Probe const& to) {
    Bearing const seen = bearing(from.circle, to.circle.x, to.circle.y);
    float const k = from.circle.curvature;
    float const chord2 = square(seen.ahead) + square(seen.left);
    float const miss = seen.left - 0.5F * k * chord2;
    auto const expected = turned<float>(from.circle.heading, {1 - k * seen.left, k * seen.ahead});
    float const agreement = -turn_between(expected, to.circle.heading).cos;
    if (!(abs(miss) < 3 * max_spread && agreement > 0.6F)) {
      return no_match;
    }
    float arc = arc_to(from.circle, seen);
    arc += arc < -max_overlap ? 2 * pi / max(abs(k), 1e-9F) : 0.F;
    return arc < from.reach ? arc : no_match;
  }

  /// `across`: the ends are on opposite sides in continuous readout, so that their distance in z
  /// does not test the match but gives the track's time.
  [[nodiscard]] SAGITTA_FUNCTION Match compare(Probe const& from, Probe const& to, float arc,
                                               bool across) const {
    Match const none{no_match, 0, 0};
    FramedState a = leaving(states, from.end, model);
    FramedState b = leaving(states, to.end, model);
    reverse(b);
    if (across) {
      mirror_z(b.state);
    }
    align(b, model.bend);
    transport(a, arc, model.bend, model.search_medium);
    constexpr float max_kink_sin = 0.8F;
    if (!rotate<float>(a.state, turn_between(a.frame, b.frame), model.bend, max_kink_sin, true) ||
        !propagate<float>(a.state, b.state.x, model.bend, max_kink_sin, true).done ||
        !(a.state.var(par_y) < square(max_spread))) {
      return none;
    }
    TrackState<float> gap = a.state;
    SAGITTA_UNROLL
    for (int k = 0; k < parameters; ++k) {
      gap.p[k] -= b.state.p[k];
    }
    SAGITTA_UNROLL
    for (int k = 0; k < covariances; ++k) {
      gap.c[k] += b.state.c[k];
    }
    gap.var(par_y) += square(slack_position);
    gap.var(par_z) += square(slack_position);
    gap.var(par_sin) += square(slack_angle);
    gap.var(par_tgl) += square(slack_angle);
    gap.var(par_qpt) += square(slack_qpt * a.state.p[par_qpt]);
    Match match{0, 0, 0};
    if (across) {
      // The shift moves the sides apart. It must leave each end on its own side of the electrode.
      match.shift = -0.5F * gap.p[par_z];
      match.shift_variance = 0.25F * gap.var(par_z);
      gap.p[par_z] = min(min(from.z, to.z) + match.shift, 0.F);
      scale<par_z>(gap, 0.F);
      gap.var(par_z) = match.shift_variance;
    }
    float const chi2 = chi2_from_zero(gap);
    match.score = max_overlap + arc + cm_per_chi2 * chi2;
    return chi2 < model.cuts.merge_chi2 ? match : none;
  }

  /// The same whichever end asks.
  [[nodiscard]] SAGITTA_INLINE Match operator()(Probe const& one, Probe const& other,
                                                bool across) const {
    bool const one_leads = one.curvature_variance != other.curvature_variance
                               ? one.curvature_variance < other.curvature_variance
                               : one.end < other.end;
    Probe const& from = one_leads ? one : other;
    Probe const& to = one_leads ? other : one;
    float const arc = rough_arc(from, to);
    if (arc == no_match ||
        (!across && abs(from.z + from.tgl * arc - to.z) > 5 + 0.2F * arc * (1 + abs(from.tgl)))) {
      return {no_match, 0, 0};
    }
    return compare(from, to, arc, across);
  }
};

/// Each open end looks through the ends that it could reach, and makes both ends of a match an
/// offer. The best offer stays.
struct MatchEnds {
  static constexpr char const* label = "sagitta::tpc::match_ends";
  Probe const* probes;
  int const* bin_offsets;
  Segment const* segments;
  Link const* links;
  std::uint64_t const* earlier;  ///< The offers of the last round; null in the first.
  Matcher match;
  std::uint64_t* offers;

  [[nodiscard]] SAGITTA_INLINE bool is_free(int i) const {
    return earlier == nullptr || (earlier[i] != no_offer && links[probes[i].end].end == no_end);
  }

  SAGITTA_INLINE void search(int i, int group, float tgl, float spread, Slice slice,
                             bool across) const {
    Probe const probe = probes[i];
    for (int bin = dip_bin(tgl - spread); bin <= dip_bin(tgl + spread); ++bin) {
      int const end = bin_offsets[group * dip_bins + bin + 1];
      for (int j = partition_point({bin_offsets[group * dip_bins + bin], end},
                                   [&](int k) { return probes[k].z < slice.low; });
           j < end && probes[j].z < slice.high; ++j) {
        Probe const& other = probes[j];
        if (abs(other.tgl - tgl) > spread || segment_of(other.end) == segment_of(probe.end) ||
            !is_free(j)) {
          continue;
        }
        if (float const score = match(probe, other, across).score; score < no_match) {
          auto const rank = static_cast<std::uint64_t>(sortable(score)) << 32U;
          Kokkos::atomic_fetch_min(offers + i, rank | static_cast<std::uint32_t>(j));
          Kokkos::atomic_fetch_min(offers + j, rank | static_cast<std::uint32_t>(i));
        }
      }
    }
  }

  SAGITTA_FUNCTION void operator()(int i) const {
    if (!is_free(i)) {
      return;
    }
    Probe const& probe = probes[i];
    TpcModel const& model = match.model;
    // The partner is taken to be as uncertain as this end; if it is more so, it finds this one.
    TrackState<float> t = match.states[probe.end].state;
    t.var(par_tgl) *= 2;
    cross_material<float>(t, 0.5F * probe.reach, model.search_medium, 0);
    float const spread = 4 * sqrt(t.var(par_tgl) + square(slack_angle));
    float const rise =
        clamp(probe.tgl * probe.reach, -2 * model.half_length, 2 * model.half_length);
    float const pad = max_overlap * (1 + abs(probe.tgl)) + 0.25F * spread * probe.reach;
    int const group = segments[segment_of(probe.end)].group;
    search(i, group, -probe.tgl, spread,
           {probe.z + min(rise, 0.F) - pad, probe.z + max(rise, 0.F) + pad}, false);
    if (model.continuous() && probe.tgl < spread) {
      search(i, group ^ 1, probe.tgl, spread,
             {probe.z - abs(rise) - pad, probe.z + abs(rise) + pad}, true);
    }
  }
};

struct AcceptOffers {
  static constexpr char const* label = "sagitta::tpc::accept_offers";
  Probe const* probes;
  std::uint64_t const* offers;
  Segment const* segments;
  Matcher match;
  Link* links;

  SAGITTA_INLINE void operator()(int i) const {
    auto const j = static_cast<int>(offers[i] & 0xFFFFFFFFU);
    if (offers[i] == no_offer || static_cast<int>(offers[j] & 0xFFFFFFFFU) != i) {
      return;
    }
    Link link{probes[j].end, 0, -1};
    if (segments[segment_of(probes[i].end)].group != segments[segment_of(link.end)].group) {
      Match const crossing = match(probes[i], probes[j], true);
      link = {link.end, crossing.shift, crossing.score < no_match ? crossing.shift_variance : -1};
    }
    links[probes[i].end] = link;
  }
};

}  // namespace

Buffer<Link> link_segments(Stream& stream, Segments const& segments, SegmentFits const& fits,
                           int events, TpcModel const& model) {
  Segment const* const heads = segments.heads.data();
  int const ends = 2 * segments.heads.count();
  Selection const open = compact(stream, ends, IsOpen{fits.reach.data()});
  auto keys = stream.buffer<Keyed>(open.count);
  launch(stream, open.count, KeyEnds{open.indices.data(), heads, fits.states(), keys.data()});
  key_sort(stream, keys);
  auto const bins = group_offsets(stream, keys, events * model.sides * dip_bins);
  auto const probes = stream.buffer<Probe>(open.count);
  launch(stream, open.count,
         MakeProbes{keys.data(), fits.states(), fits.reach.data(), model, probes.data()});

  static_assert(no_end == -1, "filled with ones below");
  auto links = stream.filled<Link>(ends, 0xFF);
  Matcher const match{fits.states(), model};
  Buffer<std::uint64_t> earlier;
  for (int round = 0; round < rounds; ++round) {
    auto offers = stream.filled<std::uint64_t>(open.count, 0xFF);
    launch(stream, open.count,
           MatchEnds{probes.data(), bins.data(), heads, links.data(), earlier.data(), match,
                     offers.data()});
    launch(stream, open.count,
           AcceptOffers{probes.data(), offers.data(), heads, match, links.data()});
    earlier = std::move(offers);
  }
  return links;
}

}  // namespace sagitta::SAGITTA_BACKEND
