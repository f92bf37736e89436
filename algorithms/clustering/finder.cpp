// The cluster finder: its input is cut into fragments of time, straight from digits or pages.
#include "algorithms/clustering/finder.hpp"

#include "algorithms/clustering/digit_source.hpp"
#include "algorithms/clustering/hot_pads.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {
namespace {

/// What a digit without charge gets, to tell it from an empty cell.
constexpr float least_charge = 1e-6F;
/// A fragment that does not fit the memory limit is halved, down to this many bins.
constexpr int shortest_fragment = 32;

template <class Source>
struct FindTimes {
  static constexpr char const* label = "sagitta::clustering::find_times";
  Source source;

  SAGITTA_INLINE void operator()(int block, Extremes& all) const {
    if (Range const times = source.times(block); times.size() > 0) {
      all.min_val = min(all.min_val, to_float(times.begin));
      all.max_val = max(all.max_val, to_float(times.end));
    }
  }
};

/// The digits of a source that a fragment needs.
template <class Source>
struct Needed {
  Source source;
  Fragment fragment;
  Gains gains;

  /// Calls `visit(bucket, cell)` for those of a block, and returns the earliest time of the block
  /// that later fragments need.
  template <class Visit>
  // NOLINTNEXTLINE(modernize-use-nodiscard): the visits are the point.
  SAGITTA_INLINE int for_each(int block, Visit const& visit) const {
    Range const own = source.times(block);
    Range const wanted{fragment.origin(), fragment.times.end + halo};
    if (own.size() == 0 || own.end <= wanted.begin) {
      return max_time_bin;
    }
    if (own.begin >= wanted.end) {
      return own.begin;
    }
    int later = max_time_bin;
    source.for_each(block, [&](Digit const& digit) {
      later = min(later, digit.time >= fragment.times.end ? digit.time : max_time_bin);
      if (digit.time < wanted.begin || digit.time >= wanted.end) {
        return;
      }
      int const volume = gains.volumes.of(digit);
      float const gain =
          gains.is_ideal() ? 1 : gains.at(volume, digit.sector, digit.row, digit.pad);
      if (gain > 0) {
        visit(fragment.bucket(volume * gains.chamber.row_count + digit.row, digit.time),
              Cell{max(gains.is_ideal() ? digit.charge : digit.charge / gain, least_charge),
                   static_cast<std::uint16_t>(digit.pad),
                   static_cast<std::uint16_t>(digit.time - wanted.begin)});
      }
    });
    return later;
  }
};

template <class Source>
struct CountCells {
  static constexpr char const* label = "sagitta::clustering::count_cells";
  Needed<Source> needed;
  Counting counting;
  View<int> counts;
  View<int> next_time;

  SAGITTA_INLINE void operator()(int block) const {
    // Digits mostly come in runs of one bucket.
    int last = 0;
    int run = 0;
    int const later = needed.for_each(block, [&](int bucket, Cell const& /*cell*/) {
      if (bucket != last && run > 0) {
        counting.add(counts[last], run);
        run = 0;
      }
      last = bucket;
      ++run;
    });
    if (run > 0) {
      counting.add(counts[last], run);
    }
    if (later < max_time_bin && later < shared_word(&next_time[0])) {
      Kokkos::atomic_fetch_min(&next_time[0], later);
    }
  }
};

template <class Source>
struct FillCells {
  static constexpr char const* label = "sagitta::clustering::fill_cells";
  Needed<Source> needed;
  Counting counting;
  View<int> cursors;
  View<Cell> cells;

  SAGITTA_INLINE void operator()(int block) const {
    needed.for_each(
        block, [&](int bucket, Cell const& cell) { cells[counting.next(cursors[bucket])] = cell; });
  }
};

/// Appends the clusters of one fragment, and returns the first time after it that has a digit.
/// `density` is a guess at the digits in one time bin of a line.
template <class Source>
int run_fragment(Stream& stream, Source const& source, Range times, float density,
                 Gains const& gains, Setup const& setup, Buffer<int> const& duplicates,
                 std::vector<Appended<FoundCluster>>& found) {
  // A slot is made long enough for about two digits, from 8 to 512 bins.
  constexpr int least_slot_bits = 3;
  constexpr int most_slot_bits = 9;
  Fragment fragment{.times = times, .slot_bits = least_slot_bits};
  while (fragment.slot_bits < most_slot_bits && density * to_float(1 << fragment.slot_bits) < 2) {
    ++fragment.slot_bits;
  }
  fragment.slots = ((times.size() + 2 * halo) >> fragment.slot_bits) + 1;
  // Each bucket is counted one place up. Filling moves that cursor to the bucket's end, which is
  // where the next one starts.
  auto offsets = stream.filled<int>(countable(static_cast<std::uint64_t>(gains.volumes.count()) *
                                                  gains.chamber.row_count * fragment.slots +
                                              2),
                                    0);
  auto const next_time = stream.filled<int>(1, 0x7F);
  Needed<Source> const needed{source, fragment, gains};
  launch(stream, source.blocks, CountCells<Source>{needed, {}, offsets.from(1), next_time});
  auto const cells = stream.buffer<Cell>(counts_to_offsets(stream, offsets));
  launch(stream, source.blocks, FillCells<Source>{needed, {}, offsets.from(1), cells});
  fragment.offsets = offsets.from(0);
  fragment.cells = cells.from(0);
  found.push_back(find_in_fragment(stream, fragment, cells.count(), gains, setup.cuts, duplicates));
  return stream.read(next_time);
}

/// Gives back the room that the clusters did not need, which would else add up over a frame.
void trim(Stream& stream, Appended<FoundCluster>& clusters) {
  auto exact = stream.buffer<FoundCluster>(clusters.count);
  stream.copy_within(
      std::array{Copy{exact.data(), clusters.items.data(), exact.size() * sizeof(FoundCluster)}});
  clusters.items = std::move(exact);
}

/// `digits` need only be roughly right.
template <class Source>
Found find_in(Stream& stream, Source const& source, std::size_t digits, int events,
              PartPlace const& place, Setup const& setup) {
  Volumes const volumes{events, place.sectors};
  Masking masking = mask_hot_pads(stream, source, volumes, place.first_event, setup);
  Extremes const extremes = launch_extremes(stream, source.blocks, FindTimes<Source>{source});
  Range const all = extremes.min_val < extremes.max_val
                        ? Range{truncate(extremes.min_val), truncate(extremes.max_val)}
                        : Range{};
  float const density = static_cast<float>(digits) /
                        to_float(volumes.count() * source.chamber.row_count) /
                        to_float(all.size() + 1);
  for (int length = stream.fragment_bins();; length /= 2) {
    try {
      auto const duplicates = stream.filled<int>(events, 0);
      std::vector<Appended<FoundCluster>> fragments;
      for (int time = all.begin; time < all.end;) {
        time = run_fragment(stream, source, {time, std::min(time + length, all.end)}, density,
                            masking.gains, setup, duplicates, fragments);
        if (time < all.end) {
          trim(stream, fragments.back());
        }
      }
      Found found{
          gather_clusters(stream, std::move(fragments), all, volumes, source.chamber.row_count),
          {}};
      found.log.rejected_digits.assign(events, 0);
      found.log.duplicate_digits.resize(events);
      stream.download(found.log.duplicate_digits.data(),
                      reinterpret_cast<std::uint32_t const*>(duplicates.data()), events);
      found.log.hot_pads = std::move(masking.hot_pads);
      return found;
    } catch (OverLimit const&) {
      if (length < 2 * shortest_fragment) {
        throw;
      }
    }
  }
}

void refuse_duplicates(RawLog const& log, PartPlace const& place, Setup const& setup) {
  for (std::size_t event = 0; setup.strict && event < log.duplicate_digits.size(); ++event) {
    if (log.duplicate_digits[event] > 0) {
      throw duplicate_digits(place.first_event + event);
    }
  }
}

}  // namespace

Setup::Setup(Chamber const& pads, std::span<float const> pad_gains, Settings const& settings)
    : chamber(pads),
      gains(pad_gains),
      drift_bins(pads.drift_per_bin > 0
                     ? truncate(std::min(pads.half_length / pads.drift_per_bin, max_time))
                     : 0),
      cuts(settings.clusters),
      strict(settings.strict) {}

Found find_clusters(Stream& stream, Staged<TpcDigits> const& digits, PartPlace const& place,
                    Setup const& setup) {
  BatchEvents events(stream, digits.host.offsets);
  int const blocks = (events.hits() + DigitSource::block_size - 1) / DigitSource::block_size;
  auto const times = stream.buffer<Range>(blocks);
  auto const is_plain = stream.buffer<bool>(blocks);
  DigitSource const source{digits.resident, events.hits(), blocks,  events.view(),
                           setup.chamber,   times,         is_plain};
  launch(stream, blocks, CheckDigits{source});
  Found found = find_in(stream, source, events.hits(), events.count(), place, setup);
  stream.download(found.log.rejected_digits.data(), source.events.rejected.data(), events.count());
  if (setup.strict && std::ranges::max(found.log.rejected_digits) > 0) {
    throw events.first_error(stream, digits.host, place.first_event, place.first_row);
  }
  refuse_duplicates(found.log, place, setup);
  return found;
}

Found find_clusters(Stream& stream, raw::PageIndex const& pages, PartPlace const& place,
                    Setup const& setup) {
  constexpr std::size_t digits_per_record = 8;
  Found found = find_in(stream, pages.source, digits_per_record * pages.records.size(),
                        pages.events, place, setup);
  found.log.page_faults = pages.faults;
  refuse_duplicates(found.log, place, setup);
  return found;
}

}  // namespace sagitta::SAGITTA_BACKEND::clustering
