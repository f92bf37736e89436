#pragma once

#include <CLI/CLI.hpp>
#include <stdexcept>

// Each adds a subcommand, whose callback does the work and throws on failure.
namespace sagitta::app {

/// The output was written, but some of its events are marked as failed.
class SomeEventsFailed : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

void add_simulate(CLI::App& app);
void add_reconstruct(CLI::App& app);
void add_calibrate(CLI::App& app);
void add_refit(CLI::App& app);
void add_extrapolate(CLI::App& app);
void add_evaluate(CLI::App& app);
void add_display(CLI::App& app);
void add_import(CLI::App& app);
void add_encode(CLI::App& app);
void add_decode(CLI::App& app);
void add_compress(CLI::App& app);
void add_decompress(CLI::App& app);
void add_tune(CLI::App& app);
void add_info(CLI::App& app);

}  // namespace sagitta::app
