#include "sum/port.h"

farsum_status fs_begin_sum(fs_engine *engine, const fs_request *request, const fs_view *active,
                           int64_t rows) {
  fs_view named = *active;
  named.count = engine->rows = engine->whole.rows = rows;

  return engine->port->begin(engine, request, &named);
}

static farsum_status begin(fs_engine *engine, const fs_request *request, const fs_view *active) {
  const bool all = !engine->subset && active->count == engine->targets;
  return fs_begin_columns(engine, request->form, all ? NULL : active);
}

farsum_status fs_store_results(const fs_engine *engine, fs_storing job) {
  job.arrays = engine->work->arrays;
  return engine->backend->store(engine->work, &job);
}

/* Without an output, a device only makes room for those on the host. */
farsum_status fs_prepare_stores_at_home(const fs_engine *engine, int64_t rows, bool any_on_host) {
  return fs_agree(
      engine->context->ranks,
      any_on_host && fs_is_on_device(engine)
          ? engine->backend->store(engine->work, &(fs_storing){.arrays.rows.count = (int32_t)rows})
          : FARSUM_OK);
}

const fs_port fs_lone_port = {.begin = begin,
                              .load = fs_load_strengths,
                              .load_low_parts = fs_load_low_parts,
                              .store = fs_store_results};
