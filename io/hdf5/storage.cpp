// Whether the values of a data set are stored: in one piece, in chunks or in external files.
#include "io/hdf5/storage.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <climits>
#include <map>

namespace sagitta::hdf5 {
namespace {

[[noreturn]] void refuse(Shape const& shape, std::string const& problem) {
  throw InputError(fmt::format("claims {}, but {}",
                               shape.size() == 1 ? fmt::format("{} rows", shape[0])
                               : shape.empty()
                                   ? "a value"
                                   : fmt::format("the shape ({})", fmt::join(shape, ", ")),
                               problem));
}

/// The bytes of a value in the file, or 0 if they differ from those in memory.
std::uint64_t stored_size(hid_t data) {
  Handle const type(H5Dget_type(data));
  return has_variable_length(type.id()) || H5Tdetect_class(type.id(), H5T_REFERENCE) > 0
             ? 0
             : H5Tget_size(type.id());
}

std::string missing_filter(hid_t layout) {
  // A file need not store a filter's name.
  std::map<H5Z_filter_t, char const*> const known{
      {H5Z_FILTER_SZIP, "szip"}, {305, "lzo"},   {307, "bzip2"},        {32000, "lzf"},
      {32001, "blosc"},          {32004, "lz4"}, {32008, "bitshuffle"}, {32015, "zstd"},
      {32026, "blosc2"}};
  for (int i = 0; i < H5Pget_nfilters(layout); ++i) {
    std::array<char, 64> name{};
    H5Z_filter_t const filter =
        H5Pget_filter2(layout, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      return fmt::format("{} (number {})", known.contains(filter) ? known.at(filter) : name.data(),
                         filter);
    }
  }
  return {};
}

void survey_chunks(hid_t data, hid_t layout, Shape const& shape, Box const& box) {
  Shape chunk(shape.size());
  if (H5Pget_chunk(layout, static_cast<int>(chunk.size()), chunk.data()) != std::ssize(chunk) ||
      values_in(chunk) == 0) {
    refuse(shape, "the shape of its chunks is damaged");
  }
  std::uint64_t const plain_bytes =
      H5Pget_nfilters(layout) == 0 ? values_in({values_in(chunk), stored_size(data)}) : 0;
  std::filesystem::path const path = file_of(data);
  std::uint64_t const file_bytes = size_of_file(data);
  Shape corner = box.start;
  for (std::size_t axis = 0; axis < corner.size(); ++axis) {
    corner[axis] -= corner[axis] % chunk[axis];
  }
  do {
    Reading const reading(path);
    hsize_t bytes = 0;
    bool const is_there = H5Dget_chunk_storage_size(data, corner.data(), &bytes) >= 0 && bytes > 0;
    if (!is_there || bytes > file_bytes || (plain_bytes > 0 && bytes != plain_bytes)) {
      refuse(shape, fmt::format("the chunk that starts at {} {}", fmt::join(corner, ", "),
                                is_there ? "is damaged" : "was never written, or is lost"));
    }
  } while (next_chunk(corner, chunk, box));
}

/// Values in plain files beside the HDF5 file.
void survey_external(hid_t data, hid_t layout, Shape const& shape, Storage& storage) {
  Handle const access(H5Dget_access_plist(data));
  std::filesystem::path const folder = text_from(
      [&](char* name, std::size_t size) { return H5Pget_efile_prefix(access.id(), name, size); });
  std::uint64_t left = values_in({values_in(shape), stored_size(data)});
  for (int i = 0; left > 0 && i < H5Pget_external_count(layout); ++i) {
    std::array<char, PATH_MAX + 1> name{};
#if H5_VERSION_GE(2, 0, 0)
    HDoff_t start = 0;
#else
    off_t start = 0;
#endif
    hsize_t room = 0;
    H5Pget_external(layout, i, PATH_MAX, name.data(), &start, &room);
    std::filesystem::path const path = folder / name.data();
    std::uint64_t const bytes = std::min<std::uint64_t>(left, room);
    Stamp const stamp = stamp_of(path);
    if (stamp == Stamp{}) {
      refuse(shape, fmt::format("its external file {} is missing", path.string()));
    }
    if (stamp.size < bytes || stamp.size - bytes < static_cast<std::uint64_t>(start)) {
      refuse(shape, fmt::format("its external file {} has {} bytes of {}", path.string(),
                                stamp.size, start + bytes));
    }
    storage.sources.push_back({path, expected_stamp(path), all_of(shape), false});
    left -= bytes;
  }
  if (left > 0) {
    refuse(shape, "its external files have no room for all");
  }
}

}  // namespace

bool next_chunk(Shape& corner, Shape const& chunk, Box const& box) {
  for (std::size_t axis = corner.size(); axis-- > 0;) {
    if ((corner[axis] += chunk[axis]) < box.start[axis] + box.count[axis]) {
      return true;
    }
    corner[axis] = box.start[axis] - box.start[axis] % chunk[axis];
  }
  return false;
}

void survey(hid_t data, Box const& box, Storage& storage, int depth) {
  Handle const space(H5Dget_space(data));
  Handle const layout(H5Dget_create_plist(data));
  if (!space.valid() || !layout.valid()) {
    throw InputError("is damaged");
  }
  if (values_in(box.count) == 0 || H5Sget_simple_extent_type(space.id()) == H5S_NULL) {
    return;
  }
  Shape const shape = shape_of(space.id());
  H5D_layout_t const kind = H5Pget_layout(layout.id());
  if (kind == H5D_VIRTUAL) {
    survey_virtual(data, layout.id(), box, storage, depth);
  } else if (kind == H5D_CHUNKED) {
    survey_chunks(data, layout.id(), shape, box);
    if (storage.missing_filter.empty()) {
      storage.missing_filter = missing_filter(layout.id());
    }
  } else if (H5Pget_external_count(layout.id()) > 0) {
    survey_external(data, layout.id(), shape, storage);
  } else if (hsize_t const bytes = H5Dget_storage_size(data); bytes == 0) {
    refuse(shape, "it was never written");
  } else if (bytes > size_of_file(data) ||
             bytes / std::max<std::uint64_t>(stored_size(data), 1) < values_in(shape)) {
    refuse(shape, "its size in the file is damaged");
  }
}

}  // namespace sagitta::hdf5
