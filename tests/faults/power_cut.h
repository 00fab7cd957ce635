/* A model of what a disk holds for certain: a file's bytes as of its last sync, and a folder's
 * names as of its last sync. It records what a power cut could leave, just before every sync and at
 * the end. Operations must run on one thread meanwhile. */
#ifndef MDR_TESTS_FAULTS_POWER_CUT_H
#define MDR_TESTS_FAULTS_POWER_CUT_H

#include "folder.h"

/* A disk may keep more than it was told to, in any order. Unsynced bytes are lost in each case. */
typedef enum {
    KEEPS_SYNCED_NAMES,
    KEEPS_LOG_NAMES, /* The worst order: all of the log's, and only the synced ones of the data. */
    KEEPS_ALL_NAMES,
    SURVIVAL_COUNT
} survival;

typedef struct {
    folder_image images[SURVIVAL_COUNT];
} power_cut;

typedef MDR_ARRAY(power_cut) power_cuts;

void power_cut_watch(const char *folder); /* All that it holds now counts as synced. */
power_cuts power_cut_stop(void);
void power_cuts_free(power_cuts *cuts);

void power_cut_created(int descriptor);
void power_cut_synced(int descriptor);

#endif
