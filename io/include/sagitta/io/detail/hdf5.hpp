#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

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
};

template <class T>
inline constexpr NumberType type_of{std::is_floating_point_v<T>, std::is_signed_v<T>, sizeof(T)};

/// A half-open range of rows, or of events.
struct Rows {
  std::uint64_t begin;
  std::uint64_t end;

  [[nodiscard]] std::uint64_t size() const { return end - begin; }
};

/// A file to read. Every failure is an InputError that names the file and the data set.
class Reader {
 public:
  /// A file that is cut short reads as zeros from there on, as far as it can be read at all.
  enum class Accept { whole, cut_short };

  explicit Reader(std::filesystem::path path, Accept accept = Accept::whole);

  [[nodiscard]] std::filesystem::path const& path() const { return path_; }
  [[nodiscard]] bool has(std::string const& name) const;
  /// The names in a group.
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

  /// The same, but it also refuses a column that claims far more rows than the file holds.
  [[nodiscard]] std::uint64_t stored_rows(std::string const& name, std::size_t width = 1) const;
  [[nodiscard]] std::size_t value_bytes(std::string const& name) const;

  /// Converts from any numeric type. An integer gets its largest value where it cannot hold one.
  template <class T>
  void read(std::string const& name, Rows range, Column<T>& into, std::size_t width = 1) const {
    require_rows(name, range.end, width);
    into.resize(range.size() * width);
    read(name, range, width, type_of<T>, into.data());
  }

  [[nodiscard]] std::vector<std::uint64_t> shape(std::string const& name) const;
  /// A map of any shape, with at most 2^30 values.
  [[nodiscard]] std::vector<float> read_whole(std::string const& name) const;

  /// A table's offsets, checked against `size` rows.
  [[nodiscard]] Column<std::uint64_t> offsets(std::string const& name, std::uint64_t size) const;

  [[noreturn]] void fail(std::string const& problem) const;

 private:
  friend class Writer;
  [[nodiscard]] Handle open(std::string const& name) const;
  [[nodiscard]] Handle open_attribute(std::string const& attribute, std::string const& owner) const;
  void require_rows(std::string const& name, std::uint64_t needed, std::size_t width) const;
  void read(std::string const& name, Rows range, std::size_t width, NumberType type,
            void* into) const;

  std::filesystem::path path_;
  Handle file_;
};

/// A new file, at a path that the caller has checked. Every failure is a MachineError.
class Writer {
 public:
  explicit Writer(std::filesystem::path const& path);

  void copy_attributes(Reader const& from);
  /// Copies a group or a data set.
  void copy(Reader const& from, std::string const& name);
  /// An attribute of the root, or a new one of `owner`.
  void set(std::string const& attribute, std::string const& value, std::string const& owner = "/");
  void set(std::string const& attribute, double value);
  void set(std::string const& attribute, int value);
  void remove(std::string const& attribute);

  /// Appends to a column, which the first call makes.
  template <class Values>
  void append(std::string const& name, Values const& values, std::size_t width = 1) {
    append(name, values.size() / width, width, type_of<typename Values::value_type>, values.data());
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
    std::uint64_t rows = 0;
    std::uint64_t last_offset = 0;
  };

  Written& append(std::string const& name, std::uint64_t rows, std::size_t width, NumberType type,
                  void const* values);
  void set(std::string const& attribute, std::int64_t type, std::int64_t space, void const* value,
           std::string const& owner = "/");

  std::filesystem::path path_;
  Handle file_;
  std::vector<Written> columns_;
};

}  // namespace sagitta::hdf5
