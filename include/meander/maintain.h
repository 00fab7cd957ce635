#ifndef MEANDER_MAINTAIN_H
#define MEANDER_MAINTAIN_H

#include <meander/table.h>

#endif
