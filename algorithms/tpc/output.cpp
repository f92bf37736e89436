// From fitted chains to the sorted columns of the result.
#include "algorithms/tpc/hit_pack.hpp"
#include "algorithms/tpc/legs.hpp"

namespace sagitta::SAGITTA_BACKEND::tpc {
namespace {

struct FinishTracks {
  static constexpr char const* label = "sagitta::tpc::finish_tracks";
  ConstView<Chain> chains;
  ConstView<Fit> fits;
  ConstView<Segment> segments;
  Model model;
  View<FittedTrack> finished;

  /// Settles a track's time, and moves it along z to match.
  SAGITTA_INLINE void set_time(Chain const& chain, float shift, FittedTrack& track) const {
    float variance = chain.crossing.shift_variance;
    if (chain.crossing.end == no_end) {
      float const side = track.side;
      auto& at_beam = track.perigee;
      float const better = clamp(shift - side * (at_beam.p[par_z] - model.beam_z),
                                 chain.least_shift, chain.most_shift);
      at_beam.p[par_z] += side * (better - shift);
      track.first.state.p[par_z] += side * (better - shift);
      shift = better;
      // A track that misses the beam line in the transverse plane misses the vertex in z too.
      float const pointing = square(model.beam_sigma_z) + at_beam.var(par_z) +
                             square(at_beam.p[par_y]) * (1 + square(at_beam.p[par_tgl]));
      variance = min(pointing, 1 + square(chain.most_shift - chain.least_shift) / 3);
    }
    track.t0 = shift / model.drift_per_bin;
    track.t0_error = sqrt(variance) / model.drift_per_bin;
  }

  SAGITTA_INLINE void start(int i) const {
    Chain const& chain = chains[i];
    int const group = segments[segment_of(chain.entry)].group;
    FittedTrack track{.hits = chain.hits, .flags = chain.flags, .event = group / model.sides};
    track.side = side_of(model.side_of_group(group), chain.flags, model);
    track.starts_inwards = is_outer(chain.entry);
    take_fit(fits[i], model, track);
    finished[i] = track;
  }

  SAGITTA_FUNCTION void operator()(Range todo) const {
    for (int first = todo.begin; first < todo.end; first += lanes) {
      int const count = min(lanes, todo.end - first);
      Framed<Real> firsts;
      for (int l = 0; l < lanes; ++l) {
        if (l < count) {
          start(first + l);
        }
        set_lane(firsts, l, finished[first + min(l, count - 1)].first);
      }
      auto const perigees = perigee_of(firsts, model.beam_x, model.beam_y, model.bend).state;
      for (int i = first; i < first + count; ++i) {
        finished[i].perigee = lane(perigees, i - first);
        if (model.is_continuous) {
          set_time(chains[i], fits[i].shift, finished[i]);
        }
      }
    }
  }
};

struct KeyTracks {
  static constexpr char const* label = "sagitta::tpc::key_tracks";
  ConstView<FittedTrack> tracks;
  ConstView<Chain> chains;
  ConstView<Segment> segments;
  bool by_time;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    // 1 / |q/pT| can round two values to one, which keeps this order.
    float const order = by_time ? tracks[i].t0 : abs(tracks[i].perigee.p[par_qpt]);
    keys[i] = {key_in_group(tracks[i].event, order + 0.F),
               hit_at(segments, chains[i].entry).at.point, i};
  }
};

struct InvertOrder {
  static constexpr char const* label = "sagitta::tpc::invert_order";
  ConstView<Keyed> order;
  View<int> rows;

  SAGITTA_INLINE void operator()(int row) const { rows[order[row].item] = row; }
};

struct WriteHits {
  static constexpr char const* label = "sagitta::tpc::write_hits";
  ConstView<int> rows;
  ConstView<Chain> chains;
  ConstView<Segment> segments;
  ConstView<Link> links;
  ConstView<std::uint32_t> source;
  ConstView<std::uint64_t> offsets;
  Model model;
  View<std::uint32_t> hit_index;
  View<std::uint16_t> holes;

  /// The live rows between two hits. Those between two sectors may be crossed in the gap.
  [[nodiscard]] SAGITTA_INLINE int rows_between(SegmentHit const& a, SegmentHit const& b,
                                                int group) const {
    int const last = a.at.sector == b.at.sector ? max(a.at.row, b.at.row) : 0;
    if (model.dead.empty()) {
      return max(last - min(a.at.row, b.at.row) - 1, 0);
    }
    int count = 0;
    for (int row = min(a.at.row, b.at.row) + 1; row < last; ++row) {
      count += model.is_dead_in(group * model.sectors + a.at.sector, row, a.z) ? 0 : 1;
    }
    return count;
  }

  /// Asks a CPU for what the next tracks start with, each a step further on than the one after it.
  SAGITTA_INLINE void prepare(int track) const {
    if (on_device || track + 3 >= size_of(chains)) {
      return;
    }
    auto const first_of = [&](int i) -> Segment const& {
      return segments[segment_of(chains[track + i].entry)];
    };
    prefetch(&first_of(3).hits, 0);
    prefetch(offsets, rows[track + 3]);
    prefetch_all(first_of(2).hits, first_of(2).count);
    prefetch(links, other_end(chains[track + 2].entry));
    prefetch_all(hit_index.data() + offsets[rows[track + 1]], chains[track + 1].hits);
    for (int h = 0; h < first_of(1).count; ++h) {
      prefetch(source, first_of(1).hits[h].at.point);
    }
  }

  SAGITTA_INLINE void operator()(Crew const& crew, int track) const {
    Chain const& chain = chains[track];
    int const row = rows[track];
    std::uint64_t first = offsets[row];
    int entry = chain.entry;
    int missed = 0;
    prepare(track);
    Int within = 0;  // This member's share of those inside the segments.
    for (int piece = 0; piece < chain.pieces; ++piece) {
      Segment const& segment = segments[segment_of(entry)];
      SegmentHit const* const hits = &hit_at(segments, entry);
      int const step = is_outer(entry) ? 1 : -1;
      share_packs(crew, hits, step, {0, segment.count}, [&](SuccessiveHits const& some, int h) {
        for (int l = 0; l < some.count; ++l) {
          hit_index[first + h + l] = source[lane(some.point, l)];
        }
        Int skipped = select(some.counts && some.at.sector == some.before.sector,
                             max(some.rows_skipped(), Int(0)), Int(0));
        for (unsigned left = model.dead.empty() ? 0 : lane_bits(skipped > 0); left != 0;) {
          int const l = pop_lane<Real>(left);
          set_lane(skipped, l,
                   rows_between(hits[(h + l) * step], hits[(h + l - 1) * step], segment.group));
        }
        within = within + skipped;
      });
      first += segment.count;
      int const next = links[other_end(entry)].end;
      if (piece + 1 < chain.pieces && is_outer(next) == is_outer(entry)) {
        missed +=
            rows_between(hit_at(segments, other_end(entry)), hit_at(segments, next), segment.group);
      }
      entry = next;
    }
    holes[row] = static_cast<std::uint16_t>(min(missed + crew.sum(sum_of_lanes(within)), 0xFFFF));
  }
};

}  // namespace

Buffer<FittedTrack> finish_tracks(Stream& stream, Buffer<Chain> const& chains,
                                  Buffer<Fit> const& fits, Legs const& legs, Model const& model) {
  auto finished = stream.buffer<FittedTrack>(chains.size());
  launch(stream, chains.count(), FinishTracks{chains, fits, legs.segments.heads, model, finished});
  return finished;
}

Buffer<int> rows_of_tracks(Stream& stream, Buffer<Keyed> const& order) {
  auto rows = stream.buffer<int>(order.size());
  launch(stream, rows.count(), InvertOrder{order, rows});
  return rows;
}

TrackTable write_tracks(Stream& stream, Buffer<FittedTrack> const& tracks,
                        Buffer<Chain> const& chains, Legs const& legs, Model const& model,
                        Buffer<Keyed>& order) {
  ConstView<Segment> const segments = legs.segments.heads;
  order = stream.buffer<Keyed>(tracks.size());
  launch(stream, tracks.count(), KeyTracks{tracks, chains, segments, model.is_continuous, order});
  key_sort(stream, order);
  TrackTable table = write_columns(stream, tracks, order, model.bend != 0);
  auto const rows = rows_of_tracks(stream, order);
  launch(stream, tracks.count(),
         WriteHits{rows, chains, segments, legs.links, legs.points.source, table.hits.offsets,
                   model, table.hits.index, table.columns.holes});
  table.offsets = group_offsets(stream, order, legs.points.events);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
