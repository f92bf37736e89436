#pragma once

#include "io/toml/toml_reader.hpp"
#include "sagitta/core/detector.hpp"

namespace sagitta {

/// What a layer of a TRD has where its file does not say.
inline constexpr Layer usual_tracklets{.depth = 1, .sigma_u = 0.04F, .sigma_v = 2.5F};

/// A valid detector without a name. Throws ConfigError.
Detector detector_of(toml::table const& table);

}  // namespace sagitta
