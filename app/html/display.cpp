#include "../commands.hpp"

namespace sagitta::app {

void add_display(CLI::App& /*app*/) {}

}  // namespace sagitta::app
