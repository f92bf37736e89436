// From fitted tracks to the sorted columns of the result.
#include "algorithms/primitives/scan.hpp"
#include "algorithms/silicon/tracks.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {
namespace {

/// Tracks are sorted into this many bins of 1 / pT an event.
constexpr int momentum_bins = 512;

struct KeyTracks {
  static constexpr char const* label = "sagitta::pixel::finish_tracks";
  ConstView<FittedTrack> tracks;
  Model model;
  View<Keyed> keys;

  SAGITTA_INLINE void operator()(int i) const {
    FittedTrack const& track = tracks[i];
    float const softness = abs(track.perigee.p[par_qpt]);
    float const range = 2 * model.max_half_curvature;
    // Without a field all tracks are in one bin, and the ties decide.
    int const bin =
        range > 0 ? truncate(min(softness * abs(model.bend) / range, 1.F) * (momentum_bins - 1))
                  : 0;
    keys[i] = {key_in_group(track.event * momentum_bins + bin, softness),
               bits_of(track.perigee.p[par_sin]) ^ bits_of(track.perigee.p[par_tgl]), i};
  }
};

struct WriteHits {
  static constexpr char const* label = "sagitta::pixel::write_hits";
  ConstView<Keyed> order;
  ConstView<HitPath> paths;
  ConstView<std::uint32_t> sources;
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> hit_index;

  SAGITTA_INLINE void operator()(int row) const {
    int const* hit = paths[order[row].item].hits;
    for (std::uint64_t slot = offsets[row]; slot < offsets[row + 1]; ++slot) {
      hit_index[slot] = sources[*hit++];
    }
  }
};

}  // namespace

TrackTable write_tracks(Stream& stream, Paths const& paths, Hits& hits, Model const& model,
                        Buffer<Keyed>& order) {
  order = stream.buffer<Keyed>(paths.tracks.size());
  launch(stream, order.count(), KeyTracks{paths.tracks, model, order});
  auto const bins = sort_in_groups(stream, order, hits.events * momentum_bins);

  TrackTable table = write_columns(stream, paths.tracks, order, model.bend != 0);
  launch(stream, order.count(),
         WriteHits{order, paths.paths, hits.sources, table.hits.offsets, table.hits.index});
  table.offsets = every_nth(stream, bins, momentum_bins, hits.events + 1);
  table.rejected_hits = std::move(hits.rejected);
  return table;
}

}  // namespace sagitta::SAGITTA_BACKEND::silicon
