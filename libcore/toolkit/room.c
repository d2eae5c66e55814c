/* SPDX-License-Identifier: Apache-2.0 */

#include "room-private.h"

#include <time.h>

#define STALL_TIME (100 * WEFT_MILLISECOND)

void
weft_room_init (WeftRoom *room, guint64 bound)
{
  pthread_condattr_t monotonic;

  pthread_condattr_init (&monotonic);
  pthread_condattr_setclock (&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init (&room->changed, &monotonic);
  pthread_condattr_destroy (&monotonic);

  atomic_init (&room->has_moved, TRUE);
  /* The ends that 256 workers have not reported yet fill a quarter of the room at most. */
  room->batch_size = CLAMP (bound / 1024, 1, 64);
  atomic_init (&room->admit_until, bound);
  atomic_init (&room->wake_at, G_MAXUINT64);
  pthread_mutex_init (&room->mutex, NULL);
  room->base_bound = room->bound = bound;
}

void
weft_room_clear (WeftRoom *room)
{
  pthread_cond_destroy (&room->changed);
  pthread_mutex_destroy (&room->mutex);
}

/* Gives FALSE, with the bound doubled, if nothing has ended for STALL_TIME. */
static gboolean
is_worth_waiting (WeftRoom *room)
{
  gint64 now = weft_now ();

  if (atomic_exchange_explicit (&room->has_moved, FALSE, memory_order_relaxed)) {
    room->stalled_since = now;
  } else if (now - room->stalled_since >= STALL_TIME) {
    room->stalled_since = now;
    room->bound *= 2;
    return FALSE;
  }
  return TRUE;
}

static void
wake_all (WeftRoom *room)
{
  atomic_store_explicit (&room->wake_at, G_MAXUINT64, memory_order_relaxed);
  pthread_cond_broadcast (&room->changed);
}

static void
sleep_until_ended (WeftRoom *room, guint64 target)
{
  gint64 deadline = room->stalled_since + STALL_TIME;
  struct timespec until = { .tv_sec = deadline / WEFT_SECOND, .tv_nsec = deadline % WEFT_SECOND };

  /* Sequentially consistent, as in weft_room_vacate(): one of the two sees the other. */
  target = MIN (target, atomic_load_explicit (&room->wake_at, memory_order_relaxed));
  atomic_store_explicit (&room->wake_at, target, memory_order_seq_cst);
  if (atomic_load_explicit (&room->n_ended, memory_order_seq_cst) < target)
    pthread_cond_timedwait (&room->changed, &room->mutex, &until);
  else
    wake_all (room);
}

void
weft_room_wait (WeftRoom *room, const _Atomic (guint64) *n_pushed)
{
  pthread_mutex_lock (&room->mutex);
  while (!room->is_closed) {
    /* In this order, so that no end is counted without its push. */
    guint64 ended = atomic_load_explicit (&room->n_ended, memory_order_acquire);
    guint64 pushed = atomic_load_explicit (n_pushed, memory_order_relaxed);

    if (pushed - ended < room->base_bound) {
      room->bound = room->base_bound;
      atomic_store_explicit (&room->admit_until, ended + room->bound, memory_order_relaxed);
      break;
    }
    /* One at a time, so that a doubled bound does not outlast its stall. */
    if (pushed - ended < room->bound) {
      atomic_store_explicit (&room->admit_until, pushed + 1, memory_order_relaxed);
      break;
    }

    if (is_worth_waiting (room)) {
      /* A quarter of the room, so that one wake-up pays for many pushes. */
      sleep_until_ended (room, pushed - room->bound * 3 / 4);
      if (atomic_load_explicit (&room->has_moved, memory_order_relaxed))
        room->bound = room->base_bound;
    }
  }
  pthread_mutex_unlock (&room->mutex);
}

void
weft_room_close (WeftRoom *room)
{
  pthread_mutex_lock (&room->mutex);
  room->is_closed = TRUE;
  wake_all (room);
  pthread_mutex_unlock (&room->mutex);
}

void
weft_room_vacate (WeftRoom *room, guint n_ended)
{
  guint64 total = atomic_fetch_add_explicit (&room->n_ended, n_ended, memory_order_seq_cst);

  if (G_LIKELY (total + n_ended < atomic_load_explicit (&room->wake_at, memory_order_seq_cst)))
    return;

  pthread_mutex_lock (&room->mutex);
  wake_all (room);
  pthread_mutex_unlock (&room->mutex);
}
