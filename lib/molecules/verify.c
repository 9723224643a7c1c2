/* Over ranks, all get each sampled atom, and sum their own atoms' terms at it. */
#include "molecules/verify.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "molecules/steps.h"
#include "mpi/state.h"
#include "reference/short_range.h"

enum { SAMPLES_AT_ONCE = 4096 };

/* All doubles, since ranks share it by a sum, to which only its home gives other than zeros. */
typedef struct {
  double position[3], sigma, epsilon, type, rank, atom;
} sample;

typedef struct {
  fs_link *link; /* by their partners, and then by the atoms here */
  int32_t count;
} sorted_links;

typedef struct {
  fs_short_check check;
  const fs_engine *engine;
  int rank;
  sorted_links exclusions, exceptions; /* over ranks */
  int64_t members, members_before;     /* on all ranks, and on the lower ones */
  fs_point_charge *atom;               /* in the caller's units */
  fs_result_double *result;            /* [member] */
  sample *sample;
  double (*gradient)[3], *largest; /* [sample]: exact */
} comparison;

static int compare_links(const void *left, const void *right) {
  const fs_link *a = left, *b = right;
  if (a->partner_rank != b->partner_rank) return a->partner_rank - b->partner_rank;
  return a->partner_slot != b->partner_slot ? a->partner_slot - b->partner_slot : (int)(a->own - b->own);
}

static farsum_status sort_links(const fs_engine *engine, fs_directory *directory, sorted_links *sorted) {
  if (!directory->pairs) return FARSUM_OK;
  FS_TRY(fs_find_links_at_home(directory, &engine->spread->directory, engine->context->ranks,
                               engine->particles));
  *sorted = (sorted_links){directory->home_link, directory->home_links};
  qsort(sorted->link, sorted->count, sizeof *sorted->link, compare_links);
  return FARSUM_OK;
}

static const fs_link *find_link(sorted_links links, const sample *at, int32_t j) {
  const fs_link pair = {.own = j, .partner_rank = (int32_t)at->rank, .partner_slot = (int32_t)at->atom};
  return links.count ? bsearch(&pair, links.link, links.count, sizeof pair, compare_links) : NULL;
}

static double scale_of(const comparison *job, const sample *at, int32_t j) {
  if (job->engine->spread) {
    const fs_link *link = find_link(job->exclusions, at, j);
    return link ? link->scale : 1;
  }
  const fs_partners *exclusions = &job->engine->host_partners;
  const int64_t entry = exclusions->offset ? fs_find_partner(exclusions, (int32_t)at->atom, j) : -1;
  return entry < 0 ? 1 : exclusions->scale[entry];
}

static bool find_exception(const comparison *job, const sample *at, int32_t j, fs_well *well) {
  if (job->engine->spread) {
    const fs_link *link = find_link(job->exceptions, at, j);
    if (link) *well = (fs_well){link->scale, link->depth};
    return link;
  }
  const fs_lennard_jones_terms *terms = job->check.terms;
  const int32_t i = (int32_t)at->atom;
  const fs_exception pair = {FS_MIN(i, j), FS_MAX(i, j), {0, 0}};
  const fs_exception *own =
      terms->exceptions ? bsearch(&pair, terms->exception, terms->exceptions, sizeof pair, fs_order_of_pairs)
                        : NULL;
  if (own) *well = own->well;
  return own;
}

static void add_well(fs_short_field *field, const double apart[3], long double sigma, long double epsilon,
                     fs_reference_cutoff cutoff) {
  const long double sixth = sigma * sigma * sigma * sigma * sigma * sigma;
  if (epsilon > 0)
    fs_reference_lennard_jones(field, apart, 4 * epsilon * sixth * sixth, 4 * epsilon * sixth, cutoff);
}

static void add_lennard_jones(const comparison *job, const sample *at, int32_t j, const double apart[3],
                              fs_short_field *field) {
  const fs_lennard_jones_terms *terms = job->check.terms;
  const fs_reference_cutoff cutoff = {terms->modifier, terms->start, fs_cutoff_of(terms)};
  fs_well own;
  const bool excepted = find_exception(job, at, j, &own);
  if (excepted) add_well(field, apart, own.sigma, own.epsilon, (fs_reference_cutoff){.cutoff = INFINITY});
  if (excepted || fs_length(apart) > 1.01 * cutoff.cutoff || scale_of(job, at, j) == 0) return;
  if (!terms->well) {
    const int64_t entry = (int64_t)at->type * terms->types + terms->type[j];
    fs_reference_lennard_jones(field, apart, terms->table[0][entry], terms->table[1][entry], cutoff);
    return;
  }
  const long double a = at->sigma, b = terms->well[j].sigma;
  add_well(field, apart, terms->combination == FARSUM_GEOMETRIC ? sqrtl(a * b) : (a + b) / 2,
           sqrtl((long double)at->epsilon * terms->well[j].epsilon), cutoff);
}

static fs_short_field exact_field(const comparison *job, const sample *at) {
  const fs_short_sum *sum = job->check.sum;
  const int32_t itself = at->rank == job->rank ? (int32_t)at->atom : -1;
  fs_short_field field = {0};
  for (int32_t j = 0; j < job->engine->particles; j++) {
    double apart[3];
    if (j == itself) continue;
    for (int k = 0; k < 3; k++) apart[k] = at->position[k] - job->atom[j].position[k];
    if (job->check.lattice->periodic)
      fs_move(job->check.lattice, fs_nearest_image(job->check.lattice, apart), apart);
    if (job->check.terms)
      add_lennard_jones(job, at, j, apart, &field);
    else
      fs_reference_fast_coulomb(&field, apart, scale_of(job, at, j) * job->atom[j].charge, sum->job.law.split,
                                sum->job.law.cutoff / sum->per_length);
  }
  return field;
}

static void sum_at_samples(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const comparison *job = context;
  for (int64_t i = begin; i < end; i++) {
    const fs_short_field exact = exact_field(job, &job->sample[i]);
    for (int k = 0; k < 3; k++) job->gradient[i][k] = (double)exact.gradient[k];
    job->largest[i] = exact.largest;
  }
}

/* Negative if it is another rank's. */
static int64_t sampled_member(const comparison *job, int64_t number) {
  const int64_t samples = job->check.samples, member = job->members / samples * number +
                                                       job->members % samples * number / samples -
                                                       job->members_before;
  return member < job->check.sum->job.members.count ? member : -1;
}

static sample sample_of(const comparison *job, int64_t member) {
  const fs_lennard_jones_terms *terms = job->check.terms;
  const int32_t atom = job->check.atom ? job->check.atom[member] : (int32_t)member;
  sample drawn = {.rank = job->rank, .atom = atom};
  for (int k = 0; k < 3; k++) drawn.position[k] = job->atom[atom].position[k];
  if (terms && terms->well) drawn.sigma = terms->well[atom].sigma, drawn.epsilon = terms->well[atom].epsilon;
  if (terms && !terms->well) drawn.type = terms->type[atom];
  return drawn;
}

static double squared_error(const comparison *job, int64_t member, const double exact[3], double largest) {
  double error = 0, size = 0;
  for (int k = 0; k < 3; k++) {
    error = hypot(error, job->check.gradient_unit * job->result[member].gradient[k] - exact[k]);
    size = hypot(size, exact[k]);
  }
  return error == 0 ? 0 : fs_square(error / fmax(size, largest));
}

/* Adds the squared errors of this rank's among so many samples. */
static farsum_status compare_samples(comparison *job, int64_t first, int64_t count, double *squares) {
  fs_context *context = job->engine->context;
  for (int64_t i = 0; i < count; i++) {
    const int64_t member = sampled_member(job, first + i);
    job->sample[i] = member < 0 ? (sample){0} : sample_of(job, member);
  }
  FS_TRY(
      fs_sum_over(context->ranks, (double *)job->sample, count * (int64_t)(sizeof(sample) / sizeof(double))));
  fs_watched_for(&context->progress, context->threads, count, 4, sum_at_samples, job);
  FS_TRY(fs_unless_cancelled(job->engine));
  FS_TRY(fs_sum_over(context->ranks, (double *)job->gradient, 3 * count));
  FS_TRY(fs_max_over(context->ranks, job->largest, count));
  for (int64_t i = 0; i < count; i++) {
    const int64_t member = sampled_member(job, first + i);
    if (member >= 0) *squares += squared_error(job, member, job->gradient[i], job->largest[i]);
  }
  return FARSUM_OK;
}

static farsum_status meet_ranks(comparison *job) {
  const fs_engine *engine = job->engine;
  fs_ranks *ranks = engine->context->ranks;
  job->rank = ranks->transport.rank;
  FS_TRY(fs_count_before(ranks, job->members, &job->members_before));
  FS_TRY(fs_count_over(ranks, &job->members));
  FS_TRY(sort_links(engine, &engine->spread->directory, &job->exclusions));
  return job->check.terms ? sort_links(engine, job->check.exceptions, &job->exceptions) : FARSUM_OK;
}

static size_t lay_out(comparison *job, void *base) {
  const size_t samples = FS_MIN(job->check.samples, SAMPLES_AT_ONCE);
  fs_layout layout = {base, 0};
  job->atom = fs_take(&layout, job->engine->particles * sizeof *job->atom);
  job->result = fs_take(&layout, job->check.sum->job.members.count * sizeof *job->result);
  job->sample = fs_take(&layout, samples * sizeof *job->sample);
  job->gradient = fs_take(&layout, samples * sizeof *job->gradient);
  job->largest = fs_take(&layout, samples * sizeof *job->largest);
  return layout.used;
}

static farsum_status copy_to_host(comparison *job, fs_buffer room[2]) {
  const fs_engine *engine = job->engine;
  const fs_pair_sum *sum = &job->check.sum->job;
  const size_t of_atoms = engine->particles * sizeof *job->atom;
  FS_TRY(fs_reserve(fs_arena_of(engine), &room[0], of_atoms));
  FS_TRY(fs_reserve(&engine->context->host, &room[1], lay_out(job, NULL)));
  (void)lay_out(job, room[1].data);
  fs_atom_gathering gathering = {sum->atoms, sum->members.parameter[0], room[0].data};
  if (job->check.terms) gathering.charges.count = 0;
  gathering.atoms.scale /= job->check.sum->per_length;
  FS_TRY(FS_RUN_STEP(engine, fs_gather_atom, &gathering, engine->particles));
  FS_TRY(fs_copy(engine, job->atom, room[0].data, of_atoms));
  return fs_copy(engine, job->result, sum->result, sum->members.count * sizeof *job->result);
}

farsum_status fs_verify_short_sum(const fs_engine *engine, fs_short_check check, fs_buffer room[2],
                                  double *error) {
  comparison job = {check, engine, .members = check.sum->job.members.count};
  if (engine->spread) FS_TRY(meet_ranks(&job));
  const int64_t samples = job.check.samples = FS_MIN(check.samples, job.members);
  FS_TRY(copy_to_host(&job, room));
  double squares = 0;
  for (int64_t first = 0; first < samples; first += SAMPLES_AT_ONCE)
    FS_TRY(compare_samples(&job, first, FS_MIN(samples - first, SAMPLES_AT_ONCE), &squares));
  FS_TRY(fs_sum_over(engine->context->ranks, &squares, 1));
  *error = sqrt(squares / (double)samples);
  return FARSUM_OK;
}
