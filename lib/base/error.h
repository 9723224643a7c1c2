/* A failure's status travels up as a return value; its message is written once, where the cause is known. */
#ifndef FS_ERROR_H
#define FS_ERROR_H

#include "base/portable.h"
#include "farsum.h"
FS_BEGIN_C

typedef struct {
  char message[256];
} fs_error;

/* Records the message and returns `status`. */
farsum_status fs_fail(fs_error *error, farsum_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

#define FS_TRY(call)                                                                                         \
  do {                                                                                                       \
    const farsum_status tried = (call);                                                                      \
    if (tried != FARSUM_OK) return tried;                                                                    \
  } while (0)

FS_END_C
#endif
