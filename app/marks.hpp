#pragma once

#include <span>

#include "sagitta/core/tables.hpp"

// An event that failed in one step stays marked in all later ones.
namespace sagitta::app {

/// Gives the events of `tracks` the marks that an earlier step left in `status`. Such an event may
/// have lost hits, so like any that failed it has no tracks.
void keep_marks(std::span<std::uint8_t const> status, Tracks& tracks);

std::uint64_t count_marks(std::span<std::uint8_t const> status);

}  // namespace sagitta::app
