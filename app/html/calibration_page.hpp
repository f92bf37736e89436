#pragma once

#include "page.hpp"
#include "sagitta/algorithms/calibrator.hpp"

// A calibration in words and in plots.
namespace sagitta::app {

/// For each value that was measured: its key, before, after, and the uncertainty.
std::vector<std::array<std::string, 4>> rows_of_values(Calibrated const& result);
/// A sentence for each mode that was held, and for all else that stayed as it was.
std::vector<std::string> remarks_on(Calibrated const& result);

std::string calibration_page(Calibrated const& result, std::string const& subtitle);

}  // namespace sagitta::app
