/* A storage provider for a few files in memory. One thread at a time. */
#ifndef MDR_TESTS_FUZZ_MEMORY_FILES_H
#define MDR_TESTS_FUZZ_MEMORY_FILES_H

#include "storage/store.h"

extern const mdr_storage_factory memory_factory;

void memory_files_add(const char *location, mdr_bytes content); /* Borrows the content. */
/* Adds the files of an archive, in which each follows a line "@@ LOCATION" and ends with a line
 * feed that is not its own. */
void memory_files_unpack(mdr_bytes archive);
void memory_files_keep(void); /* Those that are there now outlast each clearing. */
void memory_files_clear(void);

#endif
