#include "commands.hpp"

namespace sagitta::app {

void add_import(CLI::App& /*app*/) {}

}  // namespace sagitta::app
