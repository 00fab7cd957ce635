#ifndef MEANDER_APPEND_H
#define MEANDER_APPEND_H

#include <meander/table.h>

#endif
