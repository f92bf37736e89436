#pragma once

#include <hdf5.h>

#include <string>

#include "io/hdf5/hdf5.hpp"

namespace sagitta::hdf5 {

/// While it lives, HDF5 prints no errors on this thread. Every use of HDF5 needs one. It gives the
/// host program its own handler back, and leaves no errors behind, which would leak with a thread.
class Quiet {
 public:
  Quiet();
  Quiet(Quiet const&) = delete;
  Quiet& operator=(Quiet const&) = delete;
  ~Quiet();

 private:
  unsigned is_version_2_ = 1;
  H5E_auto2_t handler_ = nullptr;
  herr_t (*old_style_handler_)(void*) = nullptr;
  void* data_ = nullptr;
};

/// A Quiet that also says which file is being read: see hdf5_process.hpp. Each is a new step, so a
/// long loop makes one in each turn.
class Reading {
 public:
  explicit Reading(std::filesystem::path const& path, std::uint64_t bytes = 0);
  Reading(Reading const&) = delete;
  Reading& operator=(Reading const&) = delete;
  ~Reading();

 private:
  Quiet quiet_;
  char const* outer_file_;
  std::uint64_t outer_bytes_;
};

/// What shows that a file was changed. All zero if there is no such file.
struct Stamp {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  std::uint64_t size = 0;
  std::int64_t seconds = 0;
  std::int64_t nanoseconds = 0;

  bool operator==(Stamp const&) const = default;
};

inline constexpr char const* was_changed =
    "was changed, cut short or replaced while this job was reading it";

Stamp stamp_of(std::filesystem::path const& path);
Stamp stamp_of(int descriptor);
/// What a file must be like while it is read: as it is now, or after `own_process` as it first was.
Stamp expected_stamp(std::filesystem::path const& path);

struct Failure {
  std::string cause = "unknown cause";  ///< The innermost.
  bool is_systems = false;              ///< The operating system failed to read or write.
};

Failure last_failure();
inline std::string last_error() { return last_failure().cause; }
/// What the last failure says of the object that was being read, as "is damaged (…)".
std::string last_damage();

/// The text that an HDF5 function gives, which takes a buffer and its size, and returns the length.
template <class Get>
std::string text_from(Get const& get) {
  std::string text(std::max<ssize_t>(get(nullptr, 0), 0), 0);
  get(text.data(), text.size() + 1);
  return text;
}

using Shape = std::vector<hsize_t>;

/// A block of a data set's values.
struct Box {
  Shape start;
  Shape count;

  [[nodiscard]] bool overlaps(Box const& other) const;
};

Shape shape_of(hid_t space);
Box all_of(Shape const& shape);
/// The product of a shape, or the largest number if that overflows.
std::uint64_t values_in(Shape const& shape);

/// What H5Dread and H5Dwrite need for a box of a data set.
struct Spaces {
  Handle in_memory;
  Handle in_file;
};
Spaces spaces_for(hid_t data, Box const& box);

/// The path by which the file of an object was opened.
std::filesystem::path file_of(hid_t object);
/// The descriptor of a file that was opened with `unlocked_access`.
int descriptor_of(hid_t file);
std::uint64_t size_of_file(hid_t object);

hid_t native(NumberType type);
/// Whether values of this type can be converted to any kind of number.
bool is_number(hid_t type);
/// Whether it is, or has a part that is, a text or a list of variable length.
bool has_variable_length(hid_t type);
/// File access without locks, which cluster file systems often lack.
Handle unlocked_access();
/// The properties of a new group or, with H5P_FILE_CREATE, of a new file's root.
Handle group_creation(hid_t kind = H5P_GROUP_CREATE);

}  // namespace sagitta::hdf5
