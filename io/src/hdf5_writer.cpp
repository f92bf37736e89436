#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>

#include "hdf5_common.hpp"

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

/// Makes a data set, and the groups on its path.
Handle make_data_set(hid_t file, std::string const& name, hid_t type, Handle const& space,
                     Handle const& layout) {
  Handle const links(H5Pcreate(H5P_LINK_CREATE));
  H5Pset_create_intermediate_group(links.id(), 1);
  H5Pset_obj_track_times(layout.id(), false);
  return Handle(checked(
      H5Dcreate2(file, name.c_str(), type, space.id(), links.id(), layout.id(), H5P_DEFAULT),
      name));
}

/// A column that can grow, in chunks that suit the size of its first piece.
Handle make_column(hid_t file, std::string const& name, std::uint64_t first_rows, std::size_t width,
                   NumberType type) {
  constexpr std::uint64_t least_bytes = 1U << 12U;
  constexpr std::uint64_t most_bytes = 1U << 18U;
  std::uint64_t const row_bytes = width * type.bytes;
  std::array<hsize_t, 2> const empty{0, width};
  std::array<hsize_t, 2> const largest{H5S_UNLIMITED, width};
  std::array<hsize_t, 2> const chunk{
      std::clamp(first_rows * row_bytes, least_bytes, most_bytes) / row_bytes, width};
  int const rank = width > 1 ? 2 : 1;
  Handle const space(H5Screate_simple(rank, empty.data(), largest.data()));
  Handle const layout(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(layout.id(), rank, chunk.data());
  return make_data_set(file, name, native(type), space, layout);
}

/// What a group or a data set takes in a file, at most.
std::uint64_t stored_bytes(Reader const& reader, hid_t file, std::string const& name,
                           int depth = 8) {
  constexpr std::uint64_t overhead = 1U << 14U;
  if (Handle const data(H5Dopen2(file, name.c_str(), H5P_DEFAULT)); data.valid()) {
    return overhead + H5Dget_storage_size(data.id()) / 32 * 33;
  }
  std::uint64_t sum = overhead;
  for (std::string const& member : depth > 0 ? reader.members(name) : std::vector<std::string>()) {
    sum += stored_bytes(reader, file, fmt::format("{}/{}", name, member), depth - 1);
  }
  return sum;
}

/// Throws unless a file could grow by so much.
void require_room(hid_t file, std::filesystem::path const& path, std::uint64_t bytes) {
  hsize_t end = 0;
  H5Fget_filesize(file, &end);
  int const trial = open(path.c_str(), O_RDWR | O_CLOEXEC);
  off_t const size = lseek(trial, 0, SEEK_END);
  int const cause = posix_fallocate(trial, static_cast<off_t>(end), static_cast<off_t>(bytes));
  bool const restored = ftruncate(trial, size) == 0;
  close(trial);
  if (!restored || cause == ENOSPC || cause == EDQUOT || cause == EFBIG) {
    throw MachineError(fmt::format("cannot write {} bytes more to {}: {}", bytes, path.string(),
                                   std::generic_category().message(cause)));
  }
}

}  // namespace

Writer::Writer(std::filesystem::path const& path) : path_(path) {
  silence();
  Handle const access = unlocked_access();
  H5Pset_cache(access.id(), 0, 0, 0, 1);  // Columns are only appended to, and need no cache.
  file_ = Handle(
      checked(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id()), path.string()));
}

void Writer::remove(std::string const& attribute) {
  if (H5Aexists(file_.id(), attribute.c_str()) > 0) {
    checked(H5Adelete(file_.id(), attribute.c_str()), attribute);
  }
}

void Writer::set(std::string const& attribute, hid_t type, hid_t space, void const* value,
                 std::string const& owner) {
  if (owner == "/") {
    remove(attribute);
  }
  Handle const made(checked(H5Acreate_by_name(file_.id(), owner.c_str(), attribute.c_str(), type,
                                              space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                            attribute));
  checked(H5Awrite(made.id(), type, value), attribute);
}

void Writer::set(std::string const& attribute, std::string const& value, std::string const& owner) {
  Handle const type(H5Tcopy(H5T_C_S1));
  H5Tset_size(type.id(), H5T_VARIABLE);
  H5Tset_cset(type.id(), H5T_CSET_UTF8);
  char const* const letters = value.c_str();
  set(attribute, type.id(), Handle(H5Screate(H5S_SCALAR)).id(), static_cast<void const*>(&letters),
      owner);
}

void Writer::set(std::string const& attribute, double value) {
  set(attribute, H5T_NATIVE_DOUBLE, Handle(H5Screate(H5S_SCALAR)).id(), &value);
}

void Writer::set(std::string const& attribute, int value) {
  set(attribute, H5T_NATIVE_INT, Handle(H5Screate(H5S_SCALAR)).id(), &value);
}

void Writer::copy(Reader const& from, std::string const& name) {
  // H5Ocopy crashes if a write fails.
  require_room(file_.id(), path_, stored_bytes(from, from.file_.id(), name));
  checked(
      H5Ocopy(from.file_.id(), name.c_str(), file_.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT),
      name);
}

void Writer::copy_attributes(Reader const& from) {
  for (std::string const& name : from.attributes()) {
    Handle const source(H5Aopen(from.file_.id(), name.c_str(), H5P_DEFAULT));
    Handle const type(H5Aget_type(source.id()));
    Handle const space(H5Aget_space(source.id()));
    std::vector<std::byte> value(1 +
                                 H5Tget_size(type.id()) * H5Sget_simple_extent_npoints(space.id()));
    if (H5Aread(source.id(), type.id(), value.data()) < 0) {
      from.fail(fmt::format("the attribute {} cannot be read ({})", name, last_error()));
    }
    set(name, type.id(), space.id(), value.data());
#if H5_VERSION_GE(1, 12, 0)
    H5Treclaim(type.id(), space.id(), H5P_DEFAULT, value.data());
#else
    H5Dvlen_reclaim(type.id(), space.id(), H5P_DEFAULT, value.data());
#endif
  }
}

Writer::Written& Writer::append(std::string const& name, std::uint64_t rows, std::size_t width,
                                NumberType type, void const* values) {
  silence();
  auto column = std::ranges::find(columns_, name, &Written::name);
  if (column == columns_.end()) {
    column = columns_.insert(column, {name, make_column(file_.id(), name, rows, width, type)});
  }
  if (rows > 0) {
    std::array<hsize_t, 2> const start{column->rows, 0};
    std::array<hsize_t, 2> const count{rows, width};
    std::array<hsize_t, 2> const size{column->rows += rows, width};
    checked(H5Dset_extent(column->data.id(), size.data()), name);
    Handle const in_file(H5Dget_space(column->data.id()));
    H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
    Handle const in_memory(H5Screate_simple(width > 1 ? 2 : 1, count.data(), nullptr));
    checked(H5Dwrite(column->data.id(), native(type), in_memory.id(), in_file.id(), H5P_DEFAULT,
                     values),
            name);
  }
  return *column;
}

void Writer::write_whole(std::string const& name, std::span<float const> values,
                         std::vector<std::uint64_t> const& shape) {
  std::vector<hsize_t> const extent(shape.begin(), shape.end());
  Handle const space(H5Screate_simple(static_cast<int>(extent.size()), extent.data(), nullptr));
  Handle const data = make_data_set(file_.id(), name, H5T_NATIVE_FLOAT, space,
                                    Handle(H5Pcreate(H5P_DATASET_CREATE)));
  checked(H5Dwrite(data.id(), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()),
          name);
}

void Writer::append_offsets(std::string const& name, std::span<std::uint64_t const> offsets) {
  auto const known = std::ranges::find(columns_, name, &Written::name);
  bool const is_new = known == columns_.end();
  std::uint64_t const before = is_new ? 0 : known->last_offset;
  std::vector<std::uint64_t> moved(offsets.begin() + (is_new ? 0 : 1), offsets.end());
  for (std::uint64_t& offset : moved) {
    offset += before;
  }
  append(name, moved.size(), 1, type_of<std::uint64_t>, moved.data()).last_offset =
      before + offsets.back();
}

void Writer::close() {
  silence();
  for (Written& column : columns_) {
    checked(H5Dclose(column.data.release()), column.name);
  }
  columns_.clear();
  checked(H5Fclose(file_.release()), "the end of the file");
}

}  // namespace sagitta::hdf5
