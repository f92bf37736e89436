#pragma once

#include "core/geometry/chamber.hpp"
#include "policies/stream.hpp"

namespace sagitta::SAGITTA_BACKEND {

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
