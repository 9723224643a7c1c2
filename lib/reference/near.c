/* One target's sum over the sources, a batch of them at a time. Most pairs are plain and beyond the cutoff,
 * so that a periodic sum wants only their magnitudes. The others are taken out and treated one by one. */
#include "reference/system.h"
#include "reference/terms.h"

/* The scales of this many sources are looked up together. */
enum { CHUNK = 2048 };

typedef struct {
  double separation[3][LANES], charge[LANES], dipole[3][LANES], length[LANES];
} batch;

/* Terms that arrive singly wait here until they fill the lanes. */
typedef struct {
  tally sum;
  pairs waiting;
  int count;
} queue;

typedef struct {
  const fs_reference_system *system;
  const fs_exact *target;
  fs_wide_vector at;
  queue nearest; /* the terms of the contract: softened and scaled, on nearest images */
  queue ewald;   /* what turns those into the screened sum over all images */
  queue own;     /* a particle's next image, which is a term of the contract too */
} walk;

static void flush(const walk *w, queue *q) {
  for (int lane = q->count; lane < LANES; lane++) set_source(&q->waiting, lane, 0, 0, 0, 0);
  if (w->system->hessian)
    add_pairs(&q->sum, &q->waiting, true);
  else
    add_pairs(&q->sum, &q->waiting, false);
  q->count = 0;
}

static void push(const walk *w, queue *q, int64_t j, double scale, const double separation[3],
                 fs_profile law) {
  double dipole[3];
  fs_reference_dipole_of(w->system, j, dipole);
  set_source(&q->waiting, q->count, scale * w->system->sources.charge[j], scale * dipole[0],
             scale * dipole[1], scale * dipole[2]);
  set_separation(&q->waiting, q->count, separation[0], separation[1], separation[2]);
  set_profile(&q->waiting, q->count, law);
  if (++q->count == LANES) flush(w, q);
}

static void push_other_images(walk *w, int64_t j, const double nearest[3], double support) {
  const fs_reference_system *system = w->system;
  const fs_reference_lattice *lattice = &system->lattice;
  const double furthest = fmax(system->cutoff, support);
  if (furthest + fs_reference_norm(nearest) < fs_reference_norm(lattice->basis[0].high)) return;
  int first[3] = {0}, last[3] = {0};
  for (int i = 0; i < lattice->rank; i++) {
    const double along = fs_dot(nearest, lattice->dual[i]);
    const double reach = furthest * fs_reference_norm(lattice->dual[i]);
    first[i] = (int)ceil(-reach - along);
    last[i] = (int)floor(reach - along);
  }
  const fs_wide_vector *basis = lattice->basis;
  for (int c = first[2]; c <= last[2]; c++)
    for (int b = first[1]; b <= last[1]; b++)
      for (int a = first[0]; a <= last[0]; a++) {
        double image[3];
        for (int k = 0; k < 3; k++)
          image[k] = nearest[k] + (a * basis[0].high[k] + b * basis[1].high[k] + c * basis[2].high[k]);
        if (!a && !b && !c) continue;
        const double r = fs_reference_norm(image);
        if (r < system->cutoff) push(w, &w->ewald, j, 1, image, fs_ewald_profile(r, system->alpha, true));
        if (r >= support) continue;
        push(w, &w->ewald, j, 1, image, fs_profile_within(system->sources.kernel, r, support));
        push(w, &w->ewald, j, -1, image, fs_plummer_profile(r, 0));
      }
}

static fs_profile softened_profile(double r, double length, farsum_softening kernel) {
  const double support = fs_reference_support(kernel, length);
  if (r < support) return fs_profile_within(kernel, r, support);
  return fs_plummer_profile(r, kernel == FARSUM_PLUMMER ? length : 0);
}

/* Only the smooth part of the nearest image is subtracted, so an excluded pair may be as close as it likes.
 */
static void push_pair(walk *w, int64_t j, double scale, double length) {
  const fs_reference_system *system = w->system;
  const fs_wide_vector source = fs_reference_source_at(system, j);
  double separation[3];
  fs_reference_separation(&system->lattice, &w->at, &source, separation);
  const double r = fs_reference_norm(separation);
  if (scale != 0 && j != w->target->self)
    push(w, &w->nearest, j, scale, separation, softened_profile(r, length, system->sources.kernel));
  if (system->lattice.rank == 0) return;
  push(w, &w->ewald, j, -1, separation, fs_ewald_profile(r, system->alpha, false));
  const double support = fs_reference_support(system->sources.kernel, length);
  if (r < fmax(system->cutoff, support)) push_other_images(w, j, separation, support);
  const double *next = system->lattice.basis[0].high;
  if (r == 0) push(w, &w->own, j, scale, next, fs_plummer_profile(fs_reference_norm(next), 0));
}

/* Lanes past `count` get zeros, as do all for an array that is absent. */
INLINED void load(double lanes[LANES], const double *values, int64_t first, int count) {
  if (values && count == LANES) {
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) lanes[lane] = values[first + lane];
    return;
  }
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) lanes[lane] = 0;
  for (int lane = 0; values && lane < count; lane++) lanes[lane] = values[first + lane];
}

/* fs_reference_separation in lanes, and in plain doubles. */
INLINED void fold(const fs_reference_lattice *lattice, double separation[3][LANES]) {
  const double rounder = 0x1.8p52; /* a sum with it has no fraction */
  for (int sweep = 0; sweep < FS_REFERENCE_SWEEPS; sweep++) {
    double moved[LANES] = {0};
    for (int f = 0; f < lattice->faces; f++) {
      const double *dual = lattice->face_dual[f], *face = lattice->face[f].high;
#pragma omp simd
      for (int lane = 0; lane < LANES; lane++) {
        const double along =
            separation[0][lane] * dual[0] + separation[1][lane] * dual[1] + separation[2][lane] * dual[2];
        const double steps = (along + rounder) - rounder;
        FS_UNROLL for (int k = 0; k < 3; k++) separation[k][lane] -= steps * face[k];
        moved[lane] += fabs(steps);
      }
    }
    if (lattice->faces == lattice->rank) return; /* at right angles, no step undoes another */
    double any = 0;
    for (int lane = 0; lane < LANES; lane++) any += moved[lane];
    if (any == 0) return;
  }
}

INLINED void load_batch(const walk *w, int64_t first, int count, bool plain, batch *b) {
  const fs_reference_sources *s = &w->system->sources;
  load(b->charge, s->charge, first, count);
  load(b->length, plain ? NULL : s->length, first, count);
  for (int k = 0; k < 3; k++) {
    if (!plain) load(b->dipole[k], s->dipole[k], first, count);
    const double *position = s->position[k] + first, at = w->at.high[k];
    double padded[LANES];
    if (count < LANES) load(padded, position, 0, count), position = padded;
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++) b->separation[k][lane] = at - position[lane];
  }
  for (int lane = 0; !plain && s->length && lane < LANES; lane++)
    b->length[lane] = fs_reference_pair_length(s->kernel, b->length[lane], w->target->length);
  fold(&w->system->lattice, b->separation);
}

/* What stays of such a pair in the batch has no distance and no length, and so gives nothing. */
INLINED void take_out_special(walk *w, int64_t first, int count, const double *scale, batch *b) {
  const double cutoff = w->system->cutoff;
  const double support = fs_reference_support(w->system->sources.kernel, 1);
  double margin[LANES];
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    const double softened = support * b->length[lane], reach = FS_MAX(cutoff, softened);
    margin[lane] = fs_square(b->separation[0][lane]) + fs_square(b->separation[1][lane]) +
                   fs_square(b->separation[2][lane]) - reach * reach;
  }
  for (int lane = 0; lane < count; lane++) {
    if (margin[lane] > 0 && scale[lane] == 1) continue;
    push_pair(w, first + lane, scale[lane], b->length[lane]);
    b->separation[0][lane] = b->separation[1][lane] = b->separation[2][lane] = b->length[lane] = 0;
  }
}

INLINED void add_batch(const fs_reference_system *system, const batch *b, bool plain, tally *t) {
  if (plain) {
#pragma omp simd
    for (int lane = 0; lane < LANES; lane++)
      add_plain_charge(t, lane, b->charge[lane], b->separation[0][lane], b->separation[1][lane],
                       b->separation[2][lane]);
    return;
  }
  const double plummer = system->sources.kernel == FARSUM_PLUMMER;
  pairs p;
#pragma omp simd
  for (int lane = 0; lane < LANES; lane++) {
    set_source(&p, lane, b->charge[lane], b->dipole[0][lane], b->dipole[1][lane], b->dipole[2][lane]);
    set_separation(&p, lane, b->separation[0][lane], b->separation[1][lane], b->separation[2][lane]);
    set_profile(&p, lane, fs_plummer_profile(p.distance[lane], plummer * b->length[lane]));
  }
  if (system->hessian)
    add_pairs(t, &p, true);
  else
    add_pairs(t, &p, false);
}

static void find_scales(const walk *w, int64_t begin, int count, double scale[CHUNK]) {
  const fs_reference_sources *s = &w->system->sources;
  const int64_t self = w->target->self;
  for (int j = 0; j < count; j++) scale[j] = 1;
  if (self < 0 || !s->partner_offset) return;
  for (int64_t k = s->partner_offset[self]; k < s->partner_offset[self + 1]; k++)
    if (s->partner[k] >= begin && s->partner[k] < begin + count)
      scale[s->partner[k] - begin] = s->partner_scale[k];
}

/* Returns the sum of the pairs that were not special. */
INLINED tally sum_batches(walk *w) {
  const fs_reference_sources *s = &w->system->sources;
  const bool plain = !s->dipole[0] && !s->length && !w->system->hessian;
  tally t = {0};
  for (int64_t begin = 0; begin < s->count; begin += CHUNK) {
    const int size = (int)FS_MIN(CHUNK, s->count - begin);
    double scale[CHUNK];
    find_scales(w, begin, size, scale);
    for (int j = 0; j < size; j += LANES) {
      const int count = FS_MIN(LANES, size - j);
      batch b;
      load_batch(w, begin + j, count, plain, &b);
      take_out_special(w, begin + j, count, scale + j, &b);
      add_batch(w->system, &b, plain, &t);
    }
  }
  return t;
}

#ifdef __x86_64__
/* Without FMA, so that it gives the same bits as the baseline. */
__attribute__((target("avx2"))) static tally sum_batches_avx2(walk *w) { return sum_batches(w); }
#endif

static tally sum_ordinary(walk *w) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return sum_batches_avx2(w);
#endif
  return sum_batches(w);
}

void fs_reference_near(const fs_reference_system *system, fs_exact *target) {
  walk w = {.system = system,
            .target = target,
            .at = fs_reference_wrap(&system->lattice, target->position, target->low)};
  const tally ordinary = sum_ordinary(&w);
  flush(&w, &w.nearest);
  flush(&w, &w.ewald);
  flush(&w, &w.own);
  tally all = {0};
  for (int lane = 0; lane < LANES; lane++) {
    merge_values(&all, 0, &w.nearest.sum, lane);
    merge_values(&all, 0, system->lattice.rank ? &w.ewald.sum : &ordinary, lane);
    merge_sizes(&all, 0, &w.nearest.sum, lane);
    merge_sizes(&all, 0, &w.own.sum, lane);
    merge_sizes(&all, 0, &ordinary, lane);
  }
  store_lane(&all, 0, target);
}
