#include <algorithm>

#include "sagitta/core/detail/text.hpp"
#include "sagitta/core/detector.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

void check_gains(std::vector<float> const& gains, TpcGeometry const& tpc) {
  std::vector<int> const first = tpc.first_pads();
  std::size_t const per_sector = first.back();
  if (gains.size() != per_sector * 2 * tpc.sectors) {
    throw ConfigError(text("there are ", gains.size(), " pad gains, but the detector has ",
                           2 * tpc.sectors, " sectors of ", per_sector, " pads"));
  }
  auto const wrong = std::ranges::find_if(
      gains, [](float gain) { return gain != 0 && !(gain >= 0.01F && gain <= 100); });
  if (wrong != gains.end()) {
    auto const index = static_cast<std::size_t>(wrong - gains.begin());
    auto const in_sector = static_cast<int>(index % per_sector);
    auto const row = std::ranges::upper_bound(first, in_sector) - 1;
    throw ConfigError(text("the gain of sector ", index / per_sector, ", row ", row - first.begin(),
                           ", pad ", in_sector - *row, " is ", *wrong,
                           ", but must be 0 or from 0.01 to 100"));
  }
}

}  // namespace

void Calibration::validate(Detector const& detector) const {
  if (!pad_gain.empty()) {
    check_gains(pad_gain, detector.tpc);
  }
}

}  // namespace sagitta
