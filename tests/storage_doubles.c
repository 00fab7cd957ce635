/* A plug-in of test doubles. Its providers wrap the local one:
 *   careless  its put-if-absent overwrites
 *   full      finishes only as many files as its option `room` says
 *   pausing   stops the process before it finishes a file, so that a test can look around
 * Its key service "toy" masks a key with its id. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <meander/storage.h>

static mdr_storage_provider local; /* Only its functions are used. */
static atomic_long room;

static mdr_status fail(mdr_error *err, mdr_status code, const char *message) {
    err->code = code;
    snprintf(err->message, sizeof err->message, "%s", message);
    return code;
}

static void pass_through(const mdr_storage_request *request, mdr_storage_provider *provider) {
    *provider = *request->inner;
    if (!local.finish) local = *provider;
    provider->close = NULL;
}

static mdr_status create_careless(void *state, const mdr_storage_request *request,
                                  mdr_storage_provider *provider, mdr_error *err) {
    (void)state, (void)err;
    pass_through(request, provider);
    provider->put_if_absent = provider->put;
    return MDR_OK;
}

static mdr_status refuse_finish(void *state, void *output, uint64_t *size, mdr_properties *metadata,
                                mdr_error *err) {
    if (room-- > 0) return local.finish(state, output, size, metadata, err);
    return fail(err, MDR_IO, "the disk is full");
}

static mdr_status create_full(void *state, const mdr_storage_request *request,
                              mdr_storage_provider *provider, mdr_error *err) {
    (void)state, (void)err;
    pass_through(request, provider);
    provider->finish = refuse_finish;
    for (size_t i = 0; i < request->options.count; i++)
        if (strcmp(request->options.items[i].key, "room") == 0)
            room = strtol(request->options.items[i].value, NULL, 10);
    return MDR_OK;
}

static mdr_status pause_and_finish(void *state, void *output, uint64_t *size,
                                   mdr_properties *metadata, mdr_error *err) {
    if (raise(SIGSTOP) != 0) return fail(err, MDR_IO, "cannot pause");
    return local.finish(state, output, size, metadata, err);
}

static mdr_status create_pausing(void *state, const mdr_storage_request *request,
                                 mdr_storage_provider *provider, mdr_error *err) {
    (void)state, (void)err;
    pass_through(request, provider);
    provider->finish = pause_and_finish;
    return MDR_OK;
}

static mdr_status write_masked(const uint8_t *data, size_t size, char mask, mdr_sink sink,
                               mdr_error *err) {
    mdr_status status = MDR_OK;
    for (size_t i = 0; status == MDR_OK && i < size; i++)
        status = sink.write(sink.state, &(uint8_t){data[i] ^ (uint8_t)mask}, 1, err);
    return status;
}

static mdr_status toy_wrap(void *state, const char *key_id, const void *key, size_t size,
                           mdr_sink sink, mdr_error *err) {
    (void)state;
    mdr_status status = sink.write(sink.state, key_id, 1, err);
    return status == MDR_OK ? write_masked(key, size, *key_id, sink, err) : status;
}

static mdr_status toy_unwrap(void *state, const char *key_id, const void *wrapped, size_t size,
                             mdr_sink sink, mdr_error *err) {
    (void)state;
    const uint8_t *bytes = wrapped;
    if (strcmp(key_id, "down") == 0) return fail(err, MDR_IO, "unreachable");
    if (size == 0 || bytes[0] != (uint8_t)*key_id) return fail(err, MDR_INVALID, "another key");
    return write_masked(bytes + 1, size - 1, *key_id, sink, err);
}

mdr_status meander_plugin_init(const mdr_plugin_host *host, mdr_error *err) {
    const mdr_storage_factory factories[] = {
        {sizeof *factories, MDR_STORAGE_VERSION, MDR_STORAGE_WRAPPER, "careless", create_careless},
        {sizeof *factories, MDR_STORAGE_VERSION, MDR_STORAGE_WRAPPER, "full", create_full},
        {sizeof *factories, MDR_STORAGE_VERSION, MDR_STORAGE_WRAPPER, "pausing", create_pausing},
    };
    const mdr_key_service toy = {sizeof toy, "toy", toy_wrap, toy_unwrap};
    mdr_status status = host->register_key_service(&toy, err);
    for (size_t i = 0; status == MDR_OK && i < sizeof factories / sizeof *factories; i++)
        status = host->register_storage(&factories[i], err);
    return status;
}
