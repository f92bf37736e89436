#pragma once

#include <cstdint>
#include <span>

// Each takes any bytes, and throws std::logic_error if what comes of them breaks a promise. They
// are run by libFuzzer, and by the tests on seeded mutations.
namespace sagitta::test {

using FuzzInput = std::span<std::uint8_t const>;

/// The first two bytes say where the rest is cut into the payloads of two consecutive pages. Each
/// returns the number of digits.
std::size_t fuzz_row_pages(FuzzInput input);
std::size_t fuzz_link_pages(FuzzInput input);
std::size_t fuzz_dense_pages(FuzzInput input);

/// A packed unit, whose checksums are mended first. Returns the number of clusters.
std::size_t fuzz_packed(FuzzInput input);

/// A table of points, after a byte that chooses the detector and the options. Returns the hits.
std::size_t fuzz_csv(FuzzInput input);
/// A detector file. Returns the number of its rows or layers.
std::size_t fuzz_detector(FuzzInput input);

}  // namespace sagitta::test
