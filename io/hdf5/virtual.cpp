// Whether the sources of a virtual data set hold all its values. Each of its mappings fills a
// selection of it from a selection of a data set, usually in another file.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "io/hdf5/storage.hpp"

namespace sagitta::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Along each axis, `count` blocks that are `stride` apart. A count or a block may be unlimited.
struct Slab {
  Shape start, stride, count, block;
};

Slab slab_of(Box const& box) {
  Shape const ones(box.start.size(), 1);
  return {box.start, ones, ones, box.count};
}

/// What is selected in a space. `shape` is that of its data set.
std::vector<Slab> slabs_of(hid_t space, Shape const& shape) {
  H5S_sel_type const kind = H5Sget_select_type(space);
  if (kind == H5S_SEL_ALL) {
    return {slab_of(all_of(shape))};
  }
  std::size_t const rank = shape.size();
  if (kind != H5S_SEL_HYPERSLABS || shape_of(space).size() != rank) {
    return {};
  }
  if (H5Sis_regular_hyperslab(space) > 0) {
    Slab slab{shape, shape, shape, shape};
    H5Sget_regular_hyperslab(space, slab.start.data(), slab.stride.data(), slab.count.data(),
                             slab.block.data());
    return {slab};
  }
  std::vector<Slab> slabs(std::max<hssize_t>(H5Sget_select_hyper_nblocks(space), 0));
  Shape corners(2 * rank * slabs.size());
  H5Sget_select_hyper_blocklist(space, 0, slabs.size(), corners.data());
  for (std::size_t i = 0; i < slabs.size(); ++i) {
    Box box{shape, shape};
    for (std::size_t axis = 0; axis < rank; ++axis) {
      box.start[axis] = corners[2 * rank * i + axis];
      box.count[axis] = corners[2 * rank * i + rank + axis] - box.start[axis] + 1;
    }
    slabs[i] = slab_of(box);
  }
  return slabs;
}

/// Adds slabs to a space's selection, or takes them out, as far as they start within its shape.
void select(hid_t space, H5S_seloper_t how, std::vector<Slab> slabs) {
  Shape const shape = shape_of(space);
  for (Slab& slab : slabs) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      hsize_t const room = shape[axis] - std::min(slab.start[axis], shape[axis]);
      slab.count[axis] = std::min(slab.count[axis], (room + slab.stride[axis] - 1) /
                                                        std::max<hsize_t>(slab.stride[axis], 1));
      slab.block[axis] = std::min(slab.block[axis], room);
    }
    if (values_in(slab.count) > 0) {
      H5Sselect_hyperslab(space, how, slab.start.data(), slab.stride.data(), slab.count.data(),
                          slab.block.data());
    }
  }
}

Handle space_of(Shape const& shape) {
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), shape.data(), nullptr));
}

/// The number of some values, and the box around them.
struct Extent {
  std::uint64_t values = 0;
  Box box;
};

Extent extent_of(hid_t space) {
  Extent extent{static_cast<std::uint64_t>(std::max<hssize_t>(H5Sget_select_npoints(space), 0)),
                all_of(shape_of(space))};
  if (Box& box = extent.box; extent.values > 0) {
    H5Sget_select_bounds(space, box.start.data(), box.count.data());
    for (std::size_t axis = 0; axis < box.start.size(); ++axis) {
      box.count[axis] -= box.start[axis] - 1;
    }
  }
  return extent;
}

/// Of the values in some slabs that lie within a shape.
Extent extent_of(std::vector<Slab> const& slabs, Shape const& shape) {
  if (shape.empty()) {
    return {slabs.size(), {}};
  }
  Handle const space = space_of(shape);
  H5Sselect_none(space.id());
  select(space.id(), H5S_SELECT_OR, slabs);
  select(space.id(), H5S_SELECT_AND, {slab_of(all_of(shape))});
  return extent_of(space.id());
}

/// In the name of a source, %b stands for the number of a block, and %% for %.
std::string name_of_block(std::string_view pattern, hsize_t block) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    bool const is_code = pattern[at] == '%' && at + 1 < pattern.size();
    at += is_code ? 1 : 0;
    name += is_code && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
  }
  return name;
}

/// Where HDF5 finds the file of a source; empty if it does not.
fs::path find_source(hid_t data, fs::path const& name) {
  fs::path const own = file_of(data);
  fs::path const relative = name.is_absolute() ? name.filename() : name;
  std::vector<fs::path> places(name.is_absolute() ? 1 : 0, name);
  char const* const listed = std::getenv("HDF5_VDS_PREFIX");
  std::istringstream folders(listed != nullptr ? listed : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    places.push_back(folder / relative);
  }
  Handle const access(H5Dget_access_plist(data));
  fs::path const prefix = text_from(
      [&](char* text, std::size_t size) { return H5Pget_virtual_prefix(access.id(), text, size); });
  if (!prefix.empty()) {
    places.push_back(prefix / relative);
  }
  std::error_code ignored;
  places.insert(places.end(), {own.parent_path() / relative, relative,
                               canonical(own, ignored).parent_path() / relative});
  auto const first =
      std::ranges::find_if(places, [&](fs::path const& place) { return exists(place, ignored); });
  return first != places.end() ? *first : fs::path();
}

struct Mapping {
  std::string file;
  std::string name;
  std::vector<Slab> filled;
};

/// The mappings that one of the layout stands for: itself, or with %b one for each block.
std::vector<Mapping> mappings_of(hid_t layout, std::size_t index, Shape const& shape) {
  std::string const file = text_from([&](char* text, std::size_t size) {
    return H5Pget_virtual_filename(layout, index, text, size);
  });
  std::string const name = text_from([&](char* text, std::size_t size) {
    return H5Pget_virtual_dsetname(layout, index, text, size);
  });
  std::vector<Slab> const filled =
      slabs_of(Handle(H5Pget_virtual_vspace(layout, index)).id(), shape);
  if (filled.size() != 1 || name_of_block(file + name, 0) == name_of_block(file + name, 1)) {
    return {{name_of_block(file, 0), name_of_block(name, 0), filled}};
  }
  std::vector<Mapping> series;
  Slab block = filled.front();
  std::size_t const axis = std::ranges::max_element(block.count) - block.count.begin();
  for (block.count[axis] = 1; block.start[axis] < shape[axis];
       block.start[axis] += block.stride[axis]) {
    series.push_back(
        {name_of_block(file, series.size()), name_of_block(name, series.size()), {block}});
  }
  return series;
}

/// Throws unless a mapping's source has all the values that are `needed` of it.
void survey_source(hid_t data, Mapping const& mapping, hid_t taken, Extent const& needed,
                   Storage& storage, int depth) {
  bool const is_own = mapping.file == ".";
  fs::path const path = is_own ? file_of(data) : find_source(data, mapping.file);
  if (path.empty()) {
    throw InputError("is in a file that is missing");
  }
  Reading const reading(path);
  std::size_t const known = storage.sources.size();
  if (!is_own) {
    storage.sources.push_back({path, expected_stamp(path), {}, true});
  }
  Handle const file = is_own ? Handle(H5Iget_file_id(data)) : open_source(data, path);
  Handle const source(H5Dopen2(file.id(), mapping.name.c_str(), H5P_DEFAULT));
  if (!source.valid()) {
    throw InputError("is missing");
  }
  if (fs::path const linked = file_of(source.id()); linked != file_of(file.id())) {
    storage.sources.push_back({linked, expected_stamp(linked), {}, true});
  }
  Shape const shape = shape_of(Handle(H5Dget_space(source.id())).id());
  Extent const held = extent_of(slabs_of(taken, shape), shape);
  if (held.values < needed.values) {
    throw InputError(
        fmt::format("has only {} of the {} values that it is to give", held.values, needed.values));
  }
  survey(source.id(), held.box, storage, depth + 1);
  for (Storage::Source& added : std::span(storage.sources).subspan(known)) {
    added.box = needed.box;
  }
}

}  // namespace

Handle open_source(hid_t data, fs::path const& path) {
  Handle const access(H5Fget_access_plist(Handle(H5Iget_file_id(data)).id()));
  Handle file(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access.id()));
  if (!file.valid()) {
    throw InputError(
        fmt::format("needs {}, which cannot be opened ({})", path.string(), last_error()));
  }
  return file;
}

void survey_virtual(hid_t data, hid_t layout, Box const& box, Storage& storage, int depth) {
  constexpr int deepest = 8;
  if (depth == deepest) {
    throw InputError("is virtual, and its sources lead in a circle");
  }
  Shape const shape = shape_of(Handle(H5Dget_space(data)).id());
  Handle const unfilled = space_of(shape);
  select(unfilled.id(), H5S_SELECT_SET, {slab_of(box)});
  std::size_t count = 0;
  H5Pget_virtual_count(layout, &count);
  for (std::size_t index = 0; index < count; ++index) {
    for (Mapping const& mapping : mappings_of(layout, index, shape)) {
      Extent const needed = extent_of(mapping.filled, shape);
      if (needed.values == 0 || !needed.box.overlaps(box)) {
        continue;
      }
      try {
        survey_source(data, mapping, Handle(H5Pget_virtual_srcspace(layout, index)).id(), needed,
                      storage, depth);
      } catch (InputError const& error) {
        throw InputError(fmt::format("is virtual, and its source {} of {} {}", mapping.name,
                                     mapping.file == "." ? "the same file" : mapping.file,
                                     error.what()));
      }
      select(unfilled.id(), H5S_SELECT_NOTB, mapping.filled);
    }
  }
  if (Extent const gap = extent_of(unfilled.id());
      gap.values > 0 && (!shape.empty() || count == 0)) {
    throw InputError(fmt::format("is virtual, and has no source for {} values, from {} on",
                                 gap.values, fmt::join(gap.box.start, ", ")));
  }
}

}  // namespace sagitta::hdf5
