#include "hdf5_common.hpp"

namespace sagitta::hdf5 {

static_assert(std::is_same_v<hid_t, std::int64_t>, "HDF5 1.10 or later is needed");

Handle::~Handle() {
  if (valid()) {
    H5Idec_ref(id_);
  }
}

void silence() {
  // After a failed write, HDF5's own clean-up at exit would try that file again, and crash.
  [[maybe_unused]] static herr_t const once = H5dont_atexit();
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

std::string last_error() {
  std::string cause = "unknown cause";
  auto const keep = [](unsigned /*depth*/, H5E_error2_t const* error, void* text) -> herr_t {
    *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_DOWNWARD, keep, &cause);
  H5Eclear2(H5E_DEFAULT);
  // A system error comes with a page of details.
  std::string const marker = "error message = '";
  if (auto const at = cause.find(marker); at != std::string::npos) {
    cause.erase(0, at + marker.size());
    cause = cause.substr(0, cause.find('\''));
  }
  return cause;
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

Handle unlocked_access() {
  Handle access(H5Pcreate(H5P_FILE_ACCESS));
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
  H5Pset_file_locking(access.id(), false, true);
#endif
  return access;
}

}  // namespace sagitta::hdf5
