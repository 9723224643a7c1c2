/* GADGET's binary snapshots: Fortran records of a header, positions, velocities, IDs and masses. Format 2
 * puts a label before each. Widths and byte order follow from the records' sizes. */
#include "console.h"
#include "io/binary.h"
#include "io/pieces.h"
#include <stdlib.h>
#include <string.h>

enum { HEAD, POSITIONS, VELOCITIES, IDS, MASSES, BLOCKS };
static const char *const block_labels[BLOCKS] = {"HEAD", "POS ", "VEL ", "ID  ", "MASS"};

/* GADGET-4's own header has 24 bytes for each type, and 48 more. */
enum { LABEL_SIZE = 8, CLASSIC_SIZE = 256, MOST_NEW_TYPES = 8 };

typedef struct {
  bool swapped, labelled;
  unsigned char *block[BLOCKS];
  size_t size[BLOCKS];
  int types;
  double count[MOST_NEW_TYPES], total[MOST_NEW_TYPES], mass[MOST_NEW_TYPES], files, header[HEADER_ENTRIES];
  double all, weighed; /* how many particles it has, and how many of them in the block of masses */
} piece;

static size_t read_size(const void *bytes, bool swapped) {
  return (size_t)read_real(bytes, (item_type){'u', 4, swapped});
}

static int types_in_header(size_t size) {
  if (size == CLASSIC_SIZE) return USUAL_TYPES;
  return size > 48 && size % 24 == 0 && size / 24 - 2 <= MOST_NEW_TYPES ? (int)(size / 24 - 2) : 0;
}

static bool find_format(const stream_head *head, piece *self) {
  self->labelled = memcmp(head->byte + 4, block_labels[HEAD], 4) == 0;
  for (int swapped = 0; swapped < 2; swapped++) {
    size_t size = read_size(head->byte, self->swapped = swapped);
    if (self->labelled ? size == LABEL_SIZE : types_in_header(size)) return true;
  }
  return false;
}

bool looks_like_gadget(const stream_head *head) {
  return head->size == HEAD_SIZE && find_format(head, &(piece){0});
}

static bool read_record(FILE *file, const char *path, bool swapped, unsigned char **bytes, size_t *size) {
  unsigned char before[4], after[4];
  return stream_read(file, path, before, sizeof before) &&
         (*bytes = stream_read_up_to(file, path, read_size(before, swapped), size)) &&
         stream_read(file, path, after, sizeof after) &&
         (memcmp(before, after, sizeof before) == 0 ||
          FAIL("%s: the sizes before and after a GADGET block differ; the file is damaged", path));
}

/* Reads the next block, which in format 1 is `expected`, and keeps it if it is one of ours. */
static bool read_block(FILE *file, const char *path, int expected, piece *self) {
  unsigned char *label = NULL, *bytes = NULL;
  size_t size = 0;
  bool ok = !self->labelled || (read_record(file, path, self->swapped, &label, &size) &&
                                (size == LABEL_SIZE || FAIL("%s: a GADGET block lacks its label", path)));
  int block = label && ok ? HEAD : expected;
  while (label && ok && block < BLOCKS && memcmp(label, block_labels[block], 4) != 0) block++;
  ok = ok && read_record(file, path, self->swapped, &bytes, &size);
  free(label);
  if (ok && block < BLOCKS && !self->block[block])
    self->block[block] = bytes, self->size[block] = size;
  else
    free(bytes);
  return ok;
}

static void take(const unsigned char **at, item_type type, int count, double *values) {
  for (int i = 0; i < count; i++, *at += type.size) values[i] = read_real(*at, type);
}

static bool parse_header(const char *path, piece *self) {
  const item_type real = {'f', 8, self->swapped}, word = {'u', 4, self->swapped},
                  wide = {'u', 8, self->swapped};
  const unsigned char *at = self->block[HEAD];
  bool is_classic = self->size[HEAD] == CLASSIC_SIZE;
  int types = self->types = types_in_header(self->size[HEAD]);
  double flags[2];
  if (!types) return FAIL("%s: the header has %zu bytes, which no GADGET writes", path, self->size[HEAD]);
  take(&at, is_classic ? word : wide, types, self->count);
  if (!is_classic) take(&at, wide, types, self->total);
  take(&at, real, types, self->mass);
  take(&at, real, is_classic ? BOX_SIZE : BOX_SIZE + 1, self->header);
  if (is_classic) take(&at, word, 2, flags), take(&at, word, types, self->total), take(&at, word, 1, flags);
  take(&at, word, 1, &self->files);
  if (is_classic) take(&at, real, HEADER_ENTRIES - BOX_SIZE, self->header + BOX_SIZE);
  for (int type = 0; type < types; type++) {
    self->all += self->count[type];
    self->weighed += self->mass[type] == 0 ? self->count[type] : 0;
  }
  return true;
}

/* The bytes of each number in a block, which must be 4 or 8; or else 0. */
static int width_of(const piece *self, int block) {
  double width = (double)self->size[block] / (block == MASSES ? self->weighed
                                              : block == IDS  ? self->all
                                                              : 3 * self->all);
  return width == 4 || width == 8 ? (int)width : 0;
}

static bool check_block(const char *path, const piece *self, int block) {
  return width_of(self, block) ||
         FAIL("%s: the block %s has %zu bytes, which does not fit the header's %.0f particles; the file is "
              "damaged or cut short",
              path, block_labels[block], self->size[block], block == MASSES ? self->weighed : self->all);
}

static bool is_at_end(FILE *file) { return ungetc(getc(file), file) == EOF; }

static bool read_piece(FILE *file, const char *path, const stream_head *head, piece *self) {
  if (!find_format(head, self)) return FAIL("%s: not a GADGET snapshot of format 1 or 2", path);
  if (!read_block(file, path, HEAD, self) || !parse_header(path, self)) return false;
  for (int block = POSITIONS; self->all > 0 && block < (self->weighed > 0 ? BLOCKS : MASSES); block++)
    while (!self->block[block] && !is_at_end(file))
      if (!read_block(file, path, block, self)) return false;
  return stream_drain(file, path) && (self->all == 0 || check_block(path, self, POSITIONS)) &&
         (self->weighed == 0 || check_block(path, self, MASSES));
}

static bool read_other_piece(const char *path, const read_request *request, const piece *named, piece *self) {
  stream_head head;
  FILE *file = piece_is_readable(path, request) ? stream_open(path, &head) : NULL;
  if (!file) return false;
  bool ok = read_piece(file, path, &head, self);
  fclose(file);
  return ok && ((self->header[SNAPSHOT_TIME] == named->header[SNAPSHOT_TIME] && self->files == named->files &&
                 self->types == named->types) ||
                FAIL("%s and %s are of different snapshots: their time or number of files differs", path,
                     request->path));
}

static bool collect_type(const piece *self, collector *all) {
  int type = all->type;
  size_t before = 0, weighed_before = 0;
  if (self->count[type] == 0) return true;
  for (int earlier = 0; earlier < type; earlier++) {
    before += (size_t)self->count[earlier];
    weighed_before += self->mass[earlier] == 0 ? (size_t)self->count[earlier] : 0;
  }
  view views[ROLES] = {
      [CHARGE] = {(const unsigned char *)&self->mass[type], 0, {'f', sizeof(double), false}}};
  for (int block = POSITIONS; block < (self->mass[type] == 0 ? BLOCKS : MASSES); block++) {
    item_type item = {block == IDS ? 'u' : 'f', width_of(self, block), self->swapped};
    size_t stride = (size_t)item.size * (block < IDS ? 3 : 1);
    if (!stride) continue;
    const unsigned char *first = self->block[block] + (block == MASSES ? weighed_before : before) * stride;
    if (block < IDS)
      view_vector(views + (block == POSITIONS ? 0 : VELOCITY), first, stride, item);
    else
      views[block == IDS ? ID : CHARGE] = (view){first, stride, item};
  }
  return collect_views(all, views, (int64_t)self->count[type]);
}

/* Initial conditions in one file often leave the totals out. */
static bool collect_pieces(const piece *pieces, int64_t count, const read_request *request, rows *particles) {
  collector all = collector_for(request, particles);
  snapshot *labels = &particles->labels;
  labels->types = pieces->types;
  for (all.type = 0; all.type < labels->types; all.type++) {
    for (int64_t k = 0; k < count; k++)
      if (!collect_type(&pieces[k], &all)) return false;
    int64_t found = labels->type[all.type].count;
    if (pieces->files > 1 && (double)found != pieces->total[all.type])
      return FAIL(
          "%s: the header lists %.0f particles of type %d in %.0f files, but there are %lld; the files' "
          "names must end in .0, .1 and so on",
          request->path, pieces->total[all.type], all.type, pieces->files, (long long)found);
  }
  if (!particles->count) return FAIL("%s: the snapshot has no particles", request->path);
  for (int entry = 0; entry < (pieces->size[HEAD] == CLASSIC_SIZE ? HEADER_ENTRIES : BOX_SIZE + 1); entry++)
    labels->header[entry] = (header_values){1, {pieces->header[entry]}};
  cell_set_box_size(&particles->frames.frame->cell, 1, &pieces->header[BOX_SIZE]);
  return true;
}

static void free_piece(piece *self) {
  for (int block = 0; block < BLOCKS; block++) free(self->block[block]);
}

/* The list grows with the files that exist, whatever the header claims. */
static bool read_pieces(piece *named, const char *number, const read_request *request, rows *particles) {
  piece *pieces = NULL;
  int64_t count = 0;
  bool ok = true;
  while (ok && (double)count < named->files) {
    char path[PATH_MAX];
    piece *grown = realloc(pieces, (size_t)(count + 1) * sizeof *pieces);
    if (!(ok = grown || FAIL("out of memory"))) break;
    pieces = grown;
    pieces[count] = (piece){0};
    piece_path(request->path, number, count, path);
    ok = read_other_piece(path, request, named, &pieces[count++]);
  }
  ok = ok && pieces && collect_pieces(pieces, count, request, particles);
  while (count > 0) free_piece(&pieces[--count]);
  free(pieces);
  return ok;
}

bool read_gadget(FILE *file, const read_request *request, rows *particles) {
  piece named = {0};
  bool ok = read_piece(file, request->path, &request->head, &named);
  const char *number = piece_number(request->path, named.files);
  if (ok && !number) ok = collect_pieces(&named, 1, request, particles);
  free_piece(&named);
  return ok && (!number || read_pieces(&named, number, request, particles));
}
