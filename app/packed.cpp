// compress and decompress: between clusters and their packed form.
#include <fmt/format.h>

#include <regex>

#include "commands.hpp"
#include "conversion.hpp"
#include "core/formats/packed_format.hpp"
#include "io/events/table_io.hpp"
#include "sagitta/algorithms/detail/any_input.hpp"

namespace sagitta::app {
namespace {

constexpr float looper_pt = 0.05F;

struct CompressOptions : ConversionOptions {
  bool truncate = false;
  bool drop_loopers = false;
};

struct DecompressOptions : ConversionOptions {
  std::vector<std::uint16_t> sectors;
  std::string times;
};

void warn_of_other_columns(EventFile const& input) {
  std::vector<std::string> names = input.file().members(cluster_table);
  std::erase(names, "offsets");
  TpcClusters const kind;
  for_each_column([&](ColumnInfo info, auto /*column*/) { std::erase(names, info.name); }, kind);
  for (std::string const& name : names) {
    fmt::print(stderr, "sagitta: warning: {}/{} is not stored\n", cluster_table, name);
  }
}

void read_exactly(EventFile const& input, Events events, HitTable& hits, hdf5::Transfers& later) {
  input.read(events, hits, true, &later);
  MatchingTables none;
  EventLabels labels = input.read_labels(events);
  if (recount_late_times(input, events, hits, none, labels)) {
    input.file().fail(
        "its times are too late for the storage grid; count them from /events/time_origin");
  }
}

void compress(CompressOptions const& options) {
  Settings const settings = options.settings();
  // Tracks name clusters by their rows, which change.
  Conversion work(options, cluster_table, {cluster_table, packed_table, "/tracks", "/cuts"});
  Reconstructor reconstructor(work.detector, options.conditions_of(work.input, work.detector),
                              settings, work.job.execution());
  Compression const how{options.truncate, options.drop_loopers ? looper_pt : 0};
  warn_of_other_columns(work.input);
  // The attributes come before the data, so that a file that is cut short can still be opened.
  hdf5::Writer& file = work.output.file();
  file.set("packed_version", static_cast<int>(packed::version));
  // What an earlier compression lost stays on record.
  file.set("truncated",
           options.truncate || work.input.file().number("truncated").value_or(0) != 0 ? 1 : 0);
  file.set("dropped_below_pt", std::max(options.drop_loopers ? 0.05 : 0.0,
                                        work.input.file().number("dropped_below_pt").value_or(0)));
  HitTable hits;
  Packed packed;
  Report& report = work.job.report;
  std::uint64_t kept = 0;
  work.run(
      reconstructor.usage().threads,
      [&](Events events, hdf5::Transfers& later) { read_exactly(work.input, events, hits, later); },
      [&](Events events) {
        reconstructor.compress(hits.clusters(), packed, how, nullptr, events.begin);
      },
      [&] {
        write_packed(work.output.file(), packed);
        report.hits += hits.size();
        report.packed_bytes += packed.bytes.size();
        kept += packed.offsets.back();
      });
  double const each = static_cast<double>(report.packed_bytes) / static_cast<double>(kept);
  work.finish(
      reconstructor.usage(),
      fmt::format("{} of {} clusters in {} bytes,{}", kept, report.hits, report.packed_bytes,
                  kept > 0 ? fmt::format(" {:.3g} for each,", each) : ""));
}

ClusterFilter filter_of(DecompressOptions const& options) {
  ClusterFilter filter{options.sectors};
  std::smatch ends;
  if (std::regex_match(options.times, ends,
                       std::regex(R"((-?\d{1,15}(?:\.\d+)?)?:(-?\d{1,15}(?:\.\d+)?)?)"))) {
    filter.first_time = ends[1].matched ? std::stod(ends[1]) : filter.first_time;
    filter.end_time = ends[2].matched ? std::stod(ends[2]) : filter.end_time;
  } else if (!options.times.empty()) {
    throw ConfigError(
        fmt::format("--time takes A:B, for time bins from A up to but not including B, not '{}'",
                    options.times));
  }
  return filter;
}

void decompress(DecompressOptions const& options) {
  ClusterFilter const filter = filter_of(options);
  Conversion work(options, packed_table, {cluster_table, packed_table});
  Unpacker unpacker(work.job.execution());
  EventData data;
  Clusters clusters;
  Report& report = work.job.report;
  work.run(
      1, [&](Events events, hdf5::Transfers& /*later*/) { work.input.read(events, data); },
      [&](Events /*events*/) { unpack(unpacker, data.packed, clusters, filter); },
      [&] {
        write_table(work.output.file(), cluster_table, clusters.view());
        report.hits += clusters.size();
        report.packed_bytes += data.packed.bytes.size();
      });
  work.output.file().remove("packed_version");
  work.finish(unpacker.usage(),
              fmt::format("{} clusters from {} bytes", report.hits, report.packed_bytes));
}

}  // namespace

void add_compress(CLI::App& app) {
  auto const options = std::make_shared<CompressOptions>();
  CLI::App& command =
      *app.add_subcommand("compress", "Pack TPC clusters with the help of their tracks");
  command.add_option("input", options->input, "The HDF5 file of clusters")->required();
  command.add_flag("--truncate", options->truncate,
                   "Keep four significant bits of charges, and three of widths");
  command.add_flag("--drop-loopers", options->drop_loopers,
                   "Leave out the clusters of tracks below 50 MeV, in all their legs");
  options->add_to(command, "The packed HDF5 file");
  command.footer(
      "Examples:\n"
      "  sagitta compress events.h5 -o packed.h5\n"
      "  sagitta compress events.h5 -o small.h5 --truncate --drop-loopers");
  command.callback([options] { compress(*options); });
}

void add_decompress(CLI::App& app) {
  auto const options = std::make_shared<DecompressOptions>();
  CLI::App& command = *app.add_subcommand("decompress", "Turn a packed file back into clusters");
  command.add_option("input", options->input, "The packed HDF5 file")->required();
  command.add_option("--sectors", options->sectors, "Only these, such as 0,1,18")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--time", options->times,
                     "A:B, for only the time bins from A up to but not including B");
  options->add_to(command, "The HDF5 file of clusters");
  command.footer(
      "Examples:\n"
      "  sagitta decompress packed.h5 -o events.h5\n"
      "  sagitta decompress packed.h5 -o part.h5 --sectors 0,18 --time 0:500");
  command.callback([options] { decompress(*options); });
}

}  // namespace sagitta::app
