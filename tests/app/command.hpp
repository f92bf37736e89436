#pragma once

#include <sys/wait.h>

#include <cstdlib>

#include "io/tracks/track_file.hpp"
#include "support/scratch.hpp"

namespace sagitta::test {

class Command : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(run("simulate -o events.h5 --events 12"), 0) << errors(); }

  /// Runs the program that lies beside this one, in the test's folder, and returns its status.
  int run(std::string const& arguments, std::string const& before = "") {
    std::string const program =
        std::filesystem::canonical("/proc/self/exe").parent_path() / "sagitta";
    std::string const line =
        "cd '" + folder / "" + "' && " + before + " '" + program + "' " + arguments + " >out 2>err";
    int const status = std::system(line.c_str());  // NOLINT(bugprone-command-processor)
    return WEXITSTATUS(status);
  }

  [[nodiscard]] std::string output() const { return folder.read("out"); }
  [[nodiscard]] std::string errors() const { return folder.read("err"); }
  [[nodiscard]] Tracks tracks(std::string const& name, Events events) const {
    return TrackFile(folder / name).read(events);
  }

  void expect_refused(std::string const& arguments, std::string const& message) {
    EXPECT_EQ(run(arguments), 2) << arguments;
    EXPECT_THAT(errors(), testing::HasSubstr(message));
  }

  Scratch folder;
};

}  // namespace sagitta::test
