#include "sagitta/io/detail/pending_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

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

}  // namespace

void throw_unwritable(std::filesystem::path const& path, int cause) {
  if (cause == ENOSPC || cause == EDQUOT || cause == EIO || cause == EFBIG) {
    throw MachineError(failure(path, cause));
  }
  throw ConfigError(failure(path, cause));
}

void remove_stale_files(std::filesystem::path const& target) {
  std::error_code ignored;
  auto const place = weakly_canonical(absolute(target, ignored), ignored);
  std::string const name = place.filename().string();
  std::regex const suffix(R"(\.\d+-\d+\.tmp)");
  for (auto const& entry : std::filesystem::directory_iterator(place.parent_path(), ignored)) {
    if (std::string const other = entry.path().filename().string();
        other.starts_with(name) && std::regex_match(other.substr(name.size()), suffix)) {
      std::filesystem::remove(entry, ignored);
    }
  }
}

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
    if (int const file = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY, 0666); file >= 0) {
      close(file);
      break;
    }
    if (errno != EEXIST) {
      throw_unwritable(target, errno);
    }
  }
  replace_pending(nullptr, temporary_.c_str());
}

PendingFile::~PendingFile() {
  unlink(temporary_.c_str());
  replace_pending(temporary_.c_str(), nullptr);
}

void PendingFile::commit() {
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) {
    throw MachineError(failure(target_, errno));
  }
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
