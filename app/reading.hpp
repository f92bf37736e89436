#pragma once

#include "io/events/event_file.hpp"

namespace sagitta::app {

/// The threads that read beside a job that computes on `threads`. More take no more from the
/// system's cache of files, and would only hold up the one that launches kernels.
inline int reading_threads(int threads) { return std::min(threads, 8); }

/// Reads events as the tracker takes them. What it leaves to `later` needs no HDF5.
inline void read_for_tracking(EventFile const& file, Events events, Detector const& detector,
                              EventData& input, EventLabels& labels, hdf5::Transfers& later,
                              bool with_truth = false) {
  // Times that are counted anew must not be read again afterwards.
  hdf5::Transfers* const deferred = may_have_late_times(file) ? nullptr : &later;
  file.read(events, input, false, deferred);
  file.read_matching(events, detector, input.matching, with_truth, deferred);
  recount_late_times(file, events, input.hits, input.matching, labels);
}

}  // namespace sagitta::app
