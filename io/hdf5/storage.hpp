#pragma once

#include <functional>

#include "io/hdf5/common.hpp"

// HDF5 gives zeros, and no error, for values that are not there. These functions look for them
// first. They throw an InputError whose text is meant to follow the name of the data set.
namespace sagitta::hdf5 {

/// Where the values of a data set are kept.
struct Storage {
  /// Another file, which holds the values in `box`.
  struct Source {
    std::filesystem::path path;
    Stamp stamp;
    Box box;
    bool is_hdf5;
  };

  std::vector<Source> sources;
  /// A filter that this HDF5 lacks. That need not matter, since a chunk may have skipped it.
  std::string missing_filter;
};

/// Throws unless every value in `box` is stored. `depth` counts the virtual data sets on the way.
void survey(hid_t data, Box const& box, Storage& storage, int depth = 0);
void survey_virtual(hid_t data, hid_t layout, Box const& box, Storage& storage, int depth);

/// Moves `corner` on to the next chunk that `box` touches, and tells whether there is one.
bool next_chunk(Shape& corner, Shape const& chunk, Box const& box);

/// Opens the source of a virtual data set in the way that HDF5 will.
Handle open_source(hid_t data, std::filesystem::path const& path);

/// Texts of variable length lie in a heap that never has a checksum, and HDF5 hangs or writes
/// beyond its buffers if that is damaged. Throws unless the heap holds the `count` texts of an
/// object which `read(as, into)` reads.
void check_texts(hid_t object, hid_t type, std::uint64_t count,
                 std::function<herr_t(hid_t, void*)> const& read);

}  // namespace sagitta::hdf5
