/* The proxies carry the neutralising background of their own boxes. That of the block of ghosts is a uniform
 * parallelepiped, whose field at a point inside has a closed form (Werner and Scheeres 1997, Celest. Mech.
 * Dyn. Astron. 65, 313). */
#ifndef FS_BACKGROUND_H
#define FS_BACKGROUND_H

#include "math/lattice.h"
#include "periodic/fold.h"
#include "sum/result.h"

/* In the tree's units. Faces 2k and 2k + 1 are those that edge k joins. */
typedef struct {
  double density; /* 0 without a background */
  int depth;      /* if not 0, the corner is from the centre of the target's cell this far below the window
                     (uniform.h) */
  double corner[3], edge[3][3], length[3];
  double normal[3][3], area[3]; /* of face 2k + 1, outwards */
  double across[3][3][3];       /* [k][j]: in that face, outwards from its side at the high end of edge j */
} fs_background;

/* The block as seen from a point. Vertex v is at the high end of edge k if it has bit k. */
typedef struct {
  double vertex[8][3], distance[8];
  double logarithm[3][8]; /* [k][v]: the integral of 1 / r along edge k from vertex v */
} fs_block_view;

FS_SHARED void fs_view_block(const fs_background *block, const double position[3], fs_block_view *view) {
  FS_UNROLL for (int v = 0; v < 8; v++) {
    for (int i = 0; i < 3; i++)
      view->vertex[v][i] = block->corner[i] - position[i] + (v & 1) * block->edge[0][i] +
                           (v >> 1 & 1) * block->edge[1][i] + (v >> 2) * block->edge[2][i];
    view->distance[v] = fs_length(view->vertex[v]);
  }
  FS_UNROLL for (int i = 0; i < 24; i++) {
    const int k = i / 8, v = i % 8, end = v | 1 << k;
    if (end == v) continue;
    /* With s the distances' sum, this is log((s + length) / (s - length)) with no difference taken. */
    double both[3];
    for (int j = 0; j < 3; j++)
      both[j] = view->vertex[v][j] * view->distance[end] + view->vertex[end][j] * view->distance[v];
    const double around = view->distance[v] + view->distance[end] + block->length[k];
    view->logarithm[k][v] =
        log(1 + 2 * block->length[k] * around * view->distance[v] * view->distance[end] / fs_dot(both, both));
  }
}

/* By two triangles (Van Oosterom and Strackee 1983, IEEE Trans. Biomed. Eng. 30, 125), each of this volume.
 */
FS_SHARED double fs_solid_angle(const fs_block_view *view, int first, int left, int right, double volume) {
  const int last = left | right;
  const double *a = view->vertex[first], *c = view->vertex[last], *r = view->distance;
  double cosine[2];
  for (int half = 0; half < 2; half++) {
    const int middle = half ? right : left;
    const double *b = view->vertex[middle];
    cosine[half] =
        (r[first] * r[last] + fs_dot(a, c)) * r[middle] + fs_dot(a, b) * r[last] + fs_dot(b, c) * r[first];
  }
  return 2 * atan2(volume * (cosine[0] + cosine[1]), cosine[0] * cosine[1] - volume * volume);
}

/* A side of a face: along edge `along` from `vertex`, with its normal in the face. */
typedef struct {
  int along, vertex;
  double outward[3];
} fs_side;

FS_SHARED fs_side fs_side_of(const fs_background *block, int face, int side) {
  const int k = face / 2, j = (k + 1 + side / 2) % 3;
  const double sign = side % 2 ? 1 : -1, *across = block->across[k][j];
  const fs_side found = {
      3 - k - j, face % 2 << k | side % 2 << j, {sign * across[0], sign * across[1], sign * across[2]}};
  return found;
}

/* The integral of 1 / r over a face, and its gradient. */
typedef struct {
  double normal[3], depth, value, gradient[3];
} fs_face;

FS_SHARED fs_face fs_integrate_face(const fs_background *block, const fs_block_view *view, int number) {
  const int k = number / 2, first = number % 2 << k;
  fs_face face;
  for (int i = 0; i < 3; i++) face.normal[i] = (number % 2 ? 1 : -1) * block->normal[k][i];
  face.depth = fs_dot(face.normal, view->vertex[first]);
  const double angle = fs_solid_angle(view, first, first | 1 << (k + 1) % 3, first | 1 << (k + 2) % 3,
                                      face.depth * block->area[k]);
  face.value = -face.depth * angle;
  for (int i = 0; i < 3; i++) face.gradient[i] = face.normal[i] * angle;
  FS_UNROLL for (int s = 0; s < 4; s++) {
    const fs_side side = fs_side_of(block, number, s);
    const double logarithm = view->logarithm[side.along][side.vertex];
    face.value += fs_dot(side.outward, view->vertex[side.vertex]) * logarithm;
    for (int i = 0; i < 3; i++) face.gradient[i] -= side.outward[i] * logarithm;
  }
  return face;
}

FS_SHARED fs_field fs_background_field(const fs_background *block, const fs_block_view *view) {
  fs_field field = fs_no_field();
  FS_UNROLL for (int number = 0; number < 6; number++) {
    const fs_face face = fs_integrate_face(block, view, number);
    field.potential += 0.5 * block->density * face.depth * face.value;
    FS_UNROLL for (int i = 0; i < 3; i++) {
      field.gradient[i] -= block->density * face.normal[i] * face.value;
      FS_UNROLL for (int j = i; j < 3; j++) field.hessian.entry[fs_hessian_entry(i, j)] -=
          block->density * face.normal[i] * face.gradient[j];
    }
  }
  return field;
}

typedef struct {
  fs_arrays arrays;
  fs_background background;
  const int32_t *listed; /* the places to work on; null for all */
} fs_background_job;

FS_SHARED void fs_add_background(const fs_background_job *job, int64_t item) {
  const fs_arrays *arrays = &job->arrays;
  const int32_t target = job->listed ? job->listed[item] : (int32_t)item;
  if (!fs_is_taken(arrays, target)) return;
  const int depth = job->background.depth;
  const int32_t cell = depth ? fs_owner_of(&arrays->tree, target, FS_WINDOW_LEVEL + depth) : 0;
  double position[3];
  for (int k = 0; k < 3; k++)
    position[k] = arrays->tree.target[k][target] - (depth ? fs_cell_centre(&arrays->tree, cell, k) : 0);
  fs_block_view view;
  fs_view_block(&job->background, position, &view);
  const fs_field sum =
      fs_add_fields(fs_field_at(arrays, target), fs_background_field(&job->background, &view));
  fs_set_result(arrays, target, &sum);
}

/* Adds `weight` times the derivative of a charge's and a dipole's energy in the field by a strain of the
 * block, the point and the dipole together. For a charge that is minus the integral of r_a r_b / r^3, which
 * Gauss's theorem takes to the faces, and then to their sides. */
FS_SHARED void fs_add_background_stress(const fs_background *block, const fs_block_view *view,
                                        const fs_field *field, double charge, const double dipole[3],
                                        double weight, double stress[3][3]) {
  for (int a = 0; a < 3; a++)
    stress[a][a] -= weight * (charge * field->potential + fs_dot(dipole, field->gradient));
  for (int number = 0; number < 6; number++) {
    const fs_face face = fs_integrate_face(block, view, number);
    const double through = (charge * face.depth - fs_dot(dipole, face.normal)) * face.value +
                           face.depth * fs_dot(dipole, face.gradient);
    double flux[3] = {through * face.normal[0], through * face.normal[1], through * face.normal[2]};
    for (int s = 0; s < 4; s++) {
      const fs_side side = fs_side_of(block, number, s);
      const double *edge = block->edge[side.along], *from = view->vertex[side.vertex],
                   length = block->length[side.along];
      const double start = fs_dot(edge, from) / length, logarithm = view->logarithm[side.along][side.vertex];
      const double near = view->distance[side.vertex], far = view->distance[side.vertex | 1 << side.along];
      double foot[3];
      for (int i = 0; i < 3; i++) foot[i] = from[i] - start * edge[i] / length;
      const double around =
          0.5 * charge * ((start + length) * far - start * near + fs_dot(foot, foot) * logarithm) -
          fs_dot(dipole, edge) / length * (far - near) - fs_dot(dipole, foot) * logarithm;
      for (int i = 0; i < 3; i++) flux[i] += around * side.outward[i];
    }
    for (int i = 0; i < 9; i++)
      stress[i / 3][i % 3] += weight * block->density * flux[i / 3] * face.normal[i % 3];
  }
}

/* The block with these edges from `corner`. */
static inline fs_background fs_make_background(const fs_lattice *block, const double corner[3],
                                               double density) {
  fs_background made = {density, 0, {corner[0], corner[1], corner[2]}, {{0}}, {0}, {{0}}, {0}, {{{0}}}};
  for (int k = 0; k < 3; k++) {
    const double inverse_height = fs_length(block->dual[k]);
    made.length[k] = fs_length(block->edge[k]);
    made.area[k] = fs_lattice_volume(block) * inverse_height;
    for (int i = 0; i < 3; i++)
      made.edge[k][i] = block->edge[k][i], made.normal[k][i] = block->dual[k][i] / inverse_height;
    for (int j = 0; j < 3; j++) {
      double in_face[3];
      for (int i = 0; i < 3; i++)
        in_face[i] = block->dual[j][i] - fs_dot(block->dual[j], made.normal[k]) * made.normal[k][i];
      for (int i = 0; j != k && i < 3; i++) made.across[k][j][i] = in_face[i] / fs_length(in_face);
    }
  }
  return made;
}

#endif
