#ifndef MEANDER_CONVERT_H
#define MEANDER_CONVERT_H

#include <meander/table.h>

#endif
