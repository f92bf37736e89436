// libFuzzer's entry, for the target that the build names.
#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(std::uint8_t const* data, std::size_t size) {
  sagitta::test::SAGITTA_FUZZ_TARGET({data, size});
  return 0;
}
