#pragma once

#include "algorithms/following/course.hpp"
#include "algorithms/silicon/model.hpp"

namespace sagitta::SAGITTA_BACKEND::silicon {

using following::Course;

/// Owns what a Model points to.
struct Setup {
  Setup(Stream& stream, Geometry const& geometry, Conditions const& conditions,
        Settings const& settings);

  RunTables tables;
  Model model{};
  Course course{};
  FollowSettings follow;
  std::vector<Pass> passes;
};

/// Throws ConfigError if no pass can find a track.
std::vector<Pass> plan_passes(RunTables& tables, Geometry const& geometry, Settings const& settings,
                              Model const& model);

}  // namespace sagitta::SAGITTA_BACKEND::silicon
