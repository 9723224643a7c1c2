/* Breaks between rows, which may part frames or only the groups of one system. */
#ifndef CLI_IO_BLOCKS_H
#define CLI_IO_BLOCKS_H

#include "io/formats.h"

/* From the weakest sign of a new frame to the strongest. Only the strongest kind in a file counts. */
typedef enum {
  NO_BREAK,
  SEAM,     /* as where files were joined: one system, unless the blocks are alike */
  NEW_TIME, /* frames if the blocks are alike */
  NEW_FRAME
} break_kind;

typedef struct {
  break_kind kind;
  const char *sign, *remedy; /* for messages: what parts the blocks, and how to mark frames */
} block_break;

typedef struct {
  block_break strongest, pending;
} blocks;

/* Puts a break before the next row. */
void blocks_break(blocks *self, block_break found);

/* Counts the row that is about to be appended, in the last frame or a new one. */
bool blocks_add_row(blocks *self, rows *particles);

/* Leaves the blocks as frames, joins them, or says that they could be either. */
bool blocks_settle(const blocks *self, const read_request *request, rows *particles);

#endif
