#include "cpu/operators.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "cpu/matrices.h"
#include "tree/tree.h"

enum { STENCIL = 8 * FS_NEIGHBOURS * 8, REACH = 3 };

static fs_heading heading_of(fs_offset offset) {
  const double x = offset.along[0], y = offset.along[1], sign = offset.along[2] < 0 ? -1 : 1;
  const double radius = sqrt(x * x + y * y);
  return radius > 0 ? (fs_heading){sign * x / radius, sign * y / radius, sign} : (fs_heading){1, 0, sign};
}

static fs_m2l_link stencil_link(int i, fs_offset *offset) {
  const fs_m2l_link link = {.target_octant = i % 8, .source_octant = i / 8 % 8, .direction = i / 64};
  *offset = fs_stencil_offset(link.target_octant, link.direction, link.source_octant);
  return link;
}

static void plan_shifts(fs_operators *operators) {
  int count[FS_MAX_OFFSET_SQUARE + 1][REACH + 1] = {{0}};
  for (int i = 0; i < STENCIL; i++) {
    fs_offset offset;
    stencil_link(i, &offset);
    count[fs_offset_square(offset)][abs(offset.along[2])] += fs_offset_is_far(offset);
  }
  int shifts = 0, links = 0;
  for (int square = FS_MAX_OFFSET_SQUARE; square >= 0; square--)
    for (int height = 0; height <= REACH; height++) {
      if (!count[square][height]) continue;
      operators->shift[shifts++] = (fs_shift){
          .offset_square = square, .height = height, .first_link = links, .links = count[square][height]};
      links += count[square][height];
    }
  operators->shift[FS_M2M_SHIFT] = operators->shift[FS_L2L_SHIFT] =
      (fs_shift){.offset_square = 3, .height = 1};
}

static void fill_links(fs_operators *operators) {
  int shift_at[FS_MAX_OFFSET_SQUARE + 1][REACH + 1] = {{0}}, filled[FS_M2L_SHIFTS] = {0};
  for (int i = 0; i < FS_M2L_SHIFTS; i++)
    shift_at[operators->shift[i].offset_square][operators->shift[i].height] = i;
  for (int i = 0; i < STENCIL; i++) {
    fs_offset offset;
    fs_m2l_link link = stencil_link(i, &offset);
    int16_t *place = &operators->link_at[link.direction][link.source_octant][link.target_octant];
    *place = FS_NO_LINK;
    if (!fs_offset_is_far(offset)) continue;
    link.heading = heading_of(offset);
    link.shift = shift_at[fs_offset_square(offset)][abs(offset.along[2])];
    *place = operators->shift[link.shift].first_link + filled[link.shift]++;
    operators->link[*place] = link;
  }
  for (int octant = 0; octant < 8; octant++)
    operators->to_child[octant] =
        heading_of((fs_offset){{octant & 1 ? 1 : -1, octant & 2 ? 1 : -1, octant & 4 ? 1 : -1}});
}

/* Returns whether any shift's order rose. */
static bool raise_orders(fs_operators *operators, int order, const fs_order_ladder *orders) {
  bool rose = false;
  for (int i = 0; i < FS_SHIFTS; i++) {
    fs_shift *shift = &operators->shift[i];
    for (int grade = 0; grade < FS_GRADES; grade++) {
      const int wanted = i < FS_M2L_SHIFTS ? orders->order[grade][shift->offset_square] : order;
      rose |= wanted > shift->order;
      shift->order = FS_MAX(shift->order, wanted);
    }
  }
  return rose;
}

static size_t lay_out(fs_operators *operators, void *base, bool single) {
  const size_t real = single ? sizeof(float) : sizeof(double);
  const size_t terms = fs_padded_terms(operators->shift[FS_M2M_SHIFT].order + 1);
  fs_layout layout = {.base = base};
  operators->link = fs_take(&layout, FS_LINKS * sizeof(fs_m2l_link));
  operators->link_at = fs_take(&layout, STENCIL * sizeof(int16_t));
  operators->recurrence = fs_take(&layout, terms * real);
  for (int w = 0; w < FS_WEIGHTS; w++) operators->weight[w] = fs_take(&layout, terms * real);
  for (fs_shift *shift = operators->shift; shift < operators->shift + FS_SHIFTS; shift++) {
    shift->tilt = fs_take(&layout, fs_tilt_entries(shift->order) * real);
    shift->axial = fs_take(&layout, fs_axial_entries(shift->order) * real);
  }
  return layout.used;
}

static void fill_weights(const fs_operators *operators, bool single) {
  const int order = operators->shift[FS_M2M_SHIFT].order + 1;
  for (int term = 0; term < fs_padded_terms(order); term++) {
    const int n = fs_term_degree(term), m = abs(term - fs_term(n, 0));
    const double scale = n <= order ? fs_monic_scale(n, m) : 0, slope = scale * (n - m) / (2 * n - 1);
    const double weight[FS_WEIGHTS] = {
        [FS_VALUE] = scale, [FS_AXIAL] = slope * (n + m), [FS_RADIAL] = -slope * (n - m - 1) / 2};
    for (int w = 0; w < FS_WEIGHTS; w++)
      fs_set_real((fs_reals){operators->weight[w], single}, term, weight[w]);
    fs_set_real((fs_reals){operators->recurrence, single}, term, fs_recurrence(n, m));
  }
}

typedef struct {
  const fs_operators *operators;
  bool single;
} filling;

static void fill_shifts(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const filling *job = context;
  for (int64_t i = begin; i < end; i++) {
    const fs_shift *shift = &job->operators->shift[i];
    const double distance = sqrt(shift->offset_square);
    const fs_reals axial = {shift->axial, job->single};
    fs_fill_tilt((fs_reals){shift->tilt, job->single}, shift->order, shift->height / distance);
    if (i == FS_M2M_SHIFT)
      fs_fill_axial_m2m(axial, shift->order);
    else if (i == FS_L2L_SHIFT)
      fs_fill_axial_l2l(axial, shift->order);
    else
      fs_fill_axial_m2l(axial, shift->order, distance);
  }
}

farsum_status fs_prepare_operators(fs_operators *operators, int order, const fs_order_ladder *orders,
                                   bool single, fs_arena *arena, int threads) {
  if (!operators->ready) plan_shifts(operators);
  if (!raise_orders(operators, order, orders) && operators->ready) return FARSUM_OK;
  operators->ready = false;
  FS_TRY(fs_reserve(arena, &operators->buffer, lay_out(operators, NULL, single)));
  lay_out(operators, operators->buffer.data, single);
  fill_links(operators);
  fill_weights(operators, single);
  fs_parallel_for(threads, FS_SHIFTS, 1, fill_shifts, &(filling){operators, single});
  operators->ready = true;
  return FARSUM_OK;
}

farsum_status fs_prepare_derivatives(fs_operators *operators, int order, fs_arena *arena) {
  const int terms = fs_terms(order + 1);
  if (terms <= operators->derivative_terms) return FARSUM_OK;
  operators->derivative_terms = 0;
  FS_TRY(fs_reserve(arena, &operators->derivatives, sizeof(fs_share[2][3][2]) * terms));
  fs_share *shares = operators->derivatives.data;
  for (int multipole = 0; multipole < 2; multipole++)
    for (int axis = 0; axis < 3; axis++) {
      operators->derivative[multipole][axis] = shares;
      for (int term = 0; term < terms; term++, shares += 2)
        (multipole ? fs_multipole_derivative : fs_local_derivative)(order + 1, axis, term, shares);
    }
  operators->derivative_terms = terms;
  return FARSUM_OK;
}
