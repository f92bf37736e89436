#pragma once

#include "algorithms/following/window.hpp"
#include "algorithms/primitives/grid.hpp"
#include "algorithms/silicon/model.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

/// What searches do not need of a hit.
struct HitDetail {
  float x;
  float y;
  float var_u;  ///< Along φ.
  float var_v;  ///< Along z on a barrel, along r on a disk.
  int layer;
  int event;
  std::uint32_t source;  ///< Its row in its event's input.
};

/// Where errors are turned, HitDetail has what they come to along u and v.
using TurnedErrors = SurfaceErrors<float>;

using following::HitPack;

/// A search may read this many hits beyond the last.
inline constexpr int overread = 32;
static_assert(grains.tested_hits <= overread);

/// The packs that a search tests at a time, if it usually has so many hits to look at.
constexpr int packs_for(int hits) {
  return (std::min(hits, grains.tested_hits) + lanes - 1) / lanes;
}

enum class Among : std::uint8_t { free, all };

/// The hits of a batch, sorted by line and φ.
struct HitsView {
  View<float> phi;
  View<float> r;  ///< With the mark of `is_free`.
  View<float> z;
  View<HitDetail> detail;
  Grid grid;
  int layers;
  View<int> band_counts;
  /// By line: the layer as its hits show it. Its position and depth are theirs, seen from the beam
  /// line, its edges hold them all, and its errors are their largest.
  ConstView<Sensor> seen;
  View<TurnedErrors> turned;   ///< Absent if no hit's errors are.
  ConstView<int> event_sizes;  ///< Their rows in the input.

  [[nodiscard]] SAGITTA_INLINE SurfaceErrors<float> errors_of(int hit) const {
    return is_given(turned) ? turned[hit]
                            : SurfaceErrors<float>{detail[hit].var_u, detail[hit].var_v, {1, 0}};
  }

  /// A layer's density is measured in this many bands along z or r, on one hit in so many.
  static constexpr int bands = 16;
  static constexpr int sampling = 4;

  [[nodiscard]] SAGITTA_INLINE Sensor const& layer_in(int event, int layer) const {
    return seen[event * layers + layer];
  }

  /// `along` is z on a barrel, and r on a disk.
  [[nodiscard]] SAGITTA_INLINE int& band_count(int line, float along, Sensor const& layer) const {
    float const place = (along - layer.low) / (layer.high - layer.low);
    return band_counts[line * bands + truncate(clamp(place * bands, 0.F, bands - 1.F))];
  }
  [[nodiscard]] SAGITTA_INLINE int& band_count(int hit, Sensor const& layer) const {
    return band_count(line_of(hit), layer.is_cylinder() ? z[hit] : r[hit], layer);
  }
  [[nodiscard]] SAGITTA_INLINE int line_of(int hit) const {
    return detail[hit].event * layers + detail[hit].layer;
  }

  [[nodiscard]] SAGITTA_INLINE bool is_sampled(int hit) const {
    return (hit - first_of(detail[hit].event)) % sampling == 0;
  }

  /// Hits per cm² around a place in `layer`.
  [[nodiscard]] SAGITTA_INLINE float density(int line, float at_r, float at_z,
                                             Sensor const& layer) const {
    float const width = (layer.high - layer.low) / bands;
    float const radius = layer.is_cylinder() ? at_r : max(at_r, 0.5F * width);
    int const count = band_count(line, layer.is_cylinder() ? at_z : at_r, layer);
    return to_float(count * sampling + 1) / (2 * pi * radius * width);
  }
  [[nodiscard]] SAGITTA_INLINE float density(int hit, Sensor const& layer) const {
    return density(line_of(hit), r[hit], z[hit], layer);
  }

  /// Calls `visit(hit)` for the hits of a layer that are within `reach` of `centre` in φ, and
  /// for which `test(pack)` holds. A CPU tests `Usual` hits at a time, at most `overread`, since a
  /// loop that runs once is predicted and one that varies is not.
  template <int Usual, Among Which = Among::free, class Test, class Visit>
  SAGITTA_INLINE void search(int event, int layer, float centre, float reach, Test const& test,
                             Visit const& visit) const {
    constexpr int packs = packs_for(Usual);
    reach = min(reach, 3.F);
    for (float shift = 0;;) {
      Slice const slice{centre - reach - shift, centre + reach - shift};
      Range const range = grid.covering(event * layers + layer, slice);
      auto const lanes_at = [&](int at) {
        Real const own_phi = load(phi, at);
        HitPack const pack{own_phi + shift, load(r, at), load(z, at)};
        Mask const passes = Which == Among::free ? is_free(pack.r) && test(pack) : test(pack);
        return lane_bits(Lanes<Real>::index() + at < range.end && slice.holds(own_phi) && passes);
      };
      for (int at = range.begin; at < range.end; at += packs * lanes) {
        unsigned bits = 0;
        SAGITTA_UNROLL
        for (int pack = 0; pack < packs; ++pack) {
          bits |= lanes_at(at + pack * lanes) << static_cast<unsigned>(pack * lanes);
        }
        while (bits != 0) {
          visit(at + pop_lane<Real>(bits));
        }
      }
      if (shift != 0 || abs(centre) + reach < pi) {
        return;
      }
      shift = centre > 0 ? 2 * pi : -2 * pi;
    }
  }

  /// The first hit of a line. An event's own are numbered from its first, whatever the batch.
  [[nodiscard]] SAGITTA_INLINE int first_of(int event, int layer = 0) const {
    return grid.offsets[(event * layers + layer) * grid.bins];
  }
};

/// Two hits in one layer can be one particle's if their modules are this far apart, in cm.
inline constexpr float least_overlap_gap = 0.02F;

struct Hits {
  HitsView view{};
  int count = 0;
  int events;
  Buffer<float> phi, r, z;
  Buffer<HitDetail> detail;
  GridTable grid;
  Buffer<int> band_counts;
  Buffer<std::uint32_t> rejected{};  ///< Per event.
  Buffer<Sensor> seen{};
  Buffer<TurnedErrors> turned{};
  std::vector<int> event_sizes{};
  Buffer<int> resident_sizes{};
};

/// Bins the valid hits of a batch by layer and φ. `first_event` only serves messages.
Hits index_hits(Stream& stream, Staged<SpacePoints> const& input, std::size_t first_event,
                Model const& model);

/// The hits that no track has, with their own density. They serve to make cells.
struct FreeHits {
  Hits hits;
  Buffer<int> origins;  ///< Each one's number among all.
};

FreeHits free_hits_of(Stream& stream, Hits const& all, Model const& model);

/// Finds where the hits of each line really lie, for `HitsView::seen`. Real modules are off their
/// layer's surface, and searches reach just as far as that.
void survey_layers(Stream& stream, Hits& hits, bool has_own_errors, Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
