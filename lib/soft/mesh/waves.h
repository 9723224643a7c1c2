/* Between series and waves, by a matrix product along each axis; and the law's waves. A back end supplies the
 * products. */
#ifndef FS_SOFT_WAVES_H
#define FS_SOFT_WAVES_H

#include "soft/mesh/tables.h"

enum {
  FS_LAW_ROWS = 8, /* of the 64 offsets with no negative component. The others are mirror images */
  FS_SIGNED_OFFSETS = 7 * 7 * 7,
  FS_ROWS_IN_PRODUCT = 128
};

/* A piece's items in each of its passes. */
typedef enum {
  FS_TABULATING,
  FS_TO_PLANES,
  FS_TO_WAVES,
  FS_MULTIPLYING,
  FS_FROM_WAVES,
  FS_FROM_PLANES
} fs_piece_pass;

FS_SHARED int32_t fs_items_of_law(const fs_piece *piece, int waves, fs_piece_pass pass) {
  return FS_LAW_ROWS * (pass <= FS_TO_PLANES ? waves : (pass == FS_TO_WAVES ? piece->slices : 0));
}

/* Those of its law come first. */
FS_SHARED int64_t fs_items_of_piece(const fs_mesh *mesh, const fs_piece *piece, fs_piece_pass pass) {
  const fs_mesh_level *level = &mesh->level[piece->level];
  const int waves = fs_waves_for(level->nodes);
  if (pass == FS_MULTIPLYING) return piece->slices * waves * fs_ceil_div(level->rows, FS_ROWS_IN_PRODUCT);
  const int64_t of_row = pass == FS_TO_WAVES || pass == FS_FROM_WAVES ? piece->slices : level->nodes;
  return fs_items_of_law(piece, waves, pass) + (pass == FS_TABULATING ? 0 : of_row * level->rows);
}

typedef struct {
  const fs_piece *piece;
  const fs_mesh_level *level;
  int32_t item;
  int waves;
} fs_piece_item;

FS_SHARED fs_piece_item fs_find_piece(const fs_mesh *mesh, fs_piece_pass pass, int64_t item) {
  const fs_piece *piece = mesh->piece;
  for (int64_t items; item >= (items = fs_items_of_piece(mesh, piece, pass)); piece++) item -= items;
  const fs_mesh_level *level = &mesh->level[piece->level];
  const fs_piece_item found = {piece, level, (int32_t)item, fs_waves_for(level->nodes)};
  return found;
}

/* The whole term between cells that touch, and between others what expansions lack. */
FS_SHARED double fs_meshed_term(int law, bool far, double square, double squared_length) {
  if (far && fs_is_endless(law)) {
    const double inverse = fs_inverse_sqrt(square);
    double c[5];
    fs_plummer_difference(square * inverse, square, squared_length, c);
    return c[0] * inverse;
  }
  if (far && square >= fs_square(fs_reach(law)) * squared_length) return 0;
  const fs_radial radial = fs_radial_at(law, square, sqrt(squared_length));
  return radial.c[0] * radial.inverse - (far ? fs_inverse_sqrt(square) : 0);
}

/* Along an axis, between nodes of cells at an offset. The later steps are the negative ones. */
FS_SHARED double fs_node_square(const fs_mesh *mesh, const fs_mesh_level *level, int offset, int step) {
  const int apart = step < level->nodes ? step : step - fs_waves_for(level->nodes);
  return fs_square((offset + apart * fs_node_spacing(level->nodes, mesh->soft.stray)) * level->side);
}

/* Of a number in the law's rows. */
FS_SHARED fs_offset fs_offset_of_law(int number) {
  const fs_offset offset = {{number % 4, number / 4 % 4, number / 16}};
  return offset;
}

/* Sets a plane of what a node does at another. */
FS_SHARED void fs_tabulate_law(const fs_mesh *mesh, int64_t item) {
  const fs_piece_item own = fs_find_piece(mesh, FS_TABULATING, item);
  const int waves = own.waves, law = mesh->soft.arrays.softening.kernel;
  const double *squares = fs_squares_on(mesh, own.level) + own.piece->species;
  double *plane = own.piece->values + (int64_t)own.item * waves * waves * FS_REAL;
  for (int i = fs_team_member(FS_BLOCK_TEAM); i < waves * FS_REAL; i += FS_BLOCK_TEAM) {
    const fs_offset offset = fs_offset_of_law(own.item / waves * FS_REAL + i % FS_REAL);
    const bool far = fs_offset_is_far(offset), has_next = own.piece->species + 1 < own.level->squares;
    const double across = fs_node_square(mesh, own.level, offset.along[0], own.item % waves) +
                          fs_node_square(mesh, own.level, offset.along[2], i / FS_REAL);
    for (int y = 0; y < waves; y++) {
      const double square = across + fs_node_square(mesh, own.level, offset.along[1], y);
      plane[y * waves * FS_REAL + i] =
          !far && !own.level->touching ? 0
                                       : fs_meshed_term(law, far, square, squares[0]) -
                                             (has_next ? fs_meshed_term(law, far, square, squares[1]) : 0);
    }
  }
}

/* Lines of numbers: how many each has, and the strides between lines and along them. */
typedef struct {
  double *at;
  int count;
  int64_t across, along;
  bool real; /* results are then added */
} fs_lines;

/* Some rows of a matrix of [wave][term], and a factor. */
typedef struct {
  const fs_factor *at;
  int first_wave;
  bool to_waves; /* or else it is taken conjugate and transposed */
  double scale;
} fs_wave_matrix;

/* So many lines, each times the matrix. */
typedef struct {
  int lines;
  fs_lines in, out;
  fs_wave_matrix by;
} fs_line_transform;

/* By which a line's number at one place gives to that at another, but for the former's weight. */
FS_SHARED fs_factor fs_factor_between(const fs_line_transform *job, int from, int to) {
  fs_factor factor = job->by.at[job->by.to_waves ? to * job->in.count + from : from * job->out.count + to];
  factor.imaginary = job->by.to_waves ? factor.imaginary : -factor.imaginary;
  return factor;
}

/* Each wave along x but the first stands for its conjugate too. */
FS_SHARED double fs_weight_in_line(const fs_line_transform *job, int from) {
  return !job->out.real ? 1 : (job->by.first_wave + from == 0 ? job->by.scale : 2 * job->by.scale);
}

/* The numbers in one row of a slice. */
FS_SHARED int64_t fs_slice_size(int waves) { return (int64_t)waves * waves * FS_COMPLEX; }

/* The rows of a piece's law, its charges or its potentials. Each has a cube of reals, of which `terms` along
 * each axis count. Between that and the waves come planes, as [slice][row] in `room`, each followed by
 * scratch. */
typedef struct {
  fs_series cubes;
  int64_t cube_stride, plane_stride;
  int terms;
  int32_t rows, item; /* the item among theirs */
  const fs_factor *matrix;
  double *waves, *room;
} fs_transformed;

FS_SHARED fs_transformed fs_transformed_of(const fs_mesh *mesh, const fs_piece_item *own,
                                           fs_piece_pass pass) {
  const fs_piece *piece = own->piece;
  const fs_mesh_level *level = own->level;
  const int32_t beyond_law = own->item - fs_items_of_law(piece, own->waves, pass);
  const bool to_waves = pass < FS_MULTIPLYING;
  if (to_waves && beyond_law < 0) {
    const fs_transformed law = {{piece->values, own->waves},
                                fs_cube(own->waves) * FS_REAL,
                                2 * fs_slice_size(own->waves),
                                own->waves,
                                FS_LAW_ROWS,
                                own->item,
                                (const fs_factor *)(mesh->tables + fs_wave_matrix_place(level->nodes)),
                                piece->law,
                                piece->law_room};
    return law;
  }
  const fs_series cubes = fs_series_of_row(level, to_waves, 0, piece->species);
  const fs_transformed rows = {cubes,
                               fs_cube(cubes.terms) * FS_REAL * level->species,
                               fs_slice_size(own->waves),
                               level->nodes,
                               level->rows,
                               beyond_law,
                               (const fs_factor *)(mesh->tables + fs_series_matrix_place(level->nodes)),
                               to_waves ? piece->charges : piece->potentials,
                               to_waves ? piece->potentials : piece->charges};
  return rows;
}

/* An item is one of [row][term along y]. */
FS_SHARED fs_line_transform fs_transform_along_x(const fs_mesh *mesh, int64_t item, fs_piece_pass pass) {
  const fs_piece_item own = fs_find_piece(mesh, pass, item);
  const fs_transformed all = fs_transformed_of(mesh, &own, pass);
  const int64_t row = all.item / all.terms, y = all.item % all.terms, pitch = all.cubes.terms;
  const fs_lines cube = {all.cubes.at + row * all.cube_stride + y * pitch * FS_REAL, all.terms, FS_REAL,
                         pitch * pitch * FS_REAL, true},
                 planes = {all.room + row * all.plane_stride + y * all.terms * FS_COMPLEX, own.piece->slices,
                           FS_COMPLEX, all.rows * all.plane_stride, false};
  const fs_wave_matrix by = {all.matrix + own.piece->first_slice * all.terms, own.piece->first_slice,
                             pass == FS_TO_PLANES, 1 / (double)fs_cube(own.waves)};
  const fs_line_transform job = {all.terms, by.to_waves ? cube : planes, by.to_waves ? planes : cube, by};
  return job;
}

/* Along y and z, of which the second reads what the first wrote. An item is one of [slice][row]. The back end
 * offers scratch for so many complex numbers. */
FS_SHARED void fs_transform_plane(const fs_mesh *mesh, int64_t item, fs_piece_pass pass,
                                  double *quick_scratch, int room, fs_line_transform job[2]) {
  const fs_piece_item own = fs_find_piece(mesh, pass, item);
  const fs_transformed all = fs_transformed_of(mesh, &own, pass);
  const int terms = all.terms, waves = own.waves;
  const int64_t line = (int64_t)terms * FS_COMPLEX, wave = (int64_t)all.rows * FS_COMPLEX;
  double *plane = all.room + all.item * all.plane_stride;
  double *scratch = terms * waves <= room ? quick_scratch : plane + terms * line;
  double *spectrum =
      all.waves + all.item / all.rows * wave * waves * waves + (int64_t)(all.item % all.rows) * FS_COMPLEX;
  const fs_lines terms_along_y = {plane, terms, FS_COMPLEX, line, false},
                 waves_along_y = {scratch, waves, FS_COMPLEX, line, false},
                 terms_along_z = {scratch, terms, line, FS_COMPLEX, false},
                 waves_along_z = {spectrum, waves, waves * wave, wave, false};
  const fs_wave_matrix by = {all.matrix, 0, pass == FS_TO_WAVES, 1};
  const fs_line_transform along_y = {terms, by.to_waves ? terms_along_y : waves_along_y,
                                     by.to_waves ? waves_along_y : terms_along_y, by},
                          along_z = {waves, by.to_waves ? terms_along_z : waves_along_z,
                                     by.to_waves ? waves_along_z : terms_along_z, by};
  job[0] = by.to_waves ? along_y : along_z, job[1] = by.to_waves ? along_z : along_y;
}

/* An item of the product: a line of waves along z, at some rows. */
typedef struct {
  int waves, y;
  int32_t rows, first, end;
  double *charges, *potentials; /* at the line's first wave */
  double *law;                  /* at its slice */
  const int32_t *neighbour;     /* at the level's first row */
} fs_product_line;

FS_SHARED fs_product_line fs_product_line_of(const fs_mesh *mesh, int64_t item) {
  const fs_piece_item own = fs_find_piece(mesh, FS_MULTIPLYING, item);
  const int32_t rows = own.level->rows, tiles = (int32_t)fs_ceil_div(rows, FS_ROWS_IN_PRODUCT);
  const int32_t line = own.item / tiles, first = own.item % tiles * FS_ROWS_IN_PRODUCT;
  const int64_t start = (int64_t)line * own.waves * rows * FS_COMPLEX;
  const fs_product_line found = {own.waves,
                                 line % own.waves,
                                 rows,
                                 first,
                                 FS_MIN(first + FS_ROWS_IN_PRODUCT, rows),
                                 own.piece->charges + start,
                                 own.piece->potentials + start,
                                 own.piece->law + line / own.waves * fs_slice_size(own.waves) * FS_LAW_ROWS,
                                 mesh->neighbour + own.level->first_row};
  return found;
}

/* Offsets are numbered so that a direction and each octant add their parts. */
FS_SHARED int fs_part_of_octant(int octant) {
  return (octant & 1) + 7 * (octant >> 1 & 1) + 49 * (octant >> 2);
}
FS_SHARED int fs_part_of_direction(int direction) {
  const fs_offset offset = fs_stencil_offset(0, direction, 0);
  return offset.along[0] + 3 + 7 * (offset.along[1] + 3) + 49 * (offset.along[2] + 3);
}

/* The law's rows at a wave of a line's slice, for offsets that are mirrored along these axes. */
FS_SHARED double *fs_mirrored_law(const fs_product_line *line, int y, int z, bool along_y, bool along_z) {
  const int wave = (along_y && y ? line->waves - y : y) * line->waves + (along_z && z ? line->waves - z : z);
  return line->law + (int64_t)wave * FS_LAW_ROWS * FS_COMPLEX;
}

/* The law at an offset, and a wave of a line. A wave that is not kept is the conjugate of its opposite. */
FS_SHARED fs_factor fs_law_at(const fs_product_line *line, int wave, int x, int y, int z) {
  const int number = FS_MAX(x, -x) + 4 * FS_MAX(y, -y) + 16 * FS_MAX(z, -z);
  const double *at = fs_mirrored_law(line, line->y, wave, (x < 0) != (y < 0), (x < 0) != (z < 0)) +
                     number / 8 * FS_COMPLEX + number % 8;
  const fs_factor factor = {at[0], x < 0 ? -at[FS_REAL] : at[FS_REAL]};
  return factor;
}

#endif
