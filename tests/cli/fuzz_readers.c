/* A libFuzzer target for the command's readers; `make fuzz` builds and runs it. The first byte of the input
 * chooses the reader and its options. */
#include "console.h"
#include "io/formats.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void check(const rows *particles) {
  for (int64_t i = 0; i < particles->count; i++)
    for (int column = 0; column < ROW_WIDTH; column++)
      if (!isfinite(particles->row[i][column])) abort();
  int64_t in_frames = 0;
  for (int64_t k = 0; k < particles->frames.count; k++) in_frames += particles->frames.frame[k].count;
  if (particles->frames.count && in_frames != particles->count) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static reader *const readers[] = {read_table,     read_xyz,    read_pqr,    read_npy,   read_text_pairs,
                                    read_npy_pairs, read_lammps, read_gadget, read_tipsy, read_npz};
  static const charge_list charges = {2, {{"H", 1, 0.5}, {"1", 1, -1}}};
  if (size < 2 || (data[0] & 15) >= LENGTH(readers)) return 0;
  reader *read = readers[data[0] & 15];
  bool has_columns = read != read_pqr && read != read_gadget && read != read_tipsy;
  read_request request = {.path = "input",
                          .columns = data[0] & 16 ? (data[0] & 128 ? "pos,q" : "id,m,x,y,z") : NULL,
                          .columns_option = "--columns",
                          .charges = (data[0] & 96) == 96 && has_columns ? &charges : NULL,
                          .needed = data[0] & 32 ? 3 : ROW_WIDTH,
                          .widest_unnamed = ROW_WIDTH,
                          .wants_softening = true,
                          .wants_labels = true,
                          .indexes_rows = data[0] & 128,
                          .head.size = size - 1 < HEAD_SIZE ? size - 1 : HEAD_SIZE};
  memcpy(request.head.byte, data + 1, request.head.size);
  FILE *file = fmemopen((void *)(data + 1), size - 1, "rb");
  if (!file) abort();
  rows particles = {0};
  if (read(file, &request, &particles)) check(&particles);
  if (read != read_npz && (size_t)particles.count > size) abort();
  rows_free(&particles);
  fclose(file);
  return 0;
}
