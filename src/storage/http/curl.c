#include "storage/http/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

mdr_curl_functions mdr_curl;
static bool is_loaded;

static bool find(void *library, const char *name, void *function) {
    void *address = dlsym(library, name);
    memcpy(function, (const void *)&address, sizeof address);
    return address != NULL;
}

static void load(void) {
    static const char *const names[] = {"libcurl.so.4", "libcurl-gnutls.so.4", "libcurl.4.dylib"};
    void *library = NULL;
    for (size_t i = 0; !library && i < MDR_COUNT_OF(names); i++)
        library = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && find(library, "curl_" #name, (void *)&mdr_curl.name);
    MDR_CURL_FUNCTIONS(FIND)
    is_loaded = is_whole && mdr_curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

mdr_status mdr_curl_load(mdr_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (is_loaded) return MDR_OK;
    return mdr_fail(err, MDR_IO,
                    "remote storage needs libcurl 7.66 or later; install it (on Debian: libcurl4)");
}
