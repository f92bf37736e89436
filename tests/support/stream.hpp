#pragma once

#include <gtest/gtest.h>

#include <vector>

#include "policies/launch.hpp"
#include "policies/runtime.hpp"

namespace sagitta::SAGITTA_BACKEND {

/// A test with a stream on the back end that its file is compiled for.
class WithStream : public testing::Test {
 protected:
  static void SetUpTestSuite() { start_runtime(3); }

  template <class T>
  std::vector<T> fetch(T const* values, std::size_t size) {
    std::vector<T> on_host(size);
    stream.download(on_host.data(), values, size);
    return on_host;
  }

  template <class T>
  std::vector<T> fetch(Buffer<T> const& buffer) {
    return fetch(buffer.data(), buffer.size());
  }

  Stream stream;
};

}  // namespace sagitta::SAGITTA_BACKEND
