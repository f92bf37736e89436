#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>

// What only a program that has HDF5 to itself may do. The library calls none of it.
namespace sagitta::hdf5 {

/// Call it before any use of HDF5. It turns off HDF5's clean-up at exit, which crashes on a file
/// whose writing failed. From then on a file must also stay as it was when it was first read,
/// however often it is closed and opened.
void own_process();

/// The file that the calling thread is reading through HDF5, or null. Most HDF5 files have no
/// checksums in their structure, and damage there can crash HDF5. A signal handler may call this.
char const* file_being_read() noexcept;

/// The step of reading that is under way, for another thread to tell whether it ever ends.
struct ReadingStep {
  std::atomic<std::uint64_t> number;  ///< 0 while nothing is read.
  std::atomic<std::uint64_t> bytes;   ///< About how many it has to go through.
  std::atomic<pthread_t> thread;
};
ReadingStep const& reading_step();

}  // namespace sagitta::hdf5
