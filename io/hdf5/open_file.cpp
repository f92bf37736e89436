// Finds the objects of a file, and reads values only if they are there and have not changed.
#include "io/hdf5/open_file.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "io/hdf5/extents.hpp"
#include "io/hdf5/transfers.hpp"

namespace sagitta::hdf5 {
namespace {

/// Where a soft or external link points; empty for any other.
std::string target_of(hid_t file, std::string const& name) {
  H5L_info_t link{};
  if (H5Lget_info(file, name.c_str(), &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_HARD) {
    return {};
  }
  std::string value(link.u.val_size, 0);
  H5Lget_val(file, name.c_str(), value.data(), value.size(), H5P_DEFAULT);
  char const* other = nullptr;
  char const* object = nullptr;
  if (link.type == H5L_TYPE_EXTERNAL &&
      H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other, &object) >= 0) {
    return fmt::format("{} in the file {}", object, other);
  }
  return value.substr(0, value.find('\0'));
}

}  // namespace

OpenFile::OpenFile(std::filesystem::path path, Reader::Accept accept)
    : path_(std::move(path)), accept_(accept), stamp_(expected_stamp(path_)) {
  auto const refuse = [this](std::string const& problem) {
    throw InputError(
        fmt::format("{}: {}", path_.string(), stamp_of(path_) == stamp_ ? problem : was_changed));
  };
  // Opening a pipe would wait for its writer.
  if (std::error_code ignored; exists(path_, ignored) && !is_regular_file(path_, ignored)) {
    refuse("is not a regular file");
  }
  if (!std::ifstream(path_)) {
    refuse(fmt::format("cannot be read: {}", std::strerror(errno)));
  }
  Reading const step = reading();
  Handle const access = unlocked_access();
  if (hbool_t skip = true; accept == Reader::Accept::cut_short) {
    H5Pset(access.id(), "skip_eof_check", &skip);  // As h5clear does.
  }
  Handle file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access.id()));
  if (!file.valid()) {
    refuse(fmt::format("is not a whole HDF5 file ({})", last_error()));
  }
  descriptor_ = descriptor_of(file.id());
  if (stamp_of(descriptor_) != stamp_) {
    refuse(was_changed);
  }
  file_ = std::move(file);
}

OpenFile::~OpenFile() {
  Reading const step = reading();
  file_ = Handle();
}

void OpenFile::require_unchanged(std::string const& name) const {
  auto const require = [&](bool is_same, std::string const& file) {
    if (!is_same) {
      throw InputError(
          fmt::format("{}: {} cannot be read: {} {}", path_.string(), name, file, was_changed));
    }
  };
  // This file stays open, so another may take its name. HDF5 opens the others anew each time.
  require(stamp_of(descriptor_) == stamp_, "the file");
  for (auto const& [path, stamp] : linked_) {
    require(stamp_of(path) == stamp, path.string());
  }
}

void OpenFile::fail(std::string const& name, std::string const& problem) const {
  require_unchanged(name);
  throw InputError(fmt::format("{}: {} {}", path_.string(), name, problem));
}

Handle OpenFile::open(std::string const& name) {
  Handle object(H5Oopen(id(), name.c_str(), H5P_DEFAULT));
  if (!object.valid()) {
    std::string const damage = last_damage();
    std::string const target = target_of(id(), name);
    fail(name, target.empty()
                   ? damage
                   : fmt::format("is a link to {}, which is missing or cannot be opened", target));
  }
  if (std::filesystem::path const other = file_of(object.id());
      other != file_of(id()) && !linked_.contains(other)) {
    linked_[other] = expected_stamp(other);
  }
  return object;
}

Place const& OpenFile::find(std::string const& name) {
  static Place const ids_place{Place::Kind::ids};
  std::string const whole = name.starts_with('/') ? name : "/" + name;
  auto known = places_.find(whole);
  if (known == places_.end()) {
    known = places_.emplace(whole, look_for(whole)).first;
    require_unchanged(whole);
  }
  bool const has_own_ids = !ids.table.empty() && ids.table == first_table_;
  return has_own_ids && whole == "/events/id" && known->second.kind == Place::Kind::nothing
             ? ids_place
             : known->second;
}

Place OpenFile::look_for(std::string const& name) {
  if (name == "/") {
    return {Place::Kind::object, name};
  }
  std::size_t const slash = name.rfind('/');
  Place const parent = find(name.substr(0, std::max<std::size_t>(slash, 1)));
  if (parent.kind != Place::Kind::object) {
    return {};
  }
  if (first_table_.empty() && name.ends_with("/offsets")) {
    first_table_ = parent.object;
  }
  Handle const holder = open(parent.object);
  if (H5Iget_type(holder.id()) != H5I_GROUP) {
    return look_in_table(holder.id(), parent.object, name.substr(slash + 1));
  }
  if (checked(H5Lexists(id(), name.c_str(), H5P_DEFAULT), parent.object) > 0) {
    open(name);
    return {Place::Kind::object, name};
  }
  if (slash > 0 && H5Aexists(holder.id(), "pandas_type") > 0) {
    fail(parent.object,
         "is a table in the format of pandas, which this program does not read; with h5py, store "
         "frame.to_records(index=False) under the table's name, or give a CSV file to 'sagitta "
         "import'");
  }
  return {};
}

std::vector<std::string> OpenFile::links(hid_t group, std::string const& name) const {
  std::vector<std::string> names;
  auto const collect = [](hid_t /*group*/, char const* link, H5L_info_t const* /*info*/,
                          void* all) -> herr_t {
    static_cast<std::vector<std::string>*>(all)->emplace_back(link);
    return 0;
  };
  checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, collect, &names), name);
  require_unchanged(name);
  return names;
}

Storage const& OpenFile::require_stored(hid_t data, std::string const& name) {
  auto known = stored_.find(name);
  if (known == stored_.end()) {
    Storage storage;
    try {
      if (accept_ == Reader::Accept::whole) {
        survey(data, all_of(shape_of(Handle(H5Dget_space(data)).id())), storage);
      }
    } catch (InputError const& error) {
      fail(name, error.what());
    }
    known = stored_.emplace(name, std::move(storage)).first;
  }
  return known->second;
}

bool OpenFile::read_later(hid_t data, std::string const& name, Box const& box, NumberType type,
                          void* into, Transfers& later) {
  require_stored(data, name);
  Reading const step = reading();
  auto const extents = accept_ == Reader::Accept::whole ? locate(data, box, type, into) : nullptr;
  if (extents) {
    require_unchanged(name);  // So the stamp of the extents is still the right one.
    extents->label = fmt::format("{}: {}", path_.string(), name);
    later.add(extents);
  }
  return extents != nullptr;
}

void OpenFile::read(hid_t data, std::string const& name, Box const& box, hid_t type, hid_t transfer,
                    void* into) {
  Storage const& storage = require_stored(data, name);
  std::vector<Storage::Source const*> sources;
  for (Storage::Source const& source : storage.sources) {
    if (source.box.overlaps(box)) {
      sources.push_back(&source);
    }
  }
  auto const require_all_unchanged = [&] {
    require_unchanged(name);
    for (Storage::Source const* source : sources) {
      if (stamp_of(source->path) != source->stamp) {
        fail(name, fmt::format("cannot be read: {} {}", source->path.string(), was_changed));
      }
    }
  };
  require_all_unchanged();

  // HDF5 gives zeros for a source that it cannot open, be it only for want of descriptors. It needs
  // one to find that a file is open already, and so does the second opening here.
  std::vector<Handle> held;
  try {
    for (Storage::Source const* source : sources) {
      if (Reading const step = reading(); source->is_hdf5) {
        held.push_back(open_source(data, source->path));
        open_source(data, source->path);
      }
    }
  } catch (InputError const& error) {
    fail(name, error.what());
  }

  constexpr std::uint64_t bytes_per_source = 1U << 14U;
  Reading const step =
      reading(values_in(box.count) * H5Tget_size(type) + bytes_per_source * sources.size());
  Spaces const spaces = spaces_for(data, box);
  auto const read_as = [&](hid_t as, void* values) {
    return H5Dread(data, as, spaces.in_memory.id(), spaces.in_file.id(), transfer, values);
  };
  if (H5Tis_variable_str(type) > 0 && storage.missing_filter.empty() &&
      H5Pget_layout(Handle(H5Dget_create_plist(data)).id()) != H5D_VIRTUAL) {
    try {
      check_texts(data, type, values_in(box.count), read_as);
    } catch (InputError const& error) {
      fail(name, error.what());
    }
  }
  bool const failed = read_as(type, into) < 0;
  std::string const cause = failed ? last_error() : "";
  require_all_unchanged();
  if (failed && !storage.missing_filter.empty()) {
    fail(name, fmt::format("is compressed with the filter {}, which this HDF5 lacks; name the "
                           "folder of its plugin in HDF5_PLUGIN_PATH, or write the file with gzip",
                           storage.missing_filter));
  }
  if (failed) {
    fail(name, fmt::format("cannot be read ({})", cause));
  }
}

}  // namespace sagitta::hdf5
