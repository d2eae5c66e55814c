/* SPDX-License-Identifier: Apache-2.0 */

/* Commuting writes.
 *
 * Neighbouring ones on a variable form a group, and share a ticket as neighbouring reads do. They
 * take turns by the variable's token. An operation asks for its tokens only when all its tickets
 * are due, so one that waits for other work blocks no member.
 *
 * At first it takes all its tokens or none, so that it blocks no member while it waits for one
 * either. Trying that without end would take quadratic time, and could starve it. So after a few
 * tries it takes them one by one, and keeps those that it has. The order is that of the variables'
 * addresses, so such keepers cannot wait for each other in a cycle.
 *
 * A holder that sleeps in a wait may need a member that a keeper blocks. So an operation gives its
 * tokens back before it waits for such a holder.
 *
 * A wait counts ends, and a later member could end in place of an earlier one. So a wait closes the
 * group, and the next commuting write begins another. */

#pragma once

#include "tracker/tracker-private.h"

/* Before the push takes the lock. */
void weft_commute_prepare (WeftTracker *tracker, const WeftOpDesc *desc);

/* Under the pusher's lock, after the writes: adds an access for each variable that is not named
 * yet, and returns the end of those. */
WeftAccess *weft_commute_hand_out_tickets (WeftAccess *access, const WeftOpDesc *desc, guint64 seq);

/* The ticket for a wait. */
guint64 weft_commute_close_group (WeftTracker *tracker, WeftVarHandle *var);

static inline guint64
weft_tracker_get_wait_ticket (WeftTracker *tracker, WeftVarHandle *var)
{
  guint64 ticket = atomic_load_explicit (&var->read_ticket, memory_order_acquire);

  return G_UNLIKELY (weft_counter_get (&tracker->has_commutes))
             ? weft_commute_close_group (tracker, var)
             : ticket;
}

/* Once for an operation whose tickets are due. Gives FALSE if a token is another's. @node, which is
 * its own or that of a wait for it, is then released when all have been taken for it. */
gboolean weft_commute_take_tokens (WeftOp *op, WeftNode *node);

static inline gboolean
weft_commute_has_tokens (const WeftOp *op)
{
  return weft_counter_get (&op->progress) > op->n_accesses;
}

/* After its versions, and before the ends of its accesses. */
void weft_commute_pass_tokens (WeftOp *op, WeftNodeList *released);

/* Before a wait sleeps: marks the tokens of the operations that the thread is in, and makes those
 * that wait for them give theirs back. It may call a WeftReadyFunc. */
void weft_commute_prepare_to_sleep (void);

/* For an orphan in a forked child, where all tokens have been reset. */
static inline void
weft_commute_forget_tokens (WeftOp *op)
{
  if (weft_op_count_commutes (op) > 0)
    weft_op_get_extras (op)->n_tries = weft_op_get_extras (op)->n_kept = 0;
}
