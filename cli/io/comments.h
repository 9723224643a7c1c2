/* What the free text around a table states about it. */
#ifndef CLI_IO_COMMENTS_H
#define CLI_IO_COMMENTS_H

#include "io/blocks.h"
#include "io/lines.h"

/* As in "box: 20 20 25". Its units and its meaning are the writer's own, so it is never read. */
bool mentions_cell(const char *text);

/* As in "softening = 0.05", or if `may_be_epsilon`, "eps 0.05". */
bool mentions_softening(const char *text, bool may_be_epsilon);

/* Fails if a comment on this line gave a softening that nothing replaces. Line 0 is none. */
bool check_softening_comment(long long line, const read_request *request, const rows *particles);

/* As in "time = 0.5" or "frame 3". NO_BREAK if there is none. */
break_kind mentioned_moment(const char *text, double *moment);

/* As in "column 1: mass", which x, y, z, q contradicts. */
bool mentions_another_order(const char *text);

/* Notes the unit in a line of ECSV's header that describes a length. Says why it fails. */
bool note_ecsv_unit(const text_line *line, const read_request *request, rows *particles);

#endif
