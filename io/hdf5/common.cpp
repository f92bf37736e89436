#include "io/hdf5/common.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <map>
#include <mutex>

#include "io/hdf5/process.hpp"

namespace sagitta::hdf5 {
namespace {

thread_local int quiet_depth = 0;
thread_local char const* current_file = nullptr;
ReadingStep step;
std::atomic<std::uint64_t> steps;
bool owns_process = false;

/// A circle in a file's structure uses up a thread's stack, so a signal handler needs another.
class SignalStack {
 public:
  SignalStack() {
    if (stack_t stack{}; sigaltstack(nullptr, &stack) == 0 && stack.ss_flags == SS_DISABLE) {
      room_.resize(1U << 16U);
      stack = {.ss_sp = room_.data(), .ss_flags = 0, .ss_size = room_.size()};
      sigaltstack(&stack, nullptr);
    }
  }
  SignalStack(SignalStack const&) = delete;
  SignalStack& operator=(SignalStack const&) = delete;
  ~SignalStack() {
    if (stack_t const none{.ss_sp = nullptr, .ss_flags = SS_DISABLE, .ss_size = 0};
        !room_.empty()) {
      sigaltstack(&none, nullptr);
    }
  }

 private:
  Column<char> room_;
};

Stamp stamp_from(struct stat const& status) {
  return {status.st_dev, status.st_ino, static_cast<std::uint64_t>(status.st_size),
          status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

}  // namespace

static_assert(std::is_same_v<hid_t, std::int64_t>, "HDF5 1.10 or later is needed");

void own_process() {
  H5dont_atexit();
  owns_process = true;
}

char const* file_being_read() noexcept { return current_file; }

ReadingStep const& reading_step() { return step; }

Handle::~Handle() {
  if (valid()) {
    Quiet const quiet;
    H5Idec_ref(id_);
  }
}

Quiet::Quiet() {
  if (quiet_depth++ > 0) {
    return;
  }
#ifndef H5_NO_DEPRECATED_SYMBOLS
  H5Eauto_is_v2(H5E_DEFAULT, &is_version_2_);
  if (is_version_2_ == 0) {
    H5Eget_auto1(&old_style_handler_, &data_);
    H5Eset_auto1(nullptr, nullptr);
    return;
  }
#endif
  H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

Quiet::~Quiet() {
  if (--quiet_depth > 0) {
    return;
  }
  H5Eclear2(H5E_DEFAULT);
#ifndef H5_NO_DEPRECATED_SYMBOLS
  if (is_version_2_ == 0) {
    H5Eset_auto1(old_style_handler_, data_);
    return;
  }
#endif
  H5Eset_auto2(H5E_DEFAULT, handler_, data_);
}

Reading::Reading(std::filesystem::path const& path, std::uint64_t bytes)
    : outer_file_(std::exchange(current_file, path.c_str())),
      outer_bytes_(step.bytes.exchange(bytes)) {
  if (owns_process) {
    thread_local SignalStack const stack;
  }
  step.thread = pthread_self();
  step.number = ++steps;
}

Reading::~Reading() {
  step.number = outer_file_ != nullptr ? ++steps : 0;
  step.bytes = outer_bytes_;
  current_file = outer_file_;
}

Stamp stamp_of(std::filesystem::path const& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? stamp_from(status) : Stamp{};
}

Stamp stamp_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 ? stamp_from(status) : Stamp{};
}

Stamp expected_stamp(std::filesystem::path const& path) {
  static std::mutex mutex;
  static std::map<std::string, Stamp> first;
  if (!owns_process) {
    return stamp_of(path);
  }
  std::scoped_lock const lock(mutex);
  return first.try_emplace(path.string(), stamp_of(path)).first->second;
}

Failure last_failure() {
  Failure failure;
  int const number = errno;
  auto const keep = [](unsigned /*depth*/, H5E_error2_t const* error, void* innermost) -> herr_t {
    bool const is_transfer = error->min_num == H5E_READERROR || error->min_num == H5E_WRITEERROR ||
                             error->min_num == H5E_SEEKERROR || error->min_num == H5E_CANTCLOSEFILE;
    *static_cast<Failure*>(innermost) = {error->desc, error->maj_num == H5E_IO && is_transfer};
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &failure);
  H5Eclear2(H5E_DEFAULT);
  failure.is_systems = failure.is_systems && number != 0;
  // HDF5's own text for those is a page of details.
  return failure.is_systems ? Failure{std::strerror(number), true} : failure;
}

std::string last_damage() {
  std::string const cause = last_error();
  if (cause.find("version number") == std::string::npos) {
    return "is damaged (" + cause + ")";
  }
  return "is too new for this program's HDF5, or is damaged (" + cause +
         "); write it in an older format, as h5py does without libver='latest'";
}

bool Box::overlaps(Box const& other) const {
  for (std::size_t axis = 0; axis < std::min(start.size(), other.start.size()); ++axis) {
    if (start[axis] >= other.start[axis] + other.count[axis] ||
        other.start[axis] >= start[axis] + count[axis]) {
      return false;
    }
  }
  return true;
}

Shape shape_of(hid_t space) {
  Shape shape(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  return shape;
}

Box all_of(Shape const& shape) { return {Shape(shape.size(), 0), shape}; }

std::uint64_t values_in(Shape const& shape) {
  std::uint64_t values = 1;
  for (hsize_t const size : shape) {
    values = size > 0 && values > UINT64_MAX / size ? UINT64_MAX : values * size;
  }
  return values;
}

Spaces spaces_for(hid_t data, Box const& box) {
  Spaces spaces{
      Handle(H5Screate_simple(static_cast<int>(box.count.size()), box.count.data(), nullptr)),
      Handle(H5Dget_space(data))};
  if (!box.count.empty()) {
    H5Sselect_hyperslab(spaces.in_file.id(), H5S_SELECT_SET, box.start.data(), nullptr,
                        box.count.data(), nullptr);
  }
  return spaces;
}

std::filesystem::path file_of(hid_t object) {
  return text_from([&](char* name, std::size_t size) { return H5Fget_name(object, name, size); });
}

int descriptor_of(hid_t file) {
  void* descriptor = nullptr;
  return H5Fget_vfd_handle(file, H5P_DEFAULT, &descriptor) < 0 ? -1
                                                               : *static_cast<int*>(descriptor);
}

std::uint64_t size_of_file(hid_t object) {
  return stamp_of(descriptor_of(Handle(H5Iget_file_id(object)).id())).size;
}

hid_t native(NumberType type) {
  if (type.is_float) {
    return type.bytes == sizeof(float) ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
  }
  switch (type.bytes) {
    case 1:
      return type.is_signed ? H5T_NATIVE_INT8 : H5T_NATIVE_UINT8;
    case 2:
      return type.is_signed ? H5T_NATIVE_INT16 : H5T_NATIVE_UINT16;
    case 4:
      return type.is_signed ? H5T_NATIVE_INT32 : H5T_NATIVE_UINT32;
    default:
      return type.is_signed ? H5T_NATIVE_INT64 : H5T_NATIVE_UINT64;
  }
}

bool is_number(hid_t type) {
  H5T_class_t const kind = H5Tget_class(type);
  if (kind != H5T_INTEGER && kind != H5T_FLOAT && kind != H5T_ENUM) {
    return false;
  }
  // HDF5 trusts a type's parts to lie within it, which those of a damaged one need not.
  std::size_t const bits = 8 * H5Tget_size(type);
  std::size_t const used = H5Tget_precision(type);
  std::size_t sign = 0;
  std::size_t exponent = 0;
  std::size_t exponent_bits = 0;
  std::size_t mantissa = 0;
  std::size_t mantissa_bits = 0;
  if (kind == H5T_FLOAT) {
    H5Tget_fields(type, &sign, &exponent, &exponent_bits, &mantissa, &mantissa_bits);
  }
  return bits <= 128 && used > 0 && H5Tget_offset(type) + used <= bits && sign < bits &&
         exponent + exponent_bits <= bits && mantissa + mantissa_bits <= bits;
}

bool has_variable_length(hid_t type) {
  switch (H5Tget_class(type)) {
    case H5T_VLEN:
      return true;
    case H5T_STRING:
      return H5Tis_variable_str(type) > 0;
    case H5T_ARRAY:
      return has_variable_length(Handle(H5Tget_super(type)).id());
    case H5T_COMPOUND:
      for (int field = 0; field < H5Tget_nmembers(type); ++field) {
        if (has_variable_length(Handle(H5Tget_member_type(type, field)).id())) {
          return true;
        }
      }
      return false;
    default:
      return false;
  }
}

Handle unlocked_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
  H5Pset_fapl_sec2(access.id());
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  H5Pset_file_locking(access.id(), false, true);
#endif
  return access;
}

Handle group_creation(hid_t kind) {
  Handle creation(H5Pcreate(kind));
  H5Pset_obj_track_times(creation.id(), false);
  // Links stay in the group's header, before the data, where a file that is cut short has them.
  H5Pset_link_phase_change(creation.id(), 64, 32);
  H5Pset_est_link_info(creation.id(), 8, 16);
  return creation;
}

}  // namespace sagitta::hdf5
