#include "algorithms/fit/track_table.hpp"

#include "algorithms/primitives/scan.hpp"
#include "core/tables/events.hpp"
#include "core/track/kalman.hpp"

namespace sagitta::SAGITTA_BACKEND {
namespace {

struct WriteColumns {
  static constexpr char const* label = "sagitta::fit::write_columns";
  ConstView<Keyed> order;
  ConstView<FittedTrack> tracks;
  bool has_field;
  TrackColumns<View> out;
  View<std::uint64_t> hit_counts;

  /// The sign of a zero depends on how long a lane idled, and must not reach the output.
  template <class T>
  SAGITTA_INLINE static T plain(T value) {
    return value + 0.F;
  }

  SAGITTA_FUNCTION void operator()(Range rows) const {
    for (int row = rows.begin; row < rows.end; row += lanes) {
      int const count = min(lanes, rows.end - row);
      Framed<Real> firsts;
      TrackState<Real> perigees;
      for (int l = 0; l < lanes; ++l) {
        FittedTrack const& track = tracks[order[row + min(l, count - 1)].item];
        set_lane(firsts, l, track.first);
        set_lane(perigees, l, track.perigee);
      }
      store(out.pt, row, count, 1.F / abs(perigees.p[par_qpt]));
      store(out.eta, row, count, plain(asinh_of(perigees.p[par_tgl])));
      store(out.alpha, row, count, angle_of(firsts.frame.cos, firsts.frame.sin));
      unsigned const safe =
          lane_bits(is_safely_positive(firsts.state) && is_safely_positive(perigees));
      for (int l = 0; l < count; ++l) {
        FittedTrack const& track = tracks[order[row + l].item];
        (safe >> l & 1U) != 0 ? write(row + l, track) : write(row + l, mended(track));
      }
    }
  }

  SAGITTA_FUNCTION static FittedTrack mended(FittedTrack track) {
    track.flags |= make_positive(track.first.state) ? 0 : track_flag::fit_failed;
    track.flags |= make_positive(track.perigee) ? 0 : track_flag::fit_failed;
    return track;
  }

  SAGITTA_FUNCTION void write(int row, FittedTrack const& track) const {
    auto const& first = track.first.state;
    auto const& perigee = track.perigee;
    float const qpt = perigee.p[par_qpt];
    out.phi[row] = plain(perigee.p[par_sin]);
    out.d0[row] = plain(perigee.p[par_y]);
    out.z0[row] = plain(perigee.p[par_z]);
    out.charge[row] = static_cast<std::int8_t>((qpt > 0 ? 1 : 0) - (qpt < 0 ? 1 : 0));
    out.x[row] = first.x;
    for (int k = 0; k < parameters; ++k) {
      out.state[std::size_t{state_size} * row + k] = plain(first.p[k]);
    }
    for (int k = 0; k < covariances; ++k) {
      out.covariance[std::size_t{covariance_size} * row + k] = plain(first.c[k]);
      out.perigee_covariance[std::size_t{covariance_size} * row + k] = plain(perigee.c[k]);
    }
    out.chi2[row] = max(track.chi2, 0.F);
    int const ndf =
        2 * track.hits_fitted + track.slopes_fitted - (has_field ? parameters : parameters - 1);
    out.ndf[row] = static_cast<std::uint16_t>(min(max(ndf, 0), 0xFFFF));
    bool const has_too_few = track.rests_on_given ? track.hits_fitted == 0 : ndf <= 0;
    out.flags[row] =
        static_cast<std::uint16_t>(track.flags | (has_field ? 0 : track_flag::no_momentum) |
                                   (has_too_few ? track_flag::fit_failed : 0));
    out.t0[row] = plain(track.t0);
    out.t0_error[row] = track.t0_error;
    out.vertex[row] = track.vertex;
    out.dedx[row] = out.dedx_max[row] = 0;
    out.dedx_hits[row] = 0;
    out.mass[row] = track.mass;
    out.holes[row] = static_cast<std::uint16_t>(min(track.holes, 0xFFFF));
    hit_counts[row] = track.hits;
  }
};

struct CountListed {
  static constexpr char const* label = "sagitta::fit::count_listed";
  ConstView<Keyed> order;
  ConstView<std::uint64_t> offsets;
  View<std::uint64_t> counts;
  SAGITTA_INLINE void operator()(int row) const {
    counts[row] = offsets[order[row].item + 1] - offsets[order[row].item];
  }
};

struct CopyListed {
  static constexpr char const* label = "sagitta::fit::copy_listed";
  ConstView<Keyed> order;
  ConstView<std::uint64_t> from_offsets;
  ConstView<std::uint32_t> from;
  ConstView<std::uint64_t> offsets;
  View<std::uint32_t> index;

  SAGITTA_INLINE void operator()(int row) const {
    for (std::uint64_t k = 0; k < offsets[row + 1] - offsets[row]; ++k) {
      index[offsets[row] + k] = from[from_offsets[order[row].item] + k];
    }
  }
};

struct AddCounts {
  static constexpr char const* label = "sagitta::fit::add_counts";
  ConstView<std::uint32_t> more;
  View<std::uint32_t> counts;
  SAGITTA_INLINE void operator()(int i) const { counts[i] += more[i]; }
};

}  // namespace

TrackTable write_columns(Stream& stream, Buffer<FittedTrack> const& tracks,
                         Buffer<Keyed> const& order, bool has_field) {
  TrackTable table;
  TrackColumns<View> views{};
  for_each_track_column(
      [&]<class T>(auto, std::size_t width, Buffer<T>& column, View<T>& view) {
        column = stream.buffer<T>(width * tracks.size());
        view = column.from(0);
      },
      table.columns, views);
  table.hits.offsets = stream.buffer<std::uint64_t>(tracks.size() + 1);
  launch(stream, tracks.count(), WriteColumns{order, tracks, has_field, views, table.hits.offsets});
  table.hits.index = stream.buffer<std::uint32_t>(counts_to_offsets(stream, table.hits.offsets));
  return table;
}

HitLists reorder(Stream& stream, HitLists const& lists, Buffer<Keyed> const& order) {
  auto offsets = stream.buffer<std::uint64_t>(order.size() + 1);
  launch(stream, order.count(), CountListed{order, lists.offsets, offsets});
  auto index = stream.buffer<std::uint32_t>(counts_to_offsets(stream, offsets));
  launch(stream, order.count(), CopyListed{order, lists.offsets, lists.index, offsets, index});
  return {std::move(offsets), std::move(index)};
}

void add_counts(Stream& stream, Buffer<std::uint32_t> const& more, Buffer<std::uint32_t>& counts) {
  launch(stream, counts.count(), AddCounts{more, counts});
}

}  // namespace sagitta::SAGITTA_BACKEND
