/* SPDX-License-Identifier: Apache-2.0 */

/* Every rank runs every test, on a new engine and communicator. There are at least three. */

#pragma once

#include "harness/latch.h"

#include <weft/weft-mpi.h>

/* Lengths in ints. MPI sends a small message eagerly, and a large one by rendezvous. */
#define SMALL 3
#define LARGE 50000

#define TEST_ERROR g_quark_from_static_string ("test-error-quark")

typedef struct {
  WeftEngine *engine;
  WeftMpiComm *comm;
  int rank, size;
  int next, previous; /* in a ring */
  GPtrArray *buffers;
} Fixture;

typedef enum {
  ANY_ENGINE,
  THREADED,   /* it would not be valid with blocking calls */
  ONE_ENGINE, /* it takes long, or makes engines of its own */
} Engines;

void add_test (const char *path, Engines engines, void (*func) (Fixture *f));
void add_order_tests (void);
void add_failure_tests (void);
void add_life_tests (void);
void add_type_tests (void);
void add_gpu_tests (void);
void add_home_tests (void);
void add_home_failure_tests (void);
void add_mismatch_tests (void);
void add_deadlock_tests (void);
void add_slow_rank_tests (void);
void add_polling_tests (void);

/* Only rank 0 keeps its standard output. The stop looks for leaks. */
void start_mpi (int *argc, char ***argv);
void stop_mpi (void);

/* Some sandboxes do not tell what a thread waits for, and a sanitizer hides who started it. */
gboolean can_find_deadlocks (void);

/* The fixture frees the buffer. It holds @first, @first + 1 and so on. */
WeftBuffer *new_ints (Fixture *f, gsize length, int first);

/* Waits, and checks for @first, @first + @stride and so on. */
void expect_ints (Fixture *f, WeftBuffer *buffer, int first, int stride);
void expect_failure (Fixture *f, WeftBuffer *buffer, GQuark domain, int code, const char *pattern);

/* Does not wait. */
void expect_first (WeftBuffer *buffer, int first);

/* Each pushes a write of @buffer. The first fails with TEST_ERROR and @message. The second ends,
 * with no worker held meanwhile, when the gate is opened. */
typedef struct {
  Latch is_reached;
  WeftCompletion *done;
} Gate;

void push_failure (Fixture *f, WeftBuffer *buffer, const char *message);
void push_gate (Fixture *f, WeftBuffer *buffer, Gate *gate);
void open_gate (Gate *gate);

/* Checks with a ring and an all-reduce that the ranks still number their transfers alike. */
void expect_in_step (Fixture *f);

/* A call in OK() puts its error here. */
extern _Thread_local GError *last_error;
#define OK(call)                                                                                   \
  G_STMT_START                                                                                     \
  {                                                                                                \
    gboolean has_succeeded = (call);                                                               \
    g_assert_no_error (last_error);                                                                \
    g_assert_true (has_succeeded);                                                                 \
  }                                                                                                \
  G_STMT_END

/* Checks and clears last_error. */
void expect_refusal (gboolean has_succeeded, GQuark domain, int code, const char *pattern);
