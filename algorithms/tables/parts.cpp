#include "algorithms/tables/batches.hpp"
#include "core/formats/page_format.hpp"

namespace sagitta {
namespace {

constexpr std::size_t digits_per_hit = 2;
constexpr std::size_t hits_per_page = 1280;
/// Even an empty event has a counter for each pad. This many cost as much as a hit.
constexpr std::size_t pads_per_hit = 8;
/// A page's sort key has 16 bits for its event.
constexpr std::size_t most_events = 0xFFFF;
/// Kernels count digits in 32 bits, and a page holds under 6,600.
constexpr std::size_t most_pages = max_event_hits / 6600;

template <class Raw>
void add_parts(Batch<Raw> const& batch, int sectors, std::size_t most,
               std::vector<Part<Raw>>& parts) {
  auto const sector = batch.hits.sector;
  if (batch.hits.offsets.size() > 2 || sector.size() <= most || !std::ranges::is_sorted(sector)) {
    parts.push_back({batch.hits,
                     {batch.hits.offsets.begin(), batch.hits.offsets.end()},
                     {.first_event = batch.first_event, .sectors = {0, sectors}}});
    return;
  }
  // The last part also has the rows whose sector does not exist.
  auto const start_of = [&](int s) -> std::size_t {
    return s < sectors ? std::ranges::lower_bound(sector, s) - sector.begin() : sector.size();
  };
  for (int first = 0, end = 1; first < sectors; first = end++) {
    while (end < sectors && start_of(end + 1) - start_of(first) <= most) {
      ++end;
    }
    parts.push_back({rows_of(batch.hits, start_of(first), start_of(end)),
                     {0, start_of(end) - start_of(first)},
                     {batch.first_event, start_of(first), {first, end}, first > 0, end < sectors}});
  }
}

template <class Raw>
std::vector<Part<Raw>> cut(Batch<Raw> const& all, TpcGeometry const& geometry, std::size_t most,
                           std::size_t least) {
  std::vector<Part<Raw>> parts;
  for (Batch<Raw> const& batch :
       cut_into_batches(all, most, std::max(least, most / most_events + 1))) {
    add_parts(batch, geometry.plane_count(), most, parts);
  }
  return parts;
}

std::size_t least_hits(TpcGeometry const& geometry) {
  return static_cast<std::size_t>(geometry.plane_count()) * geometry.first_pads().back() /
         pads_per_hit;
}

}  // namespace

std::vector<Part<TpcDigits>> cut_into_parts(Batch<TpcDigits> const& all,
                                            TpcGeometry const& geometry, std::size_t batch_hits) {
  return cut(all, geometry, digits_per_hit * batch_hits, digits_per_hit * least_hits(geometry));
}

std::vector<Part<TpcPages>> cut_into_parts(Batch<TpcPages> const& all, TpcGeometry const& geometry,
                                           std::size_t batch_hits) {
  page::check_fits(geometry);
  page::check_channels(all.hits.channels, geometry);
  auto parts = cut(all, geometry, batch_hits / hits_per_page, least_hits(geometry) / hits_per_page);
  for (Part<TpcPages> const& part : parts) {
    if (part.rows.sector.size() > most_pages) {
      throw InputError(text("event ", part.place.first_event, " has ", part.rows.sector.size(),
                            " pages of one sector, or out of the sectors' order, but the limit is ",
                            most_pages));
    }
  }
  return parts;
}

void append_log(RawLog const& from, RawLog& to, bool continues) {
  auto const append = [](auto const& source, auto& target) {
    target.insert(target.end(), source.begin(), source.end());
  };
  if (continues) {
    to.rejected_digits.back() += from.rejected_digits.front();
    to.duplicate_digits.back() += from.duplicate_digits.front();
  } else {
    append(from.rejected_digits, to.rejected_digits);
    append(from.duplicate_digits, to.duplicate_digits);
  }
  append(from.page_faults, to.page_faults);
  append(from.hot_pads, to.hot_pads);
}

}  // namespace sagitta
