#include "policies/runtime.hpp"

#include <sched.h>

#include <Kokkos_Core.hpp>
#include <atomic>
#include <cstdlib>
#include <thread>

#include "core/support/text.hpp"
#include "core/tables/column_memory.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// Kokkos starts every back end that it was built with, and aborts where a GPU is missing.
void require_gpu() {
  [[maybe_unused]] int devices = 0;
  char const* cause = nullptr;
#if defined(KOKKOS_ENABLE_CUDA)
  if (auto const status = cudaGetDeviceCount(&devices); status != cudaSuccess || devices == 0) {
    cause = cudaGetErrorString(status);
  }
#elif defined(KOKKOS_ENABLE_HIP)
  if (auto const status = hipGetDeviceCount(&devices); status != hipSuccess || devices == 0) {
    cause = hipGetErrorString(status);
  }
#elif defined(KOKKOS_ENABLE_SYCL)
  cause = sycl::device::get_devices().empty() ? "SYCL finds no device" : nullptr;
#endif
  if (cause != nullptr) {
    throw MachineError(text("this is a GPU build, which needs a GPU for every back end (", cause,
                            "); without one, use the CPU build: cmake --preset default"));
  }
}

std::mutex& runtime_mutex() {
  static std::mutex mutex;
  return mutex;
}

/// Kokkos 3 knows its OpenMP instance only on the thread that made it. Call this while the mutex
/// is held.
void lend_openmp() {
#if KOKKOS_VERSION < 40000 && defined(KOKKOS_ENABLE_OPENMP)
  static Kokkos::Impl::OpenMPExec* lent = nullptr;
  auto*& own = Kokkos::Impl::t_openmp_instance;
  if (own == nullptr && lent == nullptr && Kokkos::is_initialized()) {
    Kokkos::OpenMP::impl_initialize(Kokkos::Impl::g_openmp_hardware_max_threads);
  }
  own = own != nullptr ? own : lent;
  if (lent == nullptr) {
    lent = own;
  }
#endif
}

/// The GPU of Kokkos. Any thread may pin or free a column, and a new one starts on the first GPU.
/// A column may also outlive Kokkos.
[[maybe_unused]] std::atomic<int> pinning_device = 0;

/// A refusal is no error: copies then go through the stages.
bool pin_pages([[maybe_unused]] void* block, [[maybe_unused]] std::size_t bytes) {
  bool is_pinned = true;
#if defined(KOKKOS_ENABLE_CUDA)
  is_pinned = cudaSetDevice(pinning_device = Kokkos::Cuda().cuda_device()) == cudaSuccess &&
              cudaHostRegister(block, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped) ==
                  cudaSuccess;
  static_cast<void>(cudaGetLastError());
#elif defined(KOKKOS_ENABLE_HIP)
  is_pinned =
      hipSetDevice(pinning_device = Kokkos::HIP().hip_device()) == hipSuccess &&
      hipHostRegister(block, bytes, hipHostRegisterPortable | hipHostRegisterMapped) == hipSuccess;
  static_cast<void>(hipGetLastError());
#elif defined(KOKKOS_ENABLE_SYCL)
  // SYCL copies straight from any memory, and only Level Zero takes this hint.
  if (sycl::queue const queue = Kokkos::SYCL().sycl_queue();
      queue.get_backend() == sycl::backend::ext_oneapi_level_zero) {
    sycl::ext::oneapi::experimental::prepare_for_device_copy(block, bytes, queue);
  }
#endif
  return is_pinned;
}

/// At the end of the process the driver may have stopped, and there is nothing left to do.
void unpin_pages([[maybe_unused]] void* block) {
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaSetDevice(pinning_device) == cudaSuccess) {
    static_cast<void>(cudaHostUnregister(block));
  }
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipSetDevice(pinning_device) == hipSuccess) {
    static_cast<void>(hipHostUnregister(block));
  }
#elif defined(KOKKOS_ENABLE_SYCL)
  if (Kokkos::is_initialized() &&
      Kokkos::SYCL().sycl_queue().get_backend() == sycl::backend::ext_oneapi_level_zero) {
    sycl::ext::oneapi::experimental::release_from_device_copy(block, Kokkos::SYCL().sycl_queue());
  }
#endif
}

void stop_runtime() {
  if (Kokkos::is_initialized()) {
    Kokkos::finalize();
  }
}

}  // namespace

void start_runtime(int threads) {
  std::scoped_lock const lock(runtime_mutex());
  if (Kokkos::is_initialized()) {
    return;
  }
#if KOKKOS_VERSION >= 30700
  if (Kokkos::is_finalized()) {
    throw MachineError("Kokkos has been finalised, and cannot start again");
  }
#endif

  require_gpu();
#if KOKKOS_VERSION >= 30700
  auto settings = Kokkos::InitializationSettings().set_disable_warnings(true);
  if (threads > 0) {
    settings.set_num_threads(threads);
  }
#else
  Kokkos::InitArguments settings;
  settings.disable_warnings = true;
  settings.num_threads = threads > 0 ? threads : -1;
#endif
  try {
    Kokkos::initialize(settings);
  } catch (std::exception const& error) {
    throw MachineError(text("Kokkos did not start: ", error.what()));
  }
  lend_openmp();
  std::atexit(stop_runtime);
}

bool is_runtime_running() { return Kokkos::is_initialized(); }

void abandon(void const* object) {
  static auto* const abandoned = new std::vector<void const*>;
  std::scoped_lock const lock(runtime_mutex());
  abandoned->push_back(object);
}

// NOLINTNEXTLINE(readability-static-accessed-through-instance): it is static before Kokkos 4
int host_threads() { return Kokkos::DefaultHostExecutionSpace().concurrency(); }

std::vector<std::string> describe_devices() {
  auto cores = static_cast<int>(std::thread::hardware_concurrency());
#ifdef CPU_COUNT
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    cores = CPU_COUNT(&allowed);
  }
#endif
  std::vector<std::string> devices{
      text("CPU: ", cores, cores == 1 ? " hardware thread" : " hardware threads")};
  [[maybe_unused]] auto const add = [&](auto const& gpu) {
    devices.push_back(text("GPU ", devices.size() - 1, ": ", std::string(gpu.name), ", ",
                           gpu.totalGlobalMem / 1000000, " MB"));
  };
#if defined(KOKKOS_ENABLE_CUDA)
  for (cudaDeviceProp gpu{};
       cudaGetDeviceProperties(&gpu, static_cast<int>(devices.size()) - 1) == cudaSuccess;) {
    add(gpu);
  }
  static_cast<void>(cudaGetLastError());
#elif defined(KOKKOS_ENABLE_HIP)
  for (hipDeviceProp_t gpu{};
       hipGetDeviceProperties(&gpu, static_cast<int>(devices.size()) - 1) == hipSuccess;) {
    add(gpu);
  }
  static_cast<void>(hipGetLastError());
#elif defined(KOKKOS_ENABLE_SYCL)
  for (sycl::device const& device : sycl::device::get_devices()) {
    devices.push_back(
        text("SYCL device ", devices.size() - 1, ": ", device.get_info<sycl::info::device::name>(),
             ", ", device.get_info<sycl::info::device::global_mem_size>() / 1000000, " MB"));
  }
#endif
  return devices;
}

std::unique_lock<std::mutex> claim_runtime() {
  std::unique_lock lock(runtime_mutex());
  if (!Kokkos::is_initialized()) {
    throw MachineError("Kokkos has been finalised; finish with sagitta before that");
  }
  lend_openmp();
#if KOKKOS_VERSION >= 40400
  lock.unlock();
#endif
  return lock;
}

void join_claim() { lend_openmp(); }

void pin_for_gpu(void const* address) { pin_column(address, {pin_pages, unpin_pages}); }

void const* address_on_gpu([[maybe_unused]] void const* pinned) {
  void* mapped = nullptr;  // NOLINT(misc-const-correctness): a GPU's driver sets it
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaSetDevice(pinning_device) != cudaSuccess ||
      cudaHostGetDevicePointer(&mapped, const_cast<void*>(pinned), 0) != cudaSuccess) {
    static_cast<void>(cudaGetLastError());
    return nullptr;
  }
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipSetDevice(pinning_device) != hipSuccess ||
      hipHostGetDevicePointer(&mapped, const_cast<void*>(pinned), 0) != hipSuccess) {
    static_cast<void>(hipGetLastError());
    return nullptr;
  }
#endif
  return mapped;
}

}  // namespace sagitta
