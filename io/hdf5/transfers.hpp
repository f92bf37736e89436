#pragma once

#include <memory>
#include <vector>

#include "core/support/workers.hpp"

namespace sagitta::hdf5 {

struct Extents;

/// Values that a Reader has found in their files and made room for, but not read yet. HDF5 allows
/// one thread, but it need only tell where the bytes lie. Any threads can then read and inflate
/// them, straight into their columns, while that one goes on to other work.
class Transfers {
 public:
  void add(std::shared_ptr<Extents const> extents) { all_.push_back(std::move(extents)); }

  /// Reads all, and forgets them. It makes no call to HDF5, and the Reader may be gone. Throws
  /// InputError for a damaged chunk, or a file that has changed.
  void run(Workers& workers);

 private:
  std::vector<std::shared_ptr<Extents const>> all_;
};

}  // namespace sagitta::hdf5
