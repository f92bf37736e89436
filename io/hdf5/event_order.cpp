#include "io/hdf5/event_order.hpp"

#include <algorithm>
#include <cstring>

namespace sagitta::hdf5 {

/// The event of the batch that a row belongs to. For offsets, the row is the one that they end.
std::uint64_t EventOrder::event_of(std::string const& name, std::uint64_t row) const {
  auto const go_up = [&](std::string const& by) {
    if (auto const found = columns_.find(by);
        by != name && found != columns_.end() && !found->second.offsets.empty()) {
      Column<std::uint64_t> const& offsets = found->second.offsets;
      row = std::ranges::upper_bound(offsets, offsets.front() + row) - offsets.begin() - 1;
    }
  };
  // From /tracks/hit_index to its track, and from there to the event. /events has no offsets.
  if (name.starts_with("/track_hits/")) {
    go_up("/tracks/hit_offsets");
    go_up("/tracks/offsets");
  } else if (std::string_view const list = "_index"; name.ends_with(list)) {
    go_up(name.substr(0, name.size() - list.size()) + "_offsets");
  }
  go_up(name.substr(0, name.rfind('/')) + "/offsets");
  return row;
}

void EventOrder::hand_on(std::string const& name, std::span<std::byte const> bytes) const {
  Known const& column = columns_.at(name);
  write_({name, bytes.size() / (column.width * column.type.bytes), column.width, column.type,
          bytes.data()},
         column.rows);
}

EventOrder::Known& EventOrder::open(Block const& rows) {
  Known& column = columns_.try_emplace(rows.name, Known{rows.width, rows.type}).first->second;
  if (column.is_in_batch) {
    end_batch();
  }
  column.is_in_batch = true;
  return column;
}

void EventOrder::add(Block const& rows, bool are_lent) { take(open(rows), rows, are_lent, 0); }

void EventOrder::add_offsets(std::string const& name, Column<std::uint64_t> offsets) {
  Block rows{name, offsets.size(), 1, type_of<std::uint64_t>, offsets.data()};
  Known& column = open(rows);
  column.offsets = std::move(offsets);
  // The first offsets of a table start with a 0, which ends nothing.
  bool const are_first = column.rows == 0;
  if (!are_first) {
    --rows.rows;
    rows.values = column.offsets.data() + 1;
  }
  take(column, rows, true, are_first ? 1 : 0);
}

void EventOrder::take(Known& column, Block const& rows, bool are_lent, std::uint64_t lead) {
  constexpr std::size_t about_bytes = 1U << 17U;
  column.rows += rows.rows;
  std::size_t const row_bytes = rows.width * rows.type.bytes;
  std::size_t const block_bytes = std::max<std::size_t>(about_bytes / row_bytes, 1) * row_bytes;
  std::span const bytes(static_cast<std::byte const*>(rows.values), rows.rows * row_bytes);
  for (std::size_t done = 0; done < bytes.size();) {
    auto block =
        bytes.subspan(done, std::min(block_bytes - column.rest.size(), bytes.size() - done));
    done += block.size();
    Column<std::byte> copy;
    if (block.size() < block_bytes) {
      column.rest.reserve(block_bytes);
      column.rest.resize(column.rest.size() + block.size());
      std::memcpy(&*(column.rest.end() - std::ssize(block)), block.data(), block.size());
      if (column.rest.size() < block_bytes) {
        break;
      }
      copy.swap(column.rest);
      block = copy;
    }
    // Nothing comes before the first event, so one large frame is never held twice.
    std::uint64_t const event = event_of(rows.name, done / row_bytes - 1 - lead);
    if (event == 0) {
      hand_on(rows.name, block);
      continue;
    }
    if (copy.empty() && !are_lent) {
      copy.resize(block.size());
      std::memcpy(copy.data(), block.data(), block.size());
      block = copy;
    }
    waiting_.push_back({event, rows.name, block, std::move(copy)});
  }
}

void EventOrder::end_batch() {
  std::ranges::stable_sort(waiting_, {}, &Waiting::event);
  for (Waiting const& next : waiting_) {
    hand_on(next.name, next.block);
  }
  waiting_.clear();
  for (auto& [name, column] : columns_) {
    column.is_in_batch = false;
  }
}

void EventOrder::finish() {
  end_batch();
  for (auto const& [name, column] : columns_) {
    hand_on(name, column.rest);
  }
  columns_.clear();
}

}  // namespace sagitta::hdf5
