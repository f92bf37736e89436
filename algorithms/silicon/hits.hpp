#pragma once

#include "algorithms/silicon/model.hpp"
#include "algorithms/silicon/places.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

/// All of one hit, in half a line of the cache. A pack takes it in two loads a lane.
struct alignas(16) HitDetail {
  float phi;
  float r;
  float z;
  int tag;  ///< From the top: its event, its layer, and a bit that is set on a disk.
  float x;
  float y;
  float var_u;  ///< Along φ.
  float var_v;  ///< Along z on a barrel, along r on a disk.

  [[nodiscard]] SAGITTA_INLINE bool is_on_disk() const { return (tag & 1) != 0; }
};

/// Where errors are turned, HitDetail has what they come to along u and v.
using TurnedErrors = SurfaceErrors<float>;

/// A hit in each lane.
template <class T>
struct LaneHitsOf {
  T phi, r, z;
  typename Lanes<T>::Int tag;
  T x, y, var_u, var_v;

  /// From `detail_of(lane)`, which gives a pointer.
  template <class DetailOf>
  SAGITTA_INLINE static LaneHitsOf of(DetailOf const& detail_of) {
    if constexpr (requires { typename T::Half; }) {
      // The addresses of one half fit the registers.
      using Half = LaneHitsOf<typename T::Half>;
      Half const a = Half::of(detail_of);
      Half const b = Half::of([&](int l) { return detail_of(l + lanes); });
      return {{a.phi, b.phi}, {a.r, b.r}, {a.z, b.z},         {a.tag, b.tag},
              {a.x, b.x},     {a.y, b.y}, {a.var_u, b.var_u}, {a.var_v, b.var_v}};
    } else {
      auto const first = Fours<T>::load([&](int l) { return &detail_of(l)->phi; });
      auto const second = Fours<T>::load([&](int l) { return &detail_of(l)->x; });
      return {first[0],  first[1],  first[2],  bits_of(first[3]),
              second[0], second[1], second[2], second[3]};
    }
  }

  [[nodiscard]] SAGITTA_INLINE Direction<T> place() const { return {x, y}; }
  [[nodiscard]] SAGITTA_INLINE MaskOf<T> is_on_disk() const { return (tag & 1) > 0; }
  /// What a length along its surface, in z or r, is in z at a fixed path.
  [[nodiscard]] SAGITTA_INLINE T z_per_v(T tgl) const {
    return select(is_on_disk(), abs(tgl), T(1.F));
  }
  /// The variance in z at a fixed path.
  [[nodiscard]] SAGITTA_INLINE T var_z(T tgl) const { return var_v * square(z_per_v(tgl)); }
};

/// The hits of a batch, sorted by line and φ.
struct HitsView : Places {
  View<HitDetail> detail;
  View<std::uint32_t> sources;  ///< Each hit's row in its event's input.
  int layers;
  int layer_bits;  ///< In a tag.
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

  /// `along` is z on a barrel, and r on a disk; `low` and `high` are the layer's bounds.
  template <class T>
  SAGITTA_INLINE static auto band_of(T along, T low, T high) {
    return truncate(clamp((along - low) / (high - low) * bands, 0.F, bands - 1.F));
  }

  [[nodiscard]] SAGITTA_INLINE int tag_for(int event, int layer, bool is_on_disk) const {
    return (event << layer_bits | layer) << 1 | (is_on_disk ? 1 : 0);
  }
  template <class Integer>
  [[nodiscard]] SAGITTA_INLINE Integer event_in_tag(Integer tag) const {
    return tag >> (layer_bits + 1);
  }
  template <class Integer>
  [[nodiscard]] SAGITTA_INLINE Integer layer_in_tag(Integer tag) const {
    return tag >> 1 & ((1 << layer_bits) - 1);
  }
  template <class Integer>
  [[nodiscard]] SAGITTA_INLINE Integer line_in_tag(Integer tag) const {
    return event_in_tag(tag) * layers + layer_in_tag(tag);
  }
  [[nodiscard]] SAGITTA_INLINE int event_of(int hit) const { return event_in_tag(detail[hit].tag); }
  [[nodiscard]] SAGITTA_INLINE int layer_of(int hit) const { return layer_in_tag(detail[hit].tag); }
  [[nodiscard]] SAGITTA_INLINE int line_of(int hit) const { return line_in_tag(detail[hit].tag); }

  /// Counts the sampled ones among some hits of one line.
  SAGITTA_INLINE void count_in_bands(Range some, int event, int number, Sensor const& layer,
                                     Counting counting) const {
    int const line = event * layers + number;
    int const ahead = (some.begin - first_of(event)) % sampling;
    for (int hit = some.begin + (sampling - ahead) % sampling; hit < some.end; hit += sampling) {
      counting.add(band_counts[line * bands + band_of(layer.is_cylinder() ? z[hit] : r[hit],
                                                      layer.low, layer.high)],
                   1);
    }
  }

  /// Hits per cm² around a place in the line `line_in(lane)`, whose layer has these bounds.
  template <class T, class LineIn>
  [[nodiscard]] SAGITTA_INLINE T density(LineIn const& line_in, T at_r, T at_z, MaskOf<T> on_disk,
                                         T low, T high) const {
    T const width = (high - low) * (1.F / bands);
    T const radius = select(on_disk, max(at_r, 0.5F * width), at_r);
    auto const band = band_of(select(on_disk, at_r, at_z), low, high);
    T const count = from_lanes<T>(
        [&](int l) { return to_float(band_counts[line_in(l) * bands + lane(band, l)]); });
    return (count * to_float(sampling) + 1.F) / (2 * pi * radius * width);
  }
  /// The same in one line.
  template <class T>
  [[nodiscard]] SAGITTA_INLINE T density(int line, T at_r, T at_z, Sensor const& layer) const {
    return density<T>([line](int /*l*/) { return line; }, at_r, at_z,
                      T(layer.is_cylinder() ? 0.F : 1.F) > T(0.F), layer.low, layer.high);
  }

  /// The hits `hit_of(lane)`.
  template <class T = Real, class HitOf>
  [[nodiscard]] SAGITTA_INLINE LaneHitsOf<T> in_lanes(HitOf const& hit_of) const {
    return LaneHitsOf<T>::of([&](int l) { return &detail[hit_of(l)]; });
  }

  /// Takes from `todo` its first hits that are on one line.
  SAGITTA_INLINE Range take_line(Range& todo) const {
    Range const part{todo.begin, min(todo.end, first_of(0, line_of(todo.begin) + 1))};
    todo.begin = part.end;
    return part;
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
  Buffer<std::uint32_t> sources{};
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
