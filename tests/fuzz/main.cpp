// libFuzzer's entry, for the target that the variable SAGITTA_FUZZ_TARGET names.
#include <cstdlib>
#include <map>
#include <string>

#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  using namespace sagitta::test;
  static char const* const name = std::getenv("SAGITTA_FUZZ_TARGET");
  static auto* const target = std::map<std::string, std::size_t (*)(FuzzInput)>{
      {"row_pages", fuzz_row_pages},
      {"link_pages", fuzz_link_pages},
      {"dense_pages", fuzz_dense_pages},
      {"packed", fuzz_packed},
      {"csv", fuzz_csv},
      {"detector", fuzz_detector}}.at(name != nullptr ? name : "csv");
  target({data, size});
  return 0;
}
