#include "base/turns.h"

#include <pthread.h>

#include "base/memory.h"

typedef struct {
    mdr_job job;
    void *state;
    pthread_mutex_t lock; /* Guards the free turns. */
    pthread_cond_t freed;
    size_t *free_turns, free_count;
} rota;

typedef struct {
    rota *shared;
    size_t turn, waits;
} holder;

static _Thread_local holder current;

static void take_turn(void) {
    rota *shared = current.shared;
    pthread_mutex_lock(&shared->lock);
    while (!shared->free_count) pthread_cond_wait(&shared->freed, &shared->lock);
    current.turn = shared->free_turns[--shared->free_count];
    pthread_mutex_unlock(&shared->lock);
}

static void give_turn(void) {
    rota *shared = current.shared;
    pthread_mutex_lock(&shared->lock);
    shared->free_turns[shared->free_count++] = current.turn;
    pthread_cond_signal(&shared->freed);
    pthread_mutex_unlock(&shared->lock);
}

static mdr_status run_in_turn(void *state, size_t index, size_t worker, mdr_error *err) {
    holder outer = current;
    rota *shared = state;
    current = (holder){shared};
    take_turn();
    mdr_status status = shared->job(shared->state, index, worker, err);
    give_turn();
    current = outer;
    return status;
}

mdr_status mdr_parallel_in_turns(size_t turns, size_t threads, size_t count, mdr_job job,
                                 void *state, mdr_error *err) {
    rota shared = {job, state, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER,
                   mdr_calloc(turns, sizeof(size_t))};
    if (!shared.free_turns) return mdr_no_memory(err);
    while (turns) shared.free_turns[shared.free_count++] = --turns;
    mdr_wait_begin(); /* The caller may itself be such a job. */
    mdr_status status = mdr_parallel(threads, count, run_in_turn, &shared, err);
    mdr_wait_end();
    pthread_cond_destroy(&shared.freed);
    pthread_mutex_destroy(&shared.lock);
    mdr_free(shared.free_turns);
    return status;
}

size_t mdr_turn(void) {
    return current.turn;
}

void mdr_wait_begin(void) {
    if (current.shared && current.waits++ == 0) give_turn();
}

void mdr_wait_end(void) {
    if (current.shared && --current.waits == 0) take_turn();
}
