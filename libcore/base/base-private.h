/* SPDX-License-Identifier: Apache-2.0 */

/* The base layer: what the rest of the core needs of the system. It has errors, contexts, settings,
 * threads, locks, queues, clocks, and the flags that describe forks and the exit.
 *
 * It knows no engine and no operation. It never ends the process for want of memory or threads: a
 * call fails with NO_RESOURCES, or waits for memory if it has no way to fail.
 *
 * Its one process-wide lock is the fork guard, which is taken before any lock of an engine. The
 * spin lock and the futex signal of sync-private.h are the primitives of the hot path. GMutex is
 * used nowhere in the core, because ThreadSanitizer cannot see it. */

#pragma once

#include <glib.h>
#include <stdatomic.h>

/* For a function that only a mistake or a shortage leads to. */
#define WEFT_COLD __attribute__ ((cold))

#define WEFT_CACHE_LINE 64
#define WEFT_OWN_LINE _Alignas(WEFT_CACHE_LINE)

/* The core's times are in nanoseconds. */
#define WEFT_MICROSECOND G_GINT64_CONSTANT (1000)
#define WEFT_MILLISECOND (1000 * WEFT_MICROSECOND)
#define WEFT_SECOND (1000 * WEFT_MILLISECOND)

/* For an atomic that has one writer at a time, and readers that hold no lock and need no order. */
#define weft_counter_get(counter) atomic_load_explicit (counter, memory_order_relaxed)
#define weft_counter_set(counter, value)                                                           \
  atomic_store_explicit (counter, value, memory_order_relaxed)
#define weft_counter_add(counter, n) weft_counter_set (counter, weft_counter_get (counter) + (n))

/* These are sequentially consistent: of two threads that each change one atomic and then read the
 * other's, at least one sees the change. Adding and swapping give the old value. Replacing is
 * a strong compare-and-swap. */
#define weft_ordered_get(atomic) atomic_load_explicit (atomic, memory_order_seq_cst)
#define weft_ordered_set(atomic, value) atomic_store_explicit (atomic, value, memory_order_seq_cst)
#define weft_ordered_add(atomic, n) atomic_fetch_add_explicit (atomic, n, memory_order_seq_cst)
#define weft_ordered_swap(atomic, value)                                                           \
  atomic_exchange_explicit (atomic, value, memory_order_seq_cst)
#define weft_ordered_replace(atomic, expected, value)                                              \
  atomic_compare_exchange_strong_explicit (atomic, expected, value, memory_order_seq_cst,          \
                                           memory_order_seq_cst)
