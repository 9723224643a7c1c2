#include "periodic/images.h"
#include "periodic/steps.h"
#include "ranks/ranks.h"
#include "sum/port.h"

static farsum_status start_charging(fs_images *images, const fs_engine *engine, const fs_strengths *strengths,
                                    fs_charging *job) {
  *job = (fs_charging){.slots = images->slots,
                       .charges = strengths->charges,
                       .dipoles = strengths->dipoles,
                       .charge_scale = strengths->charge_scale,
                       .dipole_scale = strengths->dipole_scale / strengths->unit,
                       .unit = strengths->unit};
  return fs_bring(engine, &job->charges, &images->staged[0]);
}

farsum_status fs_total_strengths(fs_images *images, const fs_engine *engine, fs_strengths *strengths) {
  fs_charging job;
  fs_tally found = fs_no_tally();
  FS_TRY(start_charging(images, engine, strengths, &job));
  if (job.charges.component[0])
    FS_TRY(FS_RUN_TALLY(engine, fs_total_charges, &job, job.slots.particles, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  strengths->net = found.sum[FS_NET_CHARGE], strengths->summed = found.sum[FS_SUMMED_CHARGE];
  return FARSUM_OK;
}

static size_t lay_out_strengths(fs_images *images, bool dipoles) {
  fs_slots *slots = &images->slots;
  fs_layout layout = {images->strengths.data, 0};
  slots->charge = fs_take(&layout, slots->count * sizeof(double));
  for (int k = 0; k < 3; k++)
    slots->dipole[k] = dipoles ? fs_take(&layout, slots->count * sizeof(double)) : NULL;
  return layout.used;
}

/* The moments of all levels, one after another, and two arrays as large to work in. */
typedef struct {
  double *levels, *spare[2];
} moment_arrays;

static int32_t boxes_in(const fs_tiling *tiling, int first_level, int end_level) {
  return fs_boxes_below(tiling, end_level) - fs_boxes_below(tiling, first_level);
}

static bool has_nodes_of_level_below(const fs_tiling *tiling, int level) {
  return fs_product(tiling->nodes[level]) == fs_product(tiling->nodes[level - 1]);
}

static size_t lay_out_moments(const fs_images *images, moment_arrays *arrays) {
  const fs_tiling *tiling = &images->slots.tiling;
  const size_t all = fs_nodes_below(tiling, tiling->levels), boxes = fs_boxes_below(tiling, tiling->levels);
  size_t most = all;
  for (int level = 1; level < tiling->levels; level++)
    most = FS_MAX(most, boxes_in(tiling, level - 1, level) * (size_t)fs_product(tiling->nodes[level]));
  fs_layout layout = {images->moments.data, 0};
  arrays->levels = fs_take(&layout, all * sizeof(double));
  arrays->spare[0] = fs_take(&layout, (most + boxes) * sizeof(double)); /* the residues follow the nodes */
  arrays->spare[1] = fs_take(&layout, FS_MAX(most, (size_t)images->portions * fs_product(tiling->nodes[0])) *
                                          sizeof(double));
  return layout.used;
}

static fs_transform transform_along(const fs_tiling *tiling, int level, int direction) {
  const int32_t *nodes = tiling->nodes[level];
  return (fs_transform){.count = nodes[direction],
                        .inner = (direction < 1 ? nodes[1] : 1) * (direction < 2 ? nodes[2] : 1),
                        .each = fs_product(nodes)};
}

/* Takes boxes whose sizes are 2^exponent[k] edges to those of a level, one doubling at a time. They start
 * anywhere but in spare[1]. */
static farsum_status coarsen(const fs_images *images, const fs_engine *engine, const moment_arrays *arrays,
                             int level, int doublings, int exponent[3], const double *from) {
  const fs_tiling *tiling = &images->slots.tiling;
  double *result = arrays->levels + fs_nodes_below(tiling, level);
  for (int k = 0, turn = 1; k < 3; k++)
    while (exponent[k] < fs_size_exponent(&images->slots.window.lattice, tiling, level, k)) {
      fs_transform job = transform_along(tiling, level, k);
      job.joining = exponent[k]++ < 0 ? FS_JOIN_HALVES : FS_JOIN_COPIES;
      int32_t boxes[3];
      for (int j = 0; j < 3; j++) boxes[j] = 1 << FS_MAX(-exponent[j], 0);
      job.inner_boxes = (k < 1 ? boxes[1] : 1) * (k < 2 ? boxes[2] : 1);
      job.matrix = images->tables.to_parent[k] + fs_matrix_start(tiling, level, k);
      job.from = from;
      from = job.to = --doublings ? arrays->spare[turn] : result;
      turn = !turn;
      FS_TRY(FS_RUN_STEP(engine, fs_transform_moment, &job, (int64_t)fs_product(boxes) * job.each));
    }
  return FARSUM_OK;
}

/* From the portions' moments to those of the grid's boxes. */
static farsum_status gather(const fs_images *images, const fs_engine *engine, fs_gathering job) {
  const fs_tiling *tiling = &images->slots.tiling;
  const int64_t boxes = fs_product(tiling->grid);
  const bool bundled = images->portions > FS_GATHERED_AT_ONCE * boxes;
  job.portion = images->tables.portion, job.first_portion = images->tables.first_portion;
  job.each = fs_product(tiling->nodes[0]), job.stride = bundled ? FS_GATHERED_AT_ONCE : 1;
  if (bundled) FS_TRY(FS_RUN_STEP(engine, fs_bundle_moment, &job, (int64_t)images->portions * job.each));
  return FS_RUN_STEP(engine, fs_gather_moment, &job, boxes * job.each);
}

/* Gives the moments of the level below as many entries as this level's have. */
static farsum_status pad(const fs_engine *engine, const fs_tiling *tiling, int level, fs_padding job) {
  for (int k = 0; k < 3; k++)
    job.fewer[k] = tiling->nodes[level - 1][k], job.more[k] = tiling->nodes[level][k];
  return FS_RUN_STEP(engine, fs_pad_moment, &job,
                     (int64_t)boxes_in(tiling, level - 1, level) * fs_product(job.more));
}

static farsum_status add_other_ranks(fs_images *images, const fs_engine *engine, double *moments) {
  const fs_tiling *tiling = &images->slots.tiling;
  const int64_t count = (int64_t)fs_product(tiling->grid) * fs_product(tiling->nodes[0]);
  fs_buffer *room = &images->host_moments;
  FS_TRY(fs_reserve(&engine->context->host, room, count * sizeof *moments));
  FS_TRY(fs_copy(engine, room->data, moments, count * sizeof *moments));
  FS_TRY(fs_sum_over(engine->context->ranks, room->data, count));
  return fs_copy(engine, moments, room->data, count * sizeof *moments);
}

static farsum_status find_moments(fs_images *images, const fs_engine *engine, const moment_arrays *arrays) {
  const fs_slots *slots = &images->slots;
  const fs_tiling *tiling = &slots->tiling;
  const fs_moment_job job = {*slots,           engine->frame.scale, images->tables.portion,
                             images->portions, arrays->spare[1],    fs_make_legendre_ratios()};
  if (job.portions) FS_TRY(FS_RUN_KERNEL(engine, fs_sum_moments, &job));
  int exponent[3];
  for (int k = 0; k < 3; k++) exponent[k] = -FS_MAX(tiling->halvings[k], 0);
  for (int level = 0; level < tiling->levels; level++) {
    int doublings = 0;
    for (int k = 0; k < 3; k++)
      doublings += fs_size_exponent(&slots->window.lattice, tiling, level, k) - exponent[k];
    double *from = level || !doublings ? arrays->levels + fs_nodes_below(tiling, FS_MAX(level - 1, 0))
                                       : arrays->spare[0];
    if (!level) FS_TRY(gather(images, engine, (fs_gathering){.from = job.moments, .to = from}));
    if (!level && engine->spread) FS_TRY(add_other_ranks(images, engine, from));
    if (level && !has_nodes_of_level_below(tiling, level)) {
      FS_TRY(pad(engine, tiling, level, (fs_padding){.from = from, .to = arrays->spare[0]}));
      from = arrays->spare[0];
    }
    FS_TRY(coarsen(images, engine, arrays, level, doublings, exponent, from));
  }
  return FARSUM_OK;
}

/* What is left of it: that of the block of ghosts, or in a folded tree that of 27 cells. */
static farsum_status shape_background(fs_images *images, const fs_engine *engine, double in_supercell) {
  const fs_tiling *tiling = &images->slots.tiling;
  const fs_lattice window = fs_lattice_in_tree(images, engine);
  int depth = 0;
  if (tiling->folded) FS_TRY(fs_find_full_depth(images, engine, &depth));
  double span[3], corner[3];
  fs_fraction low;
  for (int k = 0; k < 3; k++) {
    span[k] = tiling->folded ? ldexp(3, -depth) : (double)tiling->span[k] / tiling->grid[k];
    low.along[k] = depth ? -span[k] / 2 : (double)tiling->low[k] / tiling->grid[k];
    corner[k] = depth ? 0 : fs_to_frame(&engine->frame, images->slots.window.corner[k], k);
  }
  fs_move(&window, low, corner);
  const fs_lattice block = fs_stretch_lattice(window, span), supercell = fs_supercell(&window, tiling);
  images->background = fs_make_background(&block, corner, -in_supercell / fs_lattice_volume(&supercell));
  images->background.depth = depth;
  return FARSUM_OK;
}

/* The background is minus the supercell's first moment as that was rounded, so that nothing is left of it. */
static farsum_status neutralise(fs_images *images, const fs_engine *engine, const moment_arrays *arrays) {
  const fs_tiling *tiling = &images->slots.tiling;
  double net = 0;
  FS_TRY(fs_copy(engine, &net, arrays->levels + fs_nodes_below(tiling, tiling->levels - 1), sizeof net));
  for (int level = 0; level < tiling->levels; level++) {
    const fs_neutralising job = {arrays->levels + fs_nodes_below(tiling, level),
                                 fs_product(tiling->nodes[level]),
                                 ldexp(net, 3 * (level + 1 - tiling->levels))};
    FS_TRY(FS_RUN_STEP(engine, fs_neutralise_box, &job, boxes_in(tiling, level, level + 1)));
  }

  return shape_background(images, engine, net);
}

/* For levels that have the same nodes: their charges there, which end up in spare[0], and their residues. */
static farsum_status charge_nodes(const fs_images *images, const fs_engine *engine,
                                  const moment_arrays *arrays, int level, int end_level, double *residue) {
  const fs_tiling *tiling = &images->slots.tiling;
  const int64_t first = fs_nodes_below(tiling, level), boxes = boxes_in(tiling, level, end_level);
  fs_residue_job residues = {.moments = arrays->levels + first};
  residues.residue = residue + fs_boxes_below(tiling, level);
  const double *from = residues.moments;
  for (int k = 0; k < 3; k++) {
    fs_transform job = transform_along(tiling, level, k);
    job.matrix = images->tables.to_nodes[k] + fs_matrix_start(tiling, level, k);
    job.from = from;
    from = job.to = arrays->spare[k % 2] + first;
    FS_TRY(FS_RUN_STEP(engine, fs_transform_moment, &job, boxes * job.each));
    residues.nodes[k] = job.count;
    residues.decay[k] = exp(-2 * job.count * fs_convergence(&images->slots.window.lattice, tiling, k));
  }
  return FS_RUN_STEP(engine, fs_find_residue, &residues, boxes);
}

static farsum_status charge_proxies(fs_images *images, const fs_engine *engine, const moment_arrays *arrays) {
  const fs_slots *slots = &images->slots;
  const fs_tiling *tiling = &slots->tiling;
  const int64_t each = fs_product(tiling->nodes[tiling->levels - 1]),
                boxes = fs_boxes_below(tiling, tiling->levels),
                on_sphere = slots->count - slots->first_on_sphere;
  double *residue = arrays->spare[0] + fs_nodes_below(tiling, tiling->levels);
  for (int level = 0, end = 1; level < tiling->levels; level = end++) {
    while (end < tiling->levels && has_nodes_of_level_below(tiling, end)) end++;
    FS_TRY(charge_nodes(images, engine, arrays, level, end, residue));
  }

  FS_TRY(fs_reserve(&engine->context->host, &images->host_charges,
                    (each + boxes + 2 * on_sphere) * sizeof(double)));
  images->at_top = images->host_charges.data, images->residue = images->at_top + each;
  images->on_sphere = images->residue + boxes, images->spare_on_sphere = images->on_sphere + on_sphere;
  FS_TRY(fs_copy(engine, images->at_top, residue - each, (each + boxes) * sizeof(double)));
  FS_TRY(FS_RUN_STEP(engine, fs_charge_proxy, (&(fs_proxy_charging){*slots, arrays->spare[0]}),
                     slots->count - slots->first_proxy));
  images->of_sphere =
      fs_sphere_charges(&images->distant, NULL, images->at_top, images->on_sphere) / engine->frame.scale;
  return fs_copy(engine, slots->charge + slots->first_on_sphere, images->on_sphere,
                 on_sphere * sizeof(double));
}

/* What the error model cannot learn from a tree that holds proxies. */
static void describe_charges(fs_images *images, const fs_engine *engine, const fs_strengths *strengths) {
  const fs_lattice *lattice = &images->slots.window.lattice;
  const double furthest = (lattice->periodic == 3 ? 1 : 2) * fs_lattice_radius(lattice) * engine->frame.scale;
  images->heavy = fmax((1 - FS_FLOAT_ROUNDING) * strengths->largest,
                       FS_STANDS_OUT * strengths->summed / (double)engine->whole.particles);
  const double others = fmax(strengths->summed - strengths->largest, 0);
  images->least_summed = engine->kin.partners.offset ? 0 : others / furthest;
  images->largest_charge = strengths->largest;
  images->typical_charge = others / (double)engine->whole.particles;
}

static farsum_status weigh_clouds(fs_images *images, const fs_engine *engine) {
  const fs_cloud_survey job = {images->slots, engine->frame.scale};
  const fs_lattice cell = fs_lattice_in_tree(images, engine);
  fs_tally found;
  FS_TRY(FS_RUN_TALLY(engine, fs_total_clouds, &job, job.slots.particles, &found));
  FS_TRY(fs_tally_over(engine->context->ranks, &found));
  const double volume = fs_lattice_volume(&cell);
  images->clouds = (fs_cloud_densities){found.sum[0] / volume, found.sum[1] / volume};
  return FARSUM_OK;
}

farsum_status fs_charge_particles(fs_images *images, const fs_engine *engine, const fs_strengths *strengths,
                                  bool alone) {
  const fs_slots *slots = &images->slots;
  const bool dipoles = strengths->dipoles.component[0] != NULL;
  fs_charging job;
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->strengths, lay_out_strengths(images, dipoles)));
  (void)lay_out_strengths(images, dipoles);
  FS_TRY(start_charging(images, engine, strengths, &job));
  FS_TRY(fs_bring(engine, &job.dipoles, &images->staged[1]));
  job.alone = alone;
  return FS_RUN_STEP(engine, fs_charge_slot, &job, alone ? slots->count : slots->first_proxy);
}

farsum_status fs_charge_images(fs_images *images, const fs_engine *engine, const fs_strengths *strengths,
                               double negligible) {
  moment_arrays arrays;
  FS_TRY(fs_charge_particles(images, engine, strengths, false));
  describe_charges(images, engine, strengths);
  if (fs_has_mean_of_clouds(engine)) FS_TRY(weigh_clouds(images, engine));
  images->background = (fs_background){0};
  FS_TRY(fs_reserve(fs_arena_of(engine), &images->moments, lay_out_moments(images, &arrays)));
  (void)lay_out_moments(images, &arrays);
  FS_TRY(find_moments(images, engine, &arrays));
  if (images->slots.window.lattice.periodic == 3 && fabs(strengths->net) > negligible * strengths->largest)
    FS_TRY(neutralise(images, engine, &arrays));
  return charge_proxies(images, engine, &arrays);
}

farsum_status fs_load_images(const fs_images *images, fs_engine *engine) {
  const fs_slots *slots = &images->slots;
  const fs_view charges = fs_view_of_columns(engine, &slots->charge, 1, 0, slots->count),
                dipoles = fs_view_of_columns(engine, slots->dipole, 3, 0, slots->count);
  return engine->port->load(engine, &charges, 1, &dipoles, 1);
}
