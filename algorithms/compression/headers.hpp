#pragma once

#include "core/formats/packed_format.hpp"
#include "core/geometry/chamber.hpp"

// What an encoder chooses and writes into a header. A decoder reads it there, so it may change.
namespace sagitta::packed {

/// The pT in GeV that the gains of the stiffest tracks are for. It halves with each next stiffness.
inline constexpr float stiffest_pt = 1.6F;

/// With all that does not depend on the clusters.
Header start_header(Chamber const& chamber, Compression const& options);

/// Sets the frequencies in proportion to `counts`. If they are of a sample, every symbol gets some.
void set_frequencies(std::span<int const> counts, bool is_sample, Header& header);

}  // namespace sagitta::packed
