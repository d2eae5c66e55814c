core_sources += files(
  'inbox.c',
  'pool-slots.c',
  'pool-threads.c',
  'pool-waiter.c',
  'pool.c',
  'scheduler-pools.c',
  'scheduler.c',
  'slot.c',
  'throttle.c',
  'worker-review.c',
  'worker-thread.c',
  'worker.c',
)
