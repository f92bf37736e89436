#pragma once

#include <functional>
#include <map>

#include "io/hdf5/hdf5.hpp"

namespace sagitta::hdf5 {

/// Makes the bytes of a file independent of how many events are appended at a time.
///
/// HDF5 places the chunks of all columns in the order in which they are written. So a column is
/// handed on in blocks of a fixed size, and the blocks in the order of the events that fill them.
/// A batch appends to each column once, and to a table's offsets before its other columns.
class EventOrder {
 public:
  using Write = std::function<void(Block const&, std::uint64_t rows_so_far)>;

  /// `write` also learns how many rows the column has been given, with those that are held back.
  explicit EventOrder(Write write) : write_(std::move(write)) {}

  /// Takes a column's rows for a batch. Those that are lent stay where they are until the batch
  /// ends, and are written from there.
  void add(Block const& rows, bool are_lent);
  /// Takes a table's offsets for a batch, as the file has them. The first is the last of the batch
  /// before, if there was one.
  void add_offsets(std::string const& name, Column<std::uint64_t> offsets);
  /// Writes all whole blocks. Without this call, a batch ends when a column comes again.
  void end_batch();
  /// Writes all that is left.
  void finish();

 private:
  struct Known {
    std::size_t width;
    NumberType type;
    Column<std::byte> rest{};  ///< Less than a block.
    std::uint64_t rows = 0;
    bool is_in_batch = false;
    Column<std::uint64_t> offsets{};  ///< Of this batch.
  };

  struct Waiting {
    std::uint64_t event;  ///< In the batch.
    std::string name;
    std::span<std::byte const> block;
    Column<std::byte> copy;  ///< What `block` is, unless it is lent.
  };

  /// The column of some rows. It ends the batch if that has had the column already.
  Known& open(Block const& rows);
  /// The first `lead` rows are of no event.
  void take(Known& column, Block const& rows, bool are_lent, std::uint64_t lead);
  [[nodiscard]] std::uint64_t event_of(std::string const& name, std::uint64_t row) const;
  void hand_on(std::string const& name, std::span<std::byte const> bytes) const;

  Write write_;
  std::map<std::string, Known> columns_;
  std::vector<Waiting> waiting_;
};

}  // namespace sagitta::hdf5
