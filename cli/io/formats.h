/* The file formats. To add one, write its reader or writer and list it in formats.c. */
#ifndef CLI_IO_FORMATS_H
#define CLI_IO_FORMATS_H

#include "io/output.h"
#include "io/stream.h"
#include "results.h"
#include <farsum.h>
#include <stdio.h>

typedef struct {
  const char *path;           /* "-" is standard input */
  const char *format;         /* null: from the first bytes or the extension */
  const char *columns;        /* null: from the header, or in the usual order */
  const char *columns_option; /* the option that sets `columns`, for messages */
  const charge_list *charges; /* by species, in place of a column; or null */
  int needed;                 /* 4 columns, or 3 where no charges are read */
  int widest_unnamed;         /* a wider table needs a header or `columns` */
  bool decimal_comma;         /* 1,234 is known to be a fraction */
  bool wants_softening;       /* no option replaces the input's lengths */
  bool wants_labels;          /* IDs and velocities */
  bool picks_frame;           /* the input is known to have frames */
  bool indexes_rows;          /* exclusions name particles by their rows */
  const char *output, *plot;  /* what will be written, and so must not be a piece of a snapshot; or null */
  stream_head head;           /* set before a reader is called */
} read_request;

static inline bool reads_sources(const read_request *request) {
  return request->needed > CHARGE || request->charges;
}

/* These say why they fail. The caller frees `particles` either way. read_particles gives at least one frame.
 */
typedef bool reader(FILE *file, const read_request *request, rows *particles);
bool read_particles(const read_request *request, rows *particles);
reader read_npy, read_npz, read_table, read_pqr, read_xyz, read_lammps, read_hdf5, read_gadget, read_tipsy;

bool looks_like_lammps(const stream_head *head);
bool looks_like_gadget(const stream_head *head);
bool looks_like_tipsy(const stream_head *head);

/* Rows of i, j and a scale, which is 0 where the file has none. */
enum { PAIR_SCALE = 2 };
bool read_pairs(const char *path, rows *pairs);
reader read_npy_pairs, read_text_pairs;

/* Whether write_results can be expected to work; this must be asked first, before a long computation. */
bool check_results_path(const char *path);
bool check_results_frames(const char *path, int64_t frames);
bool write_results(const char *path, const results *all);
/* Each is an output_writer whose content is a `results`. */
bool write_npy(FILE *file, const void *content);
bool write_hdf5(FILE *file, const void *content);
bool write_xyz(FILE *file, const void *content);
bool write_dx(FILE *file, const void *content);
bool write_cube(FILE *file, const void *content);
bool write_csv_field(FILE *file, const void *content);
bool write_csv_totals(FILE *file, const void *content);

/* The one of those that a name asks for; null if none. */
output_writer *writer_for(const char *path);
bool is_map(const char *path);

/* What follows the last dot of the file's name; empty without one. */
const char *path_extension(const char *path);

#endif
