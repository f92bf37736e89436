// The main thread computes. One thread writes, and finds the next batches in their files, and so
// makes all calls to HDF5. The loader and its workers then read those and take their checksums, so
// that neither writing nor computing waits for that. The courier takes the outcomes in order to the
// journal and the writer, or to the first rank, and so makes all calls to MPI.
#include "pipeline.hpp"

#include <algorithm>
#include <array>
#include <numeric>

#include "../marks.hpp"
#include "../progress.hpp"
#include "../reading.hpp"
#include "job_thread.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"

namespace sagitta::app {
namespace {

constexpr std::size_t batches_per_rank = 8;
/// A rank may be ahead of the slowest by the outcomes of this many hits.
constexpr std::uint64_t most_lead = 1U << 24U;

std::uint64_t events_in(std::vector<Portion> const& batches) {
  return std::accumulate(batches.begin(), batches.end(), std::uint64_t{0},
                         [](auto sum, Portion const& batch) { return sum + batch.events.size(); });
}

class Pipeline {
 public:
  Pipeline(Inputs const& inputs, std::vector<Portion> const& batches, Ranks& ranks,
           Destination& destination, Job& job, int threads)
      : inputs_(inputs),
        batches_(batches),
        ranks_(ranks),
        destination_(destination),
        job_(job),
        readers_(reading_threads(threads)) {
    if (destination.writer) {
      progress_.emplace(events_in(batches));
    }
    std::ranges::copy_if(batches, std::back_inserter(own_),
                         [&](Portion const& batch) { return batch.rank == ranks.rank(); });
  }
  Pipeline(Pipeline const&) = delete;
  Pipeline& operator=(Pipeline const&) = delete;
  ~Pipeline() {
    if (std::uncaught_exceptions() > 0) {
      ranks_.cancel();
    }
  }

  void run(Engines& engines) {
    start_reading(0);
    start_reading(1);
    warm_up(engines.reconstructor);
    std::size_t next = 0;
    for (Portion const& batch : batches_) {
      if (batch.rank == ranks_.rank()) {
        make_room();
        compute(engines, next);
        start_reading(next++ + slots_.size());
      } else if (destination_.writer) {
        backlog_.push_back({courier_.submit([this, rank = batch.rank] { collect(rank); })});
      }
    }
    while (!backlog_.empty()) {
      retire();
    }
  }

 private:
  struct Slot {
    EventData input;
    EventLabels labels;
    HitChecksums checksums;
    hdf5::Transfers transfers;
    double read_seconds = 0;
    std::future<void> located;
    std::future<void> read;
    std::future<void> summed;
  };

  /// An outcome on its way; without one, another rank's.
  struct Parcel {
    std::future<void> delivered;
    std::shared_ptr<Outcome> outcome{};
    std::uint64_t hits = 0;
  };

  void start_reading(std::size_t index) {
    if (index >= own_.size()) {
      return;
    }
    Slot& slot = slots_.at(index % slots_.size());
    slot.located = files_.submit([this, &slot, batch = own_[index]] {
      Job::timed(slot.read_seconds, [&] {
        EventFile const& file = inputs_.files.open(batch.file);
        slot.labels = file.read_labels(batch.events);
        read_for_tracking(file, batch.events, inputs_.detector, slot.input, slot.labels,
                          slot.transfers);
        slot.input.channels = inputs_.channels[batch.file];
      });
    });
    slot.read = loader_.submit([this, &slot] {
      slot.located.get();
      Job::timed(slot.read_seconds, [&] { slot.transfers.run(readers_); });
    });
    slot.summed =
        loader_.submit([this, &slot] { slot.checksums = checksums_of(slot.input, readers_); });
  }

  /// Uses the time in which the first batch is read.
  void warm_up(Reconstructor& reconstructor) const {
    if (!own_.empty() && !inputs_.files[own_.front().file].is_raw()) {
      Column<std::uint64_t> offsets;
      slice_offsets(inputs_.files[own_.front().file].offsets(), own_.front().events, offsets);
      reconstructor.warm_up(offsets);
    }
  }

  std::shared_ptr<Outcome> spare_outcome() {
    if (spares_.empty()) {
      return std::make_shared<Outcome>();
    }
    auto outcome = std::move(spares_.back());
    spares_.pop_back();
    return outcome;
  }

  void compute(Engines& engines, std::size_t index) {
    Portion const& batch = own_[index];
    Slot& slot = slots_.at(index % slots_.size());
    slot.read.get();
    job_.report.read_seconds += std::exchange(slot.read_seconds, 0);
    auto const outcome = spare_outcome();
    outcome->input_offsets = slot.input.offsets();
    RawResult& result = outcome->result;
    job_.compute(inputs_.files[batch.file], [&] {
      if (engines.unpacker) {
        unpack(*engines.unpacker, slot.input.packed, result.clusters);
      }
      reconstruct(engines.reconstructor, slot.input, result, batch.events.begin);
    });
    keep_marks(slot.labels.status, result.tracks);
    slot.summed.get();
    outcome->from = {batch.file, batch.events.begin, std::move(slot.labels),
                     std::move(slot.checksums)};
    std::uint64_t const hits = std::max(outcome->input_offsets.back(), result.clusters.size());
    lead_ += hits;
    ++waiting_;
    backlog_.push_back(
        {courier_.submit([this, own = outcome.get()] { hand_on(*own); }), outcome, hits});
  }

  /// Waits until few enough outcomes are on their way, and learns of the courier's failures.
  void make_room() {
    while (!backlog_.empty() && (backlog_.front().delivered.wait_for(std::chrono::seconds(0)) ==
                                     std::future_status::ready ||
                                 (waiting_ > 1 && (ranks_.size() == 1 || lead_ > most_lead)))) {
      retire();
    }
  }

  void retire() {
    Parcel& parcel = backlog_.front();
    parcel.delivered.get();
    if (parcel.outcome) {
      spares_.push_back(std::move(parcel.outcome));
      lead_ -= parcel.hits;
      --waiting_;
    }
    backlog_.pop_front();
  }

  void hand_on(Outcome const& outcome) {
    if (!destination_.writer) {
      ranks_.send(0, serialise(outcome));
    } else {
      deliver(outcome, destination_.journal ? serialise(outcome) : Bytes());
    }
  }

  void collect(int rank) {
    Bytes const bytes = ranks_.receive(rank);
    if (!deserialise(bytes, received_)) {
      throw MachineError("the tracks from rank " + std::to_string(rank) +
                         " were damaged on the way");
    }
    deliver(received_, bytes);
  }

  void deliver(Outcome const& outcome, Bytes const& bytes) {
    if (destination_.journal) {
      destination_.journal->append(bytes);
    }
    job_.note(inputs_.files[outcome.from.file], outcome);
    auto const write = [&] { destination_.writer->append(outcome.result, outcome.from); };
    files_.submit([&] { Job::timed(job_.report.write_seconds, write); }).get();
    if (progress_) {
      progress_->advance(outcome.result.tracks.events());
    }
  }

  Inputs const& inputs_;
  std::vector<Portion> const& batches_;
  std::vector<Portion> own_;
  Ranks& ranks_;
  Destination& destination_;
  Job& job_;
  std::optional<Progress> progress_;
  std::array<Slot, 2> slots_;
  std::deque<Parcel> backlog_;
  std::size_t waiting_ = 0;  ///< This rank's outcomes in the backlog, and their hits.
  std::uint64_t lead_ = 0;
  std::vector<std::shared_ptr<Outcome>> spares_;  ///< Their memory is paged in, and may be pinned.
  Outcome received_;
  Workers readers_;
  JobThread loader_;
  JobThread files_;
  JobThread courier_;
};

}  // namespace

Usage Engines::usage() const {
  Usage all = reconstructor.usage();
  if (unpacker) {
    Usage const more = unpacker->usage();
    all.peak_device_bytes += more.peak_device_bytes;
    all.kernels.insert(all.kernels.end(), more.kernels.begin(), more.kernels.end());
  }
  return all;
}

std::vector<Portion> share_out(Inputs const& inputs, std::string const& range, std::uint64_t done,
                               std::uint64_t hits, int ranks) {
  std::vector<Portion> batches = inputs.batches(range, done, hits);
  while (ranks > 1 && batches.size() < batches_per_rank * ranks && hits > 0) {
    batches = inputs.batches(range, done, hits /= 2);
  }
  std::vector<std::uint64_t> load(ranks);
  for (Portion& batch : batches) {
    auto const& offsets = inputs.files[batch.file].offsets();
    auto const least = std::ranges::min_element(load);
    *least += offsets[batch.events.end] - offsets[batch.events.begin] + batch.events.size();
    batch.rank = static_cast<int>(least - load.begin());
  }
  return batches;
}

void run_pipeline(Inputs const& inputs, std::vector<Portion> const& batches, Engines& engines,
                  Ranks& ranks, Destination& destination, Job& job) {
  Pipeline(inputs, batches, ranks, destination, job, engines.usage().threads).run(engines);
}

}  // namespace sagitta::app
