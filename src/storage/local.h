/* The provider for the local file system. */
#ifndef MDR_STORAGE_LOCAL_H
#define MDR_STORAGE_LOCAL_H

#include "storage/provider.h"

/* Fills in the state, and the functions that change files. */
mdr_status mdr_local_provide_writing(mdr_storage_provider *provider, const char *root,
                                     mdr_error *err);

#endif
