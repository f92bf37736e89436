#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

namespace sagitta {

namespace detail {

/// A column of this many bytes has pages of its own, which can be huge and can be pinned.
inline constexpr std::size_t large_column_bytes = std::size_t{1} << 20U;
void* allocate_large_column(std::size_t bytes);
void free_large_column(void* block) noexcept;

/// Leaves new elements uninitialised: columns are large and always filled after they grow.
template <class T>
struct LazyAllocator {
  using value_type = T;

  LazyAllocator() = default;
  template <class U>
  LazyAllocator(LazyAllocator<U> const& /*other*/) noexcept {}
  bool operator==(LazyAllocator const&) const = default;

  [[nodiscard]] T* allocate(std::size_t size) {
    return size < large_column_bytes / sizeof(T)
               ? std::allocator<T>().allocate(size)
               : static_cast<T*>(allocate_large_column(size * sizeof(T)));
  }
  void deallocate(T* values, std::size_t size) noexcept {
    size < large_column_bytes / sizeof(T) ? std::allocator<T>().deallocate(values, size)
                                          : free_large_column(values);
  }
  template <class U>
  void construct(U* place) {
    ::new (static_cast<void*>(place)) U;
  }
  template <class U, class... Args>
  void construct(U* place, Args&&... args) {
    std::construct_at(place, std::forward<Args>(args)...);
  }
};

}  // namespace detail

/// A vector whose `resize(n)` does not write to the new elements.
template <class T>
using Column = std::vector<T, detail::LazyAllocator<T>>;

/// TPC clusters in detector coordinates, in the caller's memory. Event i owns the rows from
/// `offsets[i]` up to `offsets[i + 1]`; without offsets, all rows are one event.
struct TpcClusters {
  std::span<std::uint16_t const> sector{};
  std::span<std::uint16_t const> row{};
  std::span<float const> pad{};
  std::span<float const> time{};
  std::span<std::uint64_t const> offsets{};
  // The rest may be absent.
  std::span<float const> sigma_pad{};   ///< The width, in pads.
  std::span<float const> sigma_time{};  ///< The width, in time bins.
  std::span<float const> q_max{};       ///< The largest charge of one pad and time bin.
  std::span<float const> q_tot{};
  std::span<std::uint8_t const> flags{};
};

/// The bits of `TpcClusters::flags`.
namespace cluster_flag {
inline constexpr std::uint8_t split_pad = 1;   ///< Shares charge with a neighbour along the row.
inline constexpr std::uint8_t split_time = 2;  ///< Shares charge with an earlier or a later one.
inline constexpr std::uint8_t edge = 4;        ///< Peaks at a row's end, or beside a masked pad.
inline constexpr std::uint8_t single = 8;      ///< Covers only one pad, or only one time bin.
}  // namespace cluster_flag

/// Clusters that own their columns.
struct Clusters {
  Column<std::uint16_t> sector, row;
  Column<float> pad, time;
  Column<std::uint64_t> offsets{0};
  Column<float> sigma_pad, sigma_time, q_max, q_tot;
  Column<std::uint8_t> flags;

  [[nodiscard]] std::size_t events() const { return offsets.size() - 1; }
  [[nodiscard]] std::size_t size() const { return offsets.back(); }
  [[nodiscard]] TpcClusters view() const {
    return {sector, row, pad, time, offsets, sigma_pad, sigma_time, q_max, q_tot, flags};
  }
  bool operator==(Clusters const&) const = default;
};

/// Space points in cm, in the caller's memory. Without `layer`, each takes the nearest.
struct SpacePoints {
  std::span<float const> x{};
  std::span<float const> y{};
  std::span<float const> z{};
  std::span<std::uint16_t const> layer{};
  std::span<std::uint64_t const> offsets{};
  std::span<float const> sigma_u{};  ///< Silicon: errors along φ, in place of the layer's.
  std::span<float const> sigma_v{};  ///< The same along z on a barrel, along r on a disk.
  std::span<float const> q_tot{};    ///< A TPC's, for dE/dx.
  std::span<float const> time{};     ///< Of `MatchingHits` in continuous readout, in time bins.
  std::span<float const> slope{};    ///< Of TRD tracklets: dy/dx in the sector's frame.
  /// Silicon: the angle from u towards v by which the two errors are turned, in place of the
  /// layer's.
  std::span<float const> stereo{};
};

/// What a TPC's tracks are extended to, for the same events. Either may be absent.
struct MatchingHits {
  SpacePoints its{};
  SpacePoints trd{};
};

/// The bits of `Tracks::flags`.
namespace track_flag {
inline constexpr std::uint16_t looper = 1;             ///< Has legs that run outwards and inwards.
inline constexpr std::uint16_t crosses_electrode = 2;  ///< Has hits on both sides.
inline constexpr std::uint16_t no_momentum = 4;        ///< There is no field to measure it.
inline constexpr std::uint16_t merged = 8;             ///< Was joined from several segments.
inline constexpr std::uint16_t fit_restarted = 16;     ///< The fit lost the track and began anew.
inline constexpr std::uint16_t at_last_hit = 32;       ///< Its state is from a refit outwards.
inline constexpr std::uint16_t silicon_only = 64;      ///< Its fit has only its silicon hits.
inline constexpr std::uint16_t fit_failed = 128;       ///< Its parameters are no more than a guess.
inline constexpr std::uint16_t cosmic = 256;  ///< Comes from outside a TPC and leaves again.
}  // namespace track_flag

/// The values of `Tracks::status`. An event that failed has no tracks.
namespace event_status {
inline constexpr std::uint8_t done = 0;
inline constexpr std::uint8_t over_memory_limit = 1;
}  // namespace event_status

inline constexpr std::size_t state_size = 5;
inline constexpr std::size_t covariance_size = 15;

/// The primary vertices, sorted by z within each event. A TPC in continuous readout has none.
struct Vertices {
  Column<std::uint64_t> offsets{0};
  Column<float> z, z_error;
  Column<std::uint32_t> tracks;
  Column<float> x, y;
  Column<float> covariance;  ///< 6 a vertex: the lower triangle of x, y, z by rows.

  bool operator==(Vertices const&) const = default;
};

/// The decays of neutral particles into two tracks, with the setting `v0s`. Within each event they
/// are sorted by their tracks.
struct V0s {
  Column<std::uint64_t> offsets{0};
  Column<std::uint32_t> positive, negative;  ///< The tracks, counted within the event.
  Column<float> x, y, z, px, py, pz;         ///< The decay point, and the momentum there.
  Column<float> mass_k0s, mass_lambda, mass_antilambda, mass_photon;
  Column<float>
      chi2;  ///< Of meeting in a point and of coming from a collision: 3 degrees of freedom.

  bool operator==(V0s const&) const = default;
};

/// A row for each of `Tracks::hit_index` with the setting `residuals`, and else none.
struct TrackHits {
  Column<float> residual;  ///< 2 a hit, along u and v: the hit less the track fitted without it.
  Column<float> sigma;     ///< 2 a hit: the uncertainty of that, the track's included.
  Column<std::uint8_t> in_fit;

  bool operator==(TrackHits const&) const = default;
};

/// Fitted tracks of one or more events, as columns. docs/files.md defines each.
struct Tracks {
  Column<std::uint64_t> offsets{0};      ///< Each event's range of tracks.
  Column<std::uint32_t> rejected_hits;   ///< Per event: hits left out as invalid.
  Column<std::uint8_t> status;           ///< Per event.
  Column<std::uint64_t> cut_offsets{0};  ///< Each event's range in `cut_times`.
  Column<float> cut_times;               ///< Where a memory limit cut a frame, in time bins.

  Column<std::uint64_t> hit_offsets{0};  ///< Each track's range in `hit_index`.
  Column<std::uint32_t> hit_index;       ///< Input rows within the event, in the order of flight.

  Column<float> pt, eta, phi, d0, z0;  ///< At the closest approach to the beam line.
  Column<float> perigee_covariance;    ///< 15 a track.
  Column<std::int8_t> charge;
  Column<float> x, alpha;    ///< The frame at the first hit.
  Column<float> state;       ///< 5 a track: y, z, sin φ, tan λ, q/pT.
  Column<float> covariance;  ///< 15 a track: the lower triangle by rows.
  Column<float> chi2;
  Column<std::uint16_t> ndf, flags;
  Column<float> t0, t0_error;   ///< Time bins; 0 in triggered readout.
  Column<std::int32_t> vertex;  ///< Its number within the event, or −1.
  Vertices vertices;
  /// The charge per cm, from the clusters' total and from their largest; 0 without charges.
  Column<float> dedx, dedx_max;
  Column<std::uint16_t> dedx_hits;
  /// As `hit_offsets` and `hit_index`, for `MatchingHits`.
  Column<std::uint64_t> its_offsets{0}, trd_offsets{0};
  Column<std::uint32_t> its_index, trd_index;
  Column<std::uint16_t> holes;  ///< Live layers or rows between its hits that have none.
  TrackHits track_hits;
  V0s v0s;
  Column<float> mass;  ///< That its fit assumed, in GeV, with the setting `identify`; else 0.

  [[nodiscard]] std::size_t size() const { return hit_offsets.size() - 1; }
  [[nodiscard]] std::size_t events() const { return offsets.size() - 1; }
  [[nodiscard]] std::span<std::uint32_t const> hits(std::size_t track) const {
    return {hit_index.data() + hit_offsets[track], hit_index.data() + hit_offsets[track + 1]};
  }
  /// Removes all events and keeps the memory.
  void clear();

  bool operator==(Tracks const&) const = default;
};

}  // namespace sagitta
