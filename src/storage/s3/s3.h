/* What the files of the S3 provider share. One provider serves one bucket. */
#ifndef MDR_STORAGE_S3_S3_H
#define MDR_STORAGE_S3_S3_H

#include <pthread.h>
#include <stdatomic.h>

#include "storage/http/remote.h"
#include "storage/s3/settings.h"

typedef struct {
    mdr_remote remote;
    mdr_s3_settings settings;
    atomic_bool honours_conditions; /* Known to refuse a conditional put on an existing key. */
    pthread_mutex_t lock;           /* Guards `region`, which a server may correct. */
    char region[MDR_S3_REGION_SIZE];
} mdr_s3;

/* One request and its reply. Set what it needs of the first group, and zero the rest. */
typedef struct {
    mdr_s3 *s3;
    const char *verb; /* For messages: "cannot VERB LOCATION". */
    const char *method, *location;
    const char *query;  /* Encoded and sorted. */
    const char *header; /* One more, as "name:value", whose name sorts between host and x-amz. */
    mdr_bytes body;
    void *into;
    size_t into_size;
    bool is_for_bucket; /* The location only appears in messages. */
    bool expects_xml, is_cleanup;

    mdr_http_reply reply;
    mdr_properties xml; /* The reply's elements. */
    mdr_arena arena;
} mdr_s3_call;

/* Signs, sends and retries. Code 404 gives MDR_NOT_FOUND, and 412 MDR_EXISTS. */
mdr_status mdr_s3_send(mdr_s3_call *call, mdr_error *err);
void mdr_s3_call_free(mdr_s3_call *call);

/* These are the provider's functions of the same names. */
mdr_status mdr_s3_list(void *state, const char *folder, const char *after,
                       mdr_storage_visitor visit, void *visit_state, mdr_error *err);
mdr_status mdr_s3_stat(void *state, const char *location, mdr_storage_entry *entry, mdr_error *err);
mdr_status mdr_s3_remove(void *state, const char *location, mdr_error *err);
mdr_status mdr_s3_put(void *state, const char *location, const void *data, size_t size,
                      mdr_error *err);

/* Like stat, but never a folder. */
mdr_status mdr_s3_stat_object(mdr_s3 *s3, const char *location, mdr_storage_entry *entry,
                              mdr_error *err);
void mdr_s3_provide_outputs(mdr_storage_provider *provider);

#endif
