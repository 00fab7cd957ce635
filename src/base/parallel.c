#include "base/parallel.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

/* Some C libraries give threads too little stack for the deepest schema or filter. */
enum { STACK_BYTES = 4 << 20 };

typedef struct {
    mdr_job job;
    void *state;
    size_t count;
    atomic_size_t next;
    atomic_bool failed;
} job_queue;

typedef struct {
    job_queue *queue;
    size_t number;
    pthread_t thread;
    mdr_status status;
    size_t last_job;
    mdr_error error;
} job_worker;

static void *work(void *argument) {
    job_worker *worker = argument;
    job_queue *queue = worker->queue;
    while (!atomic_load(&queue->failed)) {
        worker->last_job = atomic_fetch_add(&queue->next, 1);
        if (worker->last_job >= queue->count) break;
        worker->status = queue->job(queue->state, worker->last_job, worker->number, &worker->error);
        if (worker->status != MDR_OK) atomic_store(&queue->failed, true);
    }
    return NULL;
}

static bool start(job_worker *worker) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool started = pthread_create(&worker->thread, &attributes, work, worker) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

mdr_status mdr_parallel(size_t threads, size_t count, mdr_job job, void *state, mdr_error *err) {
    if (count == 0) return MDR_OK;
    threads = MDR_MAX(MDR_MIN(threads, count), 1);
    job_worker *workers = mdr_calloc(threads, sizeof *workers);
    if (!workers) return mdr_no_memory(err);
    job_queue queue = {.job = job, .state = state, .count = count};
    for (size_t i = 0; i < threads; i++) workers[i] = (job_worker){.queue = &queue, .number = i};

    /* A thread that the system refuses only makes the work slower. */
    size_t running = 1;
    while (running < threads && start(&workers[running])) running++;
    work(&workers[0]);

    const job_worker *first_failed = NULL;
    for (size_t i = 0; i < running; i++) {
        if (i > 0) pthread_join(workers[i].thread, NULL);
        if (workers[i].status != MDR_OK &&
            (!first_failed || workers[i].last_job < first_failed->last_job))
            first_failed = &workers[i];
    }
    mdr_status status = first_failed ? first_failed->status : MDR_OK;
    if (first_failed && err) *err = first_failed->error;
    mdr_free(workers);
    return status;
}
