#ifndef MEANDER_INSPECT_H
#define MEANDER_INSPECT_H

#include <meander/table.h>

#endif
