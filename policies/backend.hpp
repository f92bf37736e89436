#pragma once

// A file that includes this is compiled once for each back end. What depends on the back end
// lives in the namespace sagitta::SAGITTA_BACKEND, which the build names.
#include <Kokkos_Core.hpp>

#include "core/simd/twin.hpp"
#include "policies/tables.hpp"
#include "sagitta/core/execution.hpp"

namespace sagitta::SAGITTA_BACKEND {

#if defined(SAGITTA_FOR_SERIAL)
inline constexpr Backend backend = Backend::serial;
using Space = Kokkos::Serial;
using Architecture = policy::Serial;

#elif defined(SAGITTA_FOR_OPENMP)
inline constexpr Backend backend = Backend::openmp;
using Space = Kokkos::OpenMP;
using Architecture = policy::OpenMP;

#elif defined(SAGITTA_FOR_CUDA)
inline constexpr Backend backend = Backend::cuda;
using Space = Kokkos::Cuda;
#if defined(KOKKOS_ARCH_BLACKWELL100) || defined(KOKKOS_ARCH_BLACKWELL120)
using Architecture = policy::Blackwell;
#elif defined(KOKKOS_ARCH_HOPPER90)
using Architecture = policy::Hopper;
#elif defined(KOKKOS_ARCH_ADA89)
using Architecture = policy::Ada;
#elif defined(KOKKOS_ARCH_AMPERE80) || defined(KOKKOS_ARCH_AMPERE86)
using Architecture = policy::Ampere;
#elif defined(KOKKOS_ARCH_TURING75)
using Architecture = policy::Turing;
#else
using Architecture = policy::OtherNvidia;
#endif

#elif defined(SAGITTA_FOR_HIP)
inline constexpr Backend backend = Backend::hip;
using Space = Kokkos::HIP;
#if defined(KOKKOS_ARCH_AMD_GFX942) || defined(KOKKOS_ARCH_AMD_GFX942_APU)
using Architecture = policy::Mi300;
#elif defined(KOKKOS_ARCH_AMD_GFX90A) || defined(KOKKOS_ARCH_VEGA90A)
using Architecture = policy::Mi2xx;
#elif defined(KOKKOS_ARCH_AMD_GFX906) || defined(KOKKOS_ARCH_VEGA906)
using Architecture = policy::Vega;
#else
using Architecture = policy::OtherAmd;
#endif

#elif defined(SAGITTA_FOR_SYCL)
inline constexpr Backend backend = Backend::sycl;
using Space = Kokkos::SYCL;
using Architecture = policy::Intel;
#endif

/// `Real` is the number that a thread computes with: one track on a GPU, several on a CPU. `Wide`
/// has more lanes where those of a register are too few to keep a CPU busy through a filter's step.
#ifdef SAGITTA_ON_DEVICE
inline constexpr bool on_device = true;
using Real = float;
using Wide = float;
using StagingMemory = Kokkos::SharedHostPinnedSpace;
#else
inline constexpr bool on_device = false;
using Real = Pack;
using Wide = std::conditional_t<(pack_width < 16), Twin, Pack>;
using StagingMemory = Kokkos::HostSpace;
#endif

using Memory = Space::memory_space;
using Mask = Lanes<Real>::Mask;
using Int = Lanes<Real>::Int;
inline constexpr int lanes = Lanes<Real>::count;
using WideMask = Lanes<Wide>::Mask;
using WideInt = Lanes<Wide>::Int;
inline constexpr int wide_lanes = Lanes<Wide>::count;
inline constexpr policy::Grains grains = policy::Table<Architecture>::grains;

}  // namespace sagitta::SAGITTA_BACKEND
