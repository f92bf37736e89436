#include "io/files/pending_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <regex>

#include "sagitta/core/errors.hpp"

namespace sagitta {
namespace {

/// The names that a signal handler removes. A command has two or three outputs.
std::array<std::atomic<char const*>, 8> pending{};
bool refuses_shared_outputs = false;

void replace_pending(char const* old_name, char const* new_name) {
  for (auto& slot : pending) {
    if (char const* expected = old_name; slot.compare_exchange_strong(expected, new_name)) {
      return;
    }
  }
}

std::string failure(std::filesystem::path const& path, int cause) {
  return fmt::format("{}: cannot be written: {}", path.string(), std::strerror(cause));
}

/// Returns 0 or the errno. The lock lasts until this descriptor is closed, and is of another kind
/// than those that HDF5 may take.
int lock(int file, short kind) {
  struct flock whole {};
  whole.l_type = kind;
  return fcntl(file, F_OFD_SETLK, &whole) == 0 ? 0 : errno;
}

bool is_busy(int cause) { return cause == EAGAIN || cause == EACCES; }

/// The temporary files of any job for `target`.
std::vector<std::filesystem::path> temporaries_of(std::filesystem::path const& target) {
  std::error_code ignored;
  auto const place = weakly_canonical(absolute(target, ignored), ignored);
  std::string const name = place.filename().string();
  std::regex const suffix(R"(\.\d+-\d+\.tmp)");
  std::vector<std::filesystem::path> found;
  for (auto const& entry : std::filesystem::directory_iterator(place.parent_path(), ignored)) {
    if (std::string const other = entry.path().filename().string();
        other.starts_with(name) && std::regex_match(other.substr(name.size()), suffix) &&
        entry.is_regular_file(ignored)) {
      found.push_back(entry);
    }
  }
  return found;
}

bool is_being_written(std::filesystem::path const& temporary) {
  int const file = open(temporary.c_str(), O_RDONLY | O_CLOEXEC);
  struct flock held {};
  held.l_type = F_RDLCK;
  bool const is_locked = fcntl(file, F_OFD_GETLK, &held) == 0 && held.l_type != F_UNLCK;
  close(file);
  return is_locked;
}

}  // namespace

void throw_unwritable(std::filesystem::path const& path, int cause) {
  if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG) {
    throw MachineError(failure(path, cause));
  }
  throw ConfigError(failure(path, cause));
}

void remove_stale_files(std::filesystem::path const& target) {
  for (std::filesystem::path const& temporary : temporaries_of(target)) {
    int const file = open(temporary.c_str(), O_RDONLY | O_CLOEXEC);
    if (lock(file, F_RDLCK) == 0) {
      unlink(temporary.c_str());
    }
    close(file);
  }
}

void refuse_shared_outputs() { refuses_shared_outputs = true; }

PendingFile::PendingFile(std::filesystem::path const& target) {
  std::error_code error;
  auto const status = std::filesystem::status(target, error);
  if (target.empty() || (exists(status) && !is_regular_file(status))) {
    throw ConfigError(fmt::format("{}: an output must be a regular file", target.string()));
  }
  if (exists(status) && access(target.c_str(), W_OK) != 0) {
    throw_unwritable(target, errno);
  }
  // A symbolic link is written through, not replaced.
  target_ = exists(status) ? canonical(target) : target;
  for (int attempt = 0;; ++attempt) {
    temporary_ = fmt::format("{}.{}-{}.tmp", target_.string(), getpid(), attempt);
    lock_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (lock_ < 0 && errno != EEXIST) {
      throw_unwritable(target, errno);
    }
    if (lock_ < 0) {
      continue;
    }
    replace_pending(nullptr, temporary_.c_str());
    // Until it is locked, another job may take the file for a stale one.
    if (struct stat made{};
        !is_busy(lock(lock_, F_WRLCK)) && (fstat(lock_, &made) != 0 || made.st_nlink > 0)) {
      break;
    }
    discard();
  }
  if (refuses_shared_outputs &&
      std::ranges::any_of(temporaries_of(target_), [&](auto const& other) {
        return other.filename() != temporary_.filename() && is_being_written(other);
      })) {
    discard();
    throw ConfigError(fmt::format(
        "{}: another task is writing it; tasks that MPI does not join each need their own output",
        target.string()));
  }
}

PendingFile::~PendingFile() { discard(); }

void PendingFile::discard() {
  if (!is_committed_) {
    unlink(temporary_.c_str());
  }
  replace_pending(temporary_.c_str(), nullptr);
  close(lock_);
}

void PendingFile::commit() {
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    throw MachineError(failure(target_, errno));
  }
  is_committed_ = true;
}

void PendingFile::commit(std::string_view text) {
  std::ofstream file(temporary_, std::ios::binary);
  file << text;
  file.close();
  if (!file) {
    throw MachineError(failure(target_, errno));
  }
  commit();
}

void remove_pending_files() noexcept {
  for (auto const& slot : pending) {
    if (char const* const name = slot.load()) {
      unlink(name);
    }
  }
}

}  // namespace sagitta
