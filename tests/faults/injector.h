/* One planned fault. Every place that could fail asks here, and is told to when it is the planned
 * step of the planned kind. */
#ifndef MDR_TESTS_FAULTS_INJECTOR_H
#define MDR_TESTS_FAULTS_INJECTOR_H

#include <meander/storage.h>

typedef enum {
    FAULT_NONE,
    FAULT_ALLOCATION,
    FAULT_CANCEL,
    /* In the provider: */
    FAULT_CALL,       /* A call fails, and has no effect. */
    FAULT_LOST_REPLY, /* A call takes effect, and reports failure. */
    FAULT_LATE_PUT,   /* Storage stops answering at a put, which lands after the operation ends. */
    FAULT_SHORT_READ, /* A read gives a third of what was asked for. */
    FAULT_EARLY_END,  /* A read finds the file's end too soon. */
    /* In the system, under the local provider and spill files: */
    FAULT_SYSTEM_CALL,
    FAULT_FULL_DISK, /* Half of a write lands. */
    FAULT_SPILL_BIT  /* A bit of a spill file comes back flipped. */
} fault_kind;

#define FAULT_NEVER UINT64_MAX

typedef struct {
    fault_kind kind;
    uint64_t step; /* Counted from 0 among those of the kind. */
    bool lasts;    /* Every later step fails too. */
} fault_plan;

void fault_arm(fault_plan plan);
uint64_t fault_disarm(void); /* Gives the number of steps that were met. */
bool fault_strikes(fault_kind kind);
bool fault_has_struck(fault_kind kind);
uint64_t fault_step(void);
bool fault_cancelled(void *state); /* A session's callback. */

#define FAULTY_PROVIDER "faulty"
extern const mdr_storage_factory faulty_factory;
void faulty_land_late_put(void);

/* Heap blocks and file descriptors that are in use. */
int64_t held_blocks(void);
int held_descriptors(void);

#endif
