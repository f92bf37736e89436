// encode and decode: between digits and raw pages.
#include <fmt/format.h>

#include "commands.hpp"
#include "conversion.hpp"
#include "io/events/table_io.hpp"
#include "sagitta/algorithms/unpacker.hpp"
#include "sagitta/io/config.hpp"

namespace sagitta::app {
namespace {

struct EncodeOptions : ConversionOptions {
  std::string format;
};

std::map<std::string, PageFormat> page_formats() {
  return {{"row10", PageFormat::row10},
          {"row12", PageFormat::row12},
          {"link", PageFormat::link},
          {"dense", PageFormat::dense},
          {"dense10", PageFormat::dense10}};
}

void encode(EncodeOptions const& options) {
  bool const strict = options.settings().strict;
  PageFormat const format = page_formats().at(options.format);
  Conversion work(options, digit_table, {digit_table, page_table});
  TpcGeometry const& geometry = work.detector.tpc;
  ChannelMap channels;
  if (format >= PageFormat::link) {
    channels = options.channel_map.empty() ? plain_channel_map(geometry)
                                           : load_channel_map(options.channel_map, geometry);
  }
  EventData data;
  Pages pages;
  EncodingLosses losses;
  Report& report = work.job.report;
  work.run(
      1,
      [&](Events events, hdf5::Transfers& later) { work.input.read(events, data, true, &later); },
      [&](Events events) {
        losses = encode_pages(data.digits.view(), geometry, format, channels, pages, strict,
                              events.begin);
      },
      [&] {
        write_table(work.output.file(), page_table, pages.view());
        report.hits = report.digits += data.digits.offsets.back();
        report.pages += pages.offsets.back();
        report.rejected_digits += losses.rejected;
        report.duplicate_digits += losses.duplicates;
        report.clamped_digits += losses.clamped;
      });
  if (!channels.empty()) {
    work.output.file().set(channel_order,
                           options.channel_map.empty() ? plain_order : channel_order_of(channels),
                           page_table);
  }
  work.finish({}, fmt::format("{} pages from {} digits", report.pages, report.digits));
}

void decode(ConversionOptions const& options) {
  bool const strict = options.settings().strict;
  Conversion work(options, page_table, {digit_table, page_table, fault_table});
  ChannelMap const channels = options.channels_of(work.input, work.detector);
  Unpacker unpacker(work.job.execution(), strict);
  EventData data;
  RawLog log;
  Report& report = work.job.report;
  work.run(
      unpacker.usage().threads,
      [&](Events events, hdf5::Transfers& later) { work.input.read(events, data, true, &later); },
      [&](Events events) {
        unpacker.decode(data.pages.view(channels), work.detector.tpc, data.digits, log,
                        events.begin);
      },
      [&] {
        write_table(work.output.file(), digit_table, data.digits.view());
        write_page_faults(work.output.file(), log, report.events, data.events());
        work.job.note(work.input, log);
        report.hits = report.digits += data.digits.offsets.back();
        report.pages += data.pages.offsets.back();
      });
  work.finish(unpacker.usage(),
              fmt::format("{} digits from {} pages", report.digits, report.pages));
}

}  // namespace

void add_encode(CLI::App& app) {
  auto const options = std::make_shared<EncodeOptions>();
  CLI::App& command = *app.add_subcommand("encode", "Write digits as zero-suppressed raw pages");
  command.add_option("input", options->input, "The HDF5 file of digits")->required();
  command.add_option("--format", options->format, "The layout of the pages")
      ->required()
      ->check(CLI::IsMember(page_formats()));
  options->add_to(command, "The HDF5 file of pages");
  command.footer(
      "Examples:\n"
      "  sagitta encode digits.h5 -o pages.h5 --format row12\n"
      "  sagitta encode digits.h5 -o pages.h5 --format dense --channel-map map.csv");
  command.callback([options] { encode(*options); });
}

void add_decode(CLI::App& app) {
  auto const options = std::make_shared<ConversionOptions>();
  CLI::App& command = *app.add_subcommand("decode", "Turn raw pages into digits");
  command.add_option("input", options->input, "The HDF5 file of pages")->required();
  options->add_to(command, "The HDF5 file of digits");
  command.footer(
      "Examples:\n"
      "  sagitta decode pages.h5 -o digits.h5\n"
      "  sagitta decode pages.h5 -o digits.h5 --channel-map map.csv");
  command.callback([options] { decode(*options); });
}

}  // namespace sagitta::app
