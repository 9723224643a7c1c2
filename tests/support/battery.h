/* Checks of the error contract that every feature must pass. `features` are those of with_features. */
#ifndef TESTS_BATTERY_H
#define TESTS_BATTERY_H

#include "judge.h"

/* By each method. Between them the shapes have piles, tight pairs, deep trees and cancellation. */
void check_shapes_with(int features);
void check_tolerances_with(int features);
void check_separate_targets_with(int features);

/* By each method and in each variant, on a small tree that has every kind of list. */
void check_kernels_with(int features);

void check_extreme_units_with(int features);

/* The error falls as a fixed order rises. */
void check_fixed_orders_with(int features);

#endif
