#include "python/device.hpp"

#include "policies/backend.hpp"
#include "sagitta/algorithms/views.hpp"

namespace sagitta {

Execution on_default_instance(Execution const& execution) {
  return on_instance(SAGITTA_BACKEND::Space(), execution);
}

std::optional<int> device_number() {
#if KOKKOS_VERSION >= 40100
  if (int const number = Kokkos::device_id(); number >= 0) {
    return number;
  }
#endif
  return std::nullopt;
}

}  // namespace sagitta
