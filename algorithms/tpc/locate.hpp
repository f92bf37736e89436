#pragma once

#include "algorithms/tables/batch_events.hpp"
#include "algorithms/tpc/points.hpp"

// Where a row of the input is, in its sector's frame.
namespace sagitta::SAGITTA_BACKEND::tpc {

struct Located {
  bool valid;
  int line;  ///< Within the event.
  float y;
  float z;
  float dx;
};

/// The same for a pack of valid hits in one line, on its plane.
struct LocatedPack {
  int line;
  Real y;
  Real z;
};

struct LocateCluster {
  ConstView<std::uint16_t> sector;
  ConstView<std::uint16_t> row;
  ConstView<float> pad;
  ConstView<float> time;
  ConstView<std::uint8_t> flags;
  Model model;
  ConstView<ExactPoint> corrected{};  ///< As in Points.

  [[nodiscard]] SAGITTA_INLINE float marked(float z, int i) const {
    if (!is_given(flags)) {
      return z;
    }
    bool const split = (flags[i] & (cluster_flag::split_pad | cluster_flag::split_time)) != 0;
    bool const narrow = (flags[i] & (cluster_flag::edge | cluster_flag::single)) != 0;
    return from_bits((bits_of(z) & ~(split_mark | edge_mark)) | (split ? split_mark : 0) |
                     (narrow ? edge_mark : 0));
  }

  [[nodiscard]] SAGITTA_INLINE bool is_valid(int i) const {
    return model.is_valid_cluster(sector[i], row[i], pad[i], time[i]);
  }

  [[nodiscard]] SAGITTA_INLINE int line_of(int i) const {
    // In triggered readout, the two planes at the ends of a sector are one volume.
    bool const folded = sector[i] >= model.sectors && !model.is_continuous;
    return (sector[i] - (folded ? model.sectors : 0)) * model.row_count + row[i];
  }

  /// On the row's plane, for finding tracks. A distorted cluster gets there on a line from the
  /// beam spot, which is about the way that its track takes.
  SAGITTA_INLINE Located operator()(int i) const {
    if (!is_valid(i)) {
      return {};
    }
    PlaneRow const& on = model.rows[row[i]];
    PadPlane const& plane = model.planes[sector[i]];
    LocalPoint const local = plane.to_local(on, pad[i], time[i]);
    float y = local.y;
    float z = local.z;
    // Rectangles tell nothing of that way, and on an arc it leaves y as it is.
    auto const scale = [&](float dx) {
      return model.has_sectors() ? on.x / max(on.x + dx, 0.5F * on.x) : 1;
    };
    auto const scale_y = [&](float dx) { return model.has_arcs() ? 1 : scale(dx); };
    if (is_given(corrected)) {
      y = corrected[i].y * scale_y(corrected[i].dx);
      z = model.beam_z + (corrected[i].z - model.beam_z) * scale(corrected[i].dx);
    } else if (model.distortion.is_map() && model.is_continuous) {
      Shift const by = model.distortion.roughly(sector[i] * model.row_count + row[i],
                                                pad[i] * on.by_span, model.usual_drift());
      y = (y + by[1]) * scale_y(by[0]);
      z += by[2];
    }
    return {.valid = true,
            .line = line_of(i),
            .y = y,
            .z = marked(model.is_continuous ? plane.side * z : z, i),
            .dx = 0};
  }

  /// Tells whether a pack of clusters are valid, in one line and not distorted, as most are.
  SAGITTA_INLINE bool locate_pack(int first, LocatedPack& pack) const {
    auto const are_same = [first](ConstView<std::uint16_t> const& column) {
      return std::memcmp(checked(column, first, lanes), &column[first + 1],
                         (lanes - 1) * sizeof(std::uint16_t)) == 0;
    };
    if (model.distortion.is_map() || !are_same(sector) || !are_same(row) ||
        !model.has_row(sector[first], row[first])) {
      return false;
    }
    PlaneRow const& on = model.rows[row[first]];
    PadPlane const& plane = model.planes[sector[first]];
    Real const pads = load(pad, first);
    Real const times = load(time, first);
    auto const local = plane.to_local<Real>(on, pads, times);
    pack = {line_of(first), local.y, model.is_continuous ? plane.side * local.z : local.z};
    if (is_given(flags)) {
      pack.z = from_lanes<Real>([&](int l) { return marked(lane(pack.z, l), first + l); });
    }
    return !any(!(Chamber::is_on(on, pads) && model.is_in_time(times)));
  }
};

/// Finds the exact points of clusters, a pack at a time. They are final after `finish`.
class Corrector {
 public:
  SAGITTA_INLINE explicit Corrector(LocateCluster const& clusters) : clusters_(clusters) {}

  /// For a valid cluster of a track whose time is `shift`, as a drift.
  SAGITTA_INLINE void add(int i, float shift, ExactPoint& point) {
    Model const& model = clusters_.model;
    PlaneRow const& on = model.rows[clusters_.row[i]];
    LocalPoint const local =
        model.planes[clusters_.sector[i]].to_local(on, clusters_.pad[i], clusters_.time[i], shift);
    line_[size_] = from_bits(clusters_.sector[i] * model.row_count + clusters_.row[i]);
    across_[size_] = clusters_.pad[i] * on.by_span;
    drift_[size_] = local.drift;
    point = {.dx = 0, .y = local.y, .z = local.z};
    points_[size_] = &point;
    if (lanes == 1 || ++size_ == lanes) {
      correct(lanes);
    }
  }

  SAGITTA_INLINE void finish() { correct(size_); }

 private:
  SAGITTA_INLINE void correct(int count) {
    Distortion const& map = clusters_.model.distortion;
    if (map.is_map() && count > 0) {
      auto const by = map.at(bits_of(line_.all()), across_.all(), drift_.all());
      for (int l = 0; l < count; ++l) {
        ExactPoint& point = *points_[l];
        point = {lane(by[0], l), point.y + lane(by[1], l), point.z + lane(by[2], l)};
      }
    }
    size_ = 0;
  }

  LocateCluster const& clusters_;
  PerLane<Real> line_{};
  PerLane<Real> across_{};
  PerLane<Real> drift_{};
  Array<ExactPoint*, lanes> points_{};
  int size_ = 0;
};

struct LocatePoint {
  Columns<SpacePoints> in;
  Model model;

  SAGITTA_INLINE Located operator()(int i) const {
    PlanePoint const point = model.locate(in.x[i], in.y[i], in.z[i], in.stated_layer(i));
    return {point.is_valid, point.plane * model.row_count + point.row, point.y, in.z[i], point.dx};
  }

  /// Space points come in no order.
  SAGITTA_INLINE static bool locate_pack(int /*first*/, LocatedPack& /*pack*/) { return false; }
};

inline LocateCluster locator_of(Columns<TpcClusters> const& in, Model const& model) {
  return {in.sector, in.row, in.pad, in.time, in.flags, model};
}

inline LocatePoint locator_of(Columns<SpacePoints> const& in, Model const& model) {
  return {in, model};
}

}  // namespace sagitta::SAGITTA_BACKEND::tpc
