#ifndef MEANDER_SCAN_H
#define MEANDER_SCAN_H

#include <meander/table.h>

#endif
