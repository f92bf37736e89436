#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "io/hdf5/common.hpp"
#include "io/hdf5/event_order.hpp"

namespace sagitta::hdf5 {
namespace {

/// Returns an identifier or a status unless it tells of a failure.
template <class Result>
Result checked(Result result, std::string_view what) {
  if (result < 0) {
    throw MachineError(fmt::format("cannot write {}: {}", what, last_error()));
  }
  return result;
}

/// Makes the groups on the way to a name. HDF5's own way would put the time of day in them.
void make_groups(hid_t file, std::string const& name) {
  for (auto end = name.find('/', 1); end != std::string::npos; end = name.find('/', end + 1)) {
    if (std::string const group = name.substr(0, end);
        H5Lexists(file, group.c_str(), H5P_DEFAULT) <= 0) {
      Handle const made(checked(
          H5Gcreate2(file, group.c_str(), H5P_DEFAULT, group_creation().id(), H5P_DEFAULT), group));
    }
  }
}

Handle make_data_set(hid_t file, std::string const& name, hid_t type, Handle const& space,
                     Handle const& layout) {
  make_groups(file, name);
  H5Pset_obj_track_times(layout.id(), false);
  return Handle(checked(
      H5Dcreate2(file, name.c_str(), type, space.id(), H5P_DEFAULT, layout.id(), H5P_DEFAULT),
      name));
}

/// The rows of a column's chunks, which suit the size of its first piece.
std::uint64_t chunk_rows_for(std::uint64_t first_rows, std::uint64_t row_bytes) {
  constexpr std::uint64_t least_bytes = 1U << 12U;
  constexpr std::uint64_t most_bytes = 1U << 18U;
  return std::clamp(first_rows * row_bytes, least_bytes, most_bytes) / row_bytes;
}

/// A column that can grow.
Handle make_column(hid_t file, std::string const& name, std::uint64_t chunk_rows, std::size_t width,
                   NumberType type) {
  std::array<hsize_t, 2> const empty{0, width};
  std::array<hsize_t, 2> const largest{H5S_UNLIMITED, width};
  std::array<hsize_t, 2> const chunk{chunk_rows, width};
  int const rank = width > 1 ? 2 : 1;
  Handle const space(H5Screate_simple(rank, empty.data(), largest.data()));
  Handle const layout(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(layout.id(), rank, chunk.data());
  return make_data_set(file, name, native(type), space, layout);
}

}  // namespace

Writer::Writer(std::filesystem::path const& path) {
  Quiet const quiet;
  Handle const access = unlocked_access();
  H5Pset_cache(access.id(), 0, 0, 0, 1);  // Columns are only appended to, and need no cache.
  // The format of HDF5 1.10 is the first with checksums in the index of chunks. It also has no
  // limit on the size of an attribute.
  H5Pset_libver_bounds(access.id(), H5F_LIBVER_V110, H5F_LIBVER_LATEST);
  Handle const creation = group_creation(H5P_FILE_CREATE);
  file_ = Handle(
      checked(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation.id(), access.id()), path.string()));
}

void Writer::order_by_event() {
  order_ = std::make_shared<EventOrder>(
      [this](Block const& block, std::uint64_t rows_so_far) { write(block, rows_so_far); });
}

void Writer::end_batch() {
  if (order_) {
    order_->end_batch();
  }
}

void Writer::remove(std::string const& attribute) {
  Quiet const quiet;
  if (H5Aexists(file_.id(), attribute.c_str()) > 0) {
    checked(H5Adelete(file_.id(), attribute.c_str()), attribute);
  }
}

void Writer::set(std::string const& attribute, hid_t type, void const* value,
                 std::string const& owner) {
  if (owner == "/") {
    remove(attribute);
  }
  Handle const space(H5Screate(H5S_SCALAR));
  Handle const made(checked(H5Acreate_by_name(file_.id(), owner.c_str(), attribute.c_str(), type,
                                              space.id(), H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                            attribute));
  checked(H5Awrite(made.id(), type, value), attribute);
}

void Writer::set(std::string const& attribute, std::string const& value, std::string const& owner) {
  Quiet const quiet;
  Handle const type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), H5T_VARIABLE);
  H5Tset_cset(type.id(), H5T_CSET_UTF8);
  char const* const letters = value.c_str();
  set(attribute, type.id(), static_cast<void const*>(&letters), owner);
}

void Writer::set(std::string const& attribute, double value) {
  Quiet const quiet;
  set(attribute, H5T_NATIVE_DOUBLE, &value);
}

void Writer::set(std::string const& attribute, int value) {
  Quiet const quiet;
  set(attribute, H5T_NATIVE_INT, &value);
}

void Writer::append(Block const& block, bool is_lent) {
  if (order_) {
    order_->add(block, is_lent);
  } else {
    write(block);
  }
}

void Writer::write(Block const& block, std::uint64_t least_extent) {
  auto const& [name, rows, width, type, values] = block;
  Quiet const quiet;
  auto column = std::ranges::find(columns_, name, &Written::name);
  std::uint64_t const row_bytes = width * type.bytes;
  if (column == columns_.end()) {
    std::uint64_t const chunk_rows = chunk_rows_for(rows, row_bytes);
    column = columns_.insert(
        column, {name, make_column(file_.id(), name, chunk_rows, width, type), chunk_rows});
  }
  hid_t const data = column->data.id();
  std::uint64_t const end = column->rows + rows;
  if (end > column->extent) {
    column->extent = std::max(end, least_extent);
    checked(H5Dset_extent(data, std::array<hsize_t, 2>{column->extent, width}.data()), name);
  }
  for (auto const* bytes = static_cast<std::byte const*>(values); column->rows < end;) {
    std::uint64_t const some =
        std::min(column->chunk_rows - column->rows % column->chunk_rows, end - column->rows);
    Box box{{column->rows, 0}, {some, width}};
    if (some == column->chunk_rows) {
      // H5Dwrite would clear a chunk of its own, and copy the values into that first.
      checked(H5Dwrite_chunk(data, H5P_DEFAULT, 0, box.start.data(), some * row_bytes, bytes),
              name);
    } else {
      box.count.resize(width > 1 ? 2 : 1);
      auto const [in_memory, in_file] = spaces_for(data, box);
      checked(H5Dwrite(data, native(type), in_memory.id(), in_file.id(), H5P_DEFAULT, bytes), name);
    }
    column->rows += some;
    bytes += some * row_bytes;
  }
}

void Writer::write_whole(std::string const& name, std::span<float const> values,
                         std::vector<std::uint64_t> const& shape) {
  Quiet const quiet;
  Shape const extent(shape.begin(), shape.end());
  Handle const space(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
  Handle const data = make_data_set(file_.id(), name, H5T_NATIVE_FLOAT, space,
                                    Handle(H5Pcreate(H5P_DATASET_CREATE)));
  checked(H5Dwrite(data.id(), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()),
          name);
}

void Writer::append_offsets(std::string const& name, std::span<std::uint64_t const> offsets) {
  auto const [last, is_new] = last_offsets_.try_emplace(name, 0);
  Column<std::uint64_t> moved(offsets.size());
  std::ranges::transform(offsets, moved.begin(),
                         [before = last->second](std::uint64_t offset) { return before + offset; });
  last->second = moved.back();
  if (order_) {
    order_->add_offsets(name, std::move(moved));
  } else {
    write(block_of(name, std::span(moved).subspan(is_new ? 0 : 1), 1));
  }
}

void Writer::close() {
  Quiet const quiet;
  if (order_) {
    order_->finish();
  }
  for (Written& column : columns_) {
    checked(H5Dclose(column.data.release()), column.name);
  }
  columns_.clear();
  checked(H5Fclose(file_.release()), "the end of the file");
}

}  // namespace sagitta::hdf5
