#pragma once

#include "sagitta/core/detector.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// The pads of a TPC, as kernels number them.
struct PadPlane {
  int const* first;  ///< Of each row, within a sector.
  int rows;
  int sectors;  ///< Of both sides.
  int per_sector;

  [[nodiscard]] SAGITTA_INLINE int in_row(int row) const { return first[row + 1] - first[row]; }
};

/// Owns what a PadPlane points to.
struct PadSetup {
  Buffer<int> first;
  PadPlane plane;

  PadSetup(Stream& stream, TpcGeometry const& geometry)
      : first(stream.upload<int>(geometry.first_pads())),
        plane{first.data(), first.count() - 1, 2 * geometry.sectors, geometry.first_pads().back()} {
  }
};

/// A valid digit, from a table or from a page.
struct Digit {
  int event;  ///< Within the batch.
  int sector;
  int row;
  int pad;
  int time;
  float charge;
};

}  // namespace sagitta::SAGITTA_BACKEND
