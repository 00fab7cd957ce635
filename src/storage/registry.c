/* The process's storage factories, by name. */
#include "storage/provider.h"

enum { MAX_FACTORIES = 256, MAX_NAME_BYTES = 63 };

static const mdr_storage_factory *const built_in[] = {&mdr_local_factory};

/* Guarded by registry_lock. An entry never changes once it is counted. */
static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    mdr_storage_factory factory;
    char name[MAX_NAME_BYTES + 1];
} registered[MAX_FACTORIES];
static size_t registered_count;

static const mdr_storage_factory *find_locked(mdr_bytes name) {
    for (size_t i = 0; i < MDR_COUNT_OF(built_in); i++)
        if (mdr_bytes_compare(mdr_bytes_of(built_in[i]->name), name) == 0) return built_in[i];
    for (size_t i = 0; i < registered_count; i++)
        if (mdr_bytes_compare(mdr_bytes_of(registered[i].name), name) == 0)
            return &registered[i].factory;
    return NULL;
}

const mdr_storage_factory *mdr_storage_find(mdr_bytes name) {
    pthread_mutex_lock(&registry_lock);
    const mdr_storage_factory *factory = find_locked(name);
    pthread_mutex_unlock(&registry_lock);
    return factory;
}

static mdr_status check_factory(const mdr_storage_factory *factory, mdr_error *err) {
    if (!factory->name || !factory->create)
        return mdr_fail(err, MDR_INVALID, "a storage factory needs a name and a create function");
    size_t size = strspn(factory->name, "abcdefghijklmnopqrstuvwxyz0123456789+-.");
    if (size == 0 || size > MAX_NAME_BYTES || factory->name[size])
        return mdr_fail(err, MDR_INVALID,
                        "storage name \"%s\" must be 1 to %d of a-z, 0-9, \"+\", \"-\" and \".\"",
                        factory->name, MAX_NAME_BYTES);
    if (factory->version != MDR_STORAGE_VERSION)
        return mdr_fail(err, MDR_UNSUPPORTED,
                        "storage provider \"%s\" was built for interface version %u, and this "
                        "Meander has version %d; rebuild it",
                        factory->name, (unsigned)factory->version, MDR_STORAGE_VERSION);
    if ((unsigned)factory->kind > MDR_STORAGE_TRANSFORM)
        return mdr_fail(err, MDR_INVALID, "storage provider \"%s\" has an unknown kind",
                        factory->name);
    return MDR_OK;
}

static mdr_status add_locked(mdr_storage_factory factory, mdr_error *err) {
    if (find_locked(mdr_bytes_of(factory.name)))
        return mdr_fail(err, MDR_EXISTS, "a storage provider named \"%s\" is already registered",
                        factory.name);
    if (registered_count == MAX_FACTORIES)
        return mdr_fail(err, MDR_INVALID, "at most %d storage providers can be registered",
                        MAX_FACTORIES);
    factory.name =
        memcpy(registered[registered_count].name, factory.name, strlen(factory.name) + 1);
    registered[registered_count++].factory = factory;
    return MDR_OK;
}

mdr_status mdr_storage_register(const mdr_storage_factory *factory, mdr_error *err) {
    mdr_storage_factory copy = MDR_STORAGE_FACTORY_INIT;
    MDR_TRY(mdr_options_read(&copy, factory, err));
    MDR_TRY(check_factory(&copy, err));
    pthread_mutex_lock(&registry_lock);
    mdr_status status = add_locked(copy, err);
    pthread_mutex_unlock(&registry_lock);
    return status;
}
