#include "injector.h"

#include <stdatomic.h>

#include "base/memory.h"

static fault_plan planned; /* Changes only while no operation runs. */
static _Atomic uint64_t steps;

static bool refuse_allocation(size_t size) {
    (void)size;
    return fault_strikes(FAULT_ALLOCATION);
}

void fault_arm(fault_plan plan) {
    planned = plan;
    steps = 0;
    mdr_memory_set_fault_hook(refuse_allocation);
}

uint64_t fault_disarm(void) {
    planned.kind = FAULT_NONE;
    return steps;
}

bool fault_strikes(fault_kind kind) {
    if (kind != planned.kind) return false;
    uint64_t step = steps++;
    return planned.lasts ? step >= planned.step : step == planned.step;
}

bool fault_has_struck(fault_kind kind) {
    return kind == planned.kind && steps > planned.step;
}

uint64_t fault_step(void) {
    return planned.step;
}

bool fault_cancelled(void *state) {
    (void)state;
    return fault_strikes(FAULT_CANCEL);
}
