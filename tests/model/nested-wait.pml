/* SPDX-License-Identifier: Apache-2.0 */

/* A wait inside an operation. It models weft_worker_wait() in libcore/scheduler/pool-waiter.c,
 * pool-slots.c, the producer hints that slot.c leaves, and libcore/tracker/wait-chain.c.
 *
 * An operation waits for variable V, while other threads take the same writers from the queues. The
 * invariant: under a slot's lock, a variable whose ready_queue names that slot has as its hint an
 * operation in that slot's queue.
 *
 * A thread comes for a free slot whenever there is work, as pool.pml shows. Parking and ending are
 * one step each, as tracker.pml justifies. No stall lets a waiter go on without a slot, so that
 * timer cannot hide a lost wake-up. */

#include "common.pml"

#define BROKEN_insert_leaves_no_hint 1
#define BROKEN_removal_leaves_ready_queue 2
#define BROKEN_taker_does_not_check_ready_queue_again 3
#define BROKEN_taker_reads_hint_before_the_lock 4
#define BROKEN_taker_does_not_check_need 5
#define BROKEN_chain_is_not_checked_again 6
#define BROKEN_parking_leaves_no_hint 7
#define BROKEN_hint_is_not_taken_back 8
#define BROKEN_waiter_ignores_unchecked 9
#define BROKEN_waiter_keeps_its_slot 10
#define BROKEN_waiter_resumes_without_a_slot 11
#define BROKEN_resumer_asks_for_no_slot_back 12
#define BROKEN_resumer_asks_to_hear_too_late 13

#define NONE 255

/* The operations, in push order. The last two come after the wait, which must not run them.
 *
 *   0 writes W    1 writes V and reads W    2 writes V    3 writes W    4 writes V */
#define N_OPS 5
#define NEEDED 7
#define V 0
#define W 1
#define READER 1
#define WAIT_TICKET 2
#define written_var(op) ((op) == 0 || (op) == 3 -> W : V)
#define write_ticket(op) ((op) < 2 -> 0 : ((op) == 2 -> 1 : 2))

/* A producer hint is an operation, or NONE, or this. */
#define HINT_IS_W 254

typedef Var {
  byte n_ended, parked, producer_hint = NONE, ready_queue = NONE
};

typedef Slot {
  byte ready;
  bool is_taken
};

Var vars[2];
Slot slots[2];
byte n_slots;
byte unchecked; /* in an inbox */

/* These change under the pool's lock. The waiter is the only thread that can be resuming. */
bool is_locked, is_resuming, wants_slots_back, must_hear_of_free_slots;
byte given_slot = NONE;

/* For the checks alone. */
byte started, n_running = 1;
bool has_returned;

/* Scratch, within one d_step. */
hidden byte var;

#define is_over (vars[V].n_ended >= WAIT_TICKET)
#define has_work ((unchecked | slots[0].ready | slots[1].ready) != 0)
#define first_free_slot (!slots[0].is_taken -> 0 : (n_slots > 1 && !slots[1].is_taken -> 1 : NONE))

inline park(v)
{
  vars[v].parked = vars[v].parked | only(op);
  op = NONE
}

/* Leaves NONE in op if it has parked that. */
inline weft_op_resolve()
{
  d_step {
    if
    :: vars[written_var(op)].n_ended < write_ticket(op) -> var = written_var(op); park(var)
    :: op == READER && vars[W].n_ended == 0 ->
       vars[V].producer_hint = (flaw == BROKEN_parking_leaves_no_hint -> NONE : HINT_IS_W);
       park(W)
    :: op == READER && vars[W].n_ended > 0 && vars[V].producer_hint == HINT_IS_W &&
       flaw != BROKEN_hint_is_not_taken_back ->
       vars[V].producer_hint = NONE
    :: else
    fi
  }
}

/* With the slot's lock, as is the next. */
inline insert(s)
{
  slots[s].ready = slots[s].ready | only(op);
  if
  :: flaw != BROKEN_insert_leaves_no_hint ->
     vars[written_var(op)].producer_hint = op;
     vars[written_var(op)].ready_queue = s
  :: else
  fi;
  op = NONE
}

inline remove_ready(s)
{
  assert(op < N_OPS && (slots[s].ready & only(op)) != 0);
  slots[s].ready = slots[s].ready & ~only(op);
  if
  :: flaw != BROKEN_removal_leaves_ready_queue -> vars[written_var(op)].ready_queue = NONE
  :: else
  fi
}

/* Resolves the operations of the set fresh, and adds those that are ready to the thread's slot. */
inline weft_slot_resolve_and_add()
{
  do
  :: d_step { fresh != 0; op = first_of(fresh); fresh = fresh & ~only(op) };
     weft_op_resolve();
     if
     :: d_step { op != NONE; insert(slot) }
     :: op == NONE
     fi
  :: fresh == 0 -> break
  od;
  skip /* a break may not land in a d_step */
}

/* With the release. Those that are not due yet park again, which has the same effect. */
inline weft_tracked_var_end(v)
{
  vars[v].n_ended++;
  fresh = fresh | vars[v].parked;
  vars[v].parked = 0
}

/* Runs op, and leaves what it releases in fresh. */
inline run_and_end()
{
  d_step {
    assert((started & only(op)) == 0);
    started = started | only(op);
    var = written_var(op);
    weft_tracked_var_end(var);
    op = (op == READER -> op : NONE)
  };
  if
  :: d_step { op == READER; weft_tracked_var_end(W); op = NONE }
  :: op == NONE
  fi
}

/* With weft_pool_resume_waiters(). */
inline weft_pool_update_and_unlock()
{
  must_hear_of_free_slots =
      must_hear_of_free_slots || (is_resuming && flaw != BROKEN_resumer_asks_to_hear_too_late);
  d_step {
    if
    :: is_resuming && first_free_slot != NONE ->
       given_slot = first_free_slot;
       slots[given_slot].is_taken = true;
       is_resuming = false
    :: else
    fi
  };
  d_step {
    wants_slots_back = is_resuming && flaw != BROKEN_resumer_asks_for_no_slot_back;
    must_hear_of_free_slots = is_resuming;
    is_locked = false
  }
}

inline start_running()
{
  n_running++;
  assert(n_running <= n_slots)
}

inline weft_worker_free_slot(stays_taken)
{
  d_step { n_running--; slots[slot].is_taken = stays_taken };
  if
  :: must_hear_of_free_slots -> lock(is_locked); weft_pool_update_and_unlock()
  :: else
  fi
}

/* Another thread of the pool, or a guest. One that @is_never_idle has further work, and so keeps
 * its slot until the pool wants it back. */
proctype work(bool is_never_idle)
{
  byte op = NONE, fresh, slot, successor;

  do
  :: d_step {
       has_work && first_free_slot != NONE;
       slot = first_free_slot;
       slots[slot].is_taken = true;
       start_running()
     };
     do
     :: if
        :: d_step { unchecked != 0; op = first_of(unchecked); unchecked = unchecked & ~only(op) };
           weft_op_resolve()
        :: d_step { slots[0].ready != 0; op = first_of(slots[0].ready); remove_ready(0) }
        :: d_step { slots[1].ready != 0; op = first_of(slots[1].ready); remove_ready(1) }
        fi;
        do
        :: op != NONE ->
           run_and_end();
           if
           :: /* The successor goes through no queue. */
              d_step { fresh != 0; successor = first_of(fresh); fresh = fresh & ~only(successor) };
              weft_slot_resolve_and_add();
              d_step { op = successor; successor = 0 };
              weft_op_resolve()
           :: weft_slot_resolve_and_add()
           fi
        :: else -> break
        od
     :: wants_slots_back || (!has_work && !is_never_idle) -> break
     od;
     weft_worker_free_slot(false);
     slot = 0
  od
}

/* With weft_wait_chain_follow() and weft_slot_take_writer(). The checks of
 * weft_wait_chain_ends_in() are a step each. Meanwhile the C code holds the slot's lock, and this
 * holds the operation. */
inline take_writer()
{
  last = (vars[V].producer_hint == HINT_IS_W -> W : V);
  d_step {
    id = vars[last].ready_queue;
    op = (flaw == BROKEN_taker_reads_hint_before_the_lock -> vars[last].producer_hint : NONE)
  };
  d_step {
    if
    :: id != NONE &&
       (vars[last].ready_queue == id || flaw == BROKEN_taker_does_not_check_ready_queue_again) ->
       op = (op == NONE -> vars[last].producer_hint : op);
       remove_ready(id)
    :: else -> op = NONE
    fi
  };
  if
  :: op == NONE || flaw == BROKEN_taker_does_not_check_need
  :: else ->
     is_needed = (last == V -> write_ticket(op) < WAIT_TICKET :
                  vars[V].producer_hint == HINT_IS_W || flaw == BROKEN_chain_is_not_checked_again);
     d_step {
       if
       :: !is_needed || is_over -> insert(id)
       :: else
       fi;
       is_needed = false
     }
  fi;
  d_step { last = 0; id = 0 }
}

/* With weft_worker_release_slot() and weft_worker_reacquire_slot(). */
inline block()
{
  weft_worker_free_slot(flaw == BROKEN_waiter_keeps_its_slot);
  d_step { is_over && !is_locked; is_locked = true; is_resuming = true };
  weft_pool_update_and_unlock();
  d_step {
    given_slot != NONE || flaw == BROKEN_waiter_resumes_without_a_slot;
    slot = (given_slot != NONE -> given_slot : slot);
    given_slot = NONE;
    start_running()
  }
}

/* It starts in slot 0. Afterwards its thread goes on as a worker. */
proctype weft_worker_wait(bool may_help)
{
  byte op = NONE, fresh, slot, last, id;
  bool is_needed, has_checked_all;

  do
  :: !may_help -> block(); break
  :: may_help ->
     take_writer();
     if
     :: d_step { op != NONE; assert((NEEDED & only(op)) != 0); has_checked_all = false };
        run_and_end();
        weft_slot_resolve_and_add();
        if
        :: is_over -> break
        :: else
        fi
     :: d_step {
          op == NONE && !has_checked_all;
          /* resolve_all() */
          fresh = (flaw == BROKEN_waiter_ignores_unchecked -> 0 : unchecked);
          unchecked = unchecked & ~fresh;
          has_checked_all = true
        };
        weft_slot_resolve_and_add()
     :: op == NONE && has_checked_all -> block(); break
     fi
  od;
  atomic {
    has_returned = true;
    n_running--;
    slots[slot].is_taken = false;
    run work(false)
  }
}

init
{
  atomic {
    read_flaw();
    unchecked = only(N_OPS) - 1;
    slots[0].is_taken = true;
    if
    :: /* With no other thread, the waiter has to find each writer itself. */
       n_slots = 1; run weft_worker_wait(true)
    :: n_slots = 1; run weft_worker_wait(false); run work(false); run work(true)
    :: n_slots = 2; run weft_worker_wait(true); run work(true); run work(true)
    :: n_slots = 2; run weft_worker_wait(true); run work(false); run work(false)
    fi
  };

  timeout;
  assert(has_returned && started == only(N_OPS) - 1)
}
