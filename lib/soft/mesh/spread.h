/* From the sources to their holders' moments (series.h). A back end includes this after it has defined the
 * prefix INLINE, and
 *
 *   fs_tile_sums                             a team member's part of a tile's terms, which starts empty;
 *   fs_add_batch(batch, count, tile, sums)   which adds the products of each source's polynomials;
 *   fs_store_tile(tile, sums, series, stride)  which gives them to fs_put_term. */
#ifndef FS_SOFT_SPREAD_H
#define FS_SOFT_SPREAD_H

#include "soft/mesh/series.h"

/* `component` is that of a dipole, or -1 for the charge. */
INLINE void fs_stage_source(const fs_arrays *arrays, const fs_series_frame *frame, const fs_tile_place *tile,
                            int32_t source, int component, double share, double staged[3 * FS_TILE_TERMS]) {
  const double strength = share * (component < 0 ? arrays->charge[source]
                                                 : arrays->dipole[component][source] * frame->per_length);
  FS_UNROLL for (int axis = 0; axis < 3; axis++) {
    const double x = fs_in_frame(frame, arrays->tree.source, source, axis);
    FS_POLYNOMIALS(double, t, x);
    for (int k = 0; k < tile->first[axis]; k++) FS_RAISE_DEGREE(double, t, x)
    FS_UNROLL for (int k = 0; k < FS_TILE_TERMS; k++) {
      staged[axis * FS_TILE_TERMS + k] = (axis ? 1 : strength) * (axis == component ? t[0][1] : t[0][0]);
      FS_RAISE_DEGREE(double, t, x)
    }
  }
}

/* Some sources of a holder, and one tile of their moments. */
typedef struct {
  const fs_mesh_level *level;
  fs_series_frame frame;
  int32_t first, end;
  fs_tile_place tile;
} fs_source_portion;

INLINE void fs_add_sources(const fs_mesh *mesh, const fs_source_portion *portion, int species, int component,
                           fs_batch *batch, fs_tile_sums *sums) {
  const int member = fs_team_member(FS_WIDE_TEAM);
  const fs_mesh_level *level = portion->level;
  const double below = species ? fs_squares_on(mesh, level)[species - 1] : -INFINITY,
               above = species + 1 < level->squares ? fs_squares_on(mesh, level)[species + 1] : INFINITY;
  int count = 0;
  for (int32_t first = portion->first; first < portion->end; first += FS_WIDE_TEAM) {
    const int32_t source = first + member;
    double share = source < portion->end;
    if (share > 0 && level->squares > 1) {
      const double square = fs_source_square(&mesh->soft, source);
      share = below < square && square < above
                  ? fs_share_in_species(fs_membership_of(mesh, level, square), species)
                  : 0;
    }
    const uint32_t votes = fs_team_vote(FS_WIDE_TEAM, share > 0);
    if (share > 0)
      fs_stage_source(&mesh->soft.arrays, &portion->frame, &portion->tile, source, component, share,
                      batch->polynomial[count + fs_votes_before(votes, member)]);
    count += fs_count_votes(votes);
    if (count + FS_WIDE_TEAM <= FS_BATCH && first + FS_WIDE_TEAM < portion->end) continue;
    fs_team_meet(FS_WIDE_TEAM);
    fs_add_batch(batch, count, &portion->tile, sums);
    fs_team_meet(FS_WIDE_TEAM);
    count = 0;
  }
}

/* An item is one of [portion][tile]. The first portions are those with which the rows' cells begin. Then
 * there is one for each multiple. */
INLINE void fs_spread_tile(const fs_mesh *mesh, int64_t item, fs_batch *batch, fs_tile_sums *sums) {
  const fs_arrays *arrays = &mesh->soft.arrays;
  const int tiles = fs_tiles_along(mesh->most_terms), tile = (int)(item % fs_cube(tiles));
  const int64_t number = item / fs_cube(tiles);
  const int32_t size = fs_portion_size(mesh), later = (int32_t)(number - 8 * (int64_t)mesh->rows);
  const int32_t cell = later < 0 ? 8 * fs_group_of_row(mesh, (int32_t)(number / 8)) + (int32_t)(number % 8)
                                 : fs_holder_across(mesh, later * size);
  if (!fs_is_holder(mesh, cell)) return;
  const fs_cell ranges = arrays->tree.cell[cell];
  const fs_series moments = fs_series_of_cell(mesh, true, cell, 0);
  const int32_t first = later < 0 ? ranges.first_source : later * size;
  const fs_source_portion portion = {
      fs_level_of(mesh, cell >> 3),
      fs_series_frame_of(&mesh->soft, cell),
      first,
      first + FS_MIN(ranges.first_source + ranges.sources - first, size - first % size),
      {{tile / tiles / tiles * FS_TILE_TERMS, tile / tiles % tiles * FS_TILE_TERMS,
        tile % tiles * FS_TILE_TERMS},
       moments.terms}};
  FS_UNROLL for (int axis = 0; axis < 3; axis++) if (portion.tile.first[axis] >= moments.terms) return;
  double *series = later < 0 ? moments.at : mesh->later_portions + later * mesh->portion_room;
  const int stride = later < 0 ? (int)FS_REAL : 1;
  for (int species = 0; species < portion.level->species; species++) {
    fs_add_sources(mesh, &portion, species, -1, batch, sums);
    for (int component = 0; component < 3 && arrays->dipole[0]; component++)
      fs_add_sources(mesh, &portion, species, component, batch, sums);
    fs_store_tile(&portion.tile, sums, series + species * fs_cube(moments.terms) * stride, stride);
  }
}

#endif
