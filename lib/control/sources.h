/* The model's steps that look at the sources. */
#ifndef FS_SOURCES_H
#define FS_SOURCES_H

#include "base/team.h"
#include "control/model.h"

/* Proxies make no terms, and any target's partners may be the largest of the rest. */
FS_SHARED float fs_sifted_bound(const fs_model *model, fs_cell cell) {
  double summed = 0, largest = 0;
  for (int32_t j = cell.first_source; j < cell.first_source + cell.sources; j++) {
    const double size =
        fs_particle_at(&model->kin, &model->arrays.tree, j) >= 0 ? fabs(model->arrays.charge[j]) : 0;
    summed += size;
    largest = FS_MAX(largest, size);
  }
  const int32_t most = model->kin.partners.most;
  return (float)(most ? FS_MAX(summed - most * largest, 0) / FS_MAX(cell.sources - most, 1) : largest);
}

/* Of some of a leaf's sources. */
typedef struct {
  double summed, largest, residue;
  float dipole_roots;
  fs_top_two of[FS_SOURCE_KINDS];
} fs_source_count;

FS_SHARED fs_source_count fs_merge_counts(fs_source_count a, fs_source_count b) {
  a.dipole_roots += b.dipole_roots;
  a.summed += b.summed, a.residue += b.residue, a.largest = FS_MAX(a.largest, b.largest);
  FS_UNROLL for (int kind = 0; kind < FS_SOURCE_KINDS; kind++) a.of[kind] =
      fs_merge_top_twos(a.of[kind], b.of[kind]);
  return a;
}

FS_SHARED fs_source_count fs_count_sources(const fs_model *model, int32_t leaf, int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  const fs_cell cell = fs_acting(tree, leaf);
  const int32_t first = cell.first_source + lane,
                end = cell.first_source + (fs_guidance(model->guide, tree, leaf) < 0 ? 0 : cell.sources);
  fs_source_count count = {0, 0, 0, 0, {{0, 0, -1}, {0, 0, -1}}};
  fs_top_two *charges = &count.of[FS_OF_CHARGES], *dipoles = &count.of[FS_OF_DIPOLES];
  FS_LOAD_AHEAD for (int32_t j = first; j < end; j += lanes) {
    const double size = fabs(model->arrays.charge[j]);
    count.summed += size;
    count.residue += model->arrays.charge[j] - (float)model->arrays.charge[j];
    count.largest = FS_MAX(count.largest, size);
    const bool makes_terms = !model->kin.original || fs_particle_at(&model->kin, tree, j) >= 0;
    *charges = fs_with_source(*charges, makes_terms ? size : 0, j);
  }
  for (int32_t j = first; j < end && model->arrays.dipole[0]; j += lanes) {
    const double size = fs_dipole_size(&model->arrays, j);
    *dipoles = fs_with_source(*dipoles, size, j), count.dipole_roots += sqrtf((float)size);
  }
  return count;
}

/* Among random sources on a surface, a term in 1 / r^4 goes by the mean root of their strengths. */
FS_SHARED float fs_usual_dipole(const fs_source_count *count, int32_t sources) {
  const fs_top_two top = count->of[FS_OF_DIPOLES];
  const float others = count->dipole_roots - sqrtf(top.first) - sqrtf(top.second);
  return (float)fs_square(FS_MAX(others, 0) / (float)FS_MAX(sources - 2, 1));
}

/* From the count of all its sources. */
FS_SHARED void fs_summarise_count(const fs_model *model, int32_t leaf, fs_source_count count) {
  const fs_tree *tree = &model->arrays.tree;
  const int32_t guidance = fs_guidance(model->guide, tree, leaf);
  fs_leaders leaders = {{count.of[FS_OF_CHARGES], count.of[FS_OF_DIPOLES]}, 0, false};
  fs_summary *summary = &model->summary[leaf];
  if (guidance < 0) {
    const fs_summary stub = *summary = model->stubs[~guidance];
    leaders.of[FS_OF_CHARGES].first = stub.largest;
    leaders.of[FS_OF_CHARGES].second = FS_MIN(stub.largest, stub.summed - stub.largest);
  } else {
    const fs_cell cell = fs_acting(tree, leaf);
    /* A merged pile leads as one source, since one of its members may have all its charge. */
    if (cell.sources < tree->cell[leaf].sources) count.largest /= tree->cell[leaf].sources;
    summary->summed = (float)count.summed, summary->residue = (float)count.residue;
    summary->largest = (float)count.largest;
    summary->bound = fs_sifts_terms(&model->kin) ? fs_sifted_bound(model, cell) : (float)count.largest;
    if (model->arrays.dipole[0]) leaders.usual_dipole = fs_usual_dipole(&count, cell.sources);
  }
  if (model->leaders) model->leaders[leaf] = leaders;
}

FS_SHARED void fs_count_leaf(const fs_model *model, int32_t leaf) {
  fs_summarise_count(model, leaf, fs_count_sources(model, leaf, 0, 1));
}

FS_SHARED fs_leaders fs_leaders_of_group(const fs_model *model, int32_t group) {
  fs_leaders all = fs_no_leaders();
  FS_UNROLL for (int octant = 0; octant < 8; octant++) {
    const fs_leaders part = model->leaders[8 * group + octant];
    FS_UNROLL for (int kind = 0; kind < FS_SOURCE_KINDS; kind++) all.of[kind] =
        fs_merge_top_twos(all.of[kind], part.of[kind]);
    all.any_lopsided |= part.any_lopsided;
  }
  all.any_lopsided |= fs_is_lopsided(fs_lead_at(&all, 2 * model->arrays.tree.group[group].side));
  return all;
}

FS_SHARED void fs_count_parent(const fs_model *model, int32_t group) {
  const int32_t above = model->arrays.tree.group[group].parent;
  float summed = 0, largest = 0, residue = 0, bound = 0;
  FS_UNROLL for (int octant = 0; octant < 8; octant++) {
    const fs_summary *part = &model->summary[8 * group + octant];
    summed += part->summed, residue += part->residue;
    bound = FS_MAX(bound, part->bound), largest = FS_MAX(largest, part->largest);
  }
  if (model->leaders) model->leaders[above] = fs_leaders_of_group(model, group);
  fs_summary *parent = &model->summary[above];
  parent->summed = summed, parent->residue = residue;
  parent->largest = largest, parent->bound = bound;
}

FS_SHARED double fs_multipole_at(const fs_model *model, int32_t cell, int term) {
  const int64_t at = fs_multipole_start(&model->arrays, cell, model->order) + term;
  if (model->arrays.single_multipoles) return ((const float *)model->arrays.multipoles)[at];
  return ((const double *)model->arrays.multipoles)[at];
}

/* A degree's power (Dehnen 2014, section 4) over that of a unit charge at a random place is its strength. The
 * higher degrees count as their strongest, since a compact source near a corner shows there. */
FS_SHARED double fs_higher_strength(const fs_model *model, int32_t cell, int lane, int lanes) {
  double strongest = 0;
  if (!model->arrays.tree.cell[cell].sources) return 0;
  for (int n = 1 + lane; n <= model->order; n += lanes) {
    double power = fs_square(fs_multipole_at(model, cell, fs_term(n, 0)));
    for (int m = 1; m <= n; m++)
      power += fs_square(fs_multipole_at(model, cell, fs_term(n, m))) +
               fs_square(fs_multipole_at(model, cell, fs_term(n, -m)));
    power *= fs_rough_inverse(model->cube.moment[n]);
    strongest = FS_MAX(power, strongest);
  }
  return strongest;
}

FS_SHARED void fs_set_strength(const fs_model *model, int32_t cell, double higher) {
  const bool present = model->arrays.tree.cell[cell].sources > 0;
  const double charge = present ? fs_multipole_at(model, cell, 0) : 0;
  const int dipole_term[3] = {3, 1, 2};
  model->strength[cell].of[FS_MONOPOLE] = charge * charge;
  model->strength[cell].of[FS_HIGHER] = higher;
  model->summary[cell].charge = (float)charge;
  for (int k = 0; k < 3; k++)
    model->summary[cell].dipole[k] = present ? (float)fs_multipole_at(model, cell, dipole_term[k]) : 0;
}

/* What a direction seen from octant 0 is when seen from another. */
FS_SHARED int fs_mirrored_direction(int direction, int octant) {
  return direction + (octant & 1) * (2 - direction % 3 * 2) + (octant & 2) * (3 - direction / 3 % 3 * 3) +
         (octant >> 2) * (18 - direction / 9 * 18);
}

/* Surroundings from one level, with lengths in its cells' sides. */
typedef struct {
  float gradient[3], potential, largest[FS_OUTPUTS], summed[FS_OUTPUTS];
} fs_level_view;

FS_SHARED float fs_inverse_root(float x) {
#ifdef __CUDA_ARCH__
  return rsqrtf(x);
#else
  return 1 / sqrtf(x);
#endif
}

/* A cell that an ancestor sees: the ancestor's centre from it, its side, and the share of its field that
 * counts. */
typedef struct {
  int32_t cell; /* or FS_NO_CELL */
  float at[3], side, share;
} fs_sight;

/* The middle of a group from an ancestor's centre, and how far its targets are from there. */
typedef struct {
  float at[3], radius;
} fs_viewpoint;

FS_SHARED void fs_view_cell(fs_level_view *view, const fs_summary *cell, fs_sight sight, fs_viewpoint from) {
  const float apart[3] = {from.at[0] + sight.at[0], from.at[1] + sight.at[1], from.at[2] + sight.at[2]};
  const float side = sight.side, share = sight.share;
  const float square = apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2];
  const float inverse = fs_inverse_root(square), inverse_square = inverse * inverse;
  /* The tangent of 1 / (1 + x) at 0.8 lies below it, and so bounds the inverse distance of any pair. */
  const float least = inverse * (0.8F - 0.31F * (sqrtf(3) / 2 * side + from.radius) * inverse);
  view->largest[FS_POTENTIAL] = FS_MAX(view->largest[FS_POTENTIAL], cell->bound * least);
  view->largest[FS_GRADIENT] = FS_MAX(view->largest[FS_GRADIENT], cell->bound * least * least);
  view->summed[FS_POTENTIAL] += cell->summed * least;
  view->summed[FS_GRADIENT] += cell->summed * least * least;
  const float along = side *
                      (cell->dipole[0] * apart[0] + cell->dipole[1] * apart[1] + cell->dipole[2] * apart[2]) *
                      inverse_square;
  view->potential += share * (cell->charge + along) * inverse;
  FS_UNROLL for (int k = 0; k < 3; k++) view->gradient[k] +=
      (side * cell->dipole[k] - (cell->charge + 3 * along) * apart[k]) * (share * inverse * inverse_square);
}

FS_SHARED fs_surroundings fs_merge_surroundings(fs_surroundings a, fs_surroundings b) {
  a.field.potential += b.field.potential;
  for (int k = 0; k < 3; k++) a.field.gradient[k] += b.field.gradient[k];
  for (int output = 0; output < FS_OUTPUTS; output++) {
    a.largest[output] = FS_MAX(a.largest[output], b.largest[output]);
    a.summed[output] += b.summed[output];
  }
  return a;
}

enum { FS_SINGLE_SIGHTS = 64, FS_SIGHTS = FS_SINGLE_SIGHTS + FS_NEIGHBOURS };

/* One part of the stencil of `ancestor`, which is a group's parent or above it. Of the 6 x 6 x 6 cells, those
 * in the 4 x 4 x 4 nearest are taken singly, and the rest eight at a time. Directions and octants are those
 * that a cell in octant 0 would see. */
FS_SHARED fs_sight fs_sight_from(const fs_tree *tree, int32_t ancestor, bool is_parent, int i) {
  fs_sight sight = {FS_NO_CELL, {0, 0, 0}, 1, 1};
  if (i < FS_SINGLE_SIGHTS) {
    const int direction = (i >> 3 & 1) + 3 * (i >> 4 & 1) + 9 * (i >> 5), octant = i & 7;
    const int along[3] = {2 - (i >> 2 & 2) - (i & 1), 2 - (i >> 3 & 2) - (i >> 1 & 1),
                          2 - (i >> 4 & 2) - (i >> 2 & 1)};
    const bool far = along[0] == 2 || along[1] == 2 || along[2] == 2;
    if (!far && (!is_parent || i == 56)) return sight;
    const int32_t beside =
        fs_neighbour_group(tree, ancestor >> 3, fs_mirrored_direction(direction, ancestor & 7));
    if (beside) sight.cell = 8 * beside + (octant ^ (ancestor & 7));
    FS_UNROLL for (int k = 0; k < 3; k++) sight.at[k] = (float)along[k];
    sight.share = far ? 1 : FS_BEYOND_NEAR;
  } else {
    const int direction = i - FS_SINGLE_SIGHTS, step[3] = {direction % 3, direction / 3 % 3, direction / 9};
    const int32_t whole = tree->neighbour[(int64_t)(ancestor >> 3) * FS_NEIGHBOURS +
                                          fs_mirrored_direction(direction, ancestor & 7)];
    if (whole == FS_NO_CELL) return sight;
    /* A larger leaf acts through P2P or P2L, and here only bounds the terms. */
    const bool leaf = fs_is_leaf(tree, whole);
    if (leaf || step[0] == 2 || step[1] == 2 || step[2] == 2) sight.cell = whole;
    FS_UNROLL for (int k = 0; k < 3; k++) sight.at[k] = 1.5F - 2 * (float)step[k];
    sight.side = 2, sight.share = leaf ? 0 : 1;
  }
  FS_UNROLL for (int k = 0; k < 3; k++) sight.at[k] *= ancestor >> k & 1 ? -1.0F : 1.0F;
  return sight;
}

FS_SHARED fs_viewpoint fs_viewpoint_in(const fs_tree *tree, int32_t ancestor, int32_t group) {
  const double unit = fs_rough_inverse(fs_cell_side(tree, ancestor));
  fs_viewpoint from = {{0, 0, 0}, sqrtf(3) * (float)(tree->group[group].side * unit)};
  FS_UNROLL for (int k = 0; k < 3; k++) from.at[k] =
      (float)((tree->group[group].centre[k] - fs_cell_centre(tree, ancestor, k)) * unit);
  return from;
}

/* A group's surroundings are the merger of these, over its ancestors below the root. */
FS_SHARED fs_surroundings fs_surroundings_from(const fs_model *model, int32_t ancestor, fs_level_view view) {
  const fs_tree *tree = &model->arrays.tree;
  const double unit = fs_rough_inverse(fs_cell_side(tree, ancestor));
  /* A Hessian is about its gradient by the side here. A term's is sqrt(6) / r of it, and r is below 8. */
  const double steeper = model->hessian ? unit * unit * unit : unit * unit,
               bound = model->hessian ? sqrt(6.0) / 8 * steeper : steeper;
  const double valid =
      fs_summary_bounds_at(model, fs_cell_side(tree, ancestor), 8 * fs_cell_side(tree, ancestor)) ? 1 : 0;
  const double whole = fs_sifts_terms(&model->kin) ? 0 : valid;
  const fs_surroundings scaled = {
      {{view.gradient[0] * steeper, view.gradient[1] * steeper, view.gradient[2] * steeper},
       view.potential * unit},
      {valid * view.largest[FS_POTENTIAL] * unit, valid * view.largest[FS_GRADIENT] * bound},
      {whole * view.summed[FS_POTENTIAL] * unit, whole * view.summed[FS_GRADIENT] * bound}};
  return scaled;
}

FS_SHARED fs_surroundings fs_no_surroundings(void) {
  const fs_surroundings none = {{{0, 0, 0}, 0}, {0, 0}, {0, 0}};
  return none;
}

FS_SHARED fs_surroundings fs_view_levels(const fs_model *model, int32_t group, int lane, int lanes) {
  const fs_tree *tree = &model->arrays.tree;
  const int32_t parent = tree->group[group].parent;
  fs_surroundings around = fs_no_surroundings();
  for (int32_t ancestor = parent; ancestor > 0; ancestor = tree->group[ancestor >> 3].parent) {
    const fs_viewpoint from = fs_viewpoint_in(tree, ancestor, group);
    fs_level_view view = {{0, 0, 0}, 0, {0, 0}, {0, 0}};
    for (int first = 0; first < FS_SIGHTS; first += lanes) {
      if (first + lane >= FS_SIGHTS) break;
      const fs_sight sight = fs_sight_from(tree, ancestor, ancestor == parent, first + lane);
      if (sight.cell != FS_NO_CELL) fs_view_cell(&view, &model->summary[sight.cell], sight, from);
    }
    around = fs_merge_surroundings(around, fs_surroundings_from(model, ancestor, view));
  }
  return around;
}

/* Only a group that has leaves with targets does. */
FS_SHARED bool fs_needs_surroundings(const fs_tree *tree, int32_t group) {
  bool wanted = false;
  for (int32_t cell = 8 * group; cell < 8 * group + 8; cell++)
    wanted |= tree->cell[cell].targets && fs_is_leaf(tree, cell);
  return wanted;
}

FS_SHARED double fs_shortfall(double found, double expected) {
  return found < expected ? 1 - found / expected : 0;
}

/* The ladder's errors are means over the places that a source may have in its cell, and nearly all of a mean
 * comes from those nearest to the target cell: a local expansion of order p errs as 1 / distance^p. A compact
 * body has only one place. This is its squared error as a multiple of the mean, `at` so many sides from its
 * cell's centre. */
FS_SHARED float fs_nearness(fs_offset offset, const float at[3], int order) {
  float gap[3], least = 0, square = 0, mean = 1;
  FS_UNROLL for (int k = 0; k < 3; k++) {
    const float along = (float)offset.along[k], apart = along - at[k];
    gap[k] = FS_MAX(fabsf(along) - 0.5F, 0), least += gap[k] * gap[k], square += apart * apart;
  }
  const float decay = (float)order / least;
  FS_UNROLL for (int k = 0; k < 3; k++) mean /=
      gap[k] > 0 ? 1 + 2 * gap[k] * decay : sqrtf(1 + decay / 3.1416F);
  return (float)fs_power(FS_MIN(least / square, 1), order) / mean;
}

/* Charges of one sign whose centre is far from their cell's. */
FS_SHARED bool fs_may_be_eccentric(fs_strength strength) {
  return strength.of[FS_HIGHER] > strength.of[FS_MONOPOLE];
}
FS_SHARED bool fs_has_one_sign(const fs_summary *summary) {
  return fabsf(summary->charge) > (float)(2 * FS_DOMINANT_SHARE - 1) * summary->summed;
}

/* Adds what such bodies, in a neighbour of the cell's group, do beyond their strength. */
FS_SHARED void fs_add_compact_bodies(const fs_model *model, int32_t cell, int direction,
                                     fs_interactions *interactions) {
  const int32_t beside = fs_neighbour_group(&model->arrays.tree, cell >> 3, direction);
  for (int octant = 0; octant < 8; octant++) {
    const fs_offset offset = fs_stencil_offset(cell & 7, direction, octant);
    const int ring = fs_ring(fs_offset_square(offset));
    if (ring == FS_ADJACENT) continue;
    const fs_strength strength = model->strength[8 * beside + octant];
    const fs_summary *body = &model->summary[8 * beside + octant];
    if (!fs_may_be_eccentric(strength) || !fs_has_one_sign(body)) continue;
    const float at[3] = {body->dipole[0] / body->charge, body->dipole[1] / body->charge,
                         body->dipole[2] / body->charge};
    const double beyond =
        FS_MAX(strength.of[FS_MONOPOLE] * fs_nearness(offset, at, model->order) - strength.of[FS_HIGHER], 0);
    FS_UNROLL for (int each = 0; each < FS_RINGS; each++) interactions->ring[each].of[FS_HIGHER] +=
        each == ring ? beyond : 0;
  }
}

/* An error that is a mean over a cell says little about one spot in it, which may face the source. */
FS_SHARED bool fs_has_targets_in_one_spot(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  const double targets = tree->cell[cell].targets;
  if (targets < FS_CONCENTRATED_SHARE * tree->targets || fs_is_leaf(tree, cell)) return false;
  double squares = 0;
  for (int octant = 0; octant < 8; octant++)
    squares += fs_square(tree->cell[8 * tree->child[cell] + octant].targets);
  return squares > FS_CONCENTRATED * targets * targets;
}

/* Mirroring the cell into octant 0 makes every source's ring a constant. */
FS_SHARED void fs_sum_interactions(const fs_model *model, int32_t cell) {
  const fs_tree *tree = &model->arrays.tree;
  fs_interactions interactions = {{{{0, 0}}, {{0, 0}}, {{0, 0}}}, 0, 0, 0, 0, 0, 1};
  double net_squares = 0, opposed = 0;
  uint32_t with_bodies = 0;
  const bool wanted = tree->cell[cell].targets > 0;
  const int32_t *neighbour = &tree->neighbour[(int64_t)(cell >> 3) * FS_NEIGHBOURS];
  FS_UNROLL for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const int32_t around = wanted ? neighbour[fs_mirrored_direction(direction, cell & 7)] : FS_NO_CELL;
    /* A target does not act on itself, and may outweigh all else in its group. */
    if (around == FS_NO_CELL || (direction == FS_OWN_DIRECTION && !tree->separate_targets)) continue;
    const fs_summary *summary = &model->summary[around];
    const double squares = (double)summary->summed * summary->largest;
    interactions.squares += squares;
    interactions.prevailing += FS_MAX(fs_square(summary->charge) - FS_STANDS_OUT * squares, 0);
    interactions.ordered += summary->summed;
    net_squares += fs_square(summary->charge);
    interactions.residue += summary->residue;
    const int32_t beside = tree->child[around];
    if (beside <= FS_LEAF || model->treecode) continue;
    bool eccentric = false;
    double parts = 0;
    FS_UNROLL for (int octant = 0; octant < 8; octant++) {
      const int ring = fs_ring(fs_offset_square(fs_stencil_offset(0, direction, octant)));
      const fs_strength strength = model->strength[8 * beside + (octant ^ (cell & 7))];
      parts += strength.of[FS_MONOPOLE];
      if (ring == FS_ADJACENT) continue;
      interactions.ring[ring].of[FS_MONOPOLE] += strength.of[FS_MONOPOLE];
      interactions.ring[ring].of[FS_HIGHER] += strength.of[FS_HIGHER];
      eccentric |= fs_may_be_eccentric(strength);
    }
    opposed += FS_MAX(parts - FS_MAX(fs_square(summary->charge), FS_STANDS_OUT * squares), 0);
    with_bodies |= (uint32_t)(eccentric && fs_has_one_sign(summary)) << direction;
  }
  for (; with_bodies; with_bodies &= with_bodies - 1) {
    const int direction = fs_mirrored_direction(fs_lowest_bit(with_bodies), cell & 7);
    const bool one_of_many =
        FS_CAUTION * fs_square(model->summary[neighbour[direction]].charge) < net_squares;
    if (!one_of_many) fs_add_compact_bodies(model, cell, direction, &interactions);
  }
  interactions.one_signed = net_squares > 0 ? (float)(interactions.prevailing / net_squares) : 0;
  interactions.prevailing += opposed; /* clumps of opposite signs round as if they were alone */
  if (fs_has_targets_in_one_spot(model, cell)) interactions.spot_caution = (float)FS_CAUTION;
  interactions.ordered *= fs_shortfall(net_squares, FS_CRYSTAL_BELOW * interactions.squares);
  const double usual = model->kin.partners.offset ? FS_MOLECULAR_CRYSTAL_BELOW : FS_CRYSTAL_BELOW;
  const double in_phase =
      1 + (FS_CRYSTAL_IN_PHASE - 1) * fs_shortfall(net_squares, usual * interactions.squares);
  for (int ring = 0; ring < FS_RINGS; ring++) interactions.ring[ring].of[FS_HIGHER] *= in_phase;
  model->interactions[cell] = interactions;
}

#endif
