/* The error control's tuned numbers. bench/tuned.py changes each in turn, and shows on a test what it
 * buys. What can be measured outright is in measured.h. */
#ifndef FS_TUNED_H
#define FS_TUNED_H

/* Of the tolerance, what each of softening, exclusions and images may take. The model always leaves as much
 * unspent, since it is no proof. */
#define FS_PART_SHARE 0.4
/* Of the tolerance, the most that positions in float may cost a close pair. A closer one is summed in double.
 */
#define FS_PAIR_SHARE 0.6
/* The choice of grades aims at this share of the variance that the model may have. Rounding gets the rest. */
#define FS_AIM 0.53
/* The error that one target may expect, in the model's limits on the rms. The contract allows 100. */
#define FS_WATCHED_LIMIT 60.0
/* The largest share of that variance that one cell or target may take. Such a target is summed directly. */
#define FS_LARGEST_SHARE 0.01
/* So many such outliers for each degree of the expansions cost about a fifth of a round. */
#define FS_OUTLIERS_A_DEGREE 16

/* The model gives means. An error that does not average out may have this many times the variance: that of
 * one target or cell, of one spot in a cell, of a lattice's rows, or of images that repeat. */
#define FS_CAUTION 13.0
/* Cells of one sign err alike in the potential, which raises the variance of their sum by this factor. */
#define FS_IN_PHASE 30.0
/* So do the cells of a crystal, in all outputs. */
#define FS_CRYSTAL_IN_PHASE 4.0
/* Squared net charges below this share of the summed squares show a crystal: random signs rarely give less.
 * With exclusions it takes the latter, since a liquid's molecules are neutral too. */
#define FS_CRYSTAL_BELOW 0.15
#define FS_MOLECULAR_CRYSTAL_BELOW 0.03
/* A charge, or a squared net charge, is no accident from this multiple of the usual one. */
#define FS_STANDS_OUT 3.0
/* The squared cosine from which two neighbours lie along an axis. One pair in 700 does so by chance. */
#define FS_ALIGNED 0.999
/* A cell's targets are in one spot if the squares of its octants' shares of them add up to more than this, as
 * in two octants but not in three. That matters if the cell has the latter share of all targets. */
#define FS_CONCENTRATED 0.4
#define FS_CONCENTRATED_SHARE 0.05

/* Float is tried down to this tolerance.  Below it, leaves would have to be tiny. */
#define FS_FINEST_FOR_FLOAT 0.999e-6
/* Below this, a bond's term in float outweighs the error that its atoms are allowed. */
#define FS_FINEST_FOR_EXCLUSIONS 2e-5
/* Below this times N^(1/12), expansions in float round by more than a potential near its zeros allows. */
#define FS_FINEST_FOR_BOTH_SIGNS 5e-7
/* Potentials of one sign build up large partial sums, which multiply the variance of rounding by this. Those
 * of gradients cancel, and divide it by about as much. */
#define FS_PARTIAL_SUMS 3.7
/* In a crystal a vector lane may meet one sign only. Its sum rounds like this share of all the magnitudes. */
#define FS_ONE_SIGN_IN_A_LANE 0.4
/* A softened leaf of up to this many particles may be summed in float at any tolerance that float serves. */
#define FS_SOFTENED_LEAF 1024

/* A sample stands for all only among so many targets, and up to this order: then errors gather in corners. */
#define FS_SAMPLED_TARGETS 50000
#define FS_SAMPLED_ORDER 21
/* The choice weighs so many targets of a leaf, and the estimate one in so many of the ordinary ones. */
#define FS_SAMPLES 4
/* A target is ordinary while its squared error is below this multiple of what the mean is allowed. */
#define FS_ORDINARY 36.0
/* The sources on each side of a target, in the sorted order, among which a large term is sought. */
#define FS_NEIGHBOURS_TRIED 2

/* A part dominates if it makes this share of a whole: a term in a near field, one sign among a cell's
 * charges, or suspects among a leaf's targets. */
#define FS_DOMINANT_SHARE 0.75
/* The rest of a field may cancel the part that is known, which therefore counts by this share as a scale. */
#define FS_TRUST 0.5
/* Withdrawing sources repeats half a sum. For one that dominates by less, a few more degrees are cheaper. */
#define FS_WORTH_WITHDRAWING 100.0
/* So many withdrawn sources, of all ranks together, cost about as much as a sum. At most FS_MOST_OUTLIERS. */
#define FS_MOST_HEAVY 256

#endif
