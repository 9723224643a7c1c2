/* The far field's transforms and table, in a back end's memory. Both are made again only when they change. */
#ifndef FS_BOXES_CONVOLUTION_H
#define FS_BOXES_CONVOLUTION_H

#include "boxes/choice.h"
#include "boxes/table.h"

/* Starts as all zeros, and must not move. */
typedef struct {
  fs_transforms transforms; /* a stage for each digit, and then the table's three */
  fs_table_job table;
  fs_table_work making, straining;
  void *constants, *between[2]; /* the latter hold the table between its stages */
  bool has_transforms, has_table;
  fs_buffer transform_room, table_room;
} fs_convolution;

/* Sets all of the sum that is about waves. Once that has run, `has_table` may be set. `fields` are two arrays
 * of expansions. `vacuum` is 0, or for a slab how many sides lie between its thickness and half its cell. */
farsum_status fs_prepare_convolution(fs_convolution *convolution, fs_engine *engine, fs_box_choice choice,
                                     double vacuum, void *const fields[2], fs_box_sum *sum);

/* In sides: how far a table's offsets reach at least. */
double fs_table_cutoff(double exponent, double near_square);

/* Of one of each opposite pair, and a few more. */
int32_t fs_waves_of(const fs_numbering *numbering);

/* The shape for which a table is made. It is that of the boxes, to far better than the tolerance. */
fs_box_shape fs_tabulated_shape(const fs_box_shape *shape, double exponent);

#endif
