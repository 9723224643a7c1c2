#include "softening.h"

#include "console.h"
#include <stdlib.h>

bool soften_by_type(const length_list *lengths, const char *path, rows *particles) {
  if (lengths->count <= 1) return true;
  const snapshot *labels = &particles->labels;
  if (!labels->types) return FAIL("%s has no particle types, so --softening takes one length", path);
  particles->length = calloc((size_t)particles->count + 1, sizeof *particles->length);
  if (!particles->length) return FAIL("out of memory");
  for (int type = 0; type < labels->types; type++) {
    if (labels->type[type].count && type >= lengths->count)
      return FAIL("%s has particles of type %d, but --softening lists lengths for types 0 to %d only", path,
                  type, lengths->count - 1);
    for (int64_t i = 0; i < labels->type[type].count; i++)
      particles->length[labels->type[type].first + i] = lengths->value[type];
  }
  return true;
}
