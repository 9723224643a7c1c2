/* Gathers a table's particles into rows, whatever its format. Every function says why it fails. */
#ifndef CLI_IO_COLLECTOR_H
#define CLI_IO_COLLECTOR_H

#include "io/blocks.h"
#include "io/columns.h"

/* Only the roles that have a column count. */
typedef struct {
  double value[ID];
  uint64_t id;
  id_kind id_kind;
  const char *species, *atom_type; /* or null */
} particle;

typedef struct {
  const read_request *request;
  rows *particles;
  columns columns;
  int type;            /* of the particles that come now */
  bool may_hide_index; /* four columns are taken for x, y, z, q on trust */
  FILE *species;
  blocks blocks;
  double first_moment, last_moment; /* in the column of frames or times */
  bool counts_steps;                /* that column may also hold the lengths of steps */
  bool has_own_times;               /* that column differed between the first two particles */
  double edge;                      /* the latest in a column that may give a cell */
  int64_t edges;                    /* how often that changed */
} collector;

collector collector_for(const read_request *request, rows *particles);

/* Whether the request has a use for a column. */
bool is_wanted(const read_request *request, int role);

/* As choose_columns. */
bool collector_choose(collector *self, const fields *names, long long width, const char *place);

/* Takes a real number as the ID, if it is a whole one. */
void set_real_id(particle *self, double id);

/* Reads all but x, y, z and the charge from a line's words. What is not a number becomes NaN. */
void parse_labels(const collector *self, const char *const *words, int count, particle *result);

/* Also reads x, y, z and any charge, which must have decimal points. */
bool parse_particle(const collector *self, const text_line *line, const char *const *words, int count,
                    particle *result);

/* For formats that count their frames' atoms: reads the file, during which `visit` calls the next two. The
 * species are kept for an XYZ output, in frames that have a `species_property`. */
bool collect_lines(collector *self, FILE *file, line_visitor *visit, void *state);
bool start_frame(collector *self, const cell *box, const char *species_property);
bool collect_atom(collector *self, const particle *added);

/* For the others: appends a row and finds its frame. collect_end follows the last. */
bool collect(collector *self, const particle *added);
bool collect_end(collector *self);

#endif
