#include "io/hdf5/event_order.hpp"

#include <algorithm>

namespace sagitta::hdf5 {

/// The event of the batch that a row belongs to. For offsets, the row is the one that they end.
std::uint64_t EventOrder::event_of(std::string const& name, std::uint64_t row) const {
  auto const go_up = [&](std::string const& by) {
    if (auto const found = columns_.find(by); by != name && found != columns_.end()) {
      Column<std::uint64_t> const& offsets = found->second.offsets;
      row =
          std::max<std::ptrdiff_t>(std::ranges::upper_bound(offsets, row) - offsets.begin(), 1) - 1;
    }
  };
  // From /tracks/hit_index to its track, and from there to the event. /events has no offsets.
  if (std::string_view const list = "_index"; name.ends_with(list)) {
    go_up(name.substr(0, name.size() - list.size()) + "_offsets");
  }
  go_up(name.substr(0, name.rfind('/')) + "/offsets");
  return row;
}

void EventOrder::hand_on(std::string const& name, std::span<std::byte const> bytes,
                         Write const& write) const {
  Known const& column = columns_.at(name);
  write({name, bytes.size() / (column.width * column.type.bytes), column.width, column.type,
         bytes.data()});
}

void EventOrder::add(Block const& rows, std::span<std::uint64_t const> offsets,
                     Write const& write) {
  constexpr std::size_t about_bytes = 1U << 17U;
  Known& column = columns_.try_emplace(rows.name, Known{rows.width, rows.type}).first->second;
  if (column.is_in_batch) {
    end_batch(write);
  }
  column.is_in_batch = true;
  column.offsets.assign(offsets.begin(), offsets.end());

  std::size_t const row_bytes = rows.width * rows.type.bytes;
  std::size_t const block_bytes = std::max<std::size_t>(about_bytes / row_bytes, 1) * row_bytes;
  // The first offsets of a table start with a 0, which ends nothing.
  std::uint64_t const lead = !offsets.empty() && rows.rows == offsets.size() ? 1 : 0;
  std::span const bytes(static_cast<std::byte const*>(rows.values), rows.rows * row_bytes);
  for (std::size_t done = 0; done < bytes.size();) {
    std::size_t const held = column.rest.size();
    std::size_t const taken = std::min(block_bytes - held, bytes.size() - done);
    column.rest.reserve(block_bytes);
    column.rest.resize(held + taken);
    std::ranges::copy(bytes.subspan(done, taken), &column.rest[held]);
    done += taken;
    if (column.rest.size() < block_bytes) {
      break;
    }
    // Nothing comes before the first event, so one large frame is never held twice.
    if (std::uint64_t const event = event_of(rows.name, done / row_bytes - 1 - lead); event == 0) {
      hand_on(rows.name, column.rest, write);
    } else {
      waiting_.push_back({event, rows.name, std::move(column.rest)});
    }
    column.rest.clear();
  }
}

void EventOrder::end_batch(Write const& write) {
  std::ranges::stable_sort(waiting_, {}, &Waiting::event);
  for (Waiting const& next : waiting_) {
    hand_on(next.name, next.block, write);
  }
  waiting_.clear();
  for (auto& [name, column] : columns_) {
    column.is_in_batch = false;
  }
}

void EventOrder::finish(Write const& write) {
  end_batch(write);
  for (auto const& [name, column] : columns_) {
    hand_on(name, column.rest, write);
  }
  columns_.clear();
}

}  // namespace sagitta::hdf5
