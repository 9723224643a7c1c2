#include "control/choices.h"

#include <stdlib.h>

#include "control/steps.h"

void fs_forget_choices(fs_choices *choices) {
  choices->tree = choices->tried_images = choices->order = choices->heavy.count = choices->mended = 0;
  choices->direct = choices->any_heavy = false;
}

static fs_choices *choices_on_this_tree(fs_engine *engine) {
  if (!fs_has_choices(engine)) fs_forget_choices(engine->choices);
  engine->choices->tree = engine->context->trees_built;
  return engine->choices;
}

farsum_status fs_keep_mended(fs_engine *engine, const int32_t *places, int32_t count) {
  fs_choices *choices = choices_on_this_tree(engine);
  const size_t kept = choices->mended * sizeof *places;
  /* With room for any one sum, a steady step allocates nothing. */
  FS_TRY(fs_extend(fs_arena_of(engine), &choices->mended_places, kept + 2 * sizeof *places * FS_MOST_OUTLIERS,
                   kept));
  if (!count) return FARSUM_OK;
  const fs_place_copying job = {places, (int32_t *)choices->mended_places.data + choices->mended};
  choices->mended += count;
  return FS_RUN_STEP(engine, fs_copy_place, &job, count);
}

void fs_keep_outcome(fs_engine *engine, const fs_outcome *outcome) {
  fs_choices *choices = choices_on_this_tree(engine);
  const fs_dominance *dominance = engine->dominance;
  choices->order = FS_MAX(choices->order, outcome->accuracy.order);
  choices->direct |= outcome->direct;
  choices->any_heavy |= dominance->any_heavy;
  for (int32_t i = 0; i < dominance->own.count; i++)
    fs_add_heavy_place(&choices->heavy, dominance->own.place[i]);
}

static int by_place(const void *a, const void *b) {
  return (*(const int32_t *)a > *(const int32_t *)b) - (*(const int32_t *)a < *(const int32_t *)b);
}

farsum_status fs_list_mended(fs_engine *engine, const int32_t **places, int32_t *count) {
  fs_choices *choices = engine->choices;
  const size_t bytes = choices->mended * sizeof(int32_t);
  *count = 0;
  if (!bytes) return FARSUM_OK;
  FS_TRY(fs_reserve(&engine->context->host, &choices->on_host, bytes));
  int32_t *place = choices->on_host.data;
  FS_TRY(fs_copy(engine, place, choices->mended_places.data, bytes));
  qsort(place, choices->mended, sizeof *place, by_place);
  for (int32_t i = 0; i < choices->mended; i++)
    if (i == 0 || place[i] != place[*count - 1]) place[(*count)++] = place[i];
  *places = place;
  return FARSUM_OK;
}
