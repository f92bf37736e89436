#include "sagitta/core/tables.hpp"

#include <algorithm>

#include "sagitta/core/detail/events.hpp"
#include "sagitta/core/detail/text.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {

void Tracks::clear() {
  offsets.assign(1, 0);
  hit_offsets.assign(1, 0);
  rejected_hits.clear();
  hit_index.clear();
  for_each_track_column([](auto, auto, auto& column) { column.clear(); }, *this);
}

void check_offsets(std::span<std::uint64_t const> offsets, std::uint64_t rows,
                   std::string_view place) {
  if (offsets.empty()) {
    throw InputError(text(place, " is empty, but must hold one value more than there are events"));
  }
  if (offsets.front() != 0) {
    throw InputError(text(place, " starts at ", offsets.front(), ", not at 0"));
  }
  if (auto const fall = std::ranges::is_sorted_until(offsets); fall != offsets.end()) {
    throw InputError(text(place, " falls from ", *(fall - 1), " to ", *fall, " at position ",
                          fall - offsets.begin()));
  }
  if (offsets.back() != rows) {
    throw InputError(text(place, " ends at ", offsets.back(), ", but there are ", rows, " rows"));
  }
}

}  // namespace sagitta
