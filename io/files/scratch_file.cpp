#include "io/files/scratch_file.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "io/files/pending_file.hpp"
#include "sagitta/core/errors.hpp"

namespace sagitta {

ScratchFile::ScratchFile(std::filesystem::path beside) : beside_(std::move(beside)) {
  std::string name = beside_.string() + ".XXXXXX";
  file_ = mkstemp(name.data());
  if (file_ < 0) {
    throw_unwritable(beside_, errno);
  }
  unlink(name.c_str());
}

ScratchFile::~ScratchFile() { close(file_); }

void ScratchFile::write(std::uint64_t offset, std::span<std::byte const> bytes) {
  while (!bytes.empty()) {
    ssize_t const done = pwrite(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done < 0) {
      throw_unwritable(beside_, errno);
    }
    offset += done;
    bytes = bytes.subspan(done);
  }
}

void ScratchFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    ssize_t const done = pread(file_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (done <= 0) {
      throw MachineError(fmt::format("cannot read the temporary file beside {}: {}",
                                     beside_.string(), std::strerror(done < 0 ? errno : EIO)));
    }
    offset += done;
    bytes = bytes.subspan(done);
  }
}

}  // namespace sagitta
