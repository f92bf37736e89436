#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "hdf5_common.hpp"
#include "sagitta/core/detail/events.hpp"

namespace sagitta::hdf5 {
namespace {

std::vector<hsize_t> shape_of(hid_t space) {
  std::vector<hsize_t> shape(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  return shape;
}

bool is_number(hid_t type) {
  H5T_class_t const kind = H5Tget_class(type);
  return kind == H5T_INTEGER || kind == H5T_FLOAT || kind == H5T_ENUM;
}

/// HDF5 would turn a sector of −1 into 0, and a row of 2.5 into 2.
H5T_conv_ret_t saturate(H5T_conv_except_t /*what*/, hid_t /*from*/, hid_t to, void* /*source*/,
                        void* target, void* number_type) {
  auto const& type = *static_cast<NumberType const*>(number_type);
  if (type.is_signed || H5Tget_class(to) == H5T_FLOAT) {
    return H5T_CONV_UNHANDLED;
  }
  std::memset(target, 0xFF, type.bytes);
  return H5T_CONV_HANDLED;
}

template <class Info>
herr_t collect_name(hid_t /*place*/, char const* name, Info const* /*info*/, void* names) {
  static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  return 0;
}

}  // namespace

Reader::Reader(std::filesystem::path path, Accept accept) : path_(std::move(path)) {
  silence();
  if (!std::ifstream(path_)) {
    fail(fmt::format("cannot be read: {}", std::strerror(errno)));
  }
  if (!std::filesystem::is_regular_file(path_)) {
    fail("is not a regular file");
  }
  Handle const access = unlocked_access();
  if (hbool_t skip = true; accept == Accept::cut_short) {
    H5Pset(access.id(), "skip_eof_check", &skip);  // As h5clear does.
  }
  file_ = Handle(H5Fopen(path_.c_str(), H5F_ACC_RDONLY, access.id()));
  if (!file_.valid()) {
    fail(fmt::format("is not a whole HDF5 file ({})", last_error()));
  }
}

void Reader::fail(std::string const& problem) const {
  throw InputError(fmt::format("{}: {}", path_.string(), problem));
}

bool Reader::has(std::string const& name) const {
  silence();
  bool const exists = H5Lexists(file_.id(), name.c_str(), H5P_DEFAULT) > 0;
  H5Eclear2(H5E_DEFAULT);  // A missing group is an error, which HDF5 leaks when the thread ends.
  return exists;
}

std::vector<std::string> Reader::members(std::string const& group) const {
  std::vector<std::string> names;
  H5Literate_by_name(file_.id(), group.c_str(), H5_INDEX_NAME, H5_ITER_INC, nullptr,
                     collect_name<H5L_info_t>, &names, H5P_DEFAULT);
  return names;
}

std::vector<std::string> Reader::attributes() const {
  std::vector<std::string> names;
  H5Aiterate2(file_.id(), H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name<H5A_info_t>, &names);
  return names;
}

Handle Reader::open_attribute(std::string const& attribute, std::string const& owner) const {
  silence();
  return Handle(
      H5Aopen_by_name(file_.id(), owner.c_str(), attribute.c_str(), H5P_DEFAULT, H5P_DEFAULT));
}

bool Reader::is_text(std::string const& attribute, std::string const& owner) const {
  Handle const held = open_attribute(attribute, owner);
  return H5Tget_class(Handle(H5Aget_type(held.id())).id()) == H5T_STRING;
}

std::optional<std::string> Reader::text(std::string const& attribute,
                                        std::string const& owner) const {
  Handle const held = open_attribute(attribute, owner);
  if (!held.valid()) {
    return std::nullopt;
  }
  Handle const type(H5Aget_type(held.id()));
  if (!is_text(attribute, owner) ||
      H5Sget_simple_extent_npoints(Handle(H5Aget_space(held.id())).id()) != 1) {
    fail(fmt::format("the attribute {} must be one string", attribute));
  }
  std::string value;
  if (H5Tis_variable_str(type.id()) > 0) {
    char* letters = nullptr;
    H5Aread(held.id(), type.id(), static_cast<void*>(&letters));
    value = letters != nullptr ? letters : "";
    H5free_memory(letters);
  } else {
    value.resize(H5Tget_size(type.id()));
    H5Aread(held.id(), type.id(), value.data());
    value.resize(std::strlen(value.c_str()));
  }
  value.erase(value.find_last_not_of(' ') + 1);  // Fortran pads with spaces.
  return value;
}

std::optional<double> Reader::number(std::string const& attribute, std::string const& owner) const {
  Handle const held = open_attribute(attribute, owner);
  if (!held.valid()) {
    return std::nullopt;
  }
  double value = 0;
  if (H5Sget_simple_extent_npoints(Handle(H5Aget_space(held.id())).id()) != 1 ||
      H5Aread(held.id(), H5T_NATIVE_DOUBLE, &value) < 0) {
    fail(fmt::format("the attribute {} must be one number", attribute));
  }
  return value;
}

std::vector<double> Reader::numbers(std::string const& attribute, std::string const& owner) const {
  Handle const held = open_attribute(attribute, owner);
  if (!held.valid()) {
    return {};
  }
  std::vector<double> values(H5Sget_simple_extent_npoints(Handle(H5Aget_space(held.id())).id()));
  if (!values.empty() && H5Aread(held.id(), H5T_NATIVE_DOUBLE, values.data()) < 0) {
    fail(fmt::format("the attribute {} of {} must hold numbers", attribute, owner));
  }
  return values;
}

Handle Reader::open(std::string const& name) const {
  if (!has(name)) {
    fail(fmt::format("{} is missing", name));
  }
  Handle data(H5Dopen2(file_.id(), name.c_str(), H5P_DEFAULT));
  if (!data.valid()) {
    fail(fmt::format("{} is not a data set that can be opened ({})", name, last_error()));
  }
  if (!is_number(Handle(H5Dget_type(data.id())).id())) {
    fail(fmt::format("{} does not hold numbers", name));
  }
  return data;
}

std::uint64_t Reader::rows(std::string const& name, std::size_t width) const {
  auto const shape = shape_of(Handle(H5Dget_space(open(name).id())).id());
  if (width == 1 && shape.size() == 1) {
    return shape[0];
  }
  if (shape.size() == 2 && (shape[1] == width || (width == 1 && shape[0] == 1))) {
    return shape[0] * shape[1] / width;
  }
  fail(fmt::format("{} has the shape ({}), but must have {} in each row", name,
                   fmt::join(shape, ", "),
                   width == 1 ? "one value" : fmt::format("{} values", width)));
}

std::uint64_t Reader::stored_rows(std::string const& name, std::size_t width) const {
  // A small column may be left to its fill value, and gzip packs a thousand bytes in one at best.
  constexpr std::uint64_t small = 1U << 24U;
  constexpr std::uint64_t best_ratio = 4096;
  std::uint64_t const claimed = rows(name, width);
  if (claimed > small / width) {
    Handle const data = open(name);
    bool const is_virtual =
        H5Pget_layout(Handle(H5Dget_create_plist(data.id())).id()) == H5D_VIRTUAL;
    if (hsize_t const bytes = H5Dget_storage_size(data.id());
        !is_virtual && claimed / best_ratio > bytes / width) {
      fail(fmt::format("{} claims {} rows, but the file holds {} bytes of it", name, claimed,
                       bytes));
    }
  }
  return claimed;
}

std::size_t Reader::value_bytes(std::string const& name) const {
  return H5Tget_size(Handle(H5Dget_type(open(name).id())).id());
}

void Reader::require_rows(std::string const& name, std::uint64_t needed, std::size_t width) const {
  if (std::uint64_t const size = rows(name, width); needed > size) {
    fail(fmt::format("{} has {} rows, but {} are needed", name, size, needed));
  }
}

void Reader::read(std::string const& name, Rows range, std::size_t width, NumberType type,
                  void* into) const {
  if (range.size() == 0) {
    return;
  }
  Handle const data = open(name);
  Handle const in_file(H5Dget_space(data.id()));
  std::vector<hsize_t> count = shape_of(in_file.id());
  std::vector<hsize_t> start(count.size());
  std::size_t const axis = count.size() == 2 && count[1] != width ? 1 : 0;
  start[axis] = range.begin;
  count[axis] = range.size();
  H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, start.data(), nullptr, count.data(), nullptr);
  Handle const in_memory(H5Screate_simple(static_cast<int>(count.size()), count.data(), nullptr));
  Handle const transfer(H5Pcreate(H5P_DATASET_XFER));
  H5Pset_type_conv_cb(transfer.id(), saturate, &type);
  // HDF5 takes whole numbers for fractions when it converts floats of the other byte order.
  bool const by_doubles =
      !type.is_float && H5Tget_class(Handle(H5Dget_type(data.id())).id()) == H5T_FLOAT;
  Column<double> doubles(by_doubles ? range.size() * width : 0);
  if (H5Dread(data.id(), by_doubles ? H5T_NATIVE_DOUBLE : native(type), in_memory.id(),
              in_file.id(), transfer.id(), by_doubles ? doubles.data() : into) < 0) {
    fail(fmt::format("{} cannot be read ({})", name, last_error()));
  }
  if (by_doubles) {
    H5Tconvert(H5T_NATIVE_DOUBLE, native(type), doubles.size(), doubles.data(), nullptr,
               transfer.id());
    std::memcpy(into, doubles.data(), doubles.size() * type.bytes);
  }
}

std::vector<std::uint64_t> Reader::shape(std::string const& name) const {
  auto const shape = shape_of(Handle(H5Dget_space(open(name).id())).id());
  return {shape.begin(), shape.end()};
}

std::vector<float> Reader::read_whole(std::string const& name) const {
  Handle const data = open(name);
  hssize_t const size = H5Sget_simple_extent_npoints(Handle(H5Dget_space(data.id())).id());
  if (size < 0 || size > 1 << 30) {
    fail(fmt::format("{} has {} values, but the limit is 2^30", name, size));
  }
  std::vector<float> values(size);
  if (size > 0 &&
      H5Dread(data.id(), H5T_NATIVE_FLOAT, H5S_ALL, H5S_ALL, H5P_DEFAULT, values.data()) < 0) {
    fail(fmt::format("{} cannot be read ({})", name, last_error()));
  }
  return values;
}

Column<std::uint64_t> Reader::offsets(std::string const& name, std::uint64_t size) const {
  Column<std::uint64_t> values;
  std::uint64_t const count = stored_rows(name);
  if (count > 1U << 30U) {
    fail(fmt::format("{} has {} values, but the limit is 2^30", name, count));
  }
  read(name, {0, count}, values);
  check_offsets(values, size, fmt::format("{}: {}", path_.string(), name));
  return values;
}

}  // namespace sagitta::hdf5
