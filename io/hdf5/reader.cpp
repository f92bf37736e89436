// Reading columns and maps.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "core/tables/events.hpp"
#include "io/hdf5/open_file.hpp"

namespace sagitta::hdf5 {
namespace {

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

/// The numbers that a name stands for: a data set, a field of one, or a list that was worked out.
class Numbers {
 public:
  Numbers(OpenFile& file, std::string const& name)
      : step_(file.reading()), file_(file), place_(file.find(name)) {
    if (place_.kind == Place::Kind::nothing) {
      file.fail(name, "is missing");
    }
    if (place_.kind == Place::Kind::offsets || place_.kind == Place::Kind::ids) {
      bool const are_ids = place_.kind == Place::Kind::ids;
      list_ = are_ids ? &file.ids.values : &file.offsets_of(place_.object);
      type_ = Handle(H5Tcopy(are_ids && file.ids.is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64));
      shape_ = {list_->size()};
      return;
    }
    data_ = file.open(place_.object);
    if (H5Iget_type(data_.id()) != H5I_DATASET) {
      file.fail(name, "is not a data set");
    }
    type_ = Handle(H5Dget_type(data_.id()));
    Handle const space(H5Dget_space(data_.id()));
    shape_ = H5Sget_simple_extent_type(space.id()) == H5S_NULL ? Shape{0} : shape_of(space.id());
    if (place_.kind == Place::Kind::field) {
      open_field();
    }
    if (!is_number(type_.id())) {
      file.fail(name, "does not hold numbers");
    }
  }

  [[nodiscard]] Shape const& shape() const { return shape_; }
  [[nodiscard]] std::size_t value_bytes() const { return H5Tget_size(type_.id()); }

  void require_stored() const {
    if (list_ == nullptr) {
      file_.require_stored(data_.id(), place_.object);
    }
  }

  /// Converts the values in a box, which holds all of a field's array.
  void read(Box const& box, NumberType type, void* into, Transfers* later = nullptr) const {
    if (later != nullptr && place_.kind == Place::Kind::object &&
        file_.read_later(data_.id(), place_.object, box, type, into, *later)) {
      return;
    }
    std::uint64_t const count = values_in(box.count);
    Handle const transfer(H5Pcreate(H5P_DATASET_XFER));
    H5Pset_type_conv_cb(transfer.id(), saturate, &type);
    auto const convert = [&](hid_t from, void* values) {
      H5Tconvert(from, native(type), count, values, nullptr, transfer.id());
      std::memcpy(into, values, count * type.bytes);
    };
    if (list_ != nullptr) {
      std::span const part = std::span(*list_).subspan(box.start[0], count);
      convert(type_.id(), Column<std::uint64_t>(part.begin(), part.end()).data());
    } else if (!type.is_float && H5Tget_class(type_.id()) == H5T_FLOAT) {
      // HDF5 takes whole numbers for fractions when it converts floats of the other byte order.
      Column<double> doubles(count);
      read_as(box, H5T_NATIVE_DOUBLE, transfer.id(), doubles.data());
      convert(H5T_NATIVE_DOUBLE, doubles.data());
    } else {
      read_as(box, native(type), transfer.id(), into);
    }
  }

 private:
  /// A field may be an array, whose axes then follow those of the data set.
  void open_field() {
    type_ = Handle(
        H5Tget_member_type(type_.id(), H5Tget_member_index(type_.id(), place_.field.c_str())));
    if (H5Tget_class(type_.id()) == H5T_ARRAY) {
      array_.resize(H5Tget_array_ndims(type_.id()));
      H5Tget_array_dims2(type_.id(), array_.data());
      shape_.insert(shape_.end(), array_.begin(), array_.end());
      type_ = Handle(H5Tget_super(type_.id()));
    }
  }

  void read_as(Box box, hid_t type, hid_t transfer, void* into) const {
    if (place_.kind != Place::Kind::field) {
      file_.read(data_.id(), place_.object, box, type, transfer, into);
      return;
    }
    if (!std::equal(array_.rbegin(), array_.rend(), box.count.rbegin())) {
      file_.fail(place_.object, "must have a record for each row, not arrays in one record");
    }
    box.start.resize(shape_.size() - array_.size());
    box.count.resize(box.start.size());
    Handle const value(array_.empty() ? H5Tcopy(type)
                                      : H5Tarray_create2(type, array_.size(), array_.data()));
    file_.read(data_.id(), place_.object, box, one_field(place_.field, value.id()).id(), transfer,
               into);
  }

  Reading step_;
  OpenFile& file_;
  Place place_;
  Handle data_;
  Handle type_;
  Shape shape_;
  Shape array_;
  Column<std::uint64_t> const* list_ = nullptr;
};

std::uint64_t rows_of(Reader const& file, std::string const& name, Shape const& shape,
                      std::size_t width) {
  if (width == 1 && shape.size() == 1) {
    return shape[0];
  }
  if (shape.size() == 2 && (shape[1] == width || (width == 1 && shape[0] == 1))) {
    return shape[shape[1] == width ? 0 : 1];
  }
  file.fail(fmt::format("{} has the shape ({}), but must have {} in each row", name,
                        fmt::join(shape, ", "),
                        width == 1 ? "one value" : fmt::format("{} values", width)));
}

}  // namespace

Reader::Reader(std::filesystem::path path, Accept accept)
    : file_(std::make_shared<OpenFile>(std::move(path), accept)) {}

std::filesystem::path const& Reader::path() const { return file_->path(); }

void Reader::fail(std::string const& problem) const {
  throw InputError(fmt::format("{}: {}", path().string(), problem));
}

bool Reader::has(std::string const& name) const {
  Reading const step = file_->reading();
  return file_->find(name).kind != Place::Kind::nothing;
}

std::vector<std::string> Reader::members(std::string const& group) const {
  Reading const step = file_->reading();
  if (file_->find(group).kind != Place::Kind::object) {
    return {};
  }
  Handle const object = file_->open(group);
  return H5Iget_type(object.id()) == H5I_GROUP ? file_->links(object.id(), group)
                                               : fields_of(object.id());
}

std::uint64_t Reader::rows(std::string const& name, std::size_t width) const {
  return rows_of(*this, name, Numbers(*file_, name).shape(), width);
}

std::uint64_t Reader::stored_rows(std::string const& name, std::size_t width) const {
  Numbers const column(*file_, name);
  std::uint64_t const claimed = rows_of(*this, name, column.shape(), width);
  column.require_stored();
  return claimed;
}

std::size_t Reader::value_bytes(std::string const& name) const {
  return Numbers(*file_, name).value_bytes();
}

void Reader::read(std::string const& name, Rows range, std::size_t width, NumberType type,
                  Transfers* later, std::function<void*()> const& make_room) const {
  Numbers const column(*file_, name);
  if (std::uint64_t const size = rows_of(*this, name, column.shape(), width); range.end > size) {
    file_->fail(name, fmt::format("has {} rows, but {} are needed", size, range.end));
  }
  column.require_stored();
  void* const into = make_room();
  if (range.size() > 0) {
    Box box = all_of(column.shape());
    std::size_t const axis = box.count.size() == 2 && box.count[1] != width ? 1 : 0;
    box.start[axis] = range.begin;
    box.count[axis] = range.size();
    column.read(box, type, into, later);
  }
}

std::vector<std::uint64_t> Reader::shape(std::string const& name) const {
  Numbers const map(*file_, name);
  return {map.shape().begin(), map.shape().end()};
}

std::vector<float> Reader::read_whole(std::string const& name) const {
  Numbers const map(*file_, name);
  std::uint64_t const size = values_in(map.shape());
  if (size > 1U << 30U) {
    fail(fmt::format("{} has {} values, but the limit is 2^30", name, size));
  }
  map.require_stored();
  std::vector<float> values(size);
  if (size > 0) {
    map.read(all_of(map.shape()), type_of<float>, values.data());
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
  check_offsets(values, size, fmt::format("{}: {}", path().string(), name));
  return values;
}

}  // namespace sagitta::hdf5
