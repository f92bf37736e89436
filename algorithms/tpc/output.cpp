// From fitted chains to the sorted columns of the result.
#include <limits>

#include "sagitta/algorithms/detail/primitives/key_sort.hpp"
#include "sagitta/algorithms/detail/primitives/scan.hpp"
#include "sagitta/algorithms/detail/tpc/tracks.hpp"
#include "sagitta/core/detail/events.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

struct Finished {
  FramedState first;  ///< At the first hit, in the direction of flight.
  TrackState<float> perigee;
  float t0;
  float t0_error;
};

struct FinishTracks {
  static constexpr char const* label = "sagitta::tpc::finish_tracks";
  Chain const* chains;
  Fit const* fits;
  Segment const* segments;
  TpcModel model;
  Finished* finished;
  Keyed* keys;

  /// Settles a track's time, and moves it along z to match.
  SAGITTA_INLINE void set_time(Chain const& chain, float shift, Finished& track) const {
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
    Finished track{framed(fits[i].at, model), {}, 0, 0};
    if (model.bend == 0) {
      track.first.state.p[par_qpt] = 0;
    }
    if (is_outer(chain.entry)) {
      reverse(track.first);
    }
    track.perigee = perigee_of(track.first, model.beam_x, model.beam_y, model.bend).state;
    if (model.continuous()) {
      set_time(chain, fits[i].shift, track);
    }
    finished[i] = track;

    // 1 / |q/pT| can round two values to one, which keeps this order.
    float const order = model.continuous() ? track.t0 : abs(track.perigee.p[par_qpt]);
    auto const event =
        static_cast<std::uint64_t>(segments[segment_of(chain.entry)].group / model.sides);
    keys[i] = {event << 32U | sortable(order + 0.F), hit_at(segments, chain.entry).at.point, i};
  }
};

template <class T>
using Pointer = T*;

struct WriteColumns {
  static constexpr char const* label = "sagitta::tpc::write_columns";
  Keyed const* order;
  Chain const* chains;
  Fit const* fits;
  Finished const* finished;
  bool has_field;
  TrackColumns<Pointer> out;
  std::uint64_t* hit_counts;

  /// The sign of a zero depends on how long a lane idled, and must not reach the output.
  SAGITTA_INLINE static float plain(float value) { return value == 0 ? 0.F : value; }

  SAGITTA_INLINE void operator()(int row) const {
    int const i = order[row].item;
    Finished const& track = finished[i];
    auto const& first = track.first.state;
    auto const& perigee = track.perigee;
    float const qpt = perigee.p[par_qpt];
    out.pt[row] = qpt != 0 ? 1 / abs(qpt) : infinity;
    out.eta[row] = plain(asinh(perigee.p[par_tgl]));
    out.phi[row] = plain(perigee.p[par_sin]);
    out.d0[row] = plain(perigee.p[par_y]);
    out.z0[row] = plain(perigee.p[par_z]);
    out.charge[row] = static_cast<std::int8_t>((qpt > 0 ? 1 : 0) - (qpt < 0 ? 1 : 0));
    out.x[row] = first.x;
    out.alpha[row] = atan2(track.first.frame.sin, track.first.frame.cos);
    for (int k = 0; k < parameters; ++k) {
      out.state[std::size_t{state_size} * row + k] = plain(first.p[k]);
    }
    for (int k = 0; k < covariances; ++k) {
      out.covariance[std::size_t{covariance_size} * row + k] = plain(first.c[k]);
      out.perigee_covariance[std::size_t{covariance_size} * row + k] = plain(perigee.c[k]);
    }
    out.chi2[row] = max(fits[i].chi2, 0.F);
    int const ndf = 2 * fits[i].hits_used - (has_field ? parameters : parameters - 1);
    out.ndf[row] = static_cast<std::uint16_t>(min(max(ndf, 0), 0xFFFF));
    out.flags[row] =
        static_cast<std::uint16_t>(chains[i].flags | (has_field ? 0 : track_flag::no_momentum) |
                                   (fits[i].restarted ? track_flag::fit_restarted : 0));
    out.t0[row] = plain(track.t0);
    out.t0_error[row] = track.t0_error;
    hit_counts[row] = chains[i].hits;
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

  SAGITTA_INLINE void operator()(int row) const {
    Chain const& chain = chains[order[row].item];
    std::uint32_t* out = hit_index + offsets[row];
    int entry = chain.entry;
    for (int piece = 0; piece < chain.pieces; ++piece) {
      int const count = segments[segment_of(entry)].count;
      SegmentHit const* const hits = &hit_at(segments, entry);
      int const step = is_outer(entry) ? 1 : -1;
      for (int h = 0; h < count; ++h) {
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
  auto const finished = stream.buffer<Finished>(count);
  auto order = stream.buffer<Keyed>(count);
  launch(stream, count,
         FinishTracks{chains.data(), fits.data(), segments.heads.data(), model, finished.data(),
                      order.data()});
  key_sort(stream, order);

  TrackColumns<Buffer> columns;
  TrackColumns<Pointer> pointers{};
  for_each_track_column(
      [&]<class T>(auto, std::size_t width, Buffer<T>& column, T*& pointer) {
        column = stream.buffer<T>(width * count);
        pointer = column.data();
      },
      columns, pointers);
  auto hit_offsets = stream.buffer<std::uint64_t>(count + 1);
  launch(stream, count,
         WriteColumns{order.data(), chains.data(), fits.data(), finished.data(), model.bend != 0,
                      pointers, hit_offsets.data()});
  auto hit_index = stream.buffer<std::uint32_t>(counts_to_offsets(stream, hit_offsets));
  launch(stream, count,
         WriteHits{order.data(), chains.data(), segments.heads.data(), links.data(),
                   points.source.data(), hit_offsets.data(), hit_index.data()});

  return {std::move(columns), group_offsets(stream, order, points.events),
          std::move(points.rejected), std::move(hit_offsets), std::move(hit_index)};
}

}  // namespace sagitta::SAGITTA_BACKEND
