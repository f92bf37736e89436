#pragma once

#include <stdexcept>

namespace sagitta {

/// The base of everything that sagitta throws. A message names the place, the value and the limit.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The data cannot be used: a missing column, offsets that do not add up, an invalid hit.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A detector, a setting or a choice of back end is wrong.
class ConfigError : public Error {
 public:
  using Error::Error;
};

/// The machine failed: disk, memory or device.
class MachineError : public Error {
 public:
  using Error::Error;
};

}  // namespace sagitta
