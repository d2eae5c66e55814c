/* SPDX-License-Identifier: Apache-2.0 */

/* How operations move between an inbox, two slots' queues and their workers. It models worker.c and
 * slot.c in libcore/scheduler/, and the release in parts of libcore/tracker/runner.c.
 *
 * The program is a write, four reads and another write of one variable, which is then deleted. One
 * operation may never end, or else one worker may leave for good. The invariant: while a worker is
 * in an operation or has left, all else that it had taken is in a queue or with the pool.
 *
 * A worker takes from any place that has work, which covers every order of preference. An idle one
 * looks whenever the pool has work: pool.pml shows that it is woken for that. Parking and ending
 * are one step each, as tracker.pml justifies. All priorities are 0. */

#include "common.pml"

#define BROKEN_old_work_goes_before_a_kept_successor 1
#define BROKEN_leaver_keeps_its_successor 2
#define BROKEN_batch_is_not_counted 3
#define BROKEN_thief_takes_no_lock 4
#define BROKEN_record_is_not_resolved 5
#define BROKEN_batch_is_not_resolved 6
#define BROKEN_unreleased_variable_is_overwritten 7
#define BROKEN_taker_drops_unreleased_variable 8
#define BROKEN_taker_leaves_unreleased_variable 9
#define BROKEN_partial_release_takes_no_pin 10

#define N_OPS 6
#define LAST (N_OPS - 1)
#define NONE 255

#define ticket(op) ((op) == 0 -> 0 : ((op) == LAST -> LAST : 1))
#define count_three(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1))
#define count(set) (count_three(set) + count_three((set) >> 3))

typedef Slot {
  byte ops, length
};

Slot slots[2];
bool has_unreleased; /* the pool's pointer to the variable */
byte n_taken;       /* from the inbox */
byte release_batch; /* RELEASE_BATCH */

/* The variable. An end reaches wake_at if a parked ticket is due, or if it is the last. */
byte n_ended, parked, n_pins = 1;
bool is_deletion_deferred = true;

/* How many more times an operation may never end, or a worker may leave. */
byte n_mishaps = 1;

/* For the checks alone. */
byte started, stuck = NONE;

/* Scratch, within one d_step. */
hidden byte first;

#define other (1 - me)
#define has_due_node (parked != 0 && ticket(first_of(parked)) <= n_ended)
#define must_park (ticket(op) > n_ended && flaw != BROKEN_record_is_not_resolved)

inline weft_tracker_unpin_var()
{
  assert(n_pins > 0);
  n_pins--;
  assert(n_pins > 0 || n_ended == N_OPS)
}

/* Any of the calls that add operations to the worker's own queue. */
inline add(set, is_counted)
{
  slots[me].length = slots[me].length + (is_counted) * count(set);
  slots[me].ops = slots[me].ops | set
}

/* Those that it has released are ready, so their second check is left out. */
inline add_released()
{
  if
  :: d_step { released != 0; add(released, true); released = 0 }
  :: released == 0
  fi
}

inline queue_successor()
{
  if
  :: successor != NONE -> add(only(successor), true); successor = NONE
  :: else
  fi
}

/* With weft_tracked_var_release(). What it releases has no other variable, and so is ready. */
inline release_var(n_nodes)
{
  do
  :: has_due_node && count(released) < n_nodes ->
     first = first_of(parked);
     parked = parked & ~only(first);
     released = released | only(first)
  :: else -> break
  od;
  has_var = has_due_node;
  if
  :: has_var -> n_pins = n_pins + (flaw != BROKEN_partial_release_takes_no_pin)
  :: !has_var && is_deletion_deferred && n_ended == N_OPS ->
     is_deletion_deferred = false;
     weft_tracker_unpin_var()
  :: else
  fi
}

inline weft_runner_release_more(n_nodes)
{
  d_step { assert(n_pins > 0); release_var(n_nodes) };
  d_step { weft_tracker_unpin_var() }
}

inline take_released()
{
  if
  :: !has_var
  :: d_step {
       has_var && (!has_unreleased || flaw == BROKEN_unreleased_variable_is_overwritten);
       has_unreleased = true;
       has_var = false
     }
  :: /* weft_tracker_release_rest(), which is also for an engine with several pools. */
     has_var -> weft_runner_release_more(N_OPS)
  fi;
  d_step {
    if
    :: successor == NONE && released != 0 ->
       successor = first_of(released);
       released = released & ~only(successor)
    :: else
    fi
  };
  add_released()
}

/* take_released() with the pool's variable. */
inline take_unreleased()
{
  d_step { has_unreleased; has_unreleased = flaw == BROKEN_taker_leaves_unreleased_variable };
  if
  :: flaw != BROKEN_taker_drops_unreleased_variable ->
     weft_runner_release_more(release_batch);
     take_released()
  :: else
  fi
}

inline weft_slot_take(s)
{
  if
  :: d_step {
       slots[s].length > 0 && slots[s].ops != 0;
       op = first_of(slots[s].ops);
       slots[s].ops = slots[s].ops & ~only(op);
       slots[s].length--;
       assert(ticket(op) <= n_ended)
     }
  :: d_step {
       flaw == BROKEN_thief_takes_no_lock && s != me && slots[s].ops != 0;
       op = first_of(slots[s].ops)
     };
     d_step { slots[s].ops = slots[s].ops & ~only(op); slots[s].length = count(slots[s].ops) }
  fi
}

/* With weft_inbox_resolve(). A batch may end early, at a record that is not ready. */
inline take_submitted()
{
  if
  :: d_step { n_taken < N_OPS; op = n_taken; n_taken++ }
  :: d_step {
       n_taken < N_OPS && batch_size > 1;
       batch = ((only(batch_size) - 1) << n_taken) & (only(N_OPS) - 1);
       n_taken = n_taken + count(batch)
     };
     do
     :: d_step {
          batch != 0;
          first = first_of(batch);
          batch = batch & ~only(first);
          if
          :: ticket(first) > n_ended && flaw != BROKEN_batch_is_not_resolved ->
             parked = parked | only(first)
          :: else -> released = released | only(first)
          fi
        }
     :: batch == 0 -> break
     od;
     skip; /* a break may not land in a d_step */
     d_step { add(released, flaw != BROKEN_batch_is_not_counted); released = 0 }
  fi
}

inline run_or_park()
{
  if
  :: d_step { must_park; parked = parked | only(op); op = NONE }
  :: d_step {
       !must_park;
       assert((started & only(op)) == 0 && ticket(op) <= n_ended);
       started = started | only(op)
     };
     if
     :: d_step { n_mishaps > 0; n_mishaps--; stuck = op }; false
     :: d_step { n_ended++; op = NONE; must_release = has_due_node || n_ended == N_OPS }
     fi;
     if
     :: d_step { must_release; must_release = false; release_var(release_batch) }; take_released()
     :: !must_release
     fi
  fi
}

proctype work(byte me; byte batch_size)
{
  byte op = NONE, successor = NONE, batch, released;
  bool has_var, must_release;

  do
  :: if
     :: d_step { successor != NONE; op = successor; successor = NONE }
     :: /* take_old_work() does this whether or not there is a successor. */
        take_unreleased()
     :: successor == NONE || flaw == BROKEN_old_work_goes_before_a_kept_successor ->
        if
        :: weft_slot_take(me)
        :: take_unreleased()
        :: take_submitted()
        :: weft_slot_take(other)
        fi
     fi;
     if
     :: op != NONE -> run_or_park()
     :: else
     fi
  :: /* take_old_work() and take_urgent(), before they turn to another queue. */
     d_step { successor != NONE; queue_successor() }
  :: d_step {
       n_mishaps > 0;
       n_mishaps--;
       if
       :: flaw != BROKEN_leaver_keeps_its_successor -> queue_successor()
       :: else
       fi
     };
     break
  od
}

init
{
  atomic {
    read_flaw();
    if
    :: release_batch = 1; run work(0, 1); run work(1, 2)
    :: release_batch = 2; run work(0, 4); run work(1, 2)
    fi
  };

  /* All has run that does not depend on an endless operation. With none, the variable is freed. */
  timeout;
  assert(started == (stuck == 0 -> only(0) : (stuck < LAST -> only(LAST) - 1 : only(N_OPS) - 1)));
  assert(n_pins == (stuck != NONE))
}
