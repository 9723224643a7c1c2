/* A round over the boxes. */
#include "boxes/boxes.h"
#include "boxes/steps.h"
#include "quadrupoles/feature.h"
#include "quadrupoles/steps.h"

/* Fitted, so that the estimates are 1.5 to 2 times the errors in liquids. A crystal's locals may cancel while
 * its multipoles are cut short, so a share of what those would give at random counts too. */
static const double of_power[FS_DERIVATIVES] = {1.44, 0.72, 2.9};
#define OF_MULTIPOLES 0.03

/* In half units of the last place: the rms rounding of a separation, of a sum, and of a transform. */
#define ROUNDING_OF_POSITION 0.5
#define ROUNDING_OF_SUM 3.0
#define ROUNDING_OF_TRANSFORM 1.0

/* Over the mean variance that the table's cutoffs give the cell. With it, errors far from strong sources were
 * within 0.1 of the tolerance. */
#define TABLE_CAUTION 16.0

/* In the units of the boxes: the largest entries of the quadrupoles and of the octupoles, and their summed
 * squares. */
typedef struct {
  double largest[2], squares[2];
} higher_sizes;

/* A quadrupole's and an octupole's term over a charge's, in the rms over directions, for each unit of its
 * largest entry. */
static const double of_higher[2] = {12, 120};

typedef struct {
  fs_box_sum sum;
  fs_box_loading loading;
  fs_box_fields fields;
  fs_tally *totals;
  fs_hessian *strain; /* [place], and then the near field's */
  const fs_held_points *held;
  size_t strains;
} round_arrays;

/* These have a room of their own, in which they outlast a round. */
static size_t lay_out_near(round_arrays *arrays, void *base, const fs_request *request) {
  const size_t particles = arrays->held->own;
  fs_box_passes *passes = &arrays->sum.passes;
  fs_layout layout = {base, 0};
  const size_t real = fs_real_bytes(passes->single_near);
  passes->near_results = fs_take(&layout, 4 * particles * real);
  passes->closeness = fs_take(&layout, particles * real);
  if (request->form.hessian) passes->general.near_hessians = fs_take(&layout, particles * sizeof(fs_hessian));
  arrays->strains =
      particles + (fs_is_general_form(request->form) ? particles : (size_t)passes->numbering.boxes);
  arrays->strain = request->virial ? fs_take(&layout, arrays->strains * sizeof(fs_hessian)) : NULL;
  passes->near_strain = arrays->strain ? arrays->strain + particles : NULL;
  return layout.used;
}

static size_t lay_out(round_arrays *arrays, void *base, const fs_request *request) {
  const fs_held_points *held = arrays->held;
  const size_t particles = held->places;
  fs_box_passes *passes = &arrays->sum.passes;
  fs_layout layout = {base, 0};
  const size_t real = fs_real_bytes(passes->single), boxes = passes->numbering.boxes;
  passes->totals = arrays->totals = fs_take(&layout, sizeof(fs_tally));
  for (int k = 0; k < 4; k++) {
    passes->near_point[k] = passes->point[k] = arrays->loading.point[k] = fs_take(&layout, particles * real);
    if (passes->single_near != passes->single)
      passes->near_point[k] = arrays->loading.near_point[k] = fs_take(&layout, particles * sizeof(float));
  }
  if (fs_is_general_form(request->form)) {
    arrays->loading.moment_width = fs_moment_width(passes->general.degree);
    passes->general.near_moments = arrays->loading.near_moments =
        fs_take(&layout, particles * arrays->loading.moment_width * fs_real_bytes(passes->single_near));
  }
  passes->far_results = fs_take(&layout, 4 * particles * real);
  passes->power = fs_take(&layout, boxes * sizeof *passes->power);
  passes->wave_power = fs_take(&layout, held->waves.own * sizeof *passes->wave_power);
  const size_t row = 2 * real * fs_row_width(passes->order, passes->single), expansions = boxes * row;
  passes->multipoles = arrays->fields.latest = fs_take(&layout, expansions);
  for (int i = 0; i < 2; i++) arrays->fields.room[i] = fs_take(&layout, held->field_rows * row);
  if (fs_is_general_form(request->form))
    passes->general.parts = fs_take(&layout, (FS_MAX(fs_source_parts(passes), 4) - 1) * expansions);
  for (int k = 0; k < 3; k++) {
    if (request->form.dipoles)
      passes->general.dipole[k] = arrays->loading.placed_dipole[k] = fs_take(&layout, particles * real);
    if (request->form.hessian) passes->general.far_rows[k] = fs_take(&layout, 4 * particles * real);
  }
  if (!request->virial) return layout.used;
  passes->correlation =
      fs_take(&layout, 2 * real * held->waves.leading * fs_row_width(2 * passes->order, passes->single));
  return layout.used;
}

/* Of r^(2n) over a box, which its corners rule. */
static double mean_power_of_radius(const fs_box_shape *shape, int n) {
  return fs_power(fs_box_radius(shape), 2 * n) * fs_power(3.0 / (2 * n + 3), 3);
}

/* A local's power falls by the squared clearance from degree to degree. What the multipoles omit is as much
 * in the mean, by reciprocity. The rounding of each monopole acts like a charge, mostly through the longest
 * waves.
 */
static fs_error_factors error_factors(const fs_boxes *boxes, const fs_box_passes *passes,
                                      const higher_sizes *higher) {
  const double n = passes->order + 1, clearance = fs_square(boxes->near.clearance), count = passes->all_boxes,
               unit = fs_rounding_unit(passes->single), near_unit = fs_rounding_unit(passes->single_near);
  const double longest_wave = fs_square(fs_longest_edge(&boxes->points.lattice) *
                                        boxes->points.bins.grid.per_length / FS_TWO_PI),
               noise = fs_square(ROUNDING_OF_TRANSFORM * unit) / count;
  /* The waves beyond the table's last (Kolafa and Perram 1992, Mol. Simul. 9, 351). Each degree of a source
   * and each derivative multiplies their terms by that wave number. */
  const double exponent = boxes->choice.exponent,
               last_wave = 2 * exponent / fs_table_cutoff(exponent, boxes->near.square),
               steeper = fs_square(last_wave),
               of_table = TABLE_CAUTION * 2 * exp(-2 * exponent) / (exponent * last_wave * count);
  return (fs_error_factors){
      .truncation = {of_power[FS_POTENTIAL] / (2 * n + 1), of_power[FS_GRADIENT] * n,
                     of_power[FS_HESSIAN] * n * n * n},
      .of_multipole = OF_MULTIPOLES * boxes->near.facing /
                      fs_power(boxes->near.distance, 2 * passes->order + 2) /
                      mean_power_of_radius(&passes->shape, passes->order),
      .clearance = clearance,
      .of_sources = {1 / clearance, 1 / fs_square(clearance), 1 / fs_power(clearance, 3)},
      .even_power = mean_power_of_radius(&passes->shape, passes->order + 1),
      .position = fs_square(ROUNDING_OF_POSITION * near_unit),
      .sum = {fs_square(ROUNDING_OF_SUM * near_unit), fs_square(ROUNDING_OF_SUM * unit)},
      .higher = {of_higher[0] * higher->largest[0], of_higher[1] * higher->largest[1]},
      .of_table = {of_table, of_table * steeper, of_table * steeper * steeper},
      .higher_squares = (higher->squares[0] + higher->squares[1] * steeper) * steeper * steeper / 3,
      .noise = {noise * fs_squared_gain(&boxes->points.lattice, &boxes->points.bins.grid),
                noise * fs_square(2 * FS_TWO_PI) * (0.25 + 3.3 * longest_wave / count),
                noise * fs_square(2 * FS_TWO_PI)}};
}

/* Rounded positions cost a pair there a fraction of the tolerance, so that every target may have one, as
 * Drude particles do. Beyond a tenth of a side, a near field in double is quicker than so many amendments. */
static double close_distance(const fs_request *request, bool single) {
  return fmin(pow(4 * fs_rounding_unit(single) / request->tolerance,
                  1.0 / (3 + 2 * fs_extra_derivatives(request->form))),
              0.1);
}

double fs_amended_reach(const fs_engine *engine, const fs_request *request) {
  const fs_boxes *boxes = engine->boxes;
  return 1.01 * fmax(close_distance(request, boxes->choice.single_near),
                     fs_support_of(engine) * boxes->points.bins.grid.per_length); /* clear of any rounding */
}

static farsum_status assemble(fs_engine *engine, const fs_request *request, const higher_sizes *higher,
                              fs_assembly *job) {
  const fs_boxes *boxes = engine->boxes;
  const int32_t items = FS_MAX(boxes->held.own, 1);
  job->bins = boxes->held.bins, job->places = boxes->held.places, job->waves = boxes->held.waves.own;
  job->curvature = job->all.lattice.periodic == 3 ? FS_TWO_PI / 3 / job->passes.all_boxes : 0;
  job->factors = error_factors(boxes, &job->passes, higher);
  job->reach = fs_amended_reach(engine, request);
  for (int a = 0; a < 3; a++)
    job->depth[a] =
        job->reach * fs_length(job->passes.shape.dual[a]) + (job->all.copy.stray ? FS_FURTHEST_STRAY : 0);
  fs_begin_phase(engine, FARSUM_REPORT_CONTROL_SECONDS);
  fs_tally *verdict = &engine->work->mail[FS_MAIL_VERDICT].tally;
  return fs_is_general(&job->passes) ? FS_POST_TALLY(engine, fs_assemble_general, job, items, verdict)
                                     : FS_POST_TALLY(engine, fs_assemble_target, job, items, verdict);
}

/* Follows the loading of the points. */
static farsum_status load_higher(fs_engine *engine, fs_assembly *assembly, fs_box_passes *passes,
                                 higher_sizes *sizes) {
  const fs_held_points *held = &engine->boxes->held;
  const int terms = FS_UP_TO_OCTUPOLE - FS_BELOW_QUADRUPOLE;
  fs_placed_higher higher;
  void *charges = NULL;
  FS_TRY(fs_room_for_higher(engine, (fs_higher_slots){held->higher, held->sources, 0}, held->places,
                            (terms + 1) * sizeof(double) * held->places, &charges, &higher));
  higher.index = held->bins.index;
  for (int k = 0; k < 2; k++) {
    higher.column.factor[k] *= fs_power(assembly->all.per_length, k + 2);
    sizes->largest[k] = fabs(higher.column.factor[k]) * engine->higher->largest[k];
    sizes->squares[k] = fs_square(sizes->largest[k]) * engine->higher->squares[k];
  }
  assembly->higher = higher.column;
  passes->general.higher = higher.placed, passes->general.higher_charges = charges;
  passes->general.higher_squares = (float(*)[2])((double *)charges + terms * passes->general.places);
  fs_begin_phase(engine, FARSUM_REPORT_P2M_SECONDS);
  FS_TRY(FS_RUN_STEP(engine, fs_place_higher, &higher, held->places));
  return FS_RUN_STEP(engine, fs_split_higher, passes, held->places);
}

static farsum_status run_passes(fs_engine *engine, const fs_convolution *convolution, round_arrays *arrays) {
  if (arrays->held->waves.pencil)
    return engine->boxes->team->sum(engine, convolution, arrays->fields, &arrays->sum);
  fs_transform_own_waves(convolution, &arrays->fields, &arrays->sum);
  return FS_RUN_KERNEL(engine, fs_sum_boxes, &arrays->sum);
}

farsum_status fs_sum_over_boxes(fs_engine *engine, const fs_request *request) {
  fs_boxes *boxes = engine->boxes;
  const fs_held_points *held = &boxes->held;
  const fs_box_grid *grid = &held->bins.grid;
  const fs_box_choice choice = boxes->choice;
  round_arrays arrays = {
      .held = held,
      .loading.per_distance = 1 / fs_square(boxes->near.distance),
      .sum = {.passes = {.general = {.degree = fs_degree_of_sources(engine, request->form),
                                     .places = held->places},
                         .numbering = grid->numbering,
                         .all_boxes = held->waves.numbering.boxes,
                         .shape = grid->shape,
                         .single = choice.single,
                         .order = choice.order,
                         .start = held->bins.start,
                         .wanted = held->wanted,
                         .close = close_distance(request, choice.single_near),
                         .single_near = choice.single_near,
                         .decay = {(float)(1 / fs_square(boxes->near.clearance)),
                                   (float)(mean_power_of_radius(&grid->shape, choice.order) /
                                           mean_power_of_radius(&grid->shape, choice.order - 1))}},
              .near = boxes->near,
              .due = (boxes->has_near_field ? 0 : FS_BOX_P2P) | FS_BOX_P2M | FS_BOX_M2L | FS_BOX_L2P,
              .occupancy = (double)boxes->points.on_all_ranks / boxes->points.filled}};
  FS_TRY(fs_reserve(fs_arena_of(engine), &boxes->sum_room, lay_out(&arrays, NULL, request)));
  (void)lay_out(&arrays, boxes->sum_room.data, request);
  FS_TRY(fs_reserve(fs_arena_of(engine), &boxes->near_room, lay_out_near(&arrays, NULL, request)));
  (void)lay_out_near(&arrays, boxes->near_room.data, request);
  fs_assembly assembly = {.judging.strain = arrays.strain};
  FS_TRY(fs_load_boxes(engine, request, arrays.loading, arrays.totals, &assembly.all, &assembly.judging));
  higher_sizes higher = {{0, 0}, {0, 0}};
  if (engine->higher) FS_TRY(load_higher(engine, &assembly, &arrays.sum.passes, &higher));
  fs_convolution *convolution =
      &boxes->convolution[request->form.hessian + (arrays.sum.passes.general.degree > 2)];
  FS_TRY(
      fs_prepare_convolution(convolution, engine, &held->waves, choice, boxes->points.vacuum, &arrays.sum));
  FS_TRY(run_passes(engine, convolution, &arrays));
  FS_TRY(fs_unless_cancelled(engine));
  convolution->has_table = true;
  assembly.passes = arrays.sum.passes;
  FS_TRY(assemble(engine, request, &higher, &assembly));
  if (!request->virial) return FARSUM_OK;
  const fs_table_job *table = &arrays.sum.strain->job;
  const fs_strain_parts parts = {arrays.strain, table->strain, (int64_t)arrays.strains};
  return FS_POST_TALLY(engine, fs_total_strain, &parts,
                       parts.parts + (table->waves ? table->offsets + table->waves : 0),
                       &engine->work->mail[FS_MAIL_VERDICT + 1].tally);
}
