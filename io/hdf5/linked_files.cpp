#include "io/hdf5/linked_files.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>
#include <set>
#include <sstream>

#include "io/hdf5/common.hpp"

namespace sagitta {
namespace {

namespace fs = std::filesystem;
using hdf5::Handle;

bool is_file(fs::path const& path) {
  std::error_code ignored;
  return is_regular_file(path, ignored);
}

bool is_hdf5(fs::path const& path) {
  try {
    hdf5::Reader const file(path);
    return true;
  } catch (InputError const&) {
    return false;
  }
}

/// The absolute path without symbolic links, even one whose target is yet to be written.
fs::path place_of(fs::path const& path) {
  constexpr int most_links = 40;
  std::error_code error;
  fs::path place = absolute(path, error);
  for (int link = 0; link < most_links && is_symlink(place, error); ++link) {
    place = place.parent_path() / read_symlink(place, error);
  }
  fs::path const plain = weakly_canonical(place, error);
  return error ? place : plain;
}

/// The name of a virtual data set's source, in which %b stands for the number of a block.
std::string name_of_block(std::string_view pattern, int block) {
  std::string name;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    bool const is_code = pattern[at] == '%' && at + 1 < pattern.size();
    at += is_code ? 1 : 0;
    name += is_code && pattern[at] == 'b' ? std::to_string(block) : std::string(1, pattern[at]);
  }
  return name;
}

/// Collects the files that one HDF5 file names.
class Search {
 public:
  explicit Search(fs::path const& path)
      : path_(path), folder_(path.parent_path()), real_folder_(place_of(path).parent_path()) {
    walk();
  }

  std::vector<fs::path> found;

 private:
  void walk() {
    hdf5::Reading const reading(path_, hdf5::stamp_of(path_).size);
    Handle const file(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, hdf5::unlocked_access().id()));
    if (file.valid()) {
      H5Lvisit(file.id(), H5_INDEX_NAME, H5_ITER_NATIVE, visit, this);
    }
  }

  static herr_t visit(hid_t group, char const* name, H5L_info_t const* link, void* self) {
    auto& search = *static_cast<Search*>(self);
    if (link->type == H5L_TYPE_EXTERNAL) {
      search.add_target(group, name, link->u.val_size);
    } else if (link->type == H5L_TYPE_HARD) {
      if (Handle const data(H5Dopen2(group, name, H5P_DEFAULT)); data.valid()) {
        search.add_storage(Handle(H5Dget_create_plist(data.id())).id());
      }
    }
    return 0;
  }

  void add_target(hid_t group, char const* name, std::size_t size) {
    std::string value(size, 0);
    char const* file = nullptr;
    if (H5Lget_val(group, name, value.data(), size, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(value.data(), size, nullptr, &file, nullptr) >= 0) {
      add(file, "HDF5_EXT_PREFIX", {folder_, ".", real_folder_});
    }
  }

  void add_storage(hid_t layout) {
    std::array<char, PATH_MAX + 1> name{};
    for (int i = 0; i < H5Pget_external_count(layout); ++i) {
      if (H5Pget_external(layout, i, PATH_MAX, name.data(), nullptr, nullptr) >= 0) {
        add(name.data(), "HDF5_EXTFILE_PREFIX", {".", folder_});
      }
    }
    std::size_t sources = 0;
    if (H5Pget_layout(layout) == H5D_VIRTUAL) {
      H5Pget_virtual_count(layout, &sources);
    }
    for (std::size_t i = 0; i < sources; ++i) {
      if (H5Pget_virtual_filename(layout, i, name.data(), PATH_MAX) >= 0) {
        add_sources(name.data());
      }
    }
  }

  void add_sources(std::string_view pattern) {
    bool const is_series = name_of_block(pattern, 0) != name_of_block(pattern, 1);
    int block = 0;
    while (add(name_of_block(pattern, block), "HDF5_VDS_PREFIX", {folder_, ".", real_folder_}) &&
           is_series) {
      ++block;
    }
  }

  /// Looks where HDF5 does: at an absolute name, in the folders that an environment variable lists,
  /// and then in the `usual` ones. Tells whether the file is there.
  bool add(fs::path const& name, char const* variable, std::initializer_list<fs::path> usual) {
    constexpr std::string_view origin = "${ORIGIN}";
    fs::path const relative = name.is_absolute() ? name.filename() : name;
    std::vector<fs::path> places(name.is_absolute() ? 1 : 0, name);
    char const* const listed = std::getenv(variable);
    std::istringstream prefixes(listed != nullptr ? listed : "");
    for (std::string prefix; std::getline(prefixes, prefix, ':');) {
      if (prefix.starts_with(origin)) {
        prefix.replace(0, origin.size(), (folder_ / ".").string());
      }
      places.push_back(prefix / relative);
    }
    for (fs::path const& folder : usual) {
      places.push_back(folder / relative);
    }
    auto const first = std::ranges::find_if(places, is_file);
    if (first != places.end()) {
      found.push_back(*first);
    }
    return first != places.end();
  }

  fs::path path_;
  fs::path folder_;
  fs::path real_folder_;  ///< Differs if the file was named by a symbolic link.
};

}  // namespace

bool is_same_file(fs::path const& a, fs::path const& b) {
  std::error_code ignored;
  return equivalent(a, b, ignored) || place_of(a) == place_of(b);
}

std::vector<fs::path> linked_files(fs::path const& path) {
  // A pipe is not opened, as that would wait for its writer.
  std::vector<fs::path> files(is_file(path) && is_hdf5(path) ? 1 : 0, path);
  std::set<fs::path> seen{place_of(path)};
  for (std::size_t next = 0; next < files.size(); ++next) {
    for (Search const search(files[next]); fs::path const& file : search.found) {
      if (seen.insert(place_of(file)).second) {
        files.push_back(file);
      }
    }
  }
  std::erase(files, path);
  return files;
}

}  // namespace sagitta
