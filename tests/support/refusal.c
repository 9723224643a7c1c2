#include "refusal.h"

#include <stdio.h>
#include <string.h>

trial new_trial(void) { return trial_of(small_problem()); }

trial trial_of(problem p) { return trial_in(new_plan(small_options()), p); }

trial trial_in(farsum_plan *plan, problem p) {
  trial t = {.plan = plan, .p = p};
  t.before = solved(t.plan, &t.p);
  t.out = blank_result(t.p.targets);
  t.sources.data = t.p.source;
  t.charges.data = t.p.charge;
  t.potential.data = t.out.potential;
  t.gradient.data = t.out.gradient;
  return t;
}

void check_refusal_at(const char *file, int line, const char *call, const trial *t, farsum_status got,
                      farsum_status expected, const char *name, int index) {
  const int mark = ownership_mark();
  const char *message = farsum_message(t->plan);
  char number[16] = "";
  if (index >= 0) (void)snprintf(number, sizeof number, "%d", index);
  if (check_status_at(file, line, call, t->plan, got, expected))
    check_at(file, line, *message && strstr(message, name) && strstr(message, number),
             "\"%s\" does not name %s %s", message, name, number);
  check_at(file, line, is_blank(&t->out), "an output was written");
  const result after = blank_result(t->p.targets);
  if (check_status_at(file, line, "the next evaluation", t->plan, evaluate(t->plan, &t->p, &after),
                      FARSUM_OK))
    check_at(file, line, same_bits(&after, &t->before) && !*farsum_message(t->plan), "the plan has changed");
  release_since(mark);
}
