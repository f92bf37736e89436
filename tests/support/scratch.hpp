#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <vector>

namespace sagitta::test {

/// A folder of a test's own, removed when it ends.
class Scratch {
 public:
  Scratch();
  Scratch(Scratch const&) = delete;
  Scratch& operator=(Scratch const&) = delete;
  ~Scratch();

  std::string operator/(std::string const& name) const { return path_ / name; }
  /// Returns the file's path.
  std::string write(std::string const& name, std::string const& text);
  [[nodiscard]] std::string read(std::string const& name) const;
  [[nodiscard]] std::vector<std::string> names() const;

 private:
  std::filesystem::path path_;
};

/// The path of a file of public data, or an empty one if it is not there.
std::string public_data(std::string const& name);

/// Matches a call that throws `Kind` with `part` in its message.
template <class Kind>
auto throws(std::string const& part) {
  return testing::ThrowsMessage<Kind>(testing::HasSubstr(part));
}

}  // namespace sagitta::test
