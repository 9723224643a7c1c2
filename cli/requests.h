/* What the command line asks of the readers. */
#ifndef CLI_REQUESTS_H
#define CLI_REQUESTS_H

#include "io/formats.h"

read_request request_sources(const options *given);
read_request request_targets(const options *given);

bool writes_snapshot(const options *given);

#endif
