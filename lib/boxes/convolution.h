/* The far field's transforms and table, in a back end's memory. Both are made again only when they change. */
#ifndef FS_BOXES_CONVOLUTION_H
#define FS_BOXES_CONVOLUTION_H

#include "boxes/choice.h"
#include "boxes/table.h"

/* Starts as all zeros, and must not move. */
typedef struct {
  fs_transforms transforms; /* a stage for each digit, and then the table's three */
  fs_table_job table;
  void *constants, *between[2]; /* the latter hold the table between its stages */
  bool has_transforms, has_table;
  fs_buffer transform_room, table_room;
} fs_convolution;

/* Sets all of the sum that is about waves. `fields` are two arrays of expansions. */
farsum_status fs_prepare_convolution(fs_convolution *convolution, fs_engine *engine, fs_box_choice choice,
                                     void *const fields[2], fs_box_sum *sum);

/* Of one of each opposite pair, and a few more. */
int32_t fs_waves_of(const fs_numbering *numbering);

/* Follows a sum that has left its correlation. The derivative of the far energy by a strain of the lattice,
 * with the expansions fixed, is the first six sums of `strain`. */
farsum_status fs_post_lattice_strain(const fs_convolution *convolution, const fs_engine *engine,
                                     void *correlation, fs_tally *strain);

/* The shape for which a table is made. It is that of the boxes, to far better than the tolerance. */
fs_box_shape fs_tabulated_shape(const fs_box_shape *shape, double exponent);

#endif
