/* What the files of this folder share: a store's inside, and the registry. */
#ifndef MDR_STORAGE_PROVIDER_H
#define MDR_STORAGE_PROVIDER_H

#include "storage/store.h"

struct mdr_store {
    atomic_size_t references;
    mdr_session *session;
    mdr_storage_provider provider;
    mdr_store *inner; /* The store that this one wraps, or NULL. */
    bool transforms;
};

/* Providers may count on an error to fill. Gives `err`, or a spare that lasts for the block. */
#define MDR_ERROR_OR_SPARE(err) ((err) ? (err) : &(mdr_error){0})

/* NULL when no factory has that name. Factories are never freed. */
const mdr_storage_factory *mdr_storage_find(mdr_bytes name);

extern const mdr_storage_factory mdr_local_factory;

#endif
