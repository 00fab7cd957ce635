#include "storage/provider.h"

const mdr_storage_factory *const mdr_built_in_factories[] = {&mdr_local_factory,
                                                             &mdr_encrypt_factory, NULL};
