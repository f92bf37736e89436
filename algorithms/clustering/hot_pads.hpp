#pragma once

#include <algorithm>

#include "algorithms/clustering/finder.hpp"
#include "algorithms/primitives/counting.hpp"

// Pads that fire all the time. They are judged on the whole of an event's sector before any
// fragment is cut, so that the fragments' length changes nothing.
namespace sagitta::SAGITTA_BACKEND::clustering {

/// One time bin in this many is looked at.
inline constexpr int sampling = 8;
/// A pad is judged on at least this many time bins, and on at least one drift time.
inline constexpr int least_judged_bins = 256;

template <class Source>
struct CountFirings {
  static constexpr char const* label = "sagitta::clustering::count_firings";
  Source source;
  Volumes volumes;
  Counting counting;
  View<int> firings;
  View<int> spans;  ///< For each volume, its last time and `max_time_bin` less its first.

  SAGITTA_INLINE static void widen(int& bound, int to) {
    if (shared_word(&bound) < to) {
      Kokkos::atomic_fetch_max(&bound, to);
    }
  }

  SAGITTA_INLINE void operator()(int block) const {
    Range const times = source.times(block);
    if ((times.begin + sampling - 1) / sampling * sampling >= times.end) {
      return;
    }
    int last_volume = -1;
    int last_time = 0;
    source.for_each(block, [&](Digit const& digit) {
      if (digit.time % sampling == 0) {
        int const volume = volumes.of(digit);
        counting.add(firings[source.chamber.pad_number(volume, digit.row, digit.pad)], 1);
        if (volume != last_volume || digit.time != last_time) {
          widen(spans[2 * volume], digit.time);
          widen(spans[2 * volume + 1], max_time_bin - digit.time);
          last_volume = volume;
          last_time = digit.time;
        }
      }
    });
  }
};

struct ListHotPads {
  static constexpr char const* label = "sagitta::clustering::list_hot_pads";
  Gains gains;
  ConstView<int> spans;
  int least_bins;
  float hot_share;
  std::uint64_t first_event;
  View<int> most_firings;
  Appender<HotPad> append;

  SAGITTA_INLINE void operator()(int line) const {
    int const volume = line / gains.chamber.row_count;
    int const row = line % gains.chamber.row_count;
    int const bins = max(spans[2 * volume] - (max_time_bin - spans[2 * volume + 1]), least_bins);
    int const samples = bins / sampling + 1;
    int const most = hot_share < 1 ? truncate(hot_share * to_float(samples)) : INT_MAX;
    if (row == 0) {
      most_firings[volume] = most;
    }
    int const pads = gains.chamber.rows[row].pads;
    auto const firings = span_of(gains.firings, gains.chamber.pad_number(volume, row, 0), pads);
    int busiest = 0;
    for (int pad = 0; pad < pads; ++pad) {
      busiest = max(busiest, firings[pad]);
    }
    for (int pad = 0; pad < pads && busiest > most; ++pad) {
      if (firings[pad] > most) {
        append({first_event + gains.volumes.event(volume),
                static_cast<std::uint16_t>(gains.volumes.sector(volume)),
                static_cast<std::uint16_t>(row), static_cast<std::uint16_t>(pad)});
      }
    }
  }
};

/// Owns what a Gains points to.
struct Masking {
  Gains gains;
  Buffer<int> firings, most_firings;
  std::vector<HotPad> hot_pads;
};

template <class Source>
Masking mask_hot_pads(Stream& stream, Source const& source, Volumes const& volumes,
                      std::size_t first_event, Setup const& setup) {
  Masking masking{{},
                  stream.filled<int>(
                      static_cast<std::size_t>(volumes.count()) * source.chamber.pads_per_plane, 0),
                  stream.buffer<int>(volumes.count()),
                  {}};
  masking.gains = {source.chamber, volumes, setup.gains, masking.firings, masking.most_firings};
  auto const spans = stream.filled<int>(2 * masking.most_firings.size(), 0);
  launch(stream, source.blocks, CountFirings<Source>{source, volumes, {}, masking.firings, spans});
  constexpr int usual_hot_pads = 1024;
  auto const hot = collect<HotPad>(stream, usual_hot_pads, [&](Appender<HotPad> append) {
    launch(stream, volumes.count() * source.chamber.row_count,
           ListHotPads{masking.gains, spans, std::max(least_judged_bins, setup.drift_bins),
                       setup.cuts.hot_share, first_event, masking.most_firings, append});
  });
  masking.hot_pads.resize(hot.count);
  stream.download(masking.hot_pads.data(), hot.items.data(), hot.count);
  std::ranges::sort(masking.hot_pads);
  if (hot.count == 0) {
    masking.firings = {};
    masking.gains.firings = {};
  }
  return masking;
}

}  // namespace sagitta::SAGITTA_BACKEND::clustering
