/* Defines the function that the linker's --wrap=NAME sends calls to. NAME must be declared, so that
 * a change to its signature fails here. */
#ifndef MDR_TESTS_FAULTS_WRAP_H
#define MDR_TESTS_FAULTS_WRAP_H

#include <stdlib.h>

#define REAL(name) __real_##name
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define WRAP(type, name, parameters)                                                               \
    __typeof__(name) __real_##name, __wrap_##name;                                                 \
    type __wrap_##name parameters
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
