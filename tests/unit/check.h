/* cmocka, and assertions on statuses. Each expects an `mdr_error err` in scope. */
#ifndef MDR_TESTS_CHECK_H
#define MDR_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <meander/core.h>

/* abort() is never reached; it tells the analyzer that a failed test does not go on. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if ((call) != MDR_OK) {                                                                    \
            fail_msg("%s: %s", #call, err.message);                                                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

#define assert_fails(call, status, words)                                                          \
    do {                                                                                           \
        assert_int_equal((call), (status));                                                        \
        if (!strstr(err.message, (words))) fail_msg("no \"%s\" in: %s", (words), err.message);     \
    } while (0)

#endif
