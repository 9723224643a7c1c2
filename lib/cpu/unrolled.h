/* For the files that run the shared steps, before any other header. At -O2 GCC keeps loops over three axes,
 * and then stalls on the short arrays that they leave in memory. */
#ifndef FS_UNROLLED_H
#define FS_UNROLLED_H

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("peel-loops")
#endif

#endif
