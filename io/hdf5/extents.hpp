#pragma once

#include <unistd.h>

#include "io/hdf5/conversions.hpp"

namespace sagitta::hdf5 {

/// Where some rows of a data set lie in their file, and where in memory they are to go.
struct Extents {
  /// A chunk, or a stretch of a data set that has none.
  struct Piece {
    std::uint64_t address;
    std::uint64_t stored_bytes;
    std::uint64_t skipped;  ///< Its values before those that are wanted.
    std::uint64_t count;
    std::uint64_t place;  ///< Of the first of them among all that are wanted.
  };

  Extents() = default;
  Extents(Extents const&) = delete;
  Extents& operator=(Extents const&) = delete;
  ~Extents() {
    if (descriptor >= 0) {
      close(descriptor);
    }
  }

  int descriptor = -1;  ///< Its own.
  Stamp stamp;
  std::string label;  ///< The file and the data set, for messages.

  std::byte* into = nullptr;
  std::size_t wanted_bytes = 0;  ///< Of a value there.
  Convert convert = nullptr;     ///< Null if they are stored in that type.

  std::size_t value_bytes = 0;
  std::uint64_t chunk_bytes = 0;  ///< Once inflated.
  bool is_deflated = false;
  bool is_shuffled = false;  ///< A chunk has the first byte of every value, then the second...
  std::vector<Piece> pieces;
};

/// Finds the whole rows `box` of a data set that `survey` has passed. It gives null for what is
/// better left to HDF5: a few rows, unusual types, other filters than gzip
/// and shuffle, and all unusual layouts.
std::shared_ptr<Extents> locate(hid_t data, Box const& box, NumberType type, void* into);

}  // namespace sagitta::hdf5
