/* The list of pair laws. Like their headers it has no guard: terms.h says why.
 *
 * A law is a potential f(r). With x the target's position less the source's, the operator D = (1 / r) d/dr
 * gives all its derivatives: the gradient is x Df, the Hessian I Df + x x DDf. To stay within range, D^k f is
 * kept as c_k / L^(2k + 1), for a length L that suits the pair.
 *
 * The header of LAW(NAME, name) defines the law for FARSUM_NAME, by
 *   FS_NAME_REACH     the distance, in softening lengths, from which it is 1 / r;
 *   FS_NAME_CORE      1 / f(0), in those lengths;
 *   FS_NAME_IS_CLOUD  whether both ends of a pair are clouds of charge, and a length is the rms width of one
 *                     along an axis;
 *   name_factors      c_0 to c_3 within the reach, which is L. It is given u = r / L and v = 1 / u. Below
 *                     u = 1e-18, v is any finite number, and the factors must stay finite. */
#include "pair/newton.h"

#include "pair/gaussian.h"
#include "pair/plummer.h"
#include "pair/spline.h"

#define FS_SOFTENING_LAWS(LAW) LAW(SPLINE, spline) LAW(PLUMMER, plummer) LAW(GAUSSIAN, gaussian)
