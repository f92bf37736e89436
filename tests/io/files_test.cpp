#include <sys/syscall.h>
#include <unistd.h>
#include <zlib.h>

#include "io/tracks/journal.hpp"
#include "io/tracks/track_file.hpp"
#include "sagitta/io/config.hpp"
#include "support/sample.hpp"
#include "support/scratch.hpp"

namespace {
int lock_error = 0;
}

/// Takes the place of the system's, to play a file system on which locking fails.
extern "C" int flock(int file, int how) noexcept {
  if (lock_error == 0) {
    return static_cast<int>(syscall(SYS_flock, file, how));
  }
  errno = lock_error;
  return -1;
}

namespace sagitta::test {
namespace {

using testing::ElementsAre;

class Files : public testing::Test {
 protected:
  std::string save(Sample const& sample, int times = 1) {
    EventWriter writer(folder / "events.h5", sample.detector, sample.conditions);
    for (int i = 0; i < times; ++i) {
      writer.append(sample.hits, sample.truth);
    }
    writer.commit();
    return folder / "events.h5";
  }

  /// A file of three clusters in wide types, without the column `left_out`.
  std::string foreign(std::vector<std::int64_t> const& offsets, std::string const& left_out = "",
                      std::size_t times = 3) {
    hdf5::Writer file(folder / "foreign.h5");
    auto const put = [&](std::string const& name, auto const& values) {
      if (name != left_out) {
        file.append("/tpc_clusters/" + name, values);
      }
    };
    put("offsets", offsets);
    put("sector", std::vector<std::int64_t>{35, -1, 70000});
    put("row", std::vector<double>{7, 2.5, 9});
    put("pad", std::vector<int>{1, 2, 3});
    put("time", std::vector<double>(times, 0.5));
    file.set("detector", "alice");
    file.close();
    return folder / "foreign.h5";
  }

  Scratch folder;
};

TEST_F(Files, EventsComeBackAFewAtATime) {
  Sample const sample =
      Sample(parse_detector(other_tpc, "other"), {.bz = -0.2F, .beam_x = 0.1F, .beam_sigma_z = 2})
          .add({}, 2);
  EventFile const file(save(sample, 3));
  EXPECT_EQ(file.events(), 6U);
  EXPECT_EQ(file.detector().tpc, sample.detector.tpc);
  Conditions stated = sample.conditions;
  stated.states_beam_line = stated.states_beam_z = true;
  EXPECT_EQ(file.conditions(), stated);
  EXPECT_EQ(file.batch(1, 6, 0).end, 2U);
  HitTable hits;
  file.read({2, 4}, hits);
  EXPECT_EQ(hits.offsets, sample.hits.offsets);
  EXPECT_EQ(hits.z, sample.hits.z);
  EXPECT_EQ(hits.row, sample.hits.row);
  EXPECT_EQ(file.read_truth({4, 6}).hit_particle, sample.truth.hit_particle);
  EXPECT_EQ(file.read_truth({4, 6}).pdg, sample.truth.pdg);
}

TEST_F(Files, TracksAndVerticesComeBack) {
  for (Sample sample : {Sample({.bz = 0.5F, .readout = Readout::continuous}), pixels()}) {
    Tracks const tracks = sample.add({}, 3).reconstruct({});
    EventFile const events(save(sample));
    TrackWriter writer(folder / "tracks.h5", events, sample.detector, sample.conditions);
    writer.append(tracks, {0, 0, events.read_labels({0, 3})});
    writer.append(tracks, {1, 0, events.read_labels({0, 3})});
    writer.commit();
    EXPECT_TRUE(TrackFile(folder / "tracks.h5").read({3, 6}) == tracks);
  }
}

TEST_F(Files, AValueThatDoesNotFitIsNotTurnedIntoAValidOne) {
  HitTable hits;
  EventFile(foreign({}, "offsets")).read({0, 1}, hits);
  EXPECT_THAT(hits.sector, ElementsAre(35, 65535, 65535));
  EXPECT_THAT(hits.row, ElementsAre(7, 65535, 9));
  EXPECT_THAT(hits.pad, ElementsAre(1, 2, 3));
}

TEST_F(Files, AFaultIsNamedWithItsFileAndDataSet) {
  auto const open = [](std::string const& path) { return [path] { EventFile const file(path); }; };
  EXPECT_THAT(open(folder / "absent.h5"),
              throws<InputError>("absent.h5: cannot be read: No such file"));
  EXPECT_THAT(open(folder.write("text.h5", "x,y,z")),
              throws<InputError>("text.h5: is not a whole HDF5 file"));
  EXPECT_THAT(open(foreign({0, 3}, "pad")),
              throws<InputError>("foreign.h5: /tpc_clusters/pad is missing"));
  EXPECT_THAT(open(foreign({0, 3}, "", 2)),
              throws<InputError>("/tpc_clusters/time has 2 rows, but"));
  EXPECT_THAT(open(foreign({0, 4})),
              throws<InputError>("/tpc_clusters/offsets ends at 4, but there are 3"));
  EXPECT_THAT(open(foreign({0, -1, 3})), throws<InputError>("/tpc_clusters/offsets falls"));
  EXPECT_THAT(
      [&] {
        return EventFile(foreign({0, 3})).detector();
      },
      throws<InputError>("unknown detector 'alice'"));
  EXPECT_THAT(
      [&] {
        return EventFile(foreign({0, 3})).conditions();
      },
      throws<InputError>("bz is missing"));
  hdf5::Writer(folder / "empty.h5").close();
  EXPECT_THAT(open(folder / "empty.h5"), throws<InputError>("has neither /tpc_clusters nor /hits"));
}

TEST_F(Files, AnOutputIsUntouchedUntilItIsCommitted) {
  std::string const path = folder.write("out", "old");
  {
    PendingFile const abandoned(path);
    EXPECT_EQ(folder.names().size(), 2U);
  }
  EXPECT_EQ(folder.read("out"), "old");
  PendingFile(path).commit("new");
  EXPECT_EQ(folder.read("out"), "new");
  EXPECT_THAT(folder.names(), ElementsAre("out"));
}

TEST_F(Files, OnlyTemporaryFilesThatNobodyWritesAreStale) {
  PendingFile running(folder / "out");
  folder.write("out.1-0.tmp", "left by a kill");
  remove_stale_files(folder / "out");
  EXPECT_THAT(folder.names(), ElementsAre(running.temporary().filename().string()));
}

TEST_F(Files, AFailureToLockAJournalIsNoLock) {
  auto const is_locked = [&] { return Journal(folder / "partial", "job").is_locked(); };
  lock_error = ENOLCK;
  EXPECT_THAT(is_locked, throws<MachineError>("cannot be locked"));
  lock_error = ENOSYS;
  EXPECT_FALSE(is_locked());
  lock_error = 0;
  EXPECT_TRUE(is_locked());
}

TEST_F(Files, OtherThreadsReadAndConvertAsHdf5Does) {
  constexpr std::size_t size = 150'000;
  Column<std::int64_t> whole(size);
  Column<double> real(size);
  for (std::size_t i = 0; i < size; ++i) {
    whole[i] = static_cast<std::int64_t>(i * 7919 % 80000) - 5000;
    real[i] = i % 1000 == 0 ? 1e300 : static_cast<double>(whole[i]) / 3;
  }
  hdf5::Writer writer(folder / "columns.h5");
  writer.append("/whole", whole);
  writer.append("/real", real, 3);
  writer.close();

  hdf5::Reader const file(folder / "columns.h5");
  hdf5::Transfers later;
  Workers workers(3);
  auto const check = [&]<class T>(char const* name, std::size_t width, Column<T> found) {
    hdf5::Rows const rows{1001, size / width - 5};
    Column<T> expected;
    file.read(name, rows, expected, width);
    file.read(name, rows, found, width, &later);
    std::ranges::fill(found, 1);  // They are still to come.
    later.run(workers);
    EXPECT_TRUE(found == expected) << name << " in " << sizeof(T) << " bytes";
  };
  check("/whole", 1, Column<std::int64_t>());
  check("/whole", 1, Column<std::uint16_t>());
  check("/whole", 1, Column<float>());
  check("/real", 3, Column<float>());

  file.read("/whole", {0, size}, whole, 1, &later);
  std::filesystem::resize_file(folder / "columns.h5", 100'000);
  EXPECT_THAT([&] { later.run(workers); },
              throws<InputError>("/whole cannot be read: the file was changed"));
}

TEST_F(Files, TheChecksumOfALongEventIsThatOfOnePassOverIt) {
  constexpr std::uint32_t size = 600'000;
  EventData data;
  data.hits.offsets = {0, 0, size};
  data.hits.sector.assign(size, 0);
  data.hits.pad.assign(size, 0);
  data.hits.time.assign(size, 0);
  std::vector<std::uint32_t> words(size);
  for (std::uint32_t i = 0; i < size; ++i) {
    words[i] = data.hits.row.emplace_back(i % 152);
  }
  Workers workers(3);
  EXPECT_THAT(checksums_of(data, workers).hits,
              ElementsAre(0, crc32(size, reinterpret_cast<Bytef const*>(words.data()), 4 * size)));
}

TEST_F(Files, InTheOrderOfEventsTheBytesDoNotDependOnTheBatches) {
  constexpr int events = 60;
  auto const bytes = [&](int batch) {
    hdf5::Writer file(folder / "ordered.h5");
    file.order_by_event();
    for (int first = 0; first < events; first += batch) {
      Column<std::uint64_t> tracks{0};
      Column<std::uint64_t> hits{0};
      Column<float> state;
      Column<int> index;
      for (int event = first; event < first + batch; ++event) {
        for (int track = 0; track < event % 7 * 300; ++track) {
          state.resize(state.size() + 5, static_cast<float>(event));
          index.resize(index.size() + track % 9, track);
          hits.push_back(index.size());
        }
        tracks.push_back(hits.size() - 1);
      }
      file.append_offsets("/tracks/offsets", tracks);
      file.append_offsets("/tracks/hit_offsets", hits);
      file.lend("/tracks/hit_index", index);
      file.append("/tracks/state", state, 5);
      file.append("/events/id", Column<int>(batch, 1));
      file.end_batch();
    }
    file.close();
    return folder.read("ordered.h5");
  };
  std::string const whole = bytes(events);
  EXPECT_GT(whole.size(), 2'000'000U);
  for (int const batch : {1, 4, 15}) {
    EXPECT_TRUE(bytes(batch) == whole) << batch;
  }
}

}  // namespace
}  // namespace sagitta::test
