#pragma once

#include <Kokkos_Core.hpp>
#include <cctype>

#include "sagitta/algorithms/reconstructor.hpp"

// For a program that has its hits in Kokkos views, and links Kokkos itself.
namespace sagitta {

/// `execution`, with the kernels queued on `space` behind the caller's own. A Reconstructor that is
/// made with it reads clusters and space points in the memory of `space`, without a copy. Offsets
/// and tracks stay on the host.
template <class Space>
Execution on_instance(Space const& space, Execution execution = {}) {
  static_assert(Kokkos::is_execution_space<Space>::value);
  std::string name = Space::name();
  for (char& letter : name) {
    letter = static_cast<char>(std::tolower(letter));
  }
  execution.backend = parse_backend(name);
  execution.instance = std::make_shared<Space const>(space);
  return execution;
}

/// A view of rank one as a column. Throws InputError if it has gaps.
template <class View>
std::span<typename View::const_value_type> column(View const& view) {
  static_assert(static_cast<int>(View::traits::rank) == 1);
  if (!view.span_is_contiguous()) {
    throw InputError("a view that is a column must be contiguous");
  }
  return {view.data(), view.size()};
}

}  // namespace sagitta
