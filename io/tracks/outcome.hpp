#pragma once

#include "io/tracks/track_file.hpp"

namespace sagitta {

using Bytes = Column<std::uint8_t>;

/// All that comes of a batch of events, on its way to a track file.
struct Outcome {
  RawResult result;
  Provenance from;
  Column<std::uint64_t> input_offsets;
};

/// The form in which an outcome goes to another process of this program, with a checksum.
Bytes serialise(Outcome const& outcome);
/// Tells whether the bytes were whole.
[[nodiscard]] bool deserialise(std::span<std::uint8_t const> bytes, Outcome& outcome);

/// Tells a file's content from another's. Throws InputError if it cannot be read.
std::string fingerprint(std::filesystem::path const& path);

}  // namespace sagitta
