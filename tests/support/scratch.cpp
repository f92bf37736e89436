#include "scratch.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace sagitta::test {

Scratch::Scratch() {
  std::string pattern = std::filesystem::temp_directory_path() / "sagitta-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) {
    throw std::runtime_error("cannot make " + pattern);
  }
  path_ = pattern;
}

Scratch::~Scratch() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string Scratch::write(std::string const& name, std::string const& text) {
  std::ofstream(path_ / name) << text;
  return path_ / name;
}

std::string Scratch::read(std::string const& name) const {
  std::ostringstream text;
  text << std::ifstream(path_ / name).rdbuf();
  return text.str();
}

std::vector<std::string> Scratch::names() const {
  std::vector<std::string> found;
  for (auto const& entry : std::filesystem::directory_iterator(path_)) {
    found.push_back(entry.path().filename());
  }
  std::ranges::sort(found);
  return found;
}

std::string public_data(std::string const& name) {
  char const* const folder = std::getenv("SAGITTA_DATA");
  std::filesystem::path const path = std::filesystem::path(folder != nullptr ? folder : "") / name;
  return folder != nullptr && exists(path) ? path.string() : "";
}

}  // namespace sagitta::test
