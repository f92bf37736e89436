#include "sagitta/algorithms/unpacker.hpp"

#include "batches.hpp"
#include "running.hpp"

namespace sagitta {

Unpacker::Unpacker(Execution const& execution, bool strict)
    : engine_(make_for(execution, [&]<Backend On>() { return make_unpack_engine<On>(execution); })),
      batch_hits_(std::min(engine_->batch_hits(),
                           (execution.memory_limit > 0 ? execution.memory_limit : no_limit) /
                               (2 * tpc_workspace_per_hit))),
      strict_(strict) {}

Unpacker::Unpacker(Unpacker&& other) noexcept = default;
Unpacker& Unpacker::operator=(Unpacker&& other) noexcept = default;
Unpacker::~Unpacker() = default;

void Unpacker::decode(TpcPages const& pages, TpcGeometry const& geometry, Digits& digits,
                      RawLog& log, std::size_t first_event) {
  compute_or_clear(
      [&] {
        clear_table(digits);
        log = {};
      },
      [&] {
        engine_->decode(cut_into_parts(Checked(pages, first_event).all(), geometry, batch_hits_),
                        geometry, strict_, digits, log);
      });
}

Usage Unpacker::usage() const { return engine_->usage(); }

}  // namespace sagitta
