/* Which slots are of one particle, and where the owned particles' partners are. A particle's number in a
 * rank's tree is its own slot, or else that of one of its ghosts. */
#include <stdlib.h>
#include <string.h>

#include "mpi/index_map.h"
#include "mpi/spread.h"
#include "periodic/images.h"

typedef struct {
  const fs_spread *spread;
  fs_lattice lattice;
  fs_index_map number; /* by global index */
  int32_t *next_copy;  /* [slot]: another of the same particle, or -1 */
} registry;

fs_lattice fs_lattice_of(const fs_engine *engine) {
  return engine->images ? fs_lattice_in_tree(engine->images, engine) : (fs_lattice){0};
}

static farsum_status register_slots(const fs_engine *engine, registry *known) {
  fs_spread *spread = engine->spread;
  fs_relations *relations = &spread->relations;
  fs_arena *host = spread->ranks.host;
  FS_TRY(
      fs_extend(host, &spread->tags, spread->particles * sizeof(int64_t), spread->owned * sizeof(int64_t)));
  FS_TRY(fs_send_from_host(engine, &fs_room_of(engine)->halo, sizeof(int64_t), spread->tags.data,
                           spread->owned, (int64_t *)spread->tags.data + spread->owned));
  FS_TRY(fs_start_map(&known->number, host, &relations->map, spread->particles));
  FS_TRY(fs_reserve(host, &relations->copies, spread->particles * sizeof(int32_t)));
  const int64_t *tag = spread->tags.data;
  int32_t *next = known->next_copy = relations->copies.data;
  for (int32_t slot = 0; slot < spread->particles; slot++) {
    if (tag[slot] == FS_NO_TAG) continue;
    int32_t *first = fs_look_up(&known->number, tag[slot] / 2);
    int32_t *before = *first < 0 || fs_tags_particle(tag[slot]) ? first : &next[*first];
    next[slot] = *before, *before = slot;
  }
  return FARSUM_OK;
}

static farsum_status number_slots(fs_engine *engine, const registry *known) {
  fs_spread *spread = engine->spread;
  fs_buffer *room = &fs_room_of(engine)->original;
  const int64_t *tag = spread->tags.data;
  const size_t bytes = spread->particles * sizeof(int32_t);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, bytes));
  int32_t *original = spread->scratch->data;
  for (int32_t slot = 0; slot < spread->particles; slot++)
    original[slot] = tag[slot] == FS_NO_TAG ? -1 : *fs_look_up(&known->number, tag[slot] / 2);
  FS_TRY(fs_upload(engine, room, original, bytes));
  engine->kin.original = room->data, engine->kin.particles = 0;
  return FARSUM_OK;
}

static void subtract_slots(const fs_spread *spread, int64_t target, int64_t source, double apart[3]) {
  const fs_position *position = spread->on_host.position;
  for (int k = 0; k < 3; k++) apart[k] = position[target].along[k] - position[source].along[k];
}

/* Among a particle's slots; -1 if none is. */
static int32_t find_nearest_copy(const registry *known, int64_t target, int32_t particle) {
  double nearest[3], apart[3];
  if (particle < 0) return -1;
  subtract_slots(known->spread, target, particle, nearest);
  if (!fs_move_to_nearest(&known->lattice, nearest)) return particle;
  for (int32_t copy = particle; copy >= 0; copy = known->next_copy[copy]) {
    subtract_slots(known->spread, target, copy, apart);
    if (fs_distance_square(apart, nearest) < fs_surely_nearest(&known->lattice)) return copy;
  }
  return -1;
}

typedef struct {
  int32_t partner, link; /* the partner's number, or INT32_MAX if the tree has none */
} table_entry;

static int compare_entries(const void *left, const void *right) {
  const table_entry *a = left, *b = right;
  return a->partner != b->partner ? a->partner - b->partner : a->link - b->link;
}

static farsum_status find_images(fs_spread *spread, const registry *known) {
  const fs_directory *directory = &spread->directory;
  fs_relations *relations = &spread->relations;
  fs_ranks *ranks = &spread->ranks;
  FS_TRY(fs_reserve(ranks->host, &relations->image, directory->links * sizeof(int32_t)));
  FS_TRY(fs_reserve(ranks->host, &relations->entries, 2 * sizeof(table_entry) * directory->links));
  int32_t *image = relations->image.data;
  table_entry *entry = relations->entries.data;
  fs_clear_route(NULL, &relations->far, true);
  for (int32_t i = 0; i < directory->links; i++) {
    const fs_link *link = &directory->link[i];
    const int32_t partner = *fs_look_up(&known->number, link->partner);
    entry[i] = (table_entry){partner < 0 ? INT32_MAX : partner, i};
    image[i] = find_nearest_copy(known, link->own, partner);
    if (image[i] >= 0) continue;
    image[i] = ~relations->far.entries;
    FS_TRY(fs_add_entries(ranks, &relations->far, link->partner_rank, i, 1));
  }
  FS_TRY(fs_plan_route(ranks, &relations->far));
  return fs_send_into(ranks, &relations->far, sizeof(fs_link), directory->link, &relations->asked);
}

static int compare_slots(const void *left, const void *right) {
  const fs_link *a = left, *b = right;
  return a->own != b->own ? (int)(a->own - b->own) : a->partner_slot - b->partner_slot;
}

/* For the direct sums of visits.h. */
static farsum_status upload_asked(const fs_engine *engine) {
  fs_spread *spread = engine->spread;
  const fs_relations *relations = &spread->relations;
  const int64_t *start = relations->far.received_start;
  const size_t bytes = relations->far.received * sizeof(fs_link);
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch, bytes));
  fs_link *link = memcpy(spread->scratch->data, relations->asked.data, bytes);
  for (int rank = 0; rank < fs_rank_count(&spread->ranks); rank++)
    qsort(link + start[rank], start[rank + 1] - start[rank], sizeof *link, compare_slots);
  return fs_upload(engine, &fs_room_of(engine)->asked, link, bytes);
}

static size_t lay_out_table(const fs_spread *spread, void *base, fs_partners *partners) {
  const size_t links = spread->directory.links;
  fs_layout layout = {base, 0};
  partners->offset = fs_take(&layout, (spread->particles + (size_t)1) * sizeof(int64_t));
  partners->partner = fs_take(&layout, links * sizeof(int32_t));
  partners->image = fs_take(&layout, links * sizeof(int32_t));
  partners->scale = fs_take(&layout, links * sizeof(double));
  return layout.used;
}

/* Sorts by the slot, and then by the partner. Returns the most entries that a slot has. */
static int64_t sort_entries(const fs_spread *spread, const table_entry entry[], table_entry sorted[],
                            int64_t offset[]) {
  const fs_directory *directory = &spread->directory;
  int64_t most = 0;
  memset(offset, 0, (spread->particles + (size_t)1) * sizeof *offset);
  for (int32_t i = 0; i < directory->links; i++) offset[directory->link[i].own]++;
  for (int32_t slot = 0; slot < spread->particles; slot++) offset[slot + 1] += offset[slot];
  for (int32_t i = directory->links - 1; i >= 0; i--) sorted[--offset[directory->link[i].own]] = entry[i];
  for (int32_t slot = 0; slot < spread->owned; slot++) {
    const int64_t count = offset[slot + 1] - offset[slot];
    if (count > 1) qsort(sorted + offset[slot], count, sizeof *sorted, compare_entries);
    most = FS_MAX(most, count);
  }
  return most;
}

/* To the back end a far pair is one that needs no scaling. Returns the most entries that a particle has. */
static int64_t fill_table(const fs_spread *spread, const fs_partners *table) {
  table_entry *entry = spread->relations.entries.data, *sorted = entry + spread->directory.links;
  const int32_t *image = spread->relations.image.data;
  const int64_t most = sort_entries(spread, entry, sorted, (int64_t *)table->offset);
  for (int32_t i = 0; i < spread->directory.links; i++) {
    const int32_t link = sorted[i].link;
    ((int32_t *)table->partner)[i] = sorted[i].partner;
    ((int32_t *)table->image)[i] = image[link];
    ((double *)table->scale)[i] = image[link] < 0 ? 1 : spread->directory.link[link].scale;
  }
  return most;
}

static farsum_status tabulate(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_buffer *on_host = &spread->relations.table, *room = &fs_room_of(engine)->table;
  fs_partners *partners = &engine->kin.partners, table;
  const size_t bytes = lay_out_table(spread, NULL, &table);
  FS_TRY(fs_reserve(spread->ranks.host, on_host, bytes));
  (void)lay_out_table(spread, on_host->data, &table);
  double most = (double)fill_table(spread, &table);
  FS_TRY(fs_max_over(&spread->ranks, &most, 1));
  FS_TRY(fs_upload(engine, room, on_host->data, bytes));
  (void)lay_out_table(spread, room->data, partners);
  partners->most = (int32_t)most;
  return FARSUM_OK;
}

farsum_status fs_find_kin(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  registry known = {.spread = spread, .lattice = fs_lattice_of(engine)};
  engine->kin = (fs_kinship){.particles = spread->particles, .first_proxy = spread->particles};
  if (!spread->tagged) return FARSUM_OK;
  FS_TRY(register_slots(engine, &known));
  if (engine->images) FS_TRY(number_slots(engine, &known));
  if (!spread->directory.pairs) return FARSUM_OK;
  FS_TRY(fs_copy_slots(engine, false));
  FS_TRY(find_images(spread, &known));
  FS_TRY(upload_asked(engine));
  return tabulate(engine);
}

typedef struct {
  double at[3], length, charge, dipole[3];
} particle;

static particle particle_in(const fs_host_slots *slots, int64_t slot) {
  particle found = {.length = slots->length ? slots->length[slot] : 0, .charge = slots->charge[slot]};
  for (int k = 0; k < 3; k++)
    found.at[k] = slots->position[slot].along[k],
    found.dipole[k] = slots->dipole[0] ? slots->dipole[k][slot] : 0;
  return found;
}

typedef struct {
  particle own, partner;
  double apart[3], factor; /* from the partner's nearest image; and the scale less 1 */
  fs_radial law;
  bool crossing; /* that image is not the partner itself */
} pair;

static pair pair_of(const fs_spread *spread, const fs_host_slots *slots, const fs_lattice *lattice,
                    int32_t number) {
  const fs_link *link = &spread->directory.link[number];
  const int32_t image = ((const int32_t *)spread->relations.image.data)[number];
  pair both = {particle_in(slots, link->own),
               image < 0 ? ((const particle *)spread->relations.partners.data)[~image]
                         : particle_in(slots, image),
               .factor = link->scale - 1};
  for (int k = 0; k < 3; k++) both.apart[k] = both.own.at[k] - both.partner.at[k];
  both.crossing = image < 0 ? fs_move_to_nearest(lattice, both.apart)
                            : !fs_tags_particle(((const int64_t *)spread->tags.data)[image]);
  both.law =
      fs_radial_at(spread->rule.softening.kernel, fs_dot(both.apart, both.apart),
                   fs_joined_length(spread->rule.softening.kernel, both.own.length, both.partner.length));
  return both;
}

/* Adds what their quadrupoles and octupoles change. No pair crosses a boundary, as those are in open space.
 */
static farsum_status meet_far_higher(fs_spread *spread, fs_field change[]) {
  fs_relations *relations = &spread->relations;
  const fs_route *far = &relations->far;
  const fs_link *asked = relations->asked.data;
  FS_TRY(fs_reserve(spread->ranks.host, &spread->scratch[1],
                    ((size_t)far->received + far->entries) * sizeof(fs_higher_source)));
  fs_higher_source *told = spread->scratch[1].data, *partner = told + far->received;
  for (int32_t i = 0; i < far->received; i++)
    told[i] = fs_scaled_higher(&spread->on_host.higher, asked[i].partner_slot);
  FS_TRY(fs_send_back(&spread->ranks, far, sizeof *told, told, partner));
  for (int32_t i = 0; i < far->entries; i++) {
    const pair both = pair_of(spread, &spread->on_host, &(fs_lattice){0}, far->item[i]);
    double sum[FS_SUMS] = {0};
    fs_add_higher_term(sum, true, 3, &partner[i], both.apart, both.law.inverse, both.factor);
    change[i] = fs_add_fields(change[i], fs_field_of(sum, 1));
  }
  return FARSUM_OK;
}

farsum_status fs_meet_far_partners(fs_engine *engine) {
  fs_spread *spread = engine->spread;
  fs_relations *relations = &spread->relations;
  const fs_route *far = &relations->far;
  if (!spread->directory.pairs) return FARSUM_OK;
  FS_TRY(fs_copy_slots(engine, true));
  const fs_host_slots slots = spread->on_host;
  const fs_lattice lattice = fs_lattice_of(engine);
  FS_TRY(fs_reserve(spread->ranks.host, &relations->partners, far->entries * sizeof(particle)));
  FS_TRY(fs_reserve(spread->ranks.host, spread->scratch,
                    FS_MAX(far->received * sizeof(particle), 2 * sizeof(fs_field) * far->entries)));
  particle *told = spread->scratch->data;
  for (int32_t i = 0; i < far->received; i++)
    told[i] = particle_in(&slots, ((const fs_link *)relations->asked.data)[i].partner_slot);
  FS_TRY(fs_send_back(&spread->ranks, far, sizeof *told, told, relations->partners.data));

  /* In a direct sum the partner's owner scales its term, which leaves no rounding error (visits.h). */
  fs_field *change = spread->scratch->data, *after_direct = change + far->entries;
  for (int32_t i = 0; i < far->entries; i++) {
    const pair both = pair_of(spread, &slots, &lattice, far->item[i]);
    change[i] =
        fs_scale_field(fs_source_field(both.law, both.apart, both.partner.charge, both.partner.dipole),
                       both.crossing && engine->particles_alone ? 0 : both.factor);
    after_direct[i] = both.crossing ? change[i] : fs_no_field();
  }
  if (slots.higher.given) FS_TRY(meet_far_higher(spread, change));
  return fs_upload(engine, &fs_room_of(engine)->far, change, 2 * sizeof *change * far->entries);
}

const fs_field *fs_far_changes(const fs_engine *engine) {
  return engine->spread->relations.far.entries ? fs_room_of(engine)->far.data : NULL;
}

farsum_status fs_apply_far_pairs(fs_engine *engine, const fs_round *round, bool direct) {
  const fs_spread *spread = engine->spread;
  fs_far_pairs job = {.partners = engine->kin.partners,
                      .listed = round->listed,
                      .owned = spread->owned,
                      .change = fs_far_changes(engine)};
  if (!job.partners.offset || !job.change) return FARSUM_OK;
  if (direct) job.change += spread->relations.far.entries;
  job.arrays = engine->work->arrays;
  return FS_RUN_STEP(engine, fs_add_far_pairs, &job, round->listed ? round->count : engine->targets);
}

/* No ghost has exclusions here, so every pair across the boundary is like those of fs_add_far_ends. */
void fs_add_crossing_ends(const fs_engine *engine, const double centre[3], fs_tally *tally) {
  const fs_spread *spread = engine->spread;
  const fs_host_slots slots = spread->on_host;
  const fs_lattice lattice = fs_lattice_of(engine);
  double stress[3][3] = {{0}};
  for (int32_t i = 0; spread->directory.pairs && i < spread->directory.links; i++) {
    const pair both = pair_of(spread, &slots, &lattice, i);
    if (!both.crossing) continue;
    const double back[3] = {-both.apart[0], -both.apart[1], -both.apart[2]};
    const fs_field field =
        fs_scale_field(fs_source_field(both.law, back, both.own.charge, both.own.dipole), both.factor);
    fs_body end = {.charge = both.partner.charge};
    for (int k = 0; k < 3; k++)
      end.arm[k] = both.own.at[k] - centre[k] + back[k], end.dipole[k] = both.partner.dipole[k];
    (void)fs_add_stress(&end, &field, 0.5, 0.5, stress);
  }
  fs_tally_stress(stress, tally);
}
