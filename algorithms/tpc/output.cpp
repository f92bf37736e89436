// From fitted chains to the sorted columns of the result.
#include "sagitta/algorithms/detail/primitives/shares.hpp"
#include "sagitta/algorithms/detail/tpc/tracks.hpp"
#include "sagitta/algorithms/detail/track_table.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct FinishTracks {
  static constexpr char const* label = "sagitta::tpc::finish_tracks";
  Chain const* chains;
  Fit const* fits;
  Segment const* segments;
  TpcModel model;
  FittedTrack* finished;
  Keyed* keys;

  /// Settles a track's time, and moves it along z to match.
  SAGITTA_INLINE void set_time(Chain const& chain, float shift, FittedTrack& track) const {
    float variance = chain.crossing.shift_variance;
    if (chain.crossing.end == no_end) {
      float const side = segments[segment_of(chain.entry)].group % 2 == 1 ? -1 : 1;
      auto& at_beam = track.perigee;
      float const better =
          clamp(shift - side * at_beam.p[par_z], chain.least_shift, chain.most_shift);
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

  SAGITTA_FUNCTION void operator()(int i) const {
    Chain const& chain = chains[i];
    Fit const& fit = fits[i];
    FittedTrack track{framed(fit.at, model),
                      {},
                      fit.chi2,
                      fit.hits_used,
                      chain.hits,
                      chain.flags | (fit.restarted ? track_flag::fit_restarted : 0),
                      0,
                      0,
                      -1};
    if (model.bend == 0) {
      track.first.state.p[par_qpt] = 0;
    }
    if (is_outer(chain.entry)) {
      reverse(track.first);
    }
    track.perigee = perigee_of(track.first, model.beam_x, model.beam_y, model.bend).state;
    if (model.continuous()) {
      set_time(chain, fit.shift, track);
    }
    finished[i] = track;

    // 1 / |q/pT| can round two values to one, which keeps this order.
    float const order = model.continuous() ? track.t0 : abs(track.perigee.p[par_qpt]);
    auto const event =
        static_cast<std::uint64_t>(segments[segment_of(chain.entry)].group / model.sides);
    keys[i] = {event << 32U | sortable(order + 0.F), hit_at(segments, chain.entry).at.point, i};
  }
};

struct WriteHits {
  static constexpr char const* label = "sagitta::tpc::write_hits";
  Keyed const* order;
  Chain const* chains;
  Segment const* segments;
  Link const* links;
  std::uint32_t const* source;
  std::uint64_t const* offsets;
  std::uint32_t* hit_index;

  SAGITTA_INLINE void operator()(Share share) const {
    int const row = share.item;
    Chain const& chain = chains[order[row].item];
    std::uint32_t* out = hit_index + offsets[row];
    int entry = chain.entry;
    for (int piece = 0; piece < chain.pieces; ++piece) {
      int const count = segments[segment_of(entry)].count;
      SegmentHit const* const hits = &hit_at(segments, entry);
      int const step = is_outer(entry) ? 1 : -1;
      for (int h = share.first; h < count; h += Share::stride) {
        out[h] = source[hits[h * step].at.point];
      }
      out += count;
      entry = links[other_end(entry)].end;
    }
  }
};

}  // namespace

TrackTable write_tracks(Stream& stream, Buffer<Chain> const& chains, Buffer<Fit> const& fits,
                        Segments const& segments, Buffer<Link> const& links, Points& points,
                        TpcModel const& model) {
  int const count = chains.count();
  auto const finished = stream.buffer<FittedTrack>(count);
  auto order = stream.buffer<Keyed>(count);
  launch(stream, count,
         FinishTracks{chains.data(), fits.data(), segments.heads.data(), model, finished.data(),
                      order.data()});
  key_sort(stream, order);

  TrackTable table = write_columns(stream, finished, order, model.bend != 0);
  launch_shares(stream, count,
                WriteHits{order.data(), chains.data(), segments.heads.data(), links.data(),
                          points.source.data(), table.hit_offsets.data(), table.hit_index.data()});
  table.offsets = group_offsets(stream, order, points.events);
  table.rejected_hits = std::move(points.rejected);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND
