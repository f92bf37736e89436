#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace sagitta::app {

Progress::Progress(std::uint64_t events)
    : total_(events), on_terminal_(isatty(STDERR_FILENO) != 0) {
  if (on_terminal_) {
    show();
  }
}

Progress::~Progress() {
  if (on_terminal_) {
    std::fputs("\r\x1b[K", stderr);
  }
}

void Progress::advance(std::uint64_t events) {
  done_ += events;
  if (since_shown_.seconds() > (on_terminal_ ? 0.1 : 10)) {
    since_shown_ = {};
    show();
  }
}

void Progress::show() const {
  constexpr std::uint64_t width = 30;
  std::string const count =
      fmt::format("{} of {} events, {:.0f} s", done_, total_, since_start_.seconds());
  std::string const bar(width * done_ / std::max<std::uint64_t>(total_, 1), '#');
  std::string const line =
      on_terminal_ ? fmt::format("\r[{:<{}}] {}", bar, width, count) : count + "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace sagitta::app
