#pragma once

#include <deque>
#include <future>
#include <optional>

#include "policies/host_threads.hpp"
#include "policies/runtime.hpp"
#include "policies/stream.hpp"

// The order in which batches are copied and computed. Each item of a call goes through
//   input = copy_in(stream, item)
//   output = compute(stream, item, input)
//   copy_out(stream, item, output)
namespace sagitta::SAGITTA_BACKEND {

/// Two execution-space instances: one computes a batch while the other copies its neighbours.
struct StreamPair {
  Stream kernels;
  Stream copies;

  explicit StreamPair(Execution const& execution)
      : kernels(execution.instance ? *static_cast<Space const*>(execution.instance.get())
                                   : Stream::separate_instance(),
                execution.policies, execution.time_kernels),
        copies(Stream::separate_instance(), execution.policies, execution.time_kernels) {
    kernels.set_resident_input(execution.instance != nullptr);
    copies.set_resident_input(execution.instance != nullptr);
    copies.set_copier();
  }

  /// Computes the items in their order. On a GPU the steps overlap: while a second thread queues
  /// the kernels of one, the caller's threads copy the one before out and the one after in.
  template <class Item, class CopyIn, class Compute, class CopyOut>
  void pipeline(std::span<Item const> items, CopyIn const& copy_in, Compute const& compute,
                CopyOut const& copy_out) {
    using Input = std::invoke_result_t<CopyIn const&, Stream&, Item const&>;
    using Output = std::invoke_result_t<Compute, Stream&, Item const&, Input const&>;
    std::size_t const count = items.size();
    bool const overlap = kernels.is_remote() && count > 1;
    std::optional<Input> input;
    std::optional<Output> output;
    // Step 0 only copies in, and the last only copies out.
    for (std::size_t step = 0; step <= count + 1; ++step) {
      std::optional<Input> next_input;
      std::future<Output> computed;
      if (input) {
        computed = std::async(overlap ? std::launch::async : std::launch::deferred, [&] {
          join_claim();
          Output made = compute(kernels, items[step - 1], *input);
          kernels.wait();
          return made;
        });
      }
      if (output) {
        copy_out(copies, items[step - 2], *output);
      }
      if (!overlap) {
        output.reset();  // Else its arena is the other thread's for now.
      }
      if (step < count) {
        next_input = copy_in(copies, items[step]);
        copies.wait();
      }
      output = computed.valid() ? std::optional(computed.get()) : std::nullopt;
      input = std::move(next_input);
    }
  }
};

/// An engine's pairs of streams. All but the first are made when they are first needed.
class Streams {
 public:
  explicit Streams(Execution execution) : execution_(std::move(execution)) {
    pairs_.emplace_back(execution_);
  }

  [[nodiscard]] StreamPair& first() { return pairs_.front(); }
  [[nodiscard]] StreamPair const& first() const { return pairs_.front(); }
  [[nodiscard]] StreamPair& operator[](std::size_t pair) {
    while (pairs_.size() <= pair) {
      pairs_.emplace_back(execution_).copies.set_pinning(pins_);
    }
    return pairs_[pair];
  }

  /// The pairs that the policies allow. A caller's instance is the only one.
  [[nodiscard]] std::size_t most() const {
    return execution_.instance ? 1 : first().kernels.streams();
  }

  /// The threads of a CPU that may each work on a pair of their own.
  [[nodiscard]] std::size_t solos() const {
    return execution_.instance || first().kernels.is_remote() ? 1 : most_solos();
  }

  /// From now on, columns are pinned if the caller has asked for that.
  void start_pinning();
  [[nodiscard]] Usage usage() const;

  /// Deals items that do not depend on each other to `count` pairs in turn, each with threads of
  /// its own. They are copied out in their order, and of several failures the first is thrown.
  template <class Item, class CopyIn, class Compute, class CopyOut>
  void deal(std::size_t count, std::span<Item const> items, CopyIn const& copy_in,
            Compute const& compute, CopyOut const& copy_out) {
    if (count <= 1) {
      first().pipeline(items, copy_in, compute, copy_out);
      return;
    }
    std::vector<std::promise<void>> outcomes(items.size());
    std::vector<std::shared_future<void>> copied_out;
    copied_out.reserve(items.size());
    for (std::promise<void>& outcome : outcomes) {
      copied_out.push_back(outcome.get_future().share());
    }
    // Copies that share the bus all end late. One at a time, the first pair can start early, and
    // the pairs stay out of step: they then need the bus, and the whole GPU, at different times.
    std::mutex copying_in;
    auto const take_share = [&](StreamPair& pair, std::size_t next) {
      try {
        join_claim();
        std::vector<std::size_t> share;
        for (std::size_t i = next; i < items.size(); i += count) {
          share.push_back(i);
        }
        pair.pipeline(
            std::span<std::size_t const>(share),
            [&](Stream& stream, std::size_t i) {
              std::scoped_lock const lock(copying_in);
              return copy_in(stream, items[i]);
            },
            [&](Stream& stream, std::size_t i, auto const& input) {
              return compute(stream, items[i], input);
            },
            [&](Stream& stream, std::size_t i, auto const& output) {
              if (i > 0) {
                copied_out[i - 1].get();
              }
              copy_out(stream, items[i], output);
              next = i + count;
              outcomes[i].set_value();
            });
      } catch (...) {
        // The pair that waits for this item fails in its turn, and so do all.
        if (next < items.size()) {
          outcomes[next].set_exception(std::current_exception());
        }
      }
    };
    {
      std::vector<std::future<void>> others;
      try {
        for (std::size_t pair = 1; pair < count; ++pair) {
          others.push_back(
              std::async(std::launch::async, take_share, std::ref((*this)[pair]), pair));
        }
      } catch (...) {
        outcomes.front().set_exception(std::current_exception());
        throw;
      }
      take_share(first(), 0);
    }
    for (std::shared_future<void> const& item : copied_out) {
      item.get();
    }
  }

 private:
  Execution execution_;
  bool pins_ = false;
  std::deque<StreamPair> pairs_;
};

inline void Streams::start_pinning() {
  pins_ = execution_.pin_columns;
  for (StreamPair& pair : pairs_) {
    pair.copies.set_pinning(pins_);
  }
}

inline Usage Streams::usage() const {
  Usage all{.backend = backend, .threads = first().kernels.usage().threads, .kernels = {}};
  auto const add = [&](Usage const& more, char const* suffix) {
    all.peak_device_bytes += more.peak_device_bytes;
    for (KernelTime const& kernel : more.kernels) {
      auto known = std::ranges::find(all.kernels, kernel.name + suffix, &KernelTime::name);
      if (known == all.kernels.end()) {
        known = all.kernels.insert(known, {kernel.name + suffix});
      }
      known->calls += kernel.calls;
      known->seconds += kernel.seconds;
    }
  };
  for (StreamPair const& pair : pairs_) {
    all.peak_workspace_bytes += pair.kernels.usage().peak_workspace_bytes;
    add(pair.kernels.usage(), "");
    add(pair.copies.usage(), "_table");
  }
  return all;
}

}  // namespace sagitta::SAGITTA_BACKEND
