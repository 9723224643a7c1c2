/* A libFuzzer target for the command's readers; `make fuzz` builds and runs it. The first byte of the input
 * chooses the reader and its options. */
#include "io/formats.h"
#include <math.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static bool (*const readers[])(FILE *, const read_request *, rows *) = {
      read_table, read_xyz, read_pqr, read_npy, read_text_pairs, read_npy_pairs, read_table, read_xyz};
  if (size < 2) return 0;
  read_request request = {.path = "input",
                          .columns = data[0] & 16 ? "id,m,x,y,z" : NULL,
                          .columns_option = "--columns",
                          .needed = data[0] & 8 ? 3 : ROW_WIDTH,
                          .widest_unnamed = ROW_WIDTH};
  FILE *file = fmemopen((void *)(data + 1), size - 1, "rb");
  if (!file) abort();
  rows particles = {0};
  bool ok = readers[data[0] & 7](file, &request, &particles);
  if (ok)
    for (int64_t i = 0; i < particles.count; i++)
      for (int column = 0; column < ROW_WIDTH; column++)
        if (!isfinite(particles.row[i][column])) abort();
  if ((size_t)particles.count > size) abort();
  int64_t in_frames = 0;
  for (int64_t k = 0; k < particles.frames.count; k++) in_frames += particles.frames.frame[k].count;
  if (ok && particles.frames.count && in_frames != particles.count) abort();
  rows_free(&particles);
  fclose(file);
  return 0;
}
