#include "signals.hpp"

#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>
#include <utility>

#include "io/files/pending_file.hpp"
#include "io/hdf5/process.hpp"

namespace sagitta::app {
namespace {

int status_of_damage = 0;
std::atomic<bool> is_stuck = false;

void on_stop(int signal, siginfo_t* /*info*/, void* /*context*/) {
  remove_pending_files();
  _exit(128 + signal);
}

void on_crash(int signal, siginfo_t* info, void* /*context*/) {
  remove_pending_files();
  bool const is_own = info->si_code > 0 || info->si_pid == getpid();
  if (char const* const file = hdf5::file_being_read(); file != nullptr && is_own) {
    for (char const* const part :
         {"sagitta: ", file, ": is damaged, or was changed while this job was reading it: HDF5 ",
          is_stuck ? "never gets through it\n" : "crashes on it\n"}) {
      [[maybe_unused]] ssize_t const written = write(STDERR_FILENO, part, std::strlen(part));
    }
    _exit(status_of_damage);
  }
  // Any other crash is the program's own, and keeps its core dump.
  std::signal(signal, SIG_DFL);
  raise(signal);
}

/// A signal that is ignored, as under nohup, or that a profiler or a sanitizer takes, stays so.
void handle(int signal, void (*handler)(int, siginfo_t*, void*)) {
  if (struct sigaction action{};
      sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) {
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(signal, &action, nullptr);
  }
}

/// The processor time of a thread, in whole seconds.
std::uint64_t seconds_of(pthread_t thread) {
  clockid_t clock{};
  timespec used{};
  return pthread_getcpuclockid(thread, &clock) == 0 && clock_gettime(clock, &used) == 0
             ? used.tv_sec
             : 0;
}

/// Ends the program if one step of reading computes far longer than its bytes can explain. Time
/// spent waiting for a slow disk does not count.
[[noreturn]] void watch_reading() {
  constexpr std::uint64_t least_seconds = 10;
  constexpr std::uint64_t bytes_per_second = 1'000'000;
  hdf5::ReadingStep const& step = hdf5::reading_step();
  for (std::uint64_t last = 0, start = 0;; std::this_thread::sleep_for(std::chrono::seconds(1))) {
    std::uint64_t const number = step.number;
    if (std::exchange(last, number) != number || number == 0) {
      start = 0;
      continue;
    }
    std::uint64_t const now = seconds_of(step.thread) + 1;
    start = start == 0 ? now : start;
    if (now > start + least_seconds + step.bytes / bytes_per_second && step.number == number) {
      is_stuck = true;
      pthread_kill(step.thread, SIGABRT);
    }
  }
}

}  // namespace

void handle_signals(int bad_input) {
  status_of_damage = bad_input;
  for (int const signal : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM,
                           SIGSTKFLT, SIGXCPU, SIGVTALRM, SIGPROF, SIGIO, SIGPWR}) {
    handle(signal, on_stop);
  }
  for (int signal = SIGRTMIN; signal <= SIGRTMAX; ++signal) {
    handle(signal, on_stop);
  }
  for (int const signal : {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS}) {
    handle(signal, on_crash);
  }
  std::signal(SIGXFSZ, SIG_IGN);  // The write then fails, and is reported.
  std::thread(watch_reading).detach();
}

}  // namespace sagitta::app
