#include "schedule/port.h"

#include "mpi/spread.h"

farsum_status fs_begin_sum(fs_engine *engine, const fs_request *request, const fs_view *active,
                           int64_t rows) {
  fs_view named = *active;
  named.count = engine->rows = engine->whole.rows = rows;
  engine->vector = 0;
  if (engine->spread) return fs_spread_begin(engine, request, &named);
  const bool all = !engine->subset && rows == engine->targets;
  return engine->backend->begin(engine->state, request->form, all ? NULL : &named);
}

void fs_select_vector(fs_engine *engine, int vector) {
  engine->vector = vector;
  engine->backend->select(engine->state, vector);
}

farsum_status fs_load_strengths(fs_engine *engine, const fs_view *charges, double charge_scale,
                                const fs_view *dipoles, double dipole_scale) {
  return engine->spread ? fs_spread_load(engine, charges, charge_scale, dipoles, dipole_scale)
                        : engine->backend->load(engine->state, charges, charge_scale, dipoles, dipole_scale);
}

farsum_status fs_collect_results(fs_engine *engine) {
  return engine->spread ? fs_fetch_results(engine) : FARSUM_OK;
}

farsum_status fs_prepare_stores(fs_engine *engine, int64_t rows_on_device) {
  return engine->spread ? fs_agree(engine->context->ranks, fs_reserve_stages(engine, rows_on_device))
                        : FARSUM_OK;
}

farsum_status fs_store_results(fs_engine *engine, const fs_view outputs[FS_OUTPUTS],
                               const double factor[FS_OUTPUTS]) {
  return engine->spread ? fs_spread_store(engine, outputs, factor)
                        : engine->backend->store(engine->state, outputs, factor);
}

farsum_status fs_store_hessians(fs_engine *engine, const fs_view *output, const int entries[3],
                                double factor) {
  return engine->spread ? fs_spread_store_hessian(engine, output, entries, factor)
                        : engine->backend->store_hessian(engine->state, output, entries, factor);
}
