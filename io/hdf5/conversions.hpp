#pragma once

#include "io/hdf5/common.hpp"

namespace sagitta::hdf5 {

/// Converts `count` values, on any thread.
using Convert = void (*)(std::byte const* from, std::size_t count, std::byte* to);

/// The conversion that gives what a Reader gets from HDF5, for the types that columns are usually
/// stored in: integers as other unsigned ones, and any number as a float, all in this machine's
/// byte order. Else null.
Convert conversion_for(hid_t from, NumberType to);

}  // namespace sagitta::hdf5
