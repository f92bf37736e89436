#pragma once

#include <CLI/CLI.hpp>

// Each adds a subcommand, whose callback does the work and throws on failure.
namespace sagitta::app {

void add_simulate(CLI::App& app);
void add_reconstruct(CLI::App& app);
void add_evaluate(CLI::App& app);
void add_info(CLI::App& app);

}  // namespace sagitta::app
