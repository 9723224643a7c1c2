/* The far field's transforms and table, in a back end's memory. Both are made again only when they change. */
#ifndef FS_BOXES_CONVOLUTION_H
#define FS_BOXES_CONVOLUTION_H

#include "boxes/choice.h"
#include "boxes/table.h"

/* Starts as all zeros, and must not move. */
typedef struct {
  fs_transforms transforms; /* a stage for each digit, and then the table's */
  fs_table_job table;
  fs_table_work making, straining;
  void *constants, *between[2]; /* the latter hold the table between its stages */
  bool has_transforms, has_table;
  fs_buffer transform_room, table_room;
} fs_convolution;

/* Of a lone plan. Its leading ones are a few more than half. */
fs_wave_share fs_all_waves(const fs_numbering *numbering);

/* Around a slab or a wire, in sides. All zeros in three periodic directions. */
typedef struct {
  double margin; /* from the kernel's end to the furthest pair, and to the nearest of another copy */
  double radius; /* of a wire's kernel; a slab's ends halfway */
} fs_vacuum;

/* Sets the sum's table. Once that has run, `has_table` may be set. */
farsum_status fs_prepare_convolution(fs_convolution *convolution, fs_engine *engine,
                                     const fs_wave_share *share, fs_box_choice choice, fs_vacuum vacuum,
                                     fs_box_sum *sum);

/* The expansions start as the multipoles, which are kept, and then go back and forth between two arrays. */
typedef struct {
  void *latest, *room[2];
} fs_box_fields;

static inline void *fs_spare_field(const fs_box_fields *fields) {
  return fields->room[fields->latest == fields->room[0]];
}

/* Where the waves are shared out, along the first two axes: for so many complex numbers at each point of a
 * plane. */
fs_box_transform fs_transform_planes(const fs_convolution *convolution, bool forward, int terms,
                                     fs_box_fields *fields);

/* Sets the sum's transforms, which are along all other axes, and its spectrum and locals. */
void fs_transform_own_waves(const fs_convolution *convolution, fs_box_fields *fields, fs_box_sum *sum);

/* In sides: how far a table's offsets reach at least. */
double fs_table_cutoff(double exponent, double near_square);

/* The shape for which a table is made. It is that of the boxes, to far better than the tolerance. */
fs_box_shape fs_tabulated_shape(const fs_box_shape *shape, double exponent);

#endif
