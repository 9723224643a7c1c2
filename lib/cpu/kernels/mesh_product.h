/* The product of softening's meshes (soft/mesh/waves.h), with waves across the lanes.
 *
 * Along an axis, what a pair of cells does at another pair depends only on the offsets. So three products
 * make it in place of four (Karatsuba and Ofman 1962, Dokl. Akad. Nauk SSSR 145, 293), and 27 serve a group's
 * 64:
 *
 *   low = L(0) (low + high) + (L(-1) - L(0)) high,   high = L(0) (low + high) + (L(1) - L(0)) low. */
#ifndef FS_KERNELS_MESH_PRODUCT_H
#define FS_KERNELS_MESH_PRODUCT_H

#include "cpu/kernels/simd.h"
#include "soft/mesh/waves.h"

enum { TO_BOTH, TO_LOW, TO_HIGH, PRODUCTS };
enum { SOURCE_ROWS = 384, HASH_SLOTS = 1024 };

typedef struct {
  vec real, imaginary;
} some_waves;

/* Some target rows, and the source rows that they are linked to. */
typedef struct {
  int32_t first, targets, sources, source_row[SOURCE_ROWS];
  int16_t in_slot[HASH_SLOTS]; /* a hash table of the sources, counted from 1 */
  int16_t end[FS_ROWS_IN_PRODUCT];
  struct {
    int16_t direction, source;
  } link[FS_ROWS_IN_PRODUCT * FS_NEIGHBOURS];
} product_links;

/* A group's cells are [along z][along y], and then for each row the two along x. */
typedef struct {
  some_waves law[FS_SIGNED_OFFSETS], factor[FS_NEIGHBOURS][PRODUCTS];
  some_waves charge[2][2][SOURCE_ROWS][2], summed[SOURCE_ROWS][2], potential[2][2][FS_ROWS_IN_PRODUCT][2];
  product_links links;
} product_room;
_Static_assert(sizeof(product_room) <= FS_MESH_SCRATCH, "a worker's scratch holds it");

INLINE some_waves plus(some_waves a, some_waves b) {
  return (some_waves){a.real + b.real, a.imaginary + b.imaginary};
}

INLINE some_waves minus(some_waves a, some_waves b) {
  return (some_waves){a.real - b.real, a.imaginary - b.imaginary};
}

INLINE void add_product(some_waves *sum, some_waves a, some_waves b) {
  sum->real += a.real * b.real, sum->imaginary += a.real * b.imaginary;
  sum->real -= a.imaginary * b.imaginary, sum->imaginary += a.imaginary * b.real;
}

INLINE int source_of_row(product_links *links, int32_t row) {
  uint32_t slot = (uint32_t)row * 2654435761U >> 16;
  while (links->in_slot[slot %= HASH_SLOTS] && links->source_row[links->in_slot[slot] - 1] != row) slot++;
  if (!links->in_slot[slot])
    links->source_row[links->sources++] = row, links->in_slot[slot] = (int16_t)links->sources;
  return links->in_slot[slot] - 1;
}

/* Takes as many of a line's rows from `first` on as there is room for. */
static void list_links(const fs_mesh *mesh, const fs_product_line *line, int32_t first,
                       product_links *links) {
  int16_t count = 0;
  links->first = first, links->targets = links->sources = 0;
  memset(links->in_slot, 0, sizeof links->in_slot);
  for (int32_t row = first; row < line->end && links->sources + FS_NEIGHBOURS <= SOURCE_ROWS; row++) {
    for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
      const int32_t from = line->neighbour[(int64_t)direction * mesh->rows + row];
      if (from == FS_NO_ROW) continue;
      links->link[count].direction = (int16_t)direction;
      links->link[count++].source = (int16_t)source_of_row(links, from);
    }
    links->end[links->targets++] = count;
  }
}

/* From eight complex numbers of each lane's wave, `beyond` its first. */
INLINE void load_waves(double *const first[LANES], int64_t beyond, some_waves number[8]) {
  UNROLLED for (int i = 0; i < FS_COMPLEX; i += LANES) {
    vec rows[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) rows[lane] = *fs_run_at(first[lane] + beyond + i);
    transpose(rows, LANES);
    UNROLLED for (int k = 0; k < LANES; k++) *
        (i < FS_REAL ? &number[i % FS_REAL + k].real : &number[i % FS_REAL + k].imaginary) = rows[k];
  }
}

INLINE void store_waves(const some_waves number[8], double *const first[LANES], int64_t beyond) {
  UNROLLED for (int i = 0; i < FS_COMPLEX; i += LANES) {
    vec rows[LANES];
    UNROLLED for (int k = 0; k < LANES; k++) rows[k] =
        i < FS_REAL ? number[i % FS_REAL + k].real : number[i % FS_REAL + k].imaginary;
    transpose(rows, LANES);
    UNROLLED for (int lane = 0; lane < LANES; lane++) * fs_run_at(first[lane] + beyond + i) = rows[lane];
  }
}

/* The lanes' waves are numbered within their slice. */
static void load_law(const fs_product_line *line, const int wave[LANES], some_waves law[FS_SIGNED_OFFSETS]) {
  for (int mirror = 0; mirror < 4; mirror++) {
    const int along_y = mirror % 2 ? -1 : 1, along_z = mirror / 2 ? -1 : 1;
    double *first[LANES];
    for (int lane = 0; lane < LANES; lane++)
      first[lane] =
          fs_mirrored_law(line, wave[lane] / line->waves, wave[lane] % line->waves, along_y < 0, along_z < 0);
    for (int row = 0; row < FS_LAW_ROWS; row++) {
      some_waves number[8];
      load_waves(first, (int64_t)row * FS_COMPLEX, number);
      UNROLLED for (int i = 0; i < 8; i++) {
        const fs_offset offset = fs_offset_of_law(8 * row + i);
        const int place = offset.along[0] + 7 * along_y * offset.along[1] + 49 * along_z * offset.along[2];
        if (offset.along[0])
          law[FS_SIGNED_OFFSETS / 2 - place] = (some_waves){number[i].real, -number[i].imaginary};
        law[FS_SIGNED_OFFSETS / 2 + place] = number[i];
      }
    }
  }
}

INLINE int step_of(int product) { return product == TO_LOW ? -1 : 1; }

INLINE some_waves factor_along_z(const some_waves *law, int z) {
  return z == TO_BOTH ? *law : minus(law[49 * step_of(z)], *law);
}

INLINE some_waves factor_across(const some_waves *law, int y, int z) {
  return y == TO_BOTH ? factor_along_z(law, z)
                      : minus(factor_along_z(law + 7 * step_of(y), z), factor_along_z(law, z));
}

/* Whether a product takes the charges of the low or the high cell, or gives to its potential. */
INLINE bool takes(int product, int high) { return product != (high ? TO_HIGH : TO_LOW); }
INLINE bool gives(int product, int high) { return takes(product, !high); }

/* The three products along x, for one of those along each other axis. */
INLINE void add_products(product_room *room, int y, int z) {
  const product_links *links = &room->links;
  for (int direction = 0; direction < FS_NEIGHBOURS; direction++) {
    const some_waves *law = room->law + fs_part_of_direction(direction), both = factor_across(law, y, z);
    UNROLLED for (int x = 0; x < PRODUCTS; x++) room->factor[direction][x] =
        x == TO_BOTH ? both : minus(factor_across(law + step_of(x), y, z), both);
  }
  const bool sums = y == TO_BOTH || z == TO_BOTH;
  for (int i = 0; sums && i < 2 * links->sources; i++) {
    some_waves sum = room->charge[takes(z, 1)][takes(y, 1)][i / 2][i % 2];
    UNROLLED for (int cell = 0; cell < 2 * takes(z, 1) + takes(y, 1); cell++) {
      if (takes(z, cell / 2) && takes(y, cell % 2))
        sum = plus(sum, room->charge[cell / 2][cell % 2][i / 2][i % 2]);
    }
    room->summed[i / 2][i % 2] = sum;
  }
  some_waves(*charge)[2] = sums ? room->summed : room->charge[takes(z, 1)][takes(y, 1)];
  for (int target = 0, link = 0; target < links->targets; target++) {
    some_waves sum[PRODUCTS] = {0};
    for (; link < links->end[target]; link++) {
      const some_waves *factor = room->factor[links->link[link].direction],
                       *pair = charge[links->link[link].source];
      add_product(&sum[TO_BOTH], factor[TO_BOTH], plus(pair[0], pair[1]));
      add_product(&sum[TO_LOW], factor[TO_LOW], pair[1]),
          add_product(&sum[TO_HIGH], factor[TO_HIGH], pair[0]);
    }
    UNROLLED for (int cell = 0; cell < 8; cell++) {
      some_waves *potential = &room->potential[cell / 4][cell / 2 % 2][target][cell % 2];
      const some_waves own = plus(sum[TO_BOTH], sum[cell % 2 ? TO_HIGH : TO_LOW]);
      if (gives(z, cell / 4) && gives(y, cell / 2 % 2))
        *potential = y == TO_BOTH && z == TO_BOTH ? own : plus(*potential, own);
    }
  }
}

/* Spare lanes repeat the last wave of the slice. */
static void multiply_lanes(const fs_product_line *line, int first_wave, product_room *room) {
  const product_links *links = &room->links;
  int wave[LANES];
  double *charges[LANES], *potentials[LANES];
  for (int lane = 0; lane < LANES; lane++) {
    wave[lane] = FS_MIN(first_wave + lane, line->waves * line->waves - 1);
    const int64_t start = (int64_t)(wave[lane] - line->y * line->waves) * line->rows * FS_COMPLEX;
    charges[lane] = line->charges + start, potentials[lane] = line->potentials + start;
  }
  load_law(line, wave, room->law);
  some_waves group[8];
  for (int source = 0; source < links->sources; source++) {
    load_waves(charges, (int64_t)links->source_row[source] * FS_COMPLEX, group);
    UNROLLED for (int cell = 0; cell < 8; cell++) room->charge[cell / 4][cell / 2 % 2][source][cell % 2] =
        group[cell];
  }
  UNROLLED for (int i = 0; i < PRODUCTS * PRODUCTS; i++) add_products(room, i % PRODUCTS, i / PRODUCTS);
  for (int target = 0; target < links->targets; target++) {
    UNROLLED for (int cell = 0; cell < 8; cell++) group[cell] =
        room->potential[cell / 4][cell / 2 % 2][target][cell % 2];
    store_waves(group, potentials, (int64_t)(links->first + target) * FS_COMPLEX);
  }
}

/* A line has the vectors that begin in it. */
static void multiply_waves(const fs_mesh *mesh, int64_t item, product_room *room) {
  const fs_product_line line = fs_product_line_of(mesh, item);
  const int begin = whole_vectors(line.y * line.waves), end = whole_vectors((line.y + 1) * line.waves);
  for (int32_t first = line.first; begin < end && first < line.end; first += room->links.targets) {
    list_links(mesh, &line, first, &room->links);
    for (int v = begin; v < end; v++) multiply_lanes(&line, v * LANES, room);
  }
}

#endif
