#include "algorithms/matching/surroundings.hpp"

namespace sagitta::SAGITTA_BACKEND::matching {

Surroundings::Surroundings(Stream& stream, PerSource<Staged<SpacePoints>> const& input,
                           Setup const& setup, std::size_t first_event)
    : model_(setup.model) {
  for (Source const& source : sources) {
    if (!input[source].host.offsets.empty()) {
      present_.push_back({source, locate_hits(stream, input[source], setup.stations[source],
                                              setup.model, source.noun, first_event)});
    }
  }
}

std::vector<Surroundings::Present const*> Surroundings::met(Placement placement, Way way) const {
  std::vector<Present const*> found;
  for (Present const& one : present_) {
    if (one.source.placement == placement) {
      found.insert(way == Way::outwards ? found.end() : found.begin(), &one);
    }
  }
  return found;
}

bool Surroundings::has_hits(Placement placement) const {
  return !met(placement, Way::outwards).empty();
}

void Surroundings::match(Stream& stream, Buffer<FittedTrack>& tracks, Placement placement,
                         PerSource<HitLists>& lists) const {
  Way const way = placement == Placement::outside ? Way::outwards : Way::inwards;
  for (Present const* one : met(placement, way)) {
    lists[one->source] = matching::match(stream, tracks, one->hits, way, model_);
  }
}

void Surroundings::filter(Stream& stream, Buffer<FittedTrack>& tracks, Placement placement,
                          PerSource<HitLists> const& lists, Way way) const {
  for (Present const* one : met(placement, way)) {
    filter_through(stream, tracks, one->hits, lists[one->source], way, model_);
  }
}

void Surroundings::fit_inside_alone(Stream& stream, Buffer<FittedTrack>& tracks,
                                    PerSource<HitLists> const& lists, Way way) const {
  constexpr int helix_hits = 3;
  for (Present const* one : met(Placement::inside, way)) {
    HitLists const& own = lists[one->source];
    start_anew(stream, tracks, &own, helix_hits, track_flag::silicon_only);
    filter_through(stream, tracks, one->hits, own, way, model_, helix_hits);
  }
}

void Surroundings::write(Stream& stream, PerSource<HitLists> const& lists,
                         Buffer<Keyed> const& order, TrackTable& table) const {
  for (Present const& one : present_) {
    table.matched[one.source] = reorder(stream, lists[one.source], order);
    add_counts(stream, one.hits.rejected, table.rejected_hits);
  }
}

}  // namespace sagitta::SAGITTA_BACKEND::matching
