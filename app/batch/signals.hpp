#pragma once

namespace sagitta::app {

/// Sees to it that no signal that can be caught leaves a temporary file, and that an input which
/// crashes or hangs HDF5 ends the program with the status `bad_input`.
void handle_signals(int bad_input);

}  // namespace sagitta::app
