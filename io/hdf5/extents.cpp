#include "io/hdf5/extents.hpp"

#include <fcntl.h>

#include <algorithm>

namespace sagitta::hdf5 {
namespace {

constexpr std::uint64_t least_values = 1U << 12U;
/// What a thread reads at a time of a data set without chunks.
constexpr std::uint64_t stretch_bytes = 1U << 19U;
/// Each thread holds a chunk up to four times over.
constexpr std::uint64_t most_chunk_bytes = 1U << 26U;
/// To find a chunk, HDF5 walks through all those before it. Each costs as much as it does to read
/// this many plain bytes, or to inflate an eighth as many.
constexpr std::uint64_t bytes_per_passed_chunk = 32;

/// Whether there are no filters but shuffle and then gzip, in their usual forms.
bool note_filters(hid_t layout, Extents& extents) {
  int const count = H5Pget_nfilters(layout);
  for (int i = 0; i < count; ++i) {
    unsigned parameter = 0;
    std::size_t parameters = 1;
    H5Z_filter_t const filter =
        H5Pget_filter2(layout, i, nullptr, &parameters, &parameter, 0, nullptr, nullptr);
    if (filter == H5Z_FILTER_SHUFFLE && i == 0 && parameter == extents.value_bytes) {
      extents.is_shuffled = true;
    } else if (filter == H5Z_FILTER_DEFLATE && i == count - 1) {
      extents.is_deflated = true;
    } else {
      return false;
    }
  }
  unsigned options = 0;  // The one that there is leaves the last chunk unfiltered.
  return count >= 0 && H5Pget_chunk_opts(layout, &options) >= 0 && options == 0;
}

/// `values` are those that are wanted, counted through the whole data set.
bool locate_in_one_piece(hid_t data, Rows values, Extents& extents) {
  haddr_t const start = H5Dget_offset(data);
  std::uint64_t const most = stretch_bytes / extents.value_bytes;
  for (std::uint64_t first = values.begin; first < values.end; first += most) {
    std::uint64_t const count = std::min(most, values.end - first);
    extents.pieces.push_back({start + first * extents.value_bytes, count * extents.value_bytes, 0,
                              count, first - values.begin});
  }
  return start != HADDR_UNDEF;
}

bool locate_in_chunks(hid_t data, hid_t layout, Rows values, Extents& extents) {
  Handle const space(H5Dget_space(data));
  Shape const shape = shape_of(space.id());
  Shape largest(shape.size());
  Shape chunk(shape.size());
  H5Sget_simple_extent_dims(space.id(), nullptr, largest.data());
  H5Pget_chunk(layout, static_cast<int>(chunk.size()), chunk.data());
  extents.chunk_bytes = values_in({values_in(chunk), extents.value_bytes});
  bool const has_whole_rows = shape.size() == 1 || (chunk[1] == shape[1] && largest[1] == shape[1]);
  if (!has_whole_rows || extents.chunk_bytes > most_chunk_bytes || !note_filters(layout, extents) ||
      shape[0] / chunk[0] >
          extents.chunk_bytes * (extents.is_deflated ? 8 : 1) / bytes_per_passed_chunk) {
    return false;
  }
  Shape corner(shape.size(), 0);
  for (std::uint64_t first = values.begin; first < values.end;
       first += extents.pieces.back().count) {
    corner[0] = first / values_in(chunk) * chunk[0];
    unsigned unused_filters = 0;
    haddr_t address = HADDR_UNDEF;
    hsize_t bytes = 0;
    if (H5Dget_chunk_info_by_coord(data, corner.data(), &unused_filters, &address, &bytes) < 0 ||
        address == HADDR_UNDEF || unused_filters != 0 ||
        (extents.is_deflated ? bytes > 2 * most_chunk_bytes : bytes != extents.chunk_bytes)) {
      return false;
    }
    std::uint64_t const skipped = first % values_in(chunk);
    extents.pieces.push_back({address, bytes, skipped,
                              std::min(values_in(chunk) - skipped, values.end - first),
                              first - values.begin});
  }
  return true;
}

/// Whether the stored values are of `type`, or can be converted to it.
bool note_types(hid_t data, NumberType type, Extents& extents) {
  Handle const stored(H5Dget_type(data));
  extents.value_bytes = H5Tget_size(stored.id());
  extents.wanted_bytes = type.bytes;
  if (H5Tequal(stored.id(), native(type)) > 0) {
    return true;
  }
  extents.convert = conversion_for(stored.id(), type);
  return extents.convert != nullptr;
}

}  // namespace

std::shared_ptr<Extents> locate(hid_t data, Box const& box, NumberType type, void* into) {
  auto extents = std::make_shared<Extents>();
  extents->into = static_cast<std::byte*>(into);
  std::uint64_t const count = values_in(box.count);
  if (count < least_values || !note_types(data, type, *extents)) {
    return nullptr;
  }
  Shape const shape = shape_of(Handle(H5Dget_space(data)).id());
  Handle const file(H5Iget_file_id(data));
  // The versions of HDF5 disagree on whether the address of a chunk counts a block of the user's.
  hsize_t user_block = 0;
  if (shape.size() > 2 || (shape.size() == 2 && box.count[1] != shape[1]) ||
      H5Pget_userblock(Handle(H5Fget_create_plist(file.id())).id(), &user_block) < 0 ||
      user_block > 0) {
    return nullptr;
  }

  std::uint64_t const first = box.start[0] * (count / box.count[0]);
  Rows const values{first, first + count};
  Handle const layout(H5Dget_create_plist(data));
  H5D_layout_t const kind = H5Pget_layout(layout.id());
  bool const is_found = kind == H5D_CHUNKED
                            ? locate_in_chunks(data, layout.id(), values, *extents)
                            : kind == H5D_CONTIGUOUS && H5Pget_external_count(layout.id()) == 0 &&
                                  locate_in_one_piece(data, values, *extents);
  if (!is_found) {
    return nullptr;
  }
  extents->descriptor = fcntl(descriptor_of(file.id()), F_DUPFD_CLOEXEC, 0);
  extents->stamp = stamp_of(extents->descriptor);
  return extents->descriptor >= 0 ? extents : nullptr;
}

}  // namespace sagitta::hdf5
