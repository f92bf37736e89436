// From fitted tracks to the sorted columns of the result.
#include "algorithms/silicon/tracks.hpp"
#include "algorithms/primitives/scan.hpp"

namespace sagitta::SAGITTA_BACKEND::pixel {
namespace {

/// Tracks are sorted into this many bins of 1 / pT an event.
constexpr int momentum_bins = 512;

struct KeyTracks {
  static constexpr char const* label = "sagitta::pixel::finish_tracks";
  FittedTrack const* tracks;
  Model model;
  Keyed* keys;

  SAGITTA_INLINE void operator()(int i) const {
    FittedTrack const& track = tracks[i];
    float const softness = abs(track.perigee.p[par_qpt]);
    float const range = 2 * model.max_half_curvature;
    // Without a field all tracks are in one bin, and the ties decide.
    int const bin =
        range > 0 ? truncate(min(softness * abs(model.bend) / range, 1.F) * (momentum_bins - 1))
                  : 0;
    keys[i] = {
        static_cast<std::uint64_t>(track.event * momentum_bins + bin) << 32U | sortable(softness),
        bits_of(track.perigee.p[par_sin]) ^ bits_of(track.perigee.p[par_tgl]), i};
  }
};

struct WriteHits {
  static constexpr char const* label = "sagitta::pixel::write_hits";
  Keyed const* order;
  HitPath const* paths;
  HitDetail const* detail;
  std::uint64_t const* offsets;
  std::uint32_t* hit_index;

  SAGITTA_INLINE void operator()(int row) const {
    int const* hit = paths[order[row].item].hits;
    for (std::uint64_t slot = offsets[row]; slot < offsets[row + 1]; ++slot) {
      hit_index[slot] = detail[*hit++].source;
    }
  }
};

}  // namespace

TrackTable write_tracks(Stream& stream, Paths const& paths, Hits& hits, Model const& model) {
  auto order = stream.buffer<Keyed>(paths.tracks.size());
  launch(stream, order.count(), KeyTracks{paths.tracks.data(), model, order.data()});
  auto const bins = sort_in_groups(stream, order, hits.events * momentum_bins);

  TrackTable table = write_columns(stream, paths.tracks, order, model.bend != 0);
  launch(stream, order.count(),
         WriteHits{order.data(), paths.paths.data(), hits.view.detail, table.hit_offsets.data(),
                   table.hit_index.data()});
  table.offsets = every_nth(stream, bins, momentum_bins, hits.events + 1);
  table.rejected_hits = std::move(hits.rejected);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::pixel
