#ifndef MEANDER_STORAGE_H
#define MEANDER_STORAGE_H

#include <meander/table.h>

#endif
