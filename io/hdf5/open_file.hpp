#pragma once

#include <map>

#include "io/hdf5/storage.hpp"

namespace sagitta::hdf5 {

/// What a name in a file stands for.
struct Place {
  enum class Kind {
    nothing,
    object,   ///< A group or a data set.
    field,    ///< Of a compound data set.
    offsets,  ///< Of a compound table, which are worked out.
    ids       ///< /events/id, from the events that a compound table names.
  };

  Kind kind = Kind::nothing;
  std::string object{};
  std::string field{};
};

/// The file of a Reader, and what has been learnt of it. Every failure is an InputError. The caller
/// holds a Reading.
class OpenFile {
 public:
  OpenFile(std::filesystem::path path, Reader::Accept accept);
  OpenFile(OpenFile const&) = delete;
  OpenFile& operator=(OpenFile const&) = delete;
  ~OpenFile();

  [[nodiscard]] hid_t id() const { return file_.id(); }
  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  [[nodiscard]] Reading reading(std::uint64_t bytes = 0) const {
    return Reading(path_, stamp_.size + bytes);
  }

  /// If the file was changed, that is given as the cause in place of the `problem`.
  [[noreturn]] void fail(std::string const& name, std::string const& problem) const;
  /// Fails with HDF5's last error if an identifier or a status tells of one.
  template <class Result>
  // NOLINTNEXTLINE(modernize-use-nodiscard): a status is only checked
  Result checked(Result result, std::string const& name) const {
    if (result < 0) {
      fail(name, last_damage());
    }
    return result;
  }
  void require_unchanged(std::string const& name) const;

  /// Fails if a link on the way leads nowhere.
  Handle open(std::string const& name);
  Place const& find(std::string const& name);
  /// The names of the links in a group.
  [[nodiscard]] std::vector<std::string> links(hid_t group, std::string const& name) const;

  /// Fails unless all the values of a data set are stored.
  Storage const& require_stored(hid_t data, std::string const& name);
  void read(hid_t data, std::string const& name, Box const& box, hid_t type, hid_t transfer,
            void* into);
  /// Leaves the same to `later` if it can, and tells whether it has.
  bool read_later(hid_t data, std::string const& name, Box const& box, NumberType type, void* into,
                  Transfers& later);

  /// Those of a compound table for which `find` gives Kind::offsets.
  Column<std::uint64_t> const& offsets_of(std::string const& table);

  /// The events that the first compound table names, or those of /events/id if they include them.
  /// They have the bits of signed or unsigned numbers.
  struct Ids {
    std::string table;  ///< Empty until there is one.
    bool is_signed = false;
    Column<std::uint64_t> values;
  };
  Ids ids;

 private:
  Place look_for(std::string const& name);
  Place look_in_table(hid_t data, std::string const& table, std::string const& member);
  /// A field of a data set or, with an empty name, all of it.
  Ids read_ids(std::string const& table, std::string const& field);
  Column<std::uint64_t> offsets_by_ids(hid_t data, std::string const& table);

  std::filesystem::path path_;
  Reader::Accept accept_;
  Stamp stamp_;
  Handle file_;
  int descriptor_ = -1;
  std::map<std::filesystem::path, Stamp> linked_;  ///< The files that links have led to.
  std::string first_table_;  ///< The first whose offsets were asked for, which is that of the hits.
  std::map<std::string, Place> places_;
  std::map<std::string, Storage> stored_;
  std::map<std::string, Column<std::uint64_t>> offsets_;
};

/// The fields of a compound data set; none for any other object.
std::vector<std::string> fields_of(hid_t object);

/// A type that takes only one field of a compound, as `type`.
Handle one_field(std::string const& field, hid_t type);

/// An attribute, which is read whole.
class Attribute {
 public:
  Attribute(OpenFile const& file, hid_t owner, std::string const& name);

  [[nodiscard]] hid_t type() const { return type_.id(); }
  [[nodiscard]] hid_t space() const { return space_.id(); }
  [[nodiscard]] std::uint64_t values() const { return values_; }
  void read(hid_t type, void* into) const;

 private:
  OpenFile const& file_;
  std::string label_;
  Handle attribute_;
  Handle type_;
  Handle space_;
  std::uint64_t values_;
};

std::vector<std::string> attributes_of(OpenFile const& file, hid_t owner, std::string const& name);

}  // namespace sagitta::hdf5
