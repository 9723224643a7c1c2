#include "sum/port.h"

farsum_status fs_begin_sum(fs_engine *engine, const fs_request *request, const fs_view *active,
                           int64_t rows) {
  fs_view named = *active;
  named.count = engine->rows = engine->whole.rows = rows;
  engine->vector = 0;
  return engine->port->begin(engine, request, &named);
}

void fs_select_vector(fs_engine *engine, int vector) {
  engine->vector = vector;
  engine->backend->select(engine->state, vector);
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  const bool all = !engine->subset && active->count == engine->targets;
  return engine->backend->begin(engine->state, request->form, all ? NULL : active);
}

static farsum_status load(fs_engine *engine, const fs_view *charges, double charge_scale,
                          const fs_view *dipoles, double dipole_scale) {
  return engine->backend->load(engine->state, charges, charge_scale, dipoles, dipole_scale);
}

static farsum_status collect(fs_engine *engine) {
  (void)engine;
  return FARSUM_OK;
}

static farsum_status prepare_stores(fs_engine *engine, int64_t rows_on_device) {
  (void)engine, (void)rows_on_device;
  return FARSUM_OK;
}

static farsum_status store(fs_engine *engine, const fs_view outputs[FS_OUTPUTS],
                           const double factor[FS_OUTPUTS]) {
  return engine->backend->store(engine->state, outputs, factor);
}

static farsum_status store_hessian(fs_engine *engine, const fs_view *output, const int entries[3],
                                   double factor) {
  return engine->backend->store_hessian(engine->state, output, entries, factor);
}

const fs_port fs_lone_port = {.begin = begin,
                              .load = load,
                              .collect = collect,
                              .prepare_stores = prepare_stores,
                              .store = store,
                              .store_hessian = store_hessian};
