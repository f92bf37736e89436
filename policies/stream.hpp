#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "policies/clock.hpp"
#include "policies/view.hpp"

namespace sagitta::SAGITTA_BACKEND {

struct Copy {
  void* to;
  void const* from;
  std::size_t bytes;
};

/// An execution-space instance with the memory and the launch settings of the work queued on it.
class Stream {
 public:
  /// The pinned memory through which copies go, twice over.
  static constexpr std::size_t stage_bytes = std::size_t{8} << 20U;

  explicit Stream(Space const& space = {}, Policies policies = {}, bool time_kernels = false);

  /// Where Kokkos has them, an instance whose work can overlap that of the others.
  [[nodiscard]] static Space separate_instance();

  /// Whether the caller's columns of hits are in the memory of a GPU already.
  [[nodiscard]] bool has_resident_input() const { return on_device && resident_input_; }
  void set_resident_input(bool resident) { resident_input_ = resident; }

  /// Whether columns are copied to and from the memory of the kernels, while those of other batches
  /// run. So it is on a GPU. A CPU does the same if it is given several streams, which is how tests
  /// without a GPU reach that code.
  [[nodiscard]] bool is_remote() const { return on_device || streams() > 1; }

  /// Says that the stream only copies. Its short copies then take an engine like the long ones, and
  /// need not wait until other streams' kernels leave room for one.
  void set_copier() { is_copier_ = true; }
  void set_pinning(bool pins) { pins_ = pins; }
  /// Says that a caller's column is about to be copied. It is pinned if `set_pinning` says so.
  void expect_column(void const* values) const;
  /// The same, and returns where kernels can read it without a copy: null unless it is pinned, or
  /// their memory is the host's.
  [[nodiscard]] void const* readable(void const* values) const;

  [[nodiscard]] Space const& space() const { return space_; }
  [[nodiscard]] Arena& arena() { return arena_; }
  [[nodiscard]] int batch_hits() const;
  [[nodiscard]] int fragment_bins() const;
  [[nodiscard]] int streams() const;
  [[nodiscard]] Usage usage() const;
  void forget_kernels();

  /// Waits for all that is queued.
  void wait();
  /// A word of the host that kernels can write, and that the host can read after `wait`. A copy
  /// would wait behind the long ones of all other streams.
  [[nodiscard]] void* mailbox() const { return staging_.get() + 2 * stage_bytes; }

  /// The table's settings for a kernel, with the caller's on top.
  [[nodiscard]] policy::Launch settings(std::string_view label, policy::Launch table) const;

  /// Calls `enqueue`, and books it under `label`.
  template <class Enqueue>
  void record(std::string_view label, Enqueue const& enqueue) {
    auto const turn = take_turn();
    if (clock_) {
      clock_->start();
    }
    enqueue();
    book(label);
  }

  template <class T>
  [[nodiscard]] Buffer<T> buffer(std::size_t size) {
    return {arena_, size};
  }

  /// A buffer with every byte set to `byte`.
  template <class T>
  [[nodiscard]] Buffer<T> filled(std::size_t size, unsigned char byte) {
    auto made = buffer<T>(size);
    fill_bytes(made.data(), size * sizeof(T), byte);
    return made;
  }

  /// Queues copies from the host, whose memory is free again on return.
  void copy_in(std::span<Copy const> copies);
  /// Queues copies within the memory of the kernels.
  void copy_within(std::span<Copy const> copies);
  /// Waits for the queue, and copies to the host.
  void copy_out(std::span<Copy const> copies);
  /// The same, but the copies to pinned columns are whole only after `wait`.
  void start_copy_out(std::span<Copy const> copies);

  template <class T>
  [[nodiscard]] Buffer<T> upload(std::span<T const> from) {
    auto made = buffer<T>(from.size());
    Copy const copy{made.data(), from.data(), from.size_bytes()};
    copy_in({&copy, 1});
    return made;
  }

  template <class T>
  void download(T* to, T const* from, std::size_t size) {
    Copy const copy{to, from, size * sizeof(T)};
    copy_out({&copy, 1});
  }

  /// Waits for one element of a buffer or a view.
  template <class Values>
  [[nodiscard]] auto read(Values const& values, std::size_t index = 0) {
    std::remove_cvref_t<decltype(*values.data())> value{};
    download(&value, values.data() + index, 1);
    return value;
  }

 private:
  /// The streams of a CPU share its threads, and so launch one at a time.
  [[nodiscard]] std::unique_lock<std::mutex> take_turn() const;
  void book(std::string_view label);
  void fill_bytes(void* to, std::size_t bytes, unsigned char byte);
  void copy_in_by_stages(std::span<Copy const> copies);
  void copy_out_by_stages(std::span<Copy const> copies);
  /// The half of the staging memory that was not handed out last.
  char* next_stage();

  Space space_;
  Policies policies_;
  std::unique_ptr<QueueClock> clock_;  ///< Absent if kernels are not timed.
  int threads_;
  bool resident_input_ = false;
  bool pins_ = false;
  bool is_copier_ = false;

  Arena arena_;
  std::unique_ptr<char, void (*)(void*)> staging_;
  bool second_stage_ = false;
  std::vector<KernelTime> kernels_;
};

/// Owns copies of a run's tables where kernels can read them. It is a `place` for the geometry.
class RunTables {
 public:
  explicit RunTables(Stream& stream) : stream_(&stream) {}

  template <class T>
  std::span<T const> operator()(std::vector<T> const& table) {
    if (table.empty()) {
      return {};
    }
    auto const& bytes = copies_.emplace_back(stream_->upload(std::as_bytes(std::span(table))));
    return {reinterpret_cast<T const*>(bytes.data()), table.size()};
  }

 private:
  Stream* stream_;
  std::vector<Buffer<std::byte>> copies_;
};

/// Marks the phases of a chain as profiling regions of Kokkos, within one for the whole.
class Phases {
 public:
  explicit Phases(char const* chain) : chain_(chain) { Kokkos::Profiling::pushRegion(chain_); }
  Phases(Phases const&) = delete;
  Phases& operator=(Phases const&) = delete;
  ~Phases() {
    end_phase();
    Kokkos::Profiling::popRegion();
  }

  /// Ends the phase before.
  void begin(char const* phase) {
    end_phase();
    Kokkos::Profiling::pushRegion(chain_ + "::" + phase);
    is_in_phase_ = true;
  }

 private:
  void end_phase() const {
    if (is_in_phase_) {
      Kokkos::Profiling::popRegion();
    }
  }

  std::string chain_;
  bool is_in_phase_ = false;
};

}  // namespace sagitta::SAGITTA_BACKEND
