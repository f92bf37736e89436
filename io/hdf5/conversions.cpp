#include "io/hdf5/conversions.hpp"

#include <cstring>
#include <limits>
#include <utility>

namespace sagitta::hdf5 {
namespace {

template <class From, class To>
void convert_values(std::byte const* from, std::size_t count, std::byte* to) {
  for (std::size_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * sizeof(From), sizeof(From));
    auto result = static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): it is a number
    if constexpr (std::is_integral_v<To>) {
      result = std::in_range<To>(value) ? result : std::numeric_limits<To>::max();
    }
    std::memcpy(to + i * sizeof(To), &result, sizeof(To));
  }
}

template <class To, class From, class... Others>
Convert from_any_of(hid_t from) {
  if (H5Tequal(from, native(type_of<From>)) > 0) {
    return convert_values<From, To>;
  }
  if constexpr (sizeof...(Others) > 0) {
    return from_any_of<To, Others...>(from);
  }
  return nullptr;
}

template <class To, class... Others>
Convert from_integers_or(hid_t from) {
  return from_any_of<To, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t, std::int8_t,
                     std::int16_t, std::int32_t, std::int64_t, Others...>(from);
}

}  // namespace

Convert conversion_for(hid_t from, NumberType to) {
  return to == type_of<float>           ? from_integers_or<float, double>(from)
         : to == type_of<std::uint8_t>  ? from_integers_or<std::uint8_t>(from)
         : to == type_of<std::uint16_t> ? from_integers_or<std::uint16_t>(from)
         : to == type_of<std::uint32_t> ? from_integers_or<std::uint32_t>(from)
                                        : nullptr;
}

}  // namespace sagitta::hdf5
