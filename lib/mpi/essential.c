/* The locally essential tree: its slots, and the guide that gives it a cell for every stub. */
#include "mpi/state.h"
#include "sum/columns.h"

enum { ROW_BYTES = 8 * sizeof(int32_t), ROOT_ENTRY = 8 };

fs_halo_need fs_halo_need_of(const fs_spread *spread, const fs_request *request, fs_form form) {
  if (!fs_has_plummer_law(spread)) return (fs_halo_need){0};
  return (fs_halo_need){fs_nominal_tolerance(request), 1 + form.dipoles + form.hessian};
}

static farsum_status add_row(fs_halo *halo, fs_arena *host) {
  const size_t kept = halo->guide_rows++ * (size_t)ROW_BYTES;
  FS_TRY(fs_extend(host, &halo->guide, kept + ROW_BYTES, kept));
  memset((char *)halo->guide.data + kept, 0, ROW_BYTES);
  return FARSUM_OK;
}

/* Has all of a stub's ancestors split, and gives the stub this entry. */
static farsum_status guide_to(fs_spread *spread, const fs_stub *stub, int32_t last_entry) {
  fs_halo *halo = &spread->halo;
  fs_domain cell = fs_root_domain(&spread->spec.frame);
  int64_t entry = ROOT_ENTRY;
  halo->guide_depth = FS_MAX(halo->guide_depth, stub->level);
  for (int level = 0; level < stub->level; level++) {
    if (!((int32_t *)halo->guide.data)[entry]) {
      FS_TRY(add_row(halo, spread->ranks.host));
      ((int32_t *)halo->guide.data)[entry] = halo->guide_rows - 1;
    }
    const int octant = fs_octant_around(cell.centre, stub->centre[0], stub->centre[1], stub->centre[2]);
    entry = 8 * (int64_t)((int32_t *)halo->guide.data)[entry] + octant;
    cell = fs_child_domain(&cell, octant);
  }
  if (last_entry) ((int32_t *)halo->guide.data)[entry] = last_entry;
  return FARSUM_OK;
}

/* The root is always split, so that all ranks run the same passes. */
static farsum_status make_guide(fs_spread *spread) {
  fs_halo *halo = &spread->halo;
  const fs_stub *offered = halo->offered_stub.data, *received = halo->received_stub.data;
  halo->guide_depth = 0;
  for (halo->guide_rows = 0; halo->guide_rows < 2;) FS_TRY(add_row(halo, spread->ranks.host));
  FS_TRY(guide_to(spread, &(fs_stub){.level = 1}, 0));
  for (int32_t i = 0; i < halo->offers; i++) FS_TRY(guide_to(spread, &offered[i], 0));
  for (int32_t i = 0; i < halo->stubs.received; i++) FS_TRY(guide_to(spread, &received[i], ~i));
  return FARSUM_OK;
}

static farsum_status fill_column(fs_spread *spread, const double *owned, double *slots) {
  memcpy(slots, owned, spread->owned.tree.sources * sizeof *slots);
  return fs_send_to_halo(spread, slots);
}

/* A rank that has no sources at all gets a stand-in, so that there is a root to split. */
static farsum_status fill_slots(fs_spread *spread) {
  const fs_halo *halo = &spread->halo;
  const fs_stub *stub = halo->received_stub.data;
  const int64_t particles = (int64_t)spread->owned.tree.sources + halo->points.received;
  int64_t count = particles;
  for (int32_t i = 0; i < halo->stubs.received; i++) count += fs_stand_ins(&stub[i]);
  FS_TRY(fs_check_rank_load(&spread->ranks, count));
  fs_columns *slots = &spread->local[FS_SOURCES];
  FS_TRY(fs_reserve_columns(spread, &spread->local_room[FS_SOURCES], FS_MAX(count, 1), slots));
  spread->particles = (int32_t)particles;
  for (int k = 0; k < 3; k++) {
    slots->position[k][0] = spread->domains.cell->centre[k];
    FS_TRY(fill_column(spread, spread->owned.tree.source[k], slots->position[k]));
  }
  if (slots->length) {
    slots->length[0] = spread->softening.shortest;
    FS_TRY(fill_column(spread, spread->owned_lengths.data, slots->length));
  }
  for (int32_t i = 0, first = spread->particles; i < halo->stubs.received; first += fs_stand_ins(&stub[i++]))
    fs_place_stand_ins(&stub[i], ldexp(spread->spec.frame.side, -stub[i].level), slots, first);
  return FARSUM_OK;
}

static farsum_status build(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_buffer *guide = &fs_room_of(engine)->guide;
  fs_view positions[FS_CLOUDS] = {0}, lengths[FS_CLOUDS] = {0};
  for (int kind = 0; kind <= spread->separate_targets; kind++) {
    const fs_columns *local = &spread->local[kind];
    positions[kind] = fs_view_of_doubles(local->position[0], 3, local->count, false);
    lengths[kind] = fs_view_of_doubles(local->length, 1, local->count, false);
  }
  const fs_points points = {positions[FS_SOURCES], positions[FS_TARGETS], spread->separate_targets};
  fs_tree_spec spec = spread->spec;

  FS_TRY(fs_upload(engine, guide, spread->halo.guide.data, spread->halo.guide_rows * (size_t)ROW_BYTES));
  spec.guide = engine->context->host_tree ? spread->halo.guide.data : guide->data;
  spec.guide_depth = spread->halo.guide_depth;

  engine->context->trees_built++;
  FS_TRY(engine->backend->build(engine->work, &points, &spec));
  engine->shape = engine->work->shape;
  engine->sources = points.sources.count;
  engine->targets = positions[spread->separate_targets].count;
  return fs_load_lengths(engine, &spread->softening, lengths, 0, 1);
}

farsum_status fs_build_essential_tree(fs_engine *engine, fs_halo_need need) {
  fs_spread *spread = engine->spread;
  fs_halo *halo = &spread->halo;
  FS_TRY(fs_agree(&spread->ranks, FARSUM_OK));
  halo->need = need;
  halo->complete = false;
  FS_TRY(fs_choose_exports(spread));
  FS_TRY(fs_send_into(&spread->ranks, &halo->stubs, sizeof(fs_stub), halo->offered_stub.data,
                      &halo->received_stub));
  FS_TRY(fill_slots(spread));
  FS_TRY(fs_find_kin(engine));
  FS_TRY(make_guide(spread));
  FS_TRY(build(engine));
  FS_TRY(fs_find_stubs(engine));
  FS_TRY(fs_agree(&spread->ranks, FARSUM_OK));
  halo->complete = true;
  return FARSUM_OK;
}
