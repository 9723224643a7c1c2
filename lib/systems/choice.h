/* How each system of a batch is summed. The choices for one depend on no other, so neither do its bits. */
#ifndef FS_SYSTEMS_CHOICE_H
#define FS_SYSTEMS_CHOICE_H

#include "sum/engine.h"
#include "systems/job.h"

/* No larger system is summed with the others. */
enum { FS_MOST_TOGETHER = 40000 };

/* What holds for all systems in a round. */
typedef struct {
  double exponent, highest_exponent; /* of a small system, and of any */
  bool all_serial;                   /* the options name a tree */
  bool plain, single, clouds;
  int32_t most_open;          /* particles */
  double serial, serial_each; /* the cost of a periodic system's own plan, in pairs; and for each particle */
} fs_system_rules;

/* For the rounds from 0 on. False if there is nothing finer than the one before. */
bool fs_rules_for_round(const fs_engine *engine, const fs_request *request, int round,
                        fs_system_rules *rules);

/* Sets `periodic` if the way is FS_IMAGE_PAIRS. */
fs_system_way fs_choose_way(const fs_system_rules *rules, const fs_system *system, const fs_lattice *lattice,
                            fs_periodic_task *periodic);

#endif
