#ifndef MEANDER_OPTIMIZE_H
#define MEANDER_OPTIMIZE_H

#include <meander/table.h>

#endif
