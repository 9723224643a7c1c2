/* What a GADGET or SWIFT snapshot says of its particles, beyond their rows. All zero for other inputs. */
#ifndef CLI_SNAPSHOT_H
#define CLI_SNAPSHOT_H

#include <stdint.h>

enum { MOST_TYPES = 64 };

typedef enum { NO_IDS, UNSIGNED_IDS, SIGNED_IDS } id_kind;

typedef struct {
  int count; /* 0 if the header lacks the attribute */
  double value[MOST_TYPES];
} header_values;

typedef struct {
  int types; /* as many as the header lists, or up to the last that has particles */
  struct {
    int64_t first, count; /* its rows; the types follow each other */
    id_kind ids;
  } type[MOST_TYPES];
  uint64_t *id; /* for each row; a signed one in two's complement */
  header_values time, redshift, box_size;
} snapshot;

#endif
