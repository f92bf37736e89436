#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "algorithms/tables/batch.hpp"
#include "core/support/text.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "sagitta/core/errors.hpp"

// Cutting a caller's events into the portions that share launches.
namespace sagitta {

/// Kernels count hits in 32 bits.
inline constexpr std::uint64_t max_event_hits = 2'000'000'000;

/// A caller's view, checked, and with offsets even if it had none.
template <class Hits>
class Checked {
 public:
  Checked(Hits const& hits, std::size_t first_event, MatchingHits const& matching = {})
      : all_{hits, first_event, matching} {
    check(all_.hits, one_event_, "offsets");
    for (Source const& source : sources) {
      check_matching(all_.matching.*source.hits, one_matched_[source], text("the ", source.noun));
    }
    if constexpr (OfPages<Hits>) {
      check_column({"first_orbit", false}, hits.first_orbit.size(), all_.hits.offsets.size() - 1);
    }
  }
  Checked(Checked const&) = delete;
  Checked& operator=(Checked const&) = delete;

  [[nodiscard]] Batch<Hits> const& all() const { return all_; }

 private:
  using OneEvent = std::array<std::uint64_t, 2>;

  template <class View>
  static void check(View& view, OneEvent& one_event, std::string const& place) {
    one_event = {0, checked_rows(view)};
    view.offsets = view.offsets.empty() ? std::span(one_event) : view.offsets;
    check_offsets(view.offsets, one_event[1], place);
  }

  void check_matching(SpacePoints& points, OneEvent& one_event, std::string const& name) const {
    if (checked_rows(points) == 0 && points.offsets.empty()) {
      points = {};
      return;
    }
    check(points, one_event, text("the offsets of ", name));
    if (points.offsets.size() != all_.hits.offsets.size()) {
      throw InputError(text(name, " have ", points.offsets.size() - 1, " events, but the TPC has ",
                            all_.hits.offsets.size() - 1));
    }
  }

  OneEvent one_event_{};
  PerSource<OneEvent> one_matched_;
  Batch<Hits> all_;
};

/// The events of a batch from `first` up to `end`.
template <class Hits>
Batch<Hits> events_of(Batch<Hits> const& batch, std::size_t first, std::size_t end) {
  auto const part_of = [&]<class View>(View const& view) {
    if (view.offsets.empty()) {
      return view;
    }
    View part = rows_of(view, view.offsets[first] - view.offsets.front(),
                        view.offsets[end] - view.offsets.front());
    part.offsets = view.offsets.subspan(first, end - first + 1);
    return part;
  };
  Hits hits = part_of(batch.hits);
  if constexpr (OfPages<Hits>) {
    hits.first_orbit =
        hits.first_orbit.empty() ? hits.first_orbit : hits.first_orbit.subspan(first, end - first);
  }
  MatchingHits matching;
  for (Source const& source : sources) {
    matching.*source.hits = part_of(batch.matching.*source.hits);
  }
  return {hits, batch.first_event + first, matching, batch.gains_applied};
}

/// Cuts events into batches of at most `most` rows, or of one event. Each counts as `least` rows at
/// least, since even an empty one takes room. The first `ramp` batches grow to that size in equal
/// steps.
template <class Hits>
std::vector<Batch<Hits>> cut_into_batches(Batch<Hits> const& all, std::size_t most,
                                          std::uint64_t least, std::size_t ramp = 1) {
  auto const offsets = all.hits.offsets;
  auto const cost = [&](std::size_t event) {
    std::uint64_t const hits = offsets[event + 1] - offsets[event];
    if (hits > max_event_hits) {
      throw InputError(text("event ", all.first_event + event, " has ", hits,
                            " hits, but the limit is ", max_event_hits));
    }
    return std::max(least, hits);
  };
  std::vector<Batch<Hits>> cut;
  for (std::size_t first = 0, end = 1; end < offsets.size(); first = end++) {
    std::size_t const room = cut.size() + 1 < ramp ? most / ramp * (cut.size() + 1) : most;
    for (std::uint64_t sum = cost(first); end + 1 < offsets.size() && (sum += cost(end)) <= room;) {
      ++end;
    }
    cut.push_back(events_of(all, first, end));
  }
  return cut;
}

/// Cuts digits or pages into parts that are about as much work as `batch_hits` clusters. A large
/// event is cut between sectors if its rows are sorted by sector.
std::vector<Part<TpcDigits>> cut_into_parts(Batch<TpcDigits> const& all,
                                            TpcGeometry const& geometry, std::size_t batch_hits);
std::vector<Part<TpcPages>> cut_into_parts(Batch<TpcPages> const& all, TpcGeometry const& geometry,
                                           std::size_t batch_hits);

}  // namespace sagitta
