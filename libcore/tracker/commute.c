/* SPDX-License-Identifier: Apache-2.0 */

#include "tracker/commute-private.h"

#include "tracker/runner-private.h"
#include "tracker/wait-private.h"

#include <stdlib.h>

#define MAX_TRIES 4

void
weft_commute_prepare (WeftTracker *tracker, const WeftOpDesc *desc)
{
  if (!weft_counter_get (&tracker->has_commutes))
    weft_counter_set (&tracker->has_commutes, TRUE);
  for (gsize i = 0; i < desc->n_commutes; i++)
    weft_tracked_var_get_commute_state (weft_var_get_tracked (desc->commutes[i]));
}

static int
compare_addresses (const void *a, const void *b)
{
  guintptr left = (guintptr) ((const WeftAccess *) a)->var;
  guintptr right = (guintptr) ((const WeftAccess *) b)->var;

  return (left > right) - (left < right);
}

WeftAccess *
weft_commute_hand_out_tickets (WeftAccess *access, const WeftOpDesc *desc, guint64 seq)
{
  WeftAccess *first = access;

  for (gsize i = 0; i < desc->n_commutes; i++) {
    WeftVarHandle *var = (WeftVarHandle *) desc->commutes[i];
    WeftTrackedVar *tracked = weft_var_get_tracked (&var->head);
    WeftCommuteState *commute = weft_tracked_var_get_commute_state (tracked);

    if (var->last_seq == seq)
      continue;
    var->last_seq = seq;
    var->n_writes++;
    if (commute->group.open_at != var->n_pushed)
      commute->group.ticket = var->n_pushed;
    commute->group.open_at = ++var->n_pushed;
    *access++ = (WeftAccess){ .var = tracked, .ticket = commute->group.ticket };

    /* A wait that sees this also sees has_commutes. */
    atomic_store_explicit (&var->read_ticket, var->n_pushed, memory_order_release);
  }

  if (access - first > 1)
    qsort (first, access - first, sizeof *first, compare_addresses);
  return access;
}

guint64
weft_commute_close_group (WeftTracker *tracker, WeftVarHandle *var)
{
  WeftTrackedVar *tracked = weft_var_get_tracked (&var->head);

  WeftPusher *owner = weft_var_handle_lock_owner (var);
  WeftCommuteState *commute = weft_tracked_var_peek_commute_state (tracked);
  guint64 ticket = weft_counter_get (&var->read_ticket);
  if (commute != NULL)
    commute->group.open_at = WEFT_NEVER;
  weft_spin_unlock (&owner->lock);
  return ticket;
}

static WeftOp *
get_op (WeftNode *node)
{
  return node->seq == WEFT_WAITER_SEQ ? ((WeftWait *) node)->op : weft_op_from_node (node);
}

/* The variable of @op's token number @index. */
static WeftTrackedVar *
get_var (const WeftOp *op, guint32 index)
{
  return op->accesses[op->n_writes - weft_op_count_commutes (op) + index].var;
}

/* Under the variable's lock. Once that is released, the node is no longer the caller's. */
static void
wait_for_token (WeftCommuteState *commute, WeftNode *node)
{
  commute->token.n_keepers += weft_op_get_extras (get_op (node))->n_kept > 0 ? 1 : 0;
  weft_node_list_append (&commute->token.waiting, node);
}

gboolean
weft_commute_take_tokens (WeftOp *op, WeftNode *node)
{
  const WeftAccess *end = op->accesses + op->n_writes;
  const WeftAccess *first = end - weft_op_count_commutes (op);
  const WeftAccess *busy = first;

  for (; busy < end; busy++) {
    weft_spin_lock (&busy->var->lock);
    if (weft_tracked_var_get_commute_state (busy->var)->token.is_taken)
      break;
  }

  gboolean has_all = busy == end;
  weft_op_get_extras (op)->n_tries++;
  weft_counter_set (&op->progress, op->n_accesses + (has_all ? 1 : 0));
  for (const WeftAccess *access = first; access < busy; access++) {
    weft_tracked_var_get_commute_state (access->var)->token.is_taken = has_all;
    weft_spin_unlock (&access->var->lock);
  }

  if (!has_all) {
    WeftTrackedVar *var = busy->var;

    wait_for_token (weft_tracked_var_get_commute_state (var), node);
    weft_spin_unlock (&var->lock);
  }
  return has_all;
}

/* What becomes of the nodes that one thread takes from the tokens' lists. */
typedef struct {
  WeftNodeList *released; /* they have all their tokens */
  WeftNodeList yielding;  /* they have to give back those that they keep */
} Outcomes;

static void
take_tokens_in_order (WeftNode *node, Outcomes *outcomes)
{
  WeftOp *op = get_op (node);
  WeftOpExtras *extras = weft_op_get_extras (op);

  for (; extras->n_kept < extras->n_commutes; extras->n_kept++) {
    WeftTrackedVar *var = get_var (op, extras->n_kept);
    WeftCommuteState *commute = weft_tracked_var_get_commute_state (var);

    weft_spin_lock (&var->lock);
    gboolean was_taken = commute->token.is_taken;
    commute->token.is_taken = TRUE;
    if (commute->token.has_holder_slept && extras->n_kept > 0)
      weft_node_list_append (&outcomes->yielding, node);
    else if (was_taken)
      wait_for_token (commute, node);
    weft_spin_unlock (&var->lock);
    if (was_taken)
      return;
  }
  weft_counter_set (&op->progress, op->n_accesses + 1);
  weft_node_list_append (outcomes->released, node);
}

/* Under the lock of @var, whose token is free. A keeper that needs this token next gets it in the
 * same step, so that no newcomer overtakes it. */
static WeftNode *
pop_candidate (WeftTrackedVar *var, WeftCommuteState *commute)
{
  WeftNode *node = weft_node_list_pop (&commute->token.waiting);
  if (node == NULL)
    return NULL;

  WeftOp *op = get_op (node);
  WeftOpExtras *extras = weft_op_get_extras (op);

  commute->token.n_keepers -= extras->n_kept > 0 ? 1 : 0;
  if (extras->n_tries >= MAX_TRIES && get_var (op, extras->n_kept) == var) {
    commute->token.is_taken = TRUE;
    extras->n_kept++;
  }
  return node;
}

/* Frees the token, and offers it to those that wait until one has it. */
static void
pass_token (WeftTrackedVar *var, Outcomes *outcomes)
{
  WeftCommuteState *commute = weft_tracked_var_get_commute_state (var);

  weft_spin_lock (&var->lock);
  commute->token.is_taken = commute->token.has_holder_slept = FALSE;
  for (WeftNode *node; !commute->token.is_taken && (node = pop_candidate (var, commute)) != NULL;) {
    weft_spin_unlock (&var->lock);
    if (weft_op_get_extras (get_op (node))->n_tries >= MAX_TRIES)
      take_tokens_in_order (node, outcomes);
    else if (weft_commute_take_tokens (get_op (node), node))
      weft_node_list_append (outcomes->released, node);
    weft_spin_lock (&var->lock);
  }
  weft_spin_unlock (&var->lock);
}

static void
give_tokens_back (Outcomes *outcomes)
{
  for (WeftNode *node; (node = weft_node_list_pop (&outcomes->yielding)) != NULL;) {
    WeftOp *op = get_op (node);
    guint32 n_kept = weft_op_get_extras (op)->n_kept;
    WeftTrackedVar *next = get_var (op, n_kept);
    WeftCommuteState *commute = weft_tracked_var_get_commute_state (next);

    weft_op_get_extras (op)->n_kept = 0;
    for (guint32 i = 0; i < n_kept; i++)
      pass_token (get_var (op, i), outcomes);

    weft_spin_lock (&next->lock);
    gboolean is_taken = commute->token.is_taken;
    if (is_taken)
      wait_for_token (commute, node);
    weft_spin_unlock (&next->lock);
    if (!is_taken)
      take_tokens_in_order (node, outcomes);
  }
}

void
weft_commute_pass_tokens (WeftOp *op, WeftNodeList *released)
{
  Outcomes outcomes = { .released = released };

  for (guint32 i = 0; i < weft_op_count_commutes (op); i++)
    pass_token (get_var (op, i), &outcomes);
  give_tokens_back (&outcomes);
}

static void
mark_holder_as_sleeping (WeftTrackedVar *var, Outcomes *outcomes)
{
  WeftCommuteState *commute = weft_tracked_var_get_commute_state (var);

  weft_spin_lock (&var->lock);
  commute->token.has_holder_slept = TRUE;
  if (commute->token.n_keepers > 0) {
    WeftNodeList others = { 0 };

    for (WeftNode *node; (node = weft_node_list_pop (&commute->token.waiting)) != NULL;) {
      gboolean is_keeper = weft_op_get_extras (get_op (node))->n_kept > 0;

      weft_node_list_append (is_keeper ? &outcomes->yielding : &others, node);
    }
    commute->token.waiting = others;
    commute->token.n_keepers = 0;
  }
  weft_spin_unlock (&var->lock);
}

void
weft_commute_prepare_to_sleep (void)
{
  for (const WeftRunner *runner = weft_runner_get_innermost (); runner != NULL;
       runner = weft_runner_get_outer (runner)) {
    WeftNodeList released = { 0 };
    Outcomes outcomes = { .released = &released };

    for (guint32 i = 0; runner->op != NULL && i < weft_op_count_commutes (runner->op); i++)
      mark_holder_as_sleeping (get_var (runner->op, i), &outcomes);
    give_tokens_back (&outcomes);

    for (WeftNode *node; (node = weft_node_list_pop (&released)) != NULL;) {
      if (node->seq == WEFT_WAITER_SEQ)
        weft_wait_wake (node);
      else
        runner->tracker->ready (weft_op_from_node (node), runner->tracker->ready_data);
    }
  }
}
