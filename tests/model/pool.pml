/* SPDX-License-Identifier: Apache-2.0 */

/* How workers sleep and wake. It models pool-threads.c, pool-slots.c, worker-thread.c and
 * weft_pool_help() in libcore/scheduler/, and the three ways to add work: to an inbox, to a slot's
 * queue, and as the rest of a fan-out.
 *
 * The invariant: while a slot is free, either a worker is polling, or the pool is armed so that the
 * next thread that adds work wakes one. While none is free and nobody polls, the pool asks to hear
 * of the next.
 *
 * Slots and operations are only counted: steal.pml tells them apart, and nested-wait.pml has the
 * operations that wait. The decisions of throttle.c are free choices, with a limit on how often
 * they hold a worker back. Wake-ups are counted too, since tracker.pml has the futex. A timed sleep
 * or a deferred wake-up is no different from a thread that is slow. */

#include "common.pml"

#define BROKEN_arming_takes_no_pusher_lock 1
#define BROKEN_arming_takes_no_slot_lock 2
#define BROKEN_no_check_after_arming 3
#define BROKEN_sleeper_leaves_nobody_polling 4
#define BROKEN_joiner_leaves_nobody_polling 5
#define BROKEN_free_slot_is_not_reported 6
#define BROKEN_free_slots_are_asked_for_too_late 7
#define BROKEN_waiter_checks_state_before_claim 8
#define BROKEN_failed_thread_counts_as_polling 9
#define BROKEN_stop_wakes_nobody 10
#define BROKEN_start_wakes_nobody 11
#define BROKEN_polling_never_ends 12
#define BROKEN_fan_out_reads_flag_first 13
#define BROKEN_pollers_are_not_counted_again 14

/* An idle engine has no periodic wake-up, and a busy one makes progress. */
#define FORBIDS_CYCLES

#define N_SLOTS 2

/* The two queues, and their locks: the pusher's and the slot's. */
#define INBOX 0
#define SLOT_QUEUE 1
bool is_queue_locked[2];
byte backlog;

byte n_free_slots = N_SLOTS;

/* The workers for which has_changed() would hold. */
#define ALL_WORKERS 3
byte outdated = ALL_WORKERS;

/* The scheduler's, which changes without the pool's lock. */
#define RUNNING 0
#define STARTING 1
#define STOPPED 2
byte state = RUNNING;

/* These change under the pool's lock, and are also read without it. The count also rises without
 * it. */
bool is_armed, must_hear_of_free_slots;
byte n_polling = 1;

/* Under the pool's lock. has_failed_lately stands for a next_spawn that is still to come. */
bool is_locked, is_idle, has_failed_lately;
byte n_threads = 1, n_sleepers, n_woken;

/* Threads that have yet to run: that of weft_pool_start(), and those that may fail to start. */
bool has_first_start = true;
byte n_starting;
bool is_first_in_use; /* prefers the first process, which spares the search its mirror image */

/* How many more times each may happen: the throttle holds a worker back, a thread cannot start, an
 * operation never ends. */
byte n_throttles, n_failures, n_endless;

/* For the checks alone. */
byte n_callers, n_stuck;
bool is_joined;

inline weft_pool_wake_worker()
{
  if
  :: n_sleepers > 0 ->
     n_sleepers--;
     n_polling++;
     n_woken++
  :: n_sleepers == 0 && (!has_failed_lately || n_threads == 0) ->
     n_polling++;
     n_threads++;
     n_starting++
  :: else
  fi
}

inline arm()
{
  if
  :: is_armed
  :: d_step { !is_armed; is_armed = true };
     !is_queue_locked[INBOX] || flaw == BROKEN_arming_takes_no_pusher_lock;
     !is_queue_locked[SLOT_QUEUE] || flaw == BROKEN_arming_takes_no_slot_lock
  fi
}

inline set_flags_and_unlock(armed, must_hear)
{
  is_armed = armed;
  must_hear_of_free_slots = must_hear;
  is_idle = false;
  is_locked = false
}

/* weft_pool_update_and_unlock(), or only the unlock if the update @is_forgotten. */
inline update_and_unlock(is_forgotten)
{
  if
  :: d_step { is_forgotten; is_locked = false }
  :: d_step {
       !(is_forgotten) && state != RUNNING;
       do
       :: state == STOPPED && n_sleepers > 0 && flaw != BROKEN_stop_wakes_nobody ->
          weft_pool_wake_worker()
       :: else -> break
       od;
       set_flags_and_unlock(false, true)
     }
  :: d_step {
       !(is_forgotten) && state == RUNNING && n_polling > 0;
       set_flags_and_unlock(false, false)
     }
  :: d_step {
       !(is_forgotten) && state == RUNNING && n_polling == 0;
       must_hear_of_free_slots =
           must_hear_of_free_slots || flaw != BROKEN_free_slots_are_asked_for_too_late
     };
     if
     :: n_free_slots == 0 -> d_step { set_flags_and_unlock(false, n_polling == 0) }
     :: d_step { n_polling > 0; set_flags_and_unlock(false, false) }
     :: n_free_slots > 0 && (n_polling == 0 || flaw == BROKEN_pollers_are_not_counted_again) ->
        if
        :: d_step { backlog > 0; weft_pool_wake_worker() }
        :: backlog == 0 ->
           arm();
           d_step {
             is_idle = backlog == 0 || flaw == BROKEN_no_check_after_arming;
             if
             :: !is_idle -> weft_pool_wake_worker()
             :: else
             fi
           }
        fi;
        if
        :: n_polling == 0 -> arm(); d_step { set_flags_and_unlock(true, n_polling == 0 && !is_idle) }
        :: d_step { n_polling > 0; set_flags_and_unlock(false, false) }
        fi
     fi
  fi
}

inline weft_worker_free_slot()
{
  n_free_slots++;
  if
  :: must_hear_of_free_slots && flaw != BROKEN_free_slot_is_not_reported ->
     lock(is_locked);
     update_and_unlock(false)
  :: else
  fi
}

inline take()
{
  assert(!is_joined);
  backlog--;
  outdated = ALL_WORKERS
}

/* Takes an operation from either queue, and runs it. It may never end. */
inline run_one(may_be_endless)
{
  if
  :: d_step { backlog > 0; take() }
  :: d_step { backlog > 0 && n_endless > 0 && may_be_endless; take(); n_endless--; n_stuck++ };
     false
  fi
}

/* weft_throttle_admits() or weft_throttle_dismisses() holds the worker back. */
inline throttle()
{
  n_throttles > 0;
  n_throttles--
}

/* A worker may notice a stop late, so it may still take an operation then. */
inline weft_worker_work()
{
  do
  :: run_one(true)
  :: state != RUNNING || backlog == 0 -> break
  :: d_step { throttle() }; break
  od;
  skip
}

#define could_work (n_free_slots > 0 && backlog > 0)

inline weft_pool_sample()
{
  is_active = could_work || (outdated & only(me)) != 0 || flaw == BROKEN_polling_never_ends;
  outdated = outdated & ~only(me)
}

inline count_out()
{
  n_polling--;
  is_needed = false;
  is_active = false;
  outdated = outdated | only(me)
}

/* What poll_for_work() does once it has a slot. */
inline stop_polling()
{
  d_step {
    lock(is_locked);
    count_out();
    if
    :: n_polling < n_free_slots && n_polling < backlog / 2 -> weft_pool_wake_worker()
    :: else
    fi
  };
  update_and_unlock(flaw == BROKEN_joiner_leaves_nobody_polling)
}

/* The second half of spawn(). In the C code it is on the thread that tried the start. */
inline handle_spawn_failure()
{
  d_step {
    lock(is_locked);
    n_polling = (flaw == BROKEN_failed_thread_counts_as_polling -> n_polling : n_polling - 1);
    n_threads--;
    has_failed_lately = true
  };
  update_and_unlock(n_threads == 0)
}

#define can_join (is_needed && n_free_slots > 0)
#define goes_on_polling (!can_join && is_active && n_polling == 1 && state == RUNNING)
#define must_rest (!is_locked && !can_join && !goes_on_polling)
#define is_next (me == 0 || is_first_in_use)

/* With poll_for_work(). The process models one thread after another. */
proctype weft_pool_worker_main(byte me)
{
  bool is_needed, is_active;

not_started:
  if
  :: d_step { is_next && has_first_start; has_first_start = false; is_first_in_use = true }
  :: d_step { is_next && n_starting > 0; n_starting--; is_first_in_use = true }
  :: d_step { is_next && n_starting > 0 && n_failures > 0; n_starting--; n_failures-- };
     handle_spawn_failure();
     goto not_started
  fi;
  do
  :: if
     :: d_step { is_needed = could_work; weft_pool_sample() }
     :: d_step { could_work && n_throttles > 0; throttle(); weft_pool_sample() }
     fi;
claim:
     if
     :: d_step { can_join; n_free_slots--; is_needed = false };
        if
        :: state == RUNNING ->
           stop_polling();
           weft_worker_work();
           n_polling++;
           weft_worker_free_slot()
        :: else -> weft_worker_free_slot(); goto claim
        fi
     :: /* It sleeps between two polls. */
        d_step { !is_locked && goes_on_polling; is_needed = false; is_active = false }
     :: d_step { must_rest && state != STOPPED; is_locked = true; count_out(); n_sleepers++ };
        update_and_unlock(flaw == BROKEN_sleeper_leaves_nobody_polling);
        d_step { n_woken > 0; n_woken-- }
     :: d_step { must_rest && state == STOPPED; is_locked = true; count_out(); n_threads-- };
        update_and_unlock(false);
        is_first_in_use = is_first_in_use && me != 0;
        goto not_started
     fi
  od
}

/* A thread that calls weft_tracker_append() or weft_slot_add(). Both read the flag before
 * they publish the work, so only the queue's lock orders them with arm(). */
proctype adder(byte queue; byte n_ops)
{
  bool must_alert;

  do
  :: d_step { n_ops > 0; n_ops--; is_queue_locked[queue] = true; must_alert = is_armed };
     d_step { backlog++; outdated = ALL_WORKERS; is_queue_locked[queue] = false };
     if
     :: d_step { must_alert && !is_locked; is_locked = true; must_alert = false };
        update_and_unlock(false)
     :: !must_alert
     fi
  :: n_ops == 0 -> break
  od;
  n_callers--
}

/* take_released(), for the rest of a fan-out. It takes no lock, so it reads the flag last. */
proctype share_fan_out()
{
  bool must_alert = is_armed && flaw == BROKEN_fan_out_reads_flag_first;

  d_step { backlog++; outdated = ALL_WORKERS };
  if
  :: must_alert || (is_armed && flaw != BROKEN_fan_out_reads_flag_first) ->
     lock(is_locked);
     update_and_unlock(false)
  :: else
  fi;
  n_callers--
}

/* A waiting thread that takes a slot for the one operation that it needs. With
 * weft_worker_claim_slot(). */
proctype weft_pool_help()
{
  state == RUNNING || flaw != BROKEN_waiter_checks_state_before_claim;
  if
  :: d_step { n_free_slots > 0; n_free_slots-- };
     if
     :: state != RUNNING && flaw != BROKEN_waiter_checks_state_before_claim
     :: else ->
        if
        :: run_one(false)
        :: backlog == 0
        fi
     fi;
     weft_worker_free_slot()
  :: n_free_slots == 0
  fi;
  n_callers--
}

/* stop_pools() and start_pools(). The attendance for STARTING changes nothing, and is left out. */
proctype stop_and_start()
{
  state = STOPPED;
  lock(is_locked);
  update_and_unlock(false);
  d_step { !is_locked && n_threads == 0 && n_free_slots == N_SLOTS; is_joined = true };

  state = STARTING;
  d_step {
    !is_locked;
    assert(n_threads == 0 && n_polling == 0);
    has_failed_lately = false;
    n_threads = 1;
    n_polling = 1;
    has_first_start = true
  };

  d_step { state = RUNNING; is_joined = false };
  lock(is_locked);
  update_and_unlock(flaw == BROKEN_start_wakes_nobody);
  n_callers--
}

init
{
  atomic {
    read_flaw();
    run weft_pool_worker_main(0);
    run weft_pool_worker_main(1);
    if
    :: n_callers = 2; backlog = 1; run weft_pool_help(); run stop_and_start()
    :: n_callers = 2; n_failures = 1; backlog = 1; run adder(INBOX, 1); run stop_and_start()
    :: n_callers = 1; n_throttles = 1; n_failures = 1; run adder(INBOX, 3)
    :: n_callers = 2; n_endless = 1; backlog = 1; run adder(INBOX, 2); run weft_pool_help()
    :: n_callers = 2; n_throttles = 1; n_endless = 1; run adder(INBOX, 1); run adder(SLOT_QUEUE, 1)
    :: n_callers = 2; n_endless = 1; run adder(INBOX, 1); run share_fan_out()
    fi
  };

  /* Every process blocks in the end, since the search also rejects any cycle. By then every call
   * has returned, no operation is left in a queue, and the next push will be noticed. */
  timeout;
  assert(n_callers == 0 && backlog == 0 && is_armed && n_free_slots + n_stuck == N_SLOTS);
  assert(n_threads <= N_SLOTS && n_sleepers + n_stuck == n_threads)
}
