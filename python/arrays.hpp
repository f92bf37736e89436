#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <memory>

#include "core/support/text.hpp"
#include "core/tables/columns.hpp"
#include "core/tables/events.hpp"
#include "python/device.hpp"
#include "sagitta/core/errors.hpp"

// From NumPy arrays and DLPack capsules to the library's tables, and back, without a copy.
namespace sagitta {

namespace py = pybind11;

/// What a capsule with the name "dltensor" points to starts so, by the DLPack specification.
struct Tensor {
  enum class Kind : std::uint8_t { with_sign = 0, without_sign = 1, real = 2 };

  void const* data;
  std::int32_t device_type;
  std::int32_t device_number;
  std::int32_t dimensions;
  Kind kind;
  std::uint8_t bits;
  std::uint16_t lanes;
  std::int64_t const* shape;
  std::int64_t const* strides;  ///< In elements; null if there are no gaps.
  std::uint64_t byte_offset;
};

/// The column in a capsule, which stays its owner. Throws InputError if it cannot be read in place.
template <class T>
std::span<T const> column_in(py::handle capsule, char const* name) {
  auto const* const tensor =
      static_cast<Tensor const*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (tensor == nullptr) {
    throw py::error_already_set();
  }
  // PyTorch has little use for uint16. A negative int16 reads as a number that no detector has.
  constexpr bool is_real = std::is_floating_point_v<T>;
  bool const kind_fits =
      is_real ? tensor->kind == Tensor::Kind::real : tensor->kind <= Tensor::Kind::without_sign;
  if (!kind_fits || tensor->bits != 8 * sizeof(T) || tensor->lanes != 1) {
    throw InputError(text(name, " is read in place on the device, so it must be ",
                          is_real ? "float" : "uint", 8 * sizeof(T)));
  }
  if (tensor->dimensions != 1 ||
      (tensor->strides != nullptr && tensor->strides[0] != 1 && tensor->shape[0] > 1)) {
    throw InputError(text(name, " is read in place on the device, so it must be contiguous and of ",
                          "one dimension"));
  }
  if (int const own = device_number().value_or(tensor->device_number);
      own != tensor->device_number) {
    throw InputError(text(name, " is on GPU ", tensor->device_number, ", but sagitta runs on GPU ",
                          own, "; KOKKOS_DEVICE_ID chooses that"));
  }
  void const* const first = static_cast<char const*>(tensor->data) + tensor->byte_offset;
  return {static_cast<T const*>(first), static_cast<std::size_t>(tensor->shape[0])};
}

/// Views the arrays or the capsules of a table, which `columns` keeps alive.
template <class View>
View view_of(py::dict const& columns) {
  View view;
  auto const take = [&]<class T>(char const* name, std::span<T const>& column) {
    using Array = py::array_t<T, py::array::c_style>;
    if (!columns.contains(name)) {
      return;
    }
    py::object const given = columns[name];
    if (py::isinstance<py::capsule>(given)) {
      column = column_in<T>(given, name);
    } else if (py::isinstance<Array>(given)) {
      auto const array = py::reinterpret_borrow<Array>(given);
      column = {array.data(), static_cast<std::size_t>(array.size())};
    } else {
      throw py::type_error(std::string(name) + " has not been converted");
    }
  };
  for_each_column([&](ColumnInfo info, auto& column) { take(info.name, column); }, view);
  take("offsets", view.offsets);
  return view;
}

/// Arrays that share the memory of `tracks`, and free it together.
inline py::dict arrays_of(std::unique_ptr<Tracks> owned) {
  Tracks const& tracks = *owned;
  py::capsule const owner(owned.release(), [](void* held) { delete static_cast<Tracks*>(held); });
  py::dict arrays;
  auto const add = [&]<class T>(std::string const& name, std::size_t width,
                                Column<T> const& column) {
    std::vector<std::size_t> shape{column.size() / width, width};
    shape.resize(width > 1 ? 2 : 1);
    arrays[name.c_str()] = py::array_t<T>(shape, column.data(), owner);
  };
  add("offsets", 1, tracks.offsets);
  for_each_track_column(add, tracks);
  for_each_hit_list(
      [&](std::string const& name, auto list) {
        add(name + "_offsets", 1, list.offsets);
        add(name + "_index", 1, list.index);
      },
      tracks);
  add("status", 1, tracks.status);
  add("rejected_hits", 1, tracks.rejected_hits);
  add("cut_offsets", 1, tracks.cut_offsets);
  add("cut_times", 1, tracks.cut_times);
  auto const add_all = [&](std::string const& prefix, auto const& table) {
    for_each_column(
        [&](ColumnInfo info, auto const& column) { add(prefix + info.name, info.width, column); },
        table);
  };
  add("vertex_offsets", 1, tracks.vertices.offsets);
  add_all("vertex_", tracks.vertices);
  add("v0_offsets", 1, tracks.v0s.offsets);
  add_all("v0_", tracks.v0s);
  add_all("hit_", tracks.track_hits);
  return arrays;
}

}  // namespace sagitta
