#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/tables/column_memory.hpp"
#include "sagitta/core/errors.hpp"
#include "sagitta/core/tables.hpp"

// The little of HDF5 that columns need. Only one thread may use it at a time.
namespace sagitta::hdf5 {

/// Owns an HDF5 identifier of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::int64_t id) : id_(id) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  [[nodiscard]] std::int64_t id() const { return id_; }
  [[nodiscard]] bool valid() const { return id_ >= 0; }
  std::int64_t release() { return std::exchange(id_, -1); }

 private:
  std::int64_t id_ = -1;
};

struct NumberType {
  bool is_float;
  bool is_signed;
  std::size_t bytes;

  bool operator==(NumberType const&) const = default;
};

template <class T>
inline constexpr NumberType type_of{std::is_floating_point_v<T>, std::is_signed_v<T>, sizeof(T)};

/// A half-open range of rows, or of events.
struct Rows {
  std::uint64_t begin;
  std::uint64_t end;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

class OpenFile;
class EventOrder;
class Transfers;

/// A file to read. Every failure is an InputError that names the file and the data set. It never
/// gives values that are not stored, or that were read after the file had changed.
///
/// A table is a group of columns, or a compound data set: /hits/x is then its field x.
class Reader {
 public:
  /// A file that is cut short reads as zeros from there on, as far as it can be read at all.
  enum class Accept { whole, cut_short };

  explicit Reader(std::filesystem::path path, Accept accept = Accept::whole);

  [[nodiscard]] std::filesystem::path const& path() const;
  /// Fails if a link on the way leads nowhere.
  [[nodiscard]] bool has(std::string const& name) const;
  /// The names in a group, or the fields of a compound data set.
  [[nodiscard]] std::vector<std::string> members(std::string const& group) const;
  [[nodiscard]] std::vector<std::string> attributes() const;
  /// Attributes are the root's, or those of `owner`.
  [[nodiscard]] bool is_text(std::string const& attribute, std::string const& owner = "/") const;
  [[nodiscard]] std::optional<std::string> text(std::string const& attribute,
                                                std::string const& owner = "/") const;
  [[nodiscard]] std::optional<double> number(std::string const& attribute,
                                             std::string const& owner = "/") const;
  /// Empty if there is no such attribute.
  [[nodiscard]] std::vector<double> numbers(std::string const& attribute,
                                            std::string const& owner) const;

  /// The rows of a column with `width` values in each. A flat one may be n × 1 or 1 × n.
  [[nodiscard]] std::uint64_t rows(std::string const& name, std::size_t width = 1) const;

  /// The same, but it also refuses a column whose rows are not all stored.
  [[nodiscard]] std::uint64_t stored_rows(std::string const& name, std::size_t width = 1) const;
  [[nodiscard]] std::size_t value_bytes(std::string const& name) const;

  /// Converts from any numeric type. An integer gets its largest value where it cannot hold one.
  /// With `later`, the column has its size on return, but its values only once that has run.
  template <class T>
  void read(std::string const& name, Rows range, Column<T>& into, std::size_t width = 1,
            Transfers* later = nullptr) const {
    read(name, range, width, type_of<T>, later, [&] {
      into.clear();
      resize_with_room(into, range.size() * width);
      return into.data();
    });
  }

  [[nodiscard]] std::vector<std::uint64_t> shape(std::string const& name) const;
  /// A map of any shape, with at most 2^30 values.
  [[nodiscard]] std::vector<float> read_whole(std::string const& name) const;

  /// A table's offsets, checked against `size` rows.
  [[nodiscard]] Column<std::uint64_t> offsets(std::string const& name, std::uint64_t size) const;

  [[noreturn]] void fail(std::string const& problem) const;

 private:
  friend class Writer;
  void read(std::string const& name, Rows range, std::size_t width, NumberType type,
            Transfers* later, std::function<void*()> const& make_room) const;

  std::shared_ptr<OpenFile> file_;
};

/// Some rows for the end of a column.
struct Block {
  std::string const& name;
  std::uint64_t rows;
  std::size_t width;
  NumberType type;
  void const* values;
};

/// A new file, at a path that the caller has checked. Its structure has checksums. Every failure is
/// a MachineError, but for an InputError about what is copied.
class Writer {
 public:
  explicit Writer(std::filesystem::path const& path);
  Writer(Writer const&) = delete;
  Writer& operator=(Writer const&) = delete;

  /// Makes the file's bytes the same however its events are split among the calls that append them.
  /// That takes the memory of one batch, but for what is lent. Call it before the first.
  void order_by_event();
  /// Writes what `order_by_event` holds back of the events so far, but for a little of each column.
  void end_batch();

  void copy_attributes(Reader const& from);
  /// Copies a group or a data set, with the values of other files that it links to or maps.
  void copy(Reader const& from, std::string const& name);
  /// Writes /events/id if `from` has it only as a field of a compound table.
  void copy_event_ids(Reader const& from);
  /// An attribute of the root, or a new one of `owner`.
  void set(std::string const& attribute, std::string const& value, std::string const& owner = "/");
  void set(std::string const& attribute, double value);
  void set(std::string const& attribute, int value);
  void remove(std::string const& attribute);

  /// Appends to a column, which the first call makes.
  template <class Values>
  void append(std::string const& name, Values const& values, std::size_t width = 1) {
    append(block_of(name, values, width), false);
  }

  /// The same for values that stay as they are until `end_batch`, and so need no copy.
  template <class Values>
  void lend(std::string const& name, Values const& values, std::size_t width = 1) {
    append(block_of(name, values, width), true);
  }

  void write_whole(std::string const& name, std::span<float const> values,
                   std::vector<std::uint64_t> const& shape);

  /// Appends offsets that start at 0 so that they go on from those that are there.
  void append_offsets(std::string const& name, std::span<std::uint64_t const> offsets);

  void close();

 private:
  struct Written {
    std::string name;
    Handle data;
    std::uint64_t chunk_rows;
    std::uint64_t rows = 0;
    std::uint64_t extent = 0;  ///< The rows that HDF5 knows of.
  };

  template <class Values>
  static Block block_of(std::string const& name, Values const& values, std::size_t width) {
    return {name, values.size() / width, width, type_of<typename Values::value_type>,
            values.data()};
  }

  void append(Block const& block, bool is_lent);
  /// If the column has to grow, it does so to `least_extent` rows at once, for that is dear.
  void write(Block const& block, std::uint64_t least_extent = 0);
  void set(std::string const& attribute, std::int64_t type, void const* value,
           std::string const& owner = "/");

  Handle file_;
  std::vector<Written> columns_;
  std::map<std::string, std::uint64_t> last_offsets_;
  std::shared_ptr<EventOrder> order_;
};

}  // namespace sagitta::hdf5
