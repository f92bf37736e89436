#pragma once

#include "algorithms/tables/batch_events.hpp"
#include "algorithms/tpc/points.hpp"
#include "core/geometry/layers.hpp"

// Where a row of the input is, in its sector's frame.
namespace sagitta::SAGITTA_BACKEND {

/// How far beyond the end plate a hit may seem to be, over the half length.
inline constexpr float z_margin = 0.1F;

struct Located {
  bool valid;
  int line;  ///< Within the event.
  float y;
  float z;
  float dx;
};

struct LocateCluster {
  std::uint16_t const* sector;
  std::uint16_t const* row;
  float const* pad;
  float const* time;
  std::uint8_t const* flags;
  TpcModel model;
  ExactPoint const* corrected = nullptr;  ///< As in Points.

  /// In triggered readout, clusters of later collisions come up to another drift time late.
  [[nodiscard]] SAGITTA_INLINE bool is_in_time(float bins) const {
    float const drift = (bins - model.time_offset) * model.drift_per_bin / model.half_length;
    return model.continuous() ? abs(bins) < max_time : drift > -z_margin && drift < 2 + z_margin;
  }

  [[nodiscard]] SAGITTA_INLINE float marked(float z, int i) const {
    if (flags == nullptr) {
      return z;
    }
    bool const split = (flags[i] & (cluster_flag::split_pad | cluster_flag::split_time)) != 0;
    bool const narrow = (flags[i] & (cluster_flag::edge | cluster_flag::single)) != 0;
    return from_bits((bits_of(z) & ~(split_mark | edge_mark)) | (split ? split_mark : 0) |
                     (narrow ? edge_mark : 0));
  }

  [[nodiscard]] SAGITTA_INLINE bool is_known(int i) const {
    return sector[i] < 2 * model.sectors && row[i] < model.row_count;
  }
  [[nodiscard]] SAGITTA_INLINE bool is_valid(int i) const {
    return is_known(i) && is_on_pads(pad[i], model.rows[row[i]].pad_centre) && is_in_time(time[i]);
  }
  [[nodiscard]] SAGITTA_INLINE float drift_of(int i) const {
    return model.drift_per_bin * (time[i] - model.time_offset);
  }

  /// On the row's plane, for finding tracks. A distorted cluster gets there on a line from the
  /// beam spot, which is about the way that its track takes.
  SAGITTA_INLINE Located operator()(int i) const {
    RowModel const& on = model.rows[is_known(i) ? row[i] : 0];
    bool const valid = is_valid(i);
    bool const negative = sector[i] >= model.sectors;
    bool const folded = negative && !model.continuous();
    float const u = (pad[i] - on.pad_centre) * on.pad_width;
    float y = negative ? -u : u;
    float height = model.half_length - drift_of(i);
    auto const scale = [&](float dx) { return on.x / max(on.x + dx, 0.5F * on.x); };
    if (corrected != nullptr && valid) {
      y = corrected[i].y * scale(corrected[i].dx);
      float const z = model.beam_z + (corrected[i].z - model.beam_z) * scale(corrected[i].dx);
      height = negative ? -z : z;
    } else if (model.distortion.nodes != nullptr && model.continuous() && valid) {
      Shift const by = model.distortion.roughly(sector[i] * model.row_count + row[i],
                                                pad[i] * on.by_span, model.usual_drift());
      y = (y + by[1]) * scale(by[0]);
      height += negative ? -by[2] : by[2];
    }
    return {valid, (sector[i] - (folded ? model.sectors : 0)) * model.row_count + row[i], y,
            marked(folded ? -height : height, i), 0};
  }
};

/// Finds the exact points of clusters, a pack at a time. They are final after `finish`.
class Corrector {
 public:
  SAGITTA_INLINE explicit Corrector(LocateCluster const& clusters) : clusters_(clusters) {}

  /// For a valid cluster of a track whose time is `shift`, as a drift.
  SAGITTA_INLINE void add(int i, float shift, ExactPoint& point) {
    TpcModel const& model = clusters_.model;
    RowModel const& on = model.rows[clusters_.row[i]];
    float const side = clusters_.sector[i] < model.sectors ? 1 : -1;
    float const drift = clusters_.drift_of(i) - shift;
    line_[size_] = from_bits(clusters_.sector[i] * model.row_count + clusters_.row[i]);
    across_[size_] = clusters_.pad[i] * on.by_span;
    drift_[size_] = drift;
    point = {0, side * (clusters_.pad[i] - on.pad_centre) * on.pad_width,
             side * (model.half_length - drift)};
    points_[size_] = &point;
    if (lanes == 1 || ++size_ == lanes) {
      correct(lanes);
    }
  }

  SAGITTA_INLINE void finish() { correct(size_); }

 private:
  SAGITTA_INLINE void correct(int count) {
    Distortion const& map = clusters_.model.distortion;
    if (map.nodes != nullptr && count > 0) {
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
  float const* x;
  float const* y;
  float const* z;
  std::uint16_t const* layer;
  TpcModel model;

  [[nodiscard]] SAGITTA_INLINE int nearest_row(float local_x) const {
    return partition_point({0, model.row_count - 1}, [&](int row) {
      return model.rows[row].x + model.rows[row + 1].x < 2 * local_x;
    });
  }

  SAGITTA_INLINE Located operator()(int i) const {
    if (!is_finite(square(x[i]) + square(y[i])) ||
        !(abs(z[i]) < (1 + z_margin) * model.half_length) ||
        (layer != nullptr && layer[i] >= model.row_count)) {
      return {};
    }
    int const sector = sector_at(x[i], y[i], model.first_azimuth, model.sectors);
    auto const local = turn_between<float>(model.frames[sector], {x[i], y[i]});
    int const row = layer != nullptr ? layer[i] : nearest_row(local.cos);
    float const dx = local.cos - model.rows[row].x;
    return {abs(dx) < 1 + 2 * model.rows[row].height, sector * model.row_count + row, local.sin,
            z[i], dx};
  }
};

inline LocateCluster locator_of(TpcClusters const& c, TpcModel const& model) {
  return {c.sector.data(), c.row.data(), c.pad.data(), c.time.data(), c.flags.data(), model};
}

inline LocatePoint locator_of(SpacePoints const& p, TpcModel const& model) {
  return {p.x.data(), p.y.data(), p.z.data(), p.layer.data(), model};
}

}  // namespace sagitta::SAGITTA_BACKEND
