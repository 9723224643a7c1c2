/* Tipsy snapshots: a header, then records of gas, dark matter and stars. Only the size of the file tells
 * whether the header is padded, and whether positions and velocities are doubles. */
#include "console.h"
#include "io/binary.h"
#include <math.h>
#include <stdlib.h>

enum { HEADER_SIZE = 28, PADDING = 4, FAMILIES = 3, FLOAT = 4, DOUBLE = 8 };

/* A record is a mass, a position, a velocity and `more` floats. */
static const struct {
  int type, more, softening;
} families[FAMILIES] = {{GAS_TYPE, 5, 2}, {HALO_TYPE, 2, 0}, {STAR_TYPE, 4, 2}};

typedef struct {
  bool swapped;
  size_t count[FAMILIES];
  size_t padding;
  int position, velocity; /* bytes in a component */
} tipsy_layout;

static bool parse_header(const stream_head *head, tipsy_layout *layout) {
  for (int swapped = 0; swapped < 2; swapped++) {
    double words[2 + FAMILIES]; /* the total, the dimensions, and each family's count */
    for (int i = 0; i < LENGTH(words); i++)
      words[i] = read_real((const unsigned char *)head->byte + DOUBLE + 4 * i, (item_type){'u', 4, swapped});
    *layout = (tipsy_layout){swapped, .count = {(size_t)words[2], (size_t)words[3], (size_t)words[4]}};
    if (words[1] == 3 && words[0] > 0 && words[0] == words[2] + words[3] + words[4]) return true;
  }
  return false;
}

bool looks_like_tipsy(const stream_head *head) { return parse_header(head, &(tipsy_layout){0}); }

static size_t record_size(const tipsy_layout *layout, int family) {
  return (size_t)FLOAT * (1 + families[family].more) + (size_t)3 * (layout->position + layout->velocity);
}

static size_t family_start(const tipsy_layout *layout, int family) {
  size_t start = HEADER_SIZE + layout->padding;
  while (family-- > 0) start += layout->count[family] * record_size(layout, family);
  return start;
}

static void view_family(const unsigned char *bytes, const tipsy_layout *layout, int family,
                        view views[ROLES]) {
  const item_type single = {'f', FLOAT, layout->swapped};
  const unsigned char *mass = bytes + family_start(layout, family),
                      *velocity = mass + FLOAT + 3 * layout->position;
  size_t stride = record_size(layout, family);
  views[CHARGE] = (view){mass, stride, single};
  view_vector(views, mass + FLOAT, stride, (item_type){'f', layout->position, layout->swapped});
  view_vector(views + VELOCITY, velocity, stride, (item_type){'f', layout->velocity, layout->swapped});
  views[SOFTENING] =
      (view){velocity + 3 * layout->velocity + FLOAT * families[family].softening, stride, single};
}

/* The low halves of doubles, read as floats, are soon absurd. */
static bool is_plausible(const unsigned char *bytes, const tipsy_layout *layout) {
  for (int family = 0; family < FAMILIES; family++) {
    view views[ROLES];
    if (layout->count[family]) view_family(bytes, layout, family, views);
    const view *floats = views + (layout->position == FLOAT ? 0 : VELOCITY);
    for (size_t i = 0; i < 3 * layout->count[family]; i++)
      if (!(fabs(read_real(floats[i % 3].first + i / 3 * floats->stride, floats->type)) < 1e18)) return false;
  }
  return true;
}

static bool find_layout(const unsigned char *bytes, size_t size, const char *path, tipsy_layout *layout) {
  tipsy_layout fitting[2];
  int count = 0;
  for (int choice = 0; choice < 8; choice++) {
    layout->padding = choice & 1 ? PADDING : 0;
    layout->position = choice & 2 ? DOUBLE : FLOAT;
    layout->velocity = choice & 4 ? DOUBLE : FLOAT;
    if (family_start(layout, FAMILIES) == size && count < LENGTH(fitting)) fitting[count++] = *layout;
  }
  if (!count)
    return FAIL("%s: the size does not fit the tipsy header's counts; the file is damaged or cut short",
                path);
  bool is_first = count == 1 || is_plausible(bytes, fitting);
  *layout = fitting[!is_first];
  return count == 1 || is_first != is_plausible(bytes, fitting + 1) ||
         FAIL("%s: either the positions or the velocities are in double precision; write both, or neither",
              path);
}

static bool collect_families(const unsigned char *bytes, const tipsy_layout *layout, collector *all) {
  snapshot *labels = &all->particles->labels;
  labels->types = USUAL_TYPES;
  labels->softening = TIPSY_LENGTHS;
  labels->header[SNAPSHOT_TIME] =
      (header_values){1, {read_real(bytes, (item_type){'f', DOUBLE, layout->swapped})}};
  for (int family = 0; family < FAMILIES; family++) {
    view views[ROLES] = {{0}};
    if (!layout->count[family]) continue;
    view_family(bytes, layout, family, views);
    all->type = families[family].type;
    if (!collect_views(all, views, (int64_t)layout->count[family])) return false;
  }
  return true;
}

bool read_tipsy(FILE *file, const read_request *request, rows *particles) {
  tipsy_layout layout;
  if (!parse_header(&request->head, &layout)) return FAIL("%s: not a binary tipsy file", request->path);
  layout.padding = PADDING, layout.position = layout.velocity = DOUBLE;
  size_t size;
  unsigned char *bytes = stream_read_up_to(file, request->path, family_start(&layout, FAMILIES) + 1, &size);
  collector all = collector_for(request, particles);
  bool ok =
      bytes && find_layout(bytes, size, request->path, &layout) && collect_families(bytes, &layout, &all);
  free(bytes);
  return ok;
}
