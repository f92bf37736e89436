#pragma once

#include <vector>

#include "core/tables/columns.hpp"
#include "policies/stream.hpp"

// Tables between the caller's memory and that of the kernels.
namespace sagitta::SAGITTA_BACKEND {

/// Hits where kernels can read them: in place on the host, else copies.
template <class Hits>
struct Staged {
  Hits host;
  Hits resident;  ///< Without offsets.
  std::vector<Buffer<std::byte>> copies;
};

/// Defined for each view in columns.hpp.
template <class Hits>
Staged<Hits> stage(Stream& stream, Hits const& hits);

template <class T>
using Pointer = T*;

template <template <class> class Holder>
struct ClusterColumns {
  Holder<std::uint16_t> sector, row;
  Holder<float> pad, time, sigma_pad, sigma_time, q_max, q_tot;
  Holder<std::uint8_t> flags;
};

/// The clusters of a batch, where kernels wrote them.
struct ClusterTable : ClusterColumns<Buffer> {
  Buffer<int> offsets;

  /// Makes room for `size` clusters in every column.
  ClusterColumns<Pointer> allocate(Stream& stream, std::size_t size);
};

/// The digits of a batch, where kernels wrote them.
struct DigitTable {
  Buffer<std::uint16_t> sector, row, pad;
  Buffer<std::uint32_t> time;
  Buffer<float> charge;
  Buffer<int> offsets;
};

/// Each appends a table's events. If it `continues`, its one event is the rest of the last.
void append_rows(Stream& stream, ClusterTable const& table, Clusters& clusters, bool continues);
void append_rows(Stream& stream, DigitTable const& table, Digits& digits, bool continues);

/// The per-track columns of `Tracks`.
template <template <class> class Holder>
struct TrackColumns {
  Holder<float> pt, eta, phi, d0, z0, perigee_covariance;
  Holder<std::int8_t> charge;
  Holder<float> x, alpha, state, covariance, chi2;
  Holder<std::uint16_t> ndf, flags;
  Holder<float> t0, t0_error;
  Holder<std::int32_t> vertex;
  Holder<float> dedx, dedx_max;
  Holder<std::uint16_t> dedx_hits;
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
  /// Empty where there are no such hits.
  Buffer<std::uint64_t> its_offsets, trd_offsets;
  Buffer<std::uint32_t> its_index, trd_index;
  VertexTable vertices;
};

void append_tracks(Stream& stream, TrackTable const& table, Tracks& tracks);

}  // namespace sagitta::SAGITTA_BACKEND
