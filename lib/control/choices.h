/* What the error control chose for the latest sums, as far as a frozen plan must repeat it. None of it
 * depends on later charges, so the frozen sum stays linear in them. */
#ifndef FS_CHOICES_H
#define FS_CHOICES_H

#include "control/dominant/dominant.h"

/* One for each back end. It starts as all zeros, and must not move. */
typedef struct fs_choices {
  int64_t tree;         /* the number of the one that they were made on; 0 if there are none */
  int64_t tried_images; /* likewise: the tree whose images a rehearsal has found fine enough */
  int order;
  bool direct; /* no order was enough */
  bool any_heavy;
  fs_heavy_places heavy;
  int32_t mended;
  fs_buffer mended_places; /* in the back end's arena, with repeats */
  fs_buffer on_host;
  /* Of the latest sum, on whatever tree. Only time depends on these. */
  bool first_choice_stood, lopsided;
} fs_choices;

void fs_forget_choices(fs_choices *choices);

static inline bool fs_has_choices(const fs_engine *engine) {
  return engine->choices->tree == engine->context->trees_built;
}

/* Adds targets that were summed directly; `places` is in the back end's memory. */
farsum_status fs_keep_mended(fs_engine *engine, const int32_t *places, int32_t count);

/* Adds the rest of what a sum came to. */
void fs_keep_outcome(fs_engine *engine, const fs_outcome *outcome);

/* All that were kept, on the host and without repeats. */
farsum_status fs_list_mended(fs_engine *engine, const int32_t **places, int32_t *count);

#endif
