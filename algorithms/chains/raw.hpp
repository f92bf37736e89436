#pragma once

#include "algorithms/chains/input.hpp"
#include "algorithms/clustering/finder.hpp"
#include "algorithms/compression/units.hpp"

// The chains between a TPC's pages, digits, clusters and packed units.
namespace sagitta::SAGITTA_BACKEND {

struct Decoded {
  DigitTable digits;
  RawLog log;
};

Decoded decode_pages(Stream& stream, Staged<TpcPages> const& pages, PartPlace const& place,
                     Chamber const& chamber, bool strict);

clustering::Found make_clusters(Stream& stream, Staged<TpcDigits> const& digits,
                                PartPlace const& place, clustering::Setup const& setup);
clustering::Found make_clusters(Stream& stream, Staged<TpcPages> const& pages,
                                PartPlace const& place, clustering::Setup const& setup);

/// Codes clusters with the help of their `tracks`, under a header that starts as `header`.
compression::EncodedUnit pack(Stream& stream, Input<TpcClusters> const& input,
                              TrackTable const& tracks, packed::Header header);

ClusterTable unpack(Stream& stream, packed::Unit const& unit, Buffer<std::uint8_t> const& blocks,
                    ClusterFilter const& filter);

}  // namespace sagitta::SAGITTA_BACKEND
