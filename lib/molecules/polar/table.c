/* The terms' parameters in a back end's memory, with the atoms that their indices name. They are made again
 * when the terms, the exclusions or the global indices change. */
#include <string.h>

#include "molecules/polar/polar.h"
#include "mpi/state.h"

/* Names the atoms of other ranks that the frames need, and learns which of its own they need. */
static farsum_status ask_for_frame_atoms(const fs_polar_sum *sum) {
  fs_ranks *ranks = sum->engine->context->ranks;
  fs_frame_routes *routes = &sum->room->frames;
  fs_route *asking = &routes->asking;
  const int64_t atoms = sum->model.atoms, roles = FS_FRAME_ATOMS * atoms, *index = sum->terms->frame_atom;
  FS_TRY(fs_reserve(ranks->host, &routes->homes, roles * (sizeof(fs_home) + sizeof(int32_t))));
  fs_home *home = routes->homes.data;
  int32_t *slot = (int32_t *)(home + roles);
  FS_TRY(fs_find_homes(&sum->engine->spread->directory, ranks, atoms, index, roles, home));
  fs_clear_route(NULL, asking, false);
  FS_TRY(fs_make_entries(ranks, asking, roles, false));
  for (int64_t role = 0; role < roles; role++) {
    const bool here = home[role].rank == ranks->transport.rank;
    if (index[role] >= 0 && (home[role].rank < 0 || (here && home[role].slot == role / FS_FRAME_ATOMS)))
      return fs_refuse_frame_atom(ranks->host->error, role / FS_FRAME_ATOMS, (int)(role % FS_FRAME_ATOMS),
                                  index[role]);
    asking->destination[role] = index[role] < 0 || here ? FS_NOWHERE : home[role].rank;
    slot[role] = home[role].slot;
  }
  FS_TRY(fs_plan_route(ranks, asking));
  FS_TRY(fs_check_rank_load(ranks, atoms + asking->sent));
  return fs_send_into(ranks, asking, sizeof *slot, slot, &routes->asked);
}

static farsum_status plan_runs(const fs_polar_sum *sum, const int64_t start[], fs_route *route) {
  fs_ranks *ranks = sum->engine->context->ranks;
  fs_buffer *room = &sum->room->frames.counts;
  FS_TRY(fs_reserve(ranks->host, room, fs_rank_count(ranks) * sizeof *start));
  int64_t *count = room->data;
  for (int rank = 0; rank < fs_rank_count(ranks); rank++) count[rank] = start[rank + 1] - start[rank];
  fs_clear_route(sum->engine, route, true);
  return fs_plan_runs(ranks, route, count);
}

static farsum_status link_frames(const fs_polar_sum *sum) {
  fs_frame_routes *routes = &sum->room->frames;
  FS_TRY(ask_for_frame_atoms(sum));
  FS_TRY(plan_runs(sum, routes->asking.received_start, &routes->positions));
  return plan_runs(sum, routes->asking.sent_start, &routes->forces);
}

/* For the owners. Born radii know no exclusions. */
static farsum_status list_pairs_at_home(const fs_polar_sum *sum) {
  const fs_engine *engine = sum->engine;
  fs_ranks *ranks = engine->context->ranks;
  fs_polar_terms *terms = sum->terms;
  fs_directory *exclusions = &engine->spread->directory,
               *scales = terms->scaled_pairs ? &terms->scales[terms->pair_room.turn] : exclusions;
  const int32_t atoms = sum->model.atoms;
  if (engine->excludes) FS_TRY(fs_find_links_at_home(exclusions, exclusions, ranks, atoms));
  if (terms->scaled_pairs) FS_TRY(fs_find_links_at_home(scales, exclusions, ranks, atoms));
  const fs_view values =
      fs_view_of_links(scales->home_link, engine->excludes ? scales->home_links : 0, offsetof(fs_link, scale),
                       terms->scaled_pairs ? offsetof(fs_link, depth) : offsetof(fs_link, scale));
  FS_TRY(fs_list_partners_at_home(&sum->room->close.shared.bricks, engine, atoms, exclusions->home_link,
                                  values));
  if (!terms->has_solvent) return FARSUM_OK;
  return fs_list_pairs_at_home(&sum->room->solutes.shared.bricks, engine, (fs_taking_part){atoms, NULL, NULL},
                               NULL, 0);
}

static void *take_if(fs_layout *layout, bool present, size_t bytes) {
  return present ? fs_take(layout, bytes) : NULL;
}

/* Points the model's parameters and the frames' routes into a table at `base`, and returns its size. */
static size_t lay_out(fs_polar_sum *sum, void *base) {
  const fs_polar_terms *terms = sum->terms;
  const int64_t *offset = sum->engine->host_partners.offset;
  fs_polar_model *model = &sum->model;
  fs_frame_routes *routes = &sum->room->frames;
  const size_t atoms = model->atoms, lent = routes->positions.sent, borrowed = routes->forces.sent;
  fs_layout layout = {base, 0};
  model->frame = take_if(&layout, terms->has_frames, atoms * sizeof *model->frame);
  model->first_use = take_if(&layout, terms->has_frames, (atoms + 2) * sizeof *model->first_use);
  model->use = take_if(&layout, terms->has_frames, (FS_FRAME_ATOMS * atoms + lent) * sizeof *model->use);
  routes->positions.item = take_if(&layout, terms->has_frames, lent * sizeof(int32_t));
  routes->forces.item = take_if(&layout, terms->has_frames, borrowed * sizeof(int32_t));
  model->polarizable = take_if(&layout, terms->has_polarizables, atoms * sizeof *model->polarizable);
  model->scales =
      take_if(&layout, terms->has_polarizables, (offset ? offset[atoms] : 0) * sizeof *model->scales);
  model->solute = take_if(&layout, terms->has_solvent, atoms * sizeof *model->solute);
  return layout.used;
}

/* As the model numbers it. */
static int32_t atom_in_role(const fs_polar_sum *sum, int64_t role) {
  const fs_frame_routes *routes = &sum->room->frames;
  const int64_t index = sum->terms->frame_atom[role];
  if (!sum->engine->spread || index < 0) return (int32_t)index;
  const int32_t place = routes->asking.place[role];
  return place == FS_NOWHERE ? ((const fs_home *)routes->homes.data)[role].slot : sum->model.atoms + place;
}

/* A counting sort, in which first[i + 1] runs from the start of atom i to its end. */
static void list_uses(const fs_polar_model *model, const fs_route *lent) {
  const int64_t atoms = model->atoms, roles = FS_FRAME_ATOMS * atoms;
  int64_t *first = (int64_t *)model->first_use, *use = (int64_t *)model->use;
  memset(first, 0, (atoms + 2) * sizeof *first);
  for (int pass = 0; pass < 2; pass++) {
    for (int64_t role = 0; role < roles + lent->sent; role++) {
      const int32_t atom = role < roles ? model->frame[role / FS_FRAME_ATOMS].atom[role % FS_FRAME_ATOMS]
                                        : lent->item[role - roles];
      if (atom < 0 || atom >= atoms) continue;
      if (pass) use[first[atom + 1]++] = role;
      if (!pass) first[atom + 2]++;
    }
    for (int64_t i = 2; !pass && i < atoms + 2; i++) first[i] += first[i - 1];
  }
}

static void fill_frames(const fs_polar_sum *sum) {
  const fs_frame_routes *routes = &sum->room->frames;
  const int32_t atoms = sum->model.atoms;
  fs_local_frame *frame = (fs_local_frame *)sum->model.frame;
  for (int32_t i = 0; i < atoms; i++) {
    frame[i].kind = sum->terms->frame_kind[i];
    for (int role = 0; role < FS_FRAME_ATOMS; role++) {
      const int32_t atom = frame[i].atom[role] = atom_in_role(sum, (int64_t)FS_FRAME_ATOMS * i + role);
      if (atom >= atoms) routes->forces.item[atom - atoms] = FS_FRAME_ATOMS * i + role;
    }
  }
  for (int32_t i = 0; i < routes->positions.sent; i++)
    routes->positions.item[i] = ((const int32_t *)routes->asked.data)[i];
  list_uses(&sum->model, &routes->positions);
}

/* Of a model that was laid out on the host. */
static void fill(const fs_polar_sum *sum) {
  const fs_polar_terms *terms = sum->terms;
  const fs_polar_model *model = &sum->model;
  const fs_partners *partners = &sum->engine->host_partners;
  if (terms->has_frames) fill_frames(sum);
  if (terms->has_solvent)
    memcpy((void *)model->solute, terms->solute, terms->solutes * sizeof *terms->solute);
  if (!terms->has_polarizables) return;
  memcpy((void *)model->polarizable, terms->polarizable, terms->polarizables * sizeof *terms->polarizable);
  for (int32_t atom = 0; partners->offset && atom < model->atoms; atom++)
    for (int64_t entry = partners->offset[atom]; entry < partners->offset[atom + 1]; entry++)
      ((fs_induction_scales *)model->scales)[entry] =
          fs_scales_of_pair(terms, atom, partners->partner[entry], partners->scale[entry]);
}

static farsum_status make_table(fs_polar_sum *sum) {
  const fs_engine *engine = sum->engine;
  const fs_polar_terms *terms = sum->terms;
  fs_polar_room *room = sum->room;
  if (engine->spread && terms->has_frames) FS_TRY(link_frames(sum));
  if (engine->spread && (terms->has_polarizables || terms->has_solvent)) FS_TRY(list_pairs_at_home(sum));
  const size_t bytes = lay_out(sum, NULL);
  FS_TRY(fs_reserve(&engine->context->host, &room->staged_table, bytes));
  FS_TRY(fs_reserve(fs_arena_of(engine), &room->table, bytes));
  (void)lay_out(sum, room->staged_table.data);
  fill(sum);
  return fs_copy(engine, room->table.data, room->staged_table.data, bytes);
}

farsum_status fs_load_polar_table(fs_polar_sum *sum) {
  const fs_engine *engine = sum->engine;
  fs_polar_room *room = sum->room;
  const int64_t exclusions = engine->spread || engine->host_partners.offset ? sum->exclusions_version : -1;
  bool stale = !room->table.data || room->version[0] != sum->terms->version || room->version[1] != exclusions;
  FS_TRY(fs_any_over(engine->context->ranks, &stale, 1));
  if (stale) {
    room->version[0] = -1;
    FS_TRY(make_table(sum));
    room->version[0] = sum->terms->version, room->version[1] = exclusions;
  }
  (void)lay_out(sum, room->table.data);
  return FARSUM_OK;
}
