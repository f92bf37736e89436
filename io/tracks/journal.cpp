#include "io/tracks/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

namespace sagitta {
namespace {

constexpr std::string_view signature = "sagitta: the work of an unfinished job\n";

/// Whether an errno of flock says that the file system has no locks at all.
bool lacks_locks(int cause) {
  constexpr int not_supported_in_kernel = 524;  // Some file systems let it out.
  return cause == ENOSYS || cause == EOPNOTSUPP || cause == not_supported_in_kernel;
}

}  // namespace

Journal::Journal(std::filesystem::path path, std::string const& job) : path_(std::move(path)) {
  try {
    open_and_lock();
    check_heading(fmt::format("{}{}\n", signature, job));
  } catch (Error const&) {
    close(file_);
    throw;
  }
}

Journal::~Journal() {
  if (lseek(file_, 0, SEEK_END) == static_cast<off_t>(start_)) {
    remove();
  }
  close(file_);
}

void Journal::open_and_lock() {
  // It waits a moment, since a job that was killed may not have gone yet.
  for (int attempt = 0; attempt < 100; ++attempt) {
    file_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file_ < 0) {
      throw_unwritable(path_, errno);
    }
    int const cause = flock(file_, LOCK_EX | LOCK_NB) == 0 ? 0 : errno;
    // A job that ends removes its journal, and a lock on that one keeps nobody out.
    struct stat status {};
    is_locked_ = cause == 0 && fstat(file_, &status) == 0 && status.st_nlink > 0;
    if (is_locked_ || lacks_locks(cause)) {
      return;
    }
    if (cause != 0 && cause != EWOULDBLOCK && cause != EINTR) {
      throw MachineError(fmt::format("{}: cannot be locked against a second job: {}",
                                     path_.string(), std::generic_category().message(cause)));
    }
    close(std::exchange(file_, -1));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  throw ConfigError(fmt::format("{}: another job is using it", path_.string()));
}

void Journal::check_heading(std::string const& heading) {
  std::string found(heading.size(), 0);
  found.resize(read(0, found.data(), found.size()));
  if (std::size_t const same = std::ranges::mismatch(found, heading).in1 - found.begin();
      same < found.size()) {
    std::size_t const line = same < signature.size() ? 0 : heading.rfind('\n', same - 1) + 1;
    auto const line_of = [line](std::string const& text) {
      return text.substr(line, text.find('\n', line) - line);
    };
    throw ConfigError(fmt::format(
        "{}: {}; remove it to start again", path_.string(),
        line == 0 ? "is not the work of an unfinished job"
                  : fmt::format("its input or settings differ: it has '{}' where this job has '{}'",
                                line_of(found), line_of(heading))));
  }
  end_ = found.size();
  write(heading.data() + end_, heading.size() - end_);
  start_ = end_;
}

void Journal::replay(std::function<void(Outcome const&)> const& take) {
  auto const length = static_cast<std::uint64_t>(lseek(file_, 0, SEEK_END));
  Outcome outcome;
  Bytes bytes;
  for (std::uint64_t size = 0;
       read(end_, &size, sizeof size) == sizeof size && size <= length - end_ - sizeof size;
       end_ += sizeof size + size) {
    bytes.resize(size);
    if (read(end_ + sizeof size, bytes.data(), size) < size || !deserialise(bytes, outcome)) {
      break;
    }
    take(outcome);
  }
  if (ftruncate(file_, static_cast<off_t>(end_)) != 0) {
    throw_unwritable(path_, errno);
  }
}

void Journal::append(std::span<std::uint8_t const> outcome) {
  std::uint64_t const size = outcome.size();
  write(&size, sizeof size);
  write(outcome.data(), size);
}

void Journal::remove() { unlink(path_.c_str()); }

std::size_t Journal::read(std::uint64_t at, void* into, std::size_t size) const {
  std::size_t done = 0;
  for (ssize_t count = 1; done < size && count > 0; done += count) {
    count =
        pread(file_, static_cast<char*>(into) + done, size - done, static_cast<off_t>(at + done));
    if (count < 0) {
      throw MachineError(fmt::format("{}: cannot be read: {}", path_.string(),
                                     std::generic_category().message(errno)));
    }
  }
  return done;
}

void Journal::write(void const* from, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    ssize_t const count =
        pwrite(file_, static_cast<char const*>(from) + done, size - done, static_cast<off_t>(end_));
    if (count < 0) {
      throw_unwritable(path_, errno);
    }
    done += count;
    end_ += count;
  }
}

}  // namespace sagitta
