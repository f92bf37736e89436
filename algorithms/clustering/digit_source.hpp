#pragma once

#include "algorithms/raw/digit.hpp"
#include "algorithms/tables/batch_events.hpp"
#include "algorithms/tables/resident.hpp"

namespace sagitta::SAGITTA_BACKEND::clustering {

/// A table of digits as a source of digits in blocks, like `raw::PageSource`. A fragment reads only
/// the blocks that reach into it, which are few unless the rows are shuffled.
struct DigitSource {
  static constexpr int block_size = grains.digits;

  Columns<TpcDigits> in;
  int size;
  int blocks;
  EventsView events;
  Chamber chamber;
  View<Range> block_times;
  View<bool> is_plain;  ///< Whether a block's digits are all valid, and of one event.

  [[nodiscard]] SAGITTA_INLINE Range rows_of(int block) const {
    return {block * block_size, block * block_size + min(block_size, size - block * block_size)};
  }

  [[nodiscard]] SAGITTA_INLINE bool is_valid(int i) const {
    return chamber.is_valid_digit(in.sector[i], in.row[i], in.pad[i], in.time[i], in.charge[i]);
  }

  [[nodiscard]] SAGITTA_INLINE Range times(int block) const { return block_times[block]; }

  template <class Visit>
  SAGITTA_INLINE void for_each(int block, Visit const& visit) const {
    Range const rows = rows_of(block);
    bool const plain = is_plain[block];
    int const first_event = events.event_of(rows.begin);
    for (int i = rows.begin; i < rows.end; ++i) {
      if (plain || is_valid(i)) {
        visit(Digit{plain ? first_event : events.event_of(i), in.sector[i], in.row[i], in.pad[i],
                    static_cast<int>(in.time[i]), in.charge[i]});
      }
    }
  }
};

struct CheckDigits {
  static constexpr char const* label = "sagitta::clustering::check_digits";
  DigitSource source;

  SAGITTA_INLINE void operator()(int block) const {
    Range const rows = source.rows_of(block);
    Range times{max_time_bin, 0};
    bool plain = source.events.event_of(rows.begin) == source.events.event_of(rows.end - 1);
    for (int i = rows.begin; i < rows.end; ++i) {
      if (source.is_valid(i)) {
        auto const time = static_cast<int>(source.in.time[i]);
        times = {min(times.begin, time), max(times.end, time + 1)};
      } else {
        source.events.reject(i);
        plain = false;
      }
    }
    source.block_times[block] = times.size() > 0 ? times : Range{};
    source.is_plain[block] = plain;
  }
};

}  // namespace sagitta::SAGITTA_BACKEND::clustering
