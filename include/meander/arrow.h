#ifndef MEANDER_ARROW_H
#define MEANDER_ARROW_H

#include <meander/table.h>

#endif
