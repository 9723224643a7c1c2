#include "io/units.h"

#include "console.h"
#include "io/fields.h"
#include "io/names.h"
#include <math.h>
#include <string.h>

#define PARSEC 3.0857e18

double length_unit_in(const char *text) {
  static const struct {
    const char *spellings;
    double cm;
  } units[] = {{" fm ", 1e-13},
               {" pm ", 1e-10},
               {" bohr a0 ", BOHR},
               {" a aa ang angstrom angstroms \u00C5 \u212B \u00C5ngstr\u00F6m ", ANGSTROM},
               {" nm nanometer nanometre ", 1e-7},
               {" um micron \u00B5m \u03BCm ", 1e-4},
               {" mm ", 0.1},
               {" cm ", 1},
               {" inch inches ", 2.54},
               {" ft feet ", 30.48},
               {" m meter meters metre metres ", 100},
               {" km ", 1e5},
               {" rsun solrad ", 6.957e10},
               {" au ", 1.496e13},
               {" ly lyr ", 9.4607e17},
               {" pc cpc ppc parsec ", PARSEC},
               {" kpc ckpc pkpc ", 1e3 * PARSEC},
               {" mpc cmpc pmpc ", 1e6 * PARSEC},
               {" gpc cgpc pgpc ", 1e9 * PARSEC}};
  fields words;
  split_fields(text, BLANKS "()[]{}/_,*", &words);
  for (int i = 0; i < words.count; i++)
    for (int k = 0; k < LENGTH(units); k++)
      if (is_listed(words.field[i], units[k].spellings)) return units[k].cm;
  return 0;
}

bool is_unit_word(const char *word) {
  return length_unit_in(word) != 0 || is_listed(word, " in code unit units ");
}

bool scalings_differ(const char *first, const char *second) {
  return first && second && strcmp(first, second) != 0;
}

bool units_differ(double first, double second) {
  return first != 0 && second != 0 && fabs(first / second - 1) > 1e-3;
}

bool note_length_unit(double unit, const char *what, const char *place, rows *particles) {
  if (units_differ(unit, particles->length_unit))
    return FAIL(
        "%s: '%.60s' is in units of %g cm, but other lengths are in units of %g cm; convert them to one",
        place, what, unit, particles->length_unit);
  if (unit != 0) particles->length_unit = unit;
  return true;
}

bool note_unit_in(const char *text, const char *what, const char *place, rows *particles) {
  static pattern over_h = {.source = "[^a-z]h(inv)?" WORD_END "|^h[^a-z]"},
                 comoving = {.source = WORD_START "(c[kmg]?pc|comoving)"};
  static const char *const scalings[2][2] = {{"physical", "physical over h"},
                                             {"comoving", "comoving over h"}};
  double unit = length_unit_in(text);
  if (unit == 0) return true;
  const char *scaling = scalings[matches(&comoving, text, NULL)][matches(&over_h, text, NULL)];
  if (scalings_differ(scaling, particles->scaling))
    return FAIL("%s: the unit of '%.60s' is %s, but that of other lengths is %s; convert them to one", place,
                what, scaling, particles->scaling);
  particles->scaling = scaling;
  return note_length_unit(unit, what, place, particles);
}
