// Joining the pieces of a leg that no link has: those with spoilt ends, and those that overlap,
// interleave or lie in another's gap. A particle leaves one hit in a row, so two pieces are one
// track if each has its hits where the other has none, and one curve with its runs fits both.
#include "algorithms/tpc/lookout.hpp"
#include "algorithms/tpc/offers.hpp"
#include "algorithms/tpc/run_search.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

/// A segment must be seen on another's way in this many rows.
constexpr int least_sightings = 2;
/// Of the shorter piece's hits, one in so many may be in a row in which the longer has one too.
constexpr int hits_per_shared_row = 4;

SAGITTA_INLINE int most_shared_rows(Segment const& a, Segment const& b) {
  return min(a.count, b.count) / hits_per_shared_row;
}

/// A leg passes each row of a ring of sectors once, but may pass that of several rectangles.
SAGITTA_INLINE bool is_same_row(RowHit const& a, RowHit const& b, Model const& model) {
  return a.row == b.row && (a.sector == b.sector || model.has_sectors());
}

/// Whether two segments have few rows in common.
SAGITTA_INLINE bool complement(Segment const& a, Segment const& b, Model const& model) {
  int left = most_shared_rows(a, b);
  for (int i = 0, j = 0; i < a.count && j < b.count && left >= 0;) {
    RowHit const own = a.hits[i].at;
    RowHit const other = b.hits[j].at;
    left -= is_same_row(own, other, model) ? 1 : 0;
    i += own.row >= other.row ? 1 : 0;
    j += own.row <= other.row ? 1 : 0;
  }
  return left >= 0;
}

/// Each active segment proposes up to one partner for each stretch in which it looks.
struct Propose {
  static constexpr char const* label = "sagitta::tpc::propose";
  /// A CPU does a segment's looks together, for its cache. On a GPU each is an item, and those of
  /// one kind lie side by side.
  static constexpr int items_per_segment = on_device ? lookups : 1;
  ConstView<int> active;
  Lookout lookout;
  View<Standing> standings;
  View<int> partners;  ///< They come in as `no_segment`.

  /// The count of the sightings in one stretch.
  struct Poll {
    int leader = no_segment;
    int votes = 0;
    int free_points = 0;
    int refused = no_segment;
    int partner = no_segment;
  };

  [[nodiscard]] SAGITTA_INLINE bool may_join(int s, int other) const {
    // Two legs that are linked at their turning point are close to each other there.
    auto const leads_there = [&](int end) {
      return lookout.links[end].end != no_end && segment_of(lookout.links[end].end) == other;
    };
    return lookout.segments[other].count >= min_fit_hits && !leads_there(2 * s) &&
           !leads_there(2 * s + 1) &&
           complement(lookout.segments[s], lookout.segments[other], lookout.model);
  }

  /// Tells whether the look should go on.
  SAGITTA_INLINE bool count(int s, int holder, Poll& poll) const {
    if (holder == no_segment) {
      if (++poll.free_points >= least_sightings || lookout.segments[s].is_troubled()) {
        standings[s].sees_free_points = true;
      }
      return poll.partner == no_segment;
    }
    if (holder == s || holder == poll.refused || poll.partner != no_segment) {
      return false;
    }
    poll.votes = holder == poll.leader ? poll.votes + 1 : 1;
    poll.leader = holder;
    if (poll.votes >= least_sightings) {
      (may_join(s, holder) ? poll.partner : poll.refused) = holder;
    }
    return poll.votes < least_sightings;
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int item) const {
    int const first_lookup = on_device ? item / size_of(active) : 0;
    int const s = active[item - first_lookup * size_of(active)];
    Segment const& segment = lookout.segments[s];
    standings[s].is_active = false;
    if (segment.count < min_fit_hits) {
      return;
    }
    if constexpr (!on_device) {
      lookout.prepare_hits(s + 3);
      lookout.prepare(s + 2, false);
      lookout.prepare(s + 1, true);
    }
    for (int lookup = first_lookup; lookup < first_lookup + lookups / items_per_segment; ++lookup) {
      Poll poll;
      auto const visit = [&](Sighting const& seen) { return count(s, seen.holder, poll); };
      if (lookup != in_gaps) {
        lookout.beyond(crew, 2 * s + (lookup == beyond_outer_end ? 1 : 0), visit);
      } else {
        for (int h = lookout.next_gap(crew, segment, 1); h < segment.count;
             h = lookout.next_gap(crew, segment, h + 1)) {
          lookout.between(crew, s, h, visit);
        }
      }
      partners[lookups * s + lookup] = poll.partner;
    }
  }
};

struct IsActive {
  ConstView<Standing> standings;

  SAGITTA_INLINE bool operator()(int s) const { return standings[s].is_active; }
};

/// Whether a proposal is the first that names its two segments.
struct IsNewPair {
  ConstView<int> partners;

  SAGITTA_INLINE bool operator()(int proposal) const {
    int const s = proposal / lookups;
    int const other = partners[proposal];
    bool is_new = other != no_segment;
    for (int lookup = 0; lookup < lookups && is_new; ++lookup) {
      is_new = !(lookups * s + lookup < proposal && partners[lookups * s + lookup] == other) &&
               !(other < s && partners[lookups * other + lookup] == s);
    }
    return is_new;
  }
};

/// Two segments that may be one. The host has no fewer hits than the guest.
struct Pair {
  int host;
  int guest;
  int hits = 0;  ///< Of the two as one; 0 if they are not.
  float score = 0;
};

struct MakePairs {
  static constexpr char const* label = "sagitta::tpc::make_pairs";
  ConstView<int> proposals;
  ConstView<int> partners;
  ConstView<Segment> segments;
  View<Pair> pairs;
  View<int> samples;

  SAGITTA_INLINE void operator()(int i) const {
    int const s = proposals[i] / lookups;
    int const other = partners[proposals[i]];
    pairs[i] = segments[s].count >= segments[other].count ? Pair{s, other} : Pair{other, s};
    samples[i] = 2 * (segments[s].count + segments[other].count);
  }
};

SAGITTA_INLINE bool has_hit(Segment const& segment, Sample const& sample) {
  return sample.hit >= segment.hits && sample.hit < segment.hits + segment.count;
}

/// Fits each pair as one track and as two. The first half of its scratch is left with its hits.
struct TestPairs {
  static constexpr char const* label = "sagitta::tpc::test_pairs";
  ConstView<Segment> segments;
  ConstView<int> offsets;
  Measurements measurements;
  Model model;
  View<Sample> scratch;
  View<Pair> pairs;
  Offers offers;

  /// Lists the hits of both along the host's circle, and returns how many. In a row in which both
  /// have one, it is the host's. `spare` is as long as `both`.
  [[nodiscard]] SAGITTA_INLINE int interleave(Crew const& crew, Segment const& host,
                                              Segment const& guest, std::span<Sample> both,
                                              std::span<Sample> spare) const {
    int const all = host.count + guest.count;
    crew.change({0, all}, [&](int h) {
      SegmentHit& hit = h < host.count ? host.hits[h] : guest.hits[h - host.count];
      spare[h] = {&hit, measurements.place(hit, model)};
    });
    Circle const circle = circle_through(crew, spare.first(host.count));
    crew.change({0, all}, [&](int h) { spare[h].t = path_to(circle, spare[h]); });
    int count = 0;
    for (int i = 0, j = host.count; i < host.count || j < all;) {
      bool const has_both = i < host.count && j < all;
      if (has_both && is_same_row(spare[i].hit->at, spare[j].hit->at, model)) {
        ++j;
      } else {
        bool const is_hosts = has_both ? spare[i].t < spare[j].t : i < host.count;
        int const next = is_hosts ? i++ : j++;
        if (crew.has_turn(count)) {
          both[count] = spare[next];
        }
        ++count;
      }
    }
    crew.meet();
    return count;
  }

  /// Something has stopped the following where one piece ends and the other begins, so the errors
  /// grow towards each such seam. The pieces' other hits must then agree.
  SAGITTA_INLINE void doubt_seams(Crew const& crew, std::span<Sample> both, Segment const& host,
                                  float length) const {
    // The hits there are off together, and each counts as one of about so many.
    constexpr float together = 4;
    int const count = static_cast<int>(both.size());
    float const per_t = 0.5F * length / model.spoilt_length();
    for (int walk = 0; walk < 2; ++walk) {
      bool const forwards = walk == 1;
      float seam = no_match;
      for (int k = 1; k < count; ++k) {
        int const h = walked(k, count, forwards);
        Sample& sample = both[h];
        Sample const& before = both[walked(k - 1, count, forwards)];
        seam = has_hit(host, sample) != has_hit(host, before) ? sample.t : seam;
        float const error = model.cuts.run_error * max(1 - abs(sample.t - seam) * per_t, 0.F);
        if (error > 0 && crew.has_turn(h)) {
          for (float& weight : sample.weight.values) {
            weight /= 1 + together * square(error) * weight;
          }
        }
      }
    }
    crew.meet();
  }

  SAGITTA_FUNCTION void operator()(Crew const& crew, int i) const {
    Pair& pair = pairs[i];
    Segment const& host = segments[pair.host];
    Segment const& guest = segments[pair.guest];
    int const all = host.count + guest.count;
    auto const spare = span_of(scratch, offsets[i] + all, all);
    int const count = interleave(crew, host, guest, span_of(scratch, offsets[i], all), spare);
    if (all - count > most_shared_rows(host, guest)) {
      return;
    }
    auto const both = span_of(scratch, offsets[i], count);
    Curve const curve = measure_offsets(crew, both, measurements, model);
    doubt_seams(crew, both, host, curve.length);
    for (int h = 0, hosts = 0, guests = host.count; h < count; ++h) {
      int const place = has_hit(host, both[h]) ? hosts++ : guests++;
      if (crew.has_turn(h)) {
        spare[place] = both[h];
      }
    }
    crew.meet();
    // All three fits have the same weights and curves to choose from, so their costs compare.
    Array<std::span<Sample>, 3> const parts{both, spare.first(host.count),
                                            spare.subspan(host.count, count - host.count)};
    float score = 0;
    for (int part = 0; part < 3; ++part) {
      RunSearch const search(crew, parts[part], curve.priors, model.cuts);
      if (part == 0 && !search.is_good()) {
        return;
      }
      score += part == 0 ? search.cost() : -search.cost();
    }
    pair.score = score;
    if (score < model.cuts.join_chi2) {
      pair.hits = count;
      crew.once([&] {
        offers.bid(pair.host, offer(score, i));
        offers.bid(pair.guest, offer(score, i));
      });
    }
  }
};

/// A pair is joined if it is the best of both its segments. The others try again.
struct ChoosePairs {
  static constexpr char const* label = "sagitta::tpc::choose_pairs";
  ConstView<Pair> pairs;
  Offers offers;
  View<Standing> standings;
  View<int> counts;

  SAGITTA_INLINE void operator()(int i) const {
    Pair const& pair = pairs[i];
    std::uint64_t const own = offer(pair.score, i);
    bool const is_best = offers.is_won(pair.host, own) && offers.is_won(pair.guest, own);
    counts[i] = is_best ? pair.hits : 0;
    if (offers.is_won(pair.host, own)) {
      standings[pair.host].is_active = true;
    }
    if (offers.is_won(pair.guest, own)) {
      standings[pair.guest].is_active = true;
    }
  }
};

struct JoinPairs {
  static constexpr char const* label = "sagitta::tpc::join_pairs";
  ConstView<Pair> pairs;
  ConstView<int> scratch_offsets;
  ConstView<Sample> scratch;
  ConstView<int> offsets;
  ConstView<Link> links;
  View<SegmentHit> hits;
  View<Segment> segments;
  View<Standing> standings;
  View<int> heirs;

  SAGITTA_INLINE void operator()(int i) const {
    int const count = offsets[i + 1] - offsets[i];
    if (count == 0) {
      return;
    }
    Pair const& pair = pairs[i];
    Segment& host = segments[pair.host];
    auto const samples = span_of(scratch, scratch_offsets[i], count);
    auto const out = span_of(hits, offsets[i], count);
    for (int h = 0; h < count; ++h) {
      out[h] = *samples[h].hit;
    }
    // At each end, the link of the piece that reaches further goes before the other's.
    for (int outer = 0; outer < 2; ++outer) {
      int const hosts = 2 * pair.host + outer;
      int const guests = 2 * pair.guest + outer;
      bool const host_is_further = has_hit(host, outer == 1 ? samples.front() : samples.back());
      bool const keeps_own =
          host_is_further ? links[hosts].end != no_end : links[guests].end == no_end;
      heirs[hosts] = keeps_own ? hosts : no_end;
      heirs[guests] = keeps_own ? no_end : hosts;
    }
    host.hits = out.data();
    host.count = count;
    host.has_gap = host.is_merged = true;
    host.has_runs = host.is_checked = false;
    segments[pair.guest].count = 0;
    standings[pair.guest].host = pair.host;
    standings[pair.host].needs_fit = true;
    standings[pair.host].sees_free_points = true;
  }
};

}  // namespace

bool join_pieces(Stream& stream, Mending& mending, Points const& points, Model const& model) {
  Segments& segments = mending.segments;
  int const count = segments.heads.count();
  Lookout const lookout = lookout_of(mending, points, model);
  static_assert(no_segment == -1, "filled with ones below");
  auto const partners = stream.filled<int>(lookups * segments.heads.size(), 0xFF);
  Selection const active = compact(stream, count, IsActive{mending.standings});
  launch(stream, Propose::items_per_segment * active.count,
         Propose{ConstView<int>(active.indices.data(), active.count), lookout, mending.standings,
                 partners});
  Selection const proposals = compact(stream, partners.count(), IsNewPair{partners});
  if (proposals.count == 0) {
    return false;
  }

  auto const pairs = stream.buffer<Pair>(proposals.count);
  auto scratch_offsets = stream.buffer<int>(proposals.count + 1);
  launch(stream, proposals.count,
         MakePairs{proposals.indices, partners, segments.heads, pairs, scratch_offsets});
  auto const scratch = stream.buffer<Sample>(counts_to_offsets(stream, scratch_offsets));
  ClaimTable<std::uint64_t> const offers(stream, count);
  launch(stream, pairs.count(),
         TestPairs{segments.heads, scratch_offsets, lookout.measurements, model, scratch, pairs,
                   offers});

  auto offsets = stream.buffer<int>(pairs.size() + 1);
  launch(stream, pairs.count(), ChoosePairs{pairs, offers, mending.standings, offsets});
  auto const& hits =
      segments.hits.emplace_back(stream.buffer<SegmentHit>(counts_to_offsets(stream, offsets)));
  launch(stream, pairs.count(),
         JoinPairs{pairs, scratch_offsets, scratch, offsets, mending.links, hits, segments.heads,
                   mending.standings, mending.heirs});
  return hits.count() > 0;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
