#pragma once

#include "algorithms/compression/symbols.hpp"

namespace sagitta::SAGITTA_BACKEND::compression {

/// A context and a symbol for each field of a cluster.
struct alignas(16) Tokens : Array<std::uint16_t, fields> {};

struct Tokenised {
  Buffer<Tokens> tokens;
  Buffer<int> plain_words;  ///< Of each block.
  Buffer<std::uint32_t> plain;
  int room;  ///< The words of `plain` for each block.
};

/// Takes the clusters through the model.
Tokenised tokenise(Stream& stream, Arranged const& in, TrackTable const& table,
                   Header const& header);

}  // namespace sagitta::SAGITTA_BACKEND::compression
