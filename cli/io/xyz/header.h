/* The second line of an extended XYZ frame: key=value pairs, of which Lattice, pbc and Properties matter. */
#ifndef CLI_IO_XYZ_HEADER_H
#define CLI_IO_XYZ_HEADER_H

#include "cell.h"
#include "io/columns.h"

typedef struct {
  cell cell;
  int width;                    /* of an atom's line; 0 in plain XYZ, which has no Properties */
  columns columns;              /* the charge is the first that is listed */
  int second_charge;            /* another column of charges, or COLUMN_MISSING */
  const char *species_property; /* as in a frame */
  fields names;                 /* of the columns, if there are Properties */
} xyz_header;

/* Free text is a header of plain XYZ. Says why it fails. */
bool parse_xyz_header(const text_line *line, xyz_header *header);

#endif
