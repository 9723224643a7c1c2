/* The waves that fit the lattice of boxes, and the steps that make the matrices of their transforms.
 *
 * Waves are numbered as boxes are. Each stage of a transform turns one digit of the number from a box's into
 * a wave's, from the highest digit down. A skewed cell only makes a stage's matrix depend on the digits
 * before.
 */
#ifndef FS_BOXES_WAVES_H
#define FS_BOXES_WAVES_H

#include "boxes/passes.h"

/* A wave's phase from a box to the next along each axis, in turns times the count of boxes. */
typedef struct {
  int64_t along[3];
} fs_phases;

/* What the axes before `a` add to the phase along the cell's edge a. */
FS_SHARED int64_t fs_skew_phase(const fs_numbering *numbering, const fs_phases *phases, int a) {
  int64_t sum = 0;
  FS_UNROLL for (int b = 0; b < 2; b++) sum += b < a ? numbering->wrap[a][b] * phases->along[b] : 0;
  return sum;
}

FS_SHARED void fs_set_turns(const fs_numbering *numbering, int a, int64_t turns, fs_phases *phases) {
  phases->along[a] = (turns * numbering->boxes - fs_skew_phase(numbering, phases, a)) / numbering->wrap[a][a];
}

FS_SHARED fs_phases fs_phases_of(const fs_numbering *numbering, int32_t wave) {
  const fs_box_index index = fs_index_of(numbering, wave);
  fs_phases phases = {{0, 0, 0}};
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const int32_t low = numbering->low[a], high = numbering->wrap[a][a] / low;
    fs_set_turns(numbering, a, index.along[a] / low + high * (index.along[a] % low), &phases);
  }
  return phases;
}

FS_SHARED int32_t fs_modulo(int64_t value, int32_t count) {
  const int32_t rest = (int32_t)(value % count);
  return rest < 0 ? rest + count : rest;
}

FS_SHARED int32_t fs_opposite_wave(const fs_numbering *numbering, fs_phases own) {
  fs_phases phases = {{0, 0, 0}};
  fs_box_index index;
  FS_UNROLL for (int a = 0; a < 3; a++) {
    const int32_t count = numbering->wrap[a][a], low = numbering->low[a], high = count / low;
    const int32_t turns =
        fs_modulo((fs_skew_phase(numbering, &phases, a) - count * own.along[a]) / numbering->boxes, count);
    fs_set_turns(numbering, a, turns, &phases);
    index.along[a] = turns % high * low + turns / high;
  }
  return fs_number_of(numbering, index);
}

/* The waves that are translated here. A pencil is those that differ only along the last axis, and a rank has
 * whole ones, each with its opposite. */
typedef struct {
  fs_numbering numbering;  /* of all */
  int32_t own, leading;    /* the latter come first, and include one of each opposite pair */
  int32_t usually_leading; /* the same on all ranks */
  int32_t constant;        /* as in fs_box_passes */
  const int32_t *pencil,
      *opposite; /* [own pencil]: its number among all, and the other's here; null for all */
} fs_wave_share;

/* Between the boxes `first` + j `step` along an axis, and a digit of the waves. */
typedef struct {
  int32_t axis, first, step, spaces;
  int32_t beside; /* it takes the first axis too, from so many boxes before the origin to as many after */
  bool of_all;    /* its waves are not only this rank's */
  int32_t radix, waves; /* the digit's values, and those that are wanted */
  int32_t outer, tail;  /* wanted values of the digits before it, and all of those after */
  int32_t matrices;     /* 1, or `outer` */
  void *forward, *backward;
} fs_stage_plan;

typedef struct {
  fs_wave_share share;
  bool single;
  int stages;
  int digits, shared_digits; /* the stages before the table's; and of those, the ones `of_all` */
  fs_stage_plan stage[FS_MOST_DIGITS + 3];
  fs_complex *root;  /* [boxes], of unity; null where the waves are shared out */
  fs_phases *phases; /* [wave] */
  int32_t *opposite; /* likewise */
} fs_transforms;

FS_SHARED fs_complex fs_root_of_unity(int64_t number, int32_t count) {
  const double angle = FS_TWO_PI * (double)(2 * number > count ? number - count : number) / count;
  const fs_complex root = {cos(angle), sin(angle)};
  return root;
}

FS_SHARED void fs_list_wave(const fs_transforms *job, int64_t item) {
  const fs_wave_share *share = &job->share;
  const int32_t wave = (int32_t)item, length = share->numbering.wrap[2][2], pencil = wave / length;
  if (job->root) job->root[wave] = fs_root_of_unity(wave, share->numbering.boxes);
  job->phases[wave] =
      fs_phases_of(&share->numbering, share->pencil ? share->pencil[pencil] * length + wave % length : wave);
  const int32_t opposite = fs_opposite_wave(&share->numbering, job->phases[wave]);
  job->opposite[wave] = share->pencil ? share->opposite[pencil] * length + opposite % length : opposite;
}

FS_SHARED int64_t fs_lines_of(const fs_stage_plan *stage) {
  return (int64_t)stage->matrices * fs_padded_rows(stage->waves);
}

/* An item is one wave's line in a stage's two matrices. */
FS_SHARED void fs_fill_line(const fs_transforms *job, int64_t item) {
  const fs_stage_plan *stage = job->stage;
  while (item >= fs_lines_of(stage)) item -= fs_lines_of(stage++);
  const int32_t boxes = job->share.numbering.boxes, waves = fs_padded_rows(stage->waves),
                spaces = fs_padded_rows(stage->spaces), outer = (int32_t)item / waves,
                digit = (int32_t)item % waves;
  const bool padding = digit >= stage->waves;
  const int32_t wave = padding ? 0 : (outer * stage->radix + digit) * stage->tail,
                in_a_line = stage->spaces / (2 * stage->beside + 1);
  const fs_phases phases = stage->of_all ? fs_phases_of(&job->share.numbering, wave) : job->phases[wave];
  const int64_t phase = phases.along[stage->axis];
  const int32_t step = fs_modulo(phase * stage->step, boxes);
  for (int32_t j = 0, at = 0, left = 0, line = -stage->beside; j < spaces; j++, left--) {
    if (!left) at = fs_modulo(phase * stage->first + phases.along[0] * line++, boxes), left = in_a_line;
    const fs_complex root = job->root ? job->root[at] : fs_root_of_unity(at, boxes);
    const double kept = padding || j >= stage->spaces ? 0 : 1, re = kept * root.re, im = kept * root.im;
    if (j < stage->spaces)
      fs_put_complex(stage->forward, job->single, ((int64_t)outer * stage->spaces + j) * waves + digit, re,
                     -im);
    if (!padding)
      fs_put_complex(stage->backward, job->single, ((int64_t)outer * stage->waves + digit) * spaces + j, re,
                     im);
    at += step - (at + step < boxes ? 0 : boxes);
  }
}

typedef struct {
  bool single;
  void *constants;
} fs_constant_job;

/* An item is a degree. */
FS_SHARED void fs_fill_constants(const fs_constant_job *job, int64_t item) {
  const int n = (int)item;
  double odd = 1, factorials = 1; /* (2n - 1)!!, and (n - m)! (n + m)! */
  for (int k = 1; k <= n; k++) odd *= 2 * k - 1, factorials *= k * k;
  for (int m = 0; m <= n; m++) {
    const double constant[FS_TERM_CONSTANTS] = {fs_recurrence(n, m), odd / factorials,
                                                sqrt((m ? 2 : 1) / factorials),
                                                sqrt((m ? 2 : 1) * factorials)};
    FS_UNROLL for (int i = 0; i < FS_TERM_CONSTANTS; i++)
        fs_put_real(job->constants, job->single, FS_TERM_CONSTANTS * fs_table_index(n, m) + i, constant[i]);
    factorials *= (double)(n + m + 1) / FS_MAX(n - m, 1);
  }
}

#endif
