#pragma once

#include <hdf5.h>

#include <string>

#include "sagitta/io/detail/hdf5.hpp"

namespace sagitta::hdf5 {

/// Stops HDF5 from printing its errors on the calling thread.
void silence();
/// The innermost cause of the last error.
std::string last_error();
hid_t native(NumberType type);
/// File access without locks, which cluster file systems often lack.
Handle unlocked_access();

}  // namespace sagitta::hdf5
