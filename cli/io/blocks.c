#include "io/blocks.h"

#include "console.h"

void blocks_break(blocks *self, block_break found) {
  if (found.kind > self->pending.kind) self->pending = found;
}

static void join(rows *particles) {
  particles->frames.count = 1;
  particles->frames.frame->count = particles->count;
}

bool blocks_add_row(blocks *self, rows *particles) {
  frame_list *frames = &particles->frames;
  bool breaks = frames->count && self->pending.kind && self->pending.kind >= self->strongest.kind;
  if (breaks && self->pending.kind > self->strongest.kind) {
    self->strongest = self->pending;
    join(particles);
  }
  self->pending.kind = NO_BREAK;
  if ((breaks || !frames->count) && !rows_add_frame(particles, &(frame){.first = particles->count}))
    return false;
  frames->frame[frames->count - 1].count++;
  return true;
}

/* The same charges in the same order. */
static bool are_alike(const rows *particles) {
  int64_t size = particles->frames.frame->count;
  for (int64_t k = 1; k < particles->frames.count; k++)
    if (particles->frames.frame[k].count != size) return false;
  for (int64_t i = size; i < particles->count; i++)
    if (particles->row[i][CHARGE] != particles->row[i - size][CHARGE]) return false;
  return true;
}

bool blocks_settle(const blocks *self, const read_request *request, rows *particles) {
  const block_break *found = &self->strongest;
  if (found->kind == NO_BREAK || found->kind == NEW_FRAME) return true;
  bool alike = are_alike(particles);
  if (found->kind == SEAM && !alike) return join(particles), true;
  return request->picks_frame || (found->kind == NEW_TIME && alike) ||
         FAIL("%s: %s parts the particles into %lld blocks, which may be frames or one system; for frames "
              "%s, and "
              "for one system remove it",
              request->path, found->sign, (long long)particles->frames.count, found->remedy);
}
