#pragma once

#include <vector>

#include "sagitta/core/tables.hpp"
#include "sagitta/policies/detail/stream.hpp"

// Tables between the caller's memory and that of the kernels.
namespace sagitta::SAGITTA_BACKEND {

/// Hits where kernels can read them: in place on the host, else copies.
template <class Hits>
struct Staged {
  Hits host;
  Hits resident;  ///< Without offsets.
  std::vector<Buffer<std::byte>> copies;
};

Staged<TpcClusters> stage(Stream& stream, TpcClusters const& clusters);
Staged<SpacePoints> stage(Stream& stream, SpacePoints const& points);

/// The per-track columns of `Tracks`.
template <template <class> class Holder>
struct TrackColumns {
  Holder<float> pt, eta, phi, d0, z0, perigee_covariance;
  Holder<std::int8_t> charge;
  Holder<float> x, alpha, state, covariance, chi2;
  Holder<std::uint16_t> ndf, flags;
  Holder<float> t0, t0_error;
  Holder<std::int32_t> vertex;
};

struct VertexTable {
  Buffer<int> offsets;  ///< Empty where no vertices are looked for.
  Buffer<float> z, z_error;
  Buffer<std::uint32_t> tracks;
};

/// The tracks of a batch, where kernels wrote them.
struct TrackTable {
  TrackColumns<Buffer> columns;
  Buffer<int> offsets;
  Buffer<std::uint32_t> rejected_hits;
  Buffer<std::uint64_t> hit_offsets;
  Buffer<std::uint32_t> hit_index;
  VertexTable vertices;
};

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks);

}  // namespace sagitta::SAGITTA_BACKEND
