# SPDX-License-Identifier: Apache-2.0

import asyncio
import concurrent.futures
import contextvars
import functools
import json
import operator
import threading
import weakref

import numpy as np
import pytest
import weft
from conftest import LIMIT, blocked, fail, nothing


def test_writes_keep_their_order(any_engine):
    var, seen = weft.Var("list"), []
    for number in range(300):
        any_engine.push(seen.append, number, writes=var)
    any_engine.wait(var)
    assert seen == list(range(300))


def test_other_keywords_reach_the_function(engine):
    options = {"".join(["prio", "rity"]): 3}  # not interned
    assert engine.submit(dict, a=1, reads=[], b=2, **options).result() == {"a": 1, "b": 2}
    assert engine.submit(functools.partial(dict, name=1)).result() == {"name": 1}


@pytest.mark.parametrize(
    ("args", "options", "kind", "message"),
    [
        ((), {}, TypeError, "needs a function"),
        ((3,), {}, TypeError, "needs a function, not int"),
        ((nothing,), {"reads": [1.5]}, TypeError, "not float"),
        ((nothing,), {"writes": "text"}, TypeError, "not str"),
        ((dict,), {"weft_colour": 1}, TypeError, "weft_colour is no keyword of a task"),
        ((nothing,), {"priority": 0.5}, TypeError, "priority must be an int"),
        ((nothing,), {"priority": 2**70}, ValueError, "priority must be from"),
        ((nothing,), {"group": 0}, ValueError, "group must be from 1"),
        ((nothing,), {"name": 1}, TypeError, "name must be a str"),
        ((nothing,), {"device": 0}, TypeError, "device must be a str"),
        ((nothing,), {"device": "tpu"}, ValueError, "tpu"),
        ((nothing,), {"device": "gpu:255"}, weft.Error, "(?i)gpu|cuda"),
        ((nothing,), {"writes": concurrent.futures.Future()}, TypeError, "cannot be written"),
    ],
)
def test_bad_pushes_are_refused(engine, args, options, kind, message):
    with pytest.raises(kind, match=message):
        engine.push(*args, **options)
    assert engine._count_tasks() == 0


def test_a_list_that_holds_itself_is_refused(engine):
    reads = []
    reads.append(reads)
    with pytest.raises(RecursionError):
        engine.push(nothing, reads=reads)


def test_bad_engines_are_refused():
    with pytest.raises(ValueError, match="workers is 0"):
        weft.Engine(0)
    with pytest.raises(ValueError, match="Missing"):
        weft.Engine(type="Missing")
    with pytest.raises(ValueError, match="WEFT_MAX_PENDING"):
        weft.Engine(settings={"WEFT_MAX_PENDING": "many"})


def test_a_var_belongs_to_one_engine(engine, single):
    var = weft.Var("mine")
    engine.push(nothing, writes=var)
    with pytest.raises(ValueError, match=r"mine.*another engine"):
        single.push(nothing, reads=var)


def test_a_future_argument_gives_its_result(any_engine):
    future = any_engine.submit(int, 1)
    for _ in range(50):
        future = any_engine.submit(operator.add, future, 1)
    assert any_engine.submit(dict, last=future).result() == {"last": 51}


def test_futures_from_elsewhere_hold_no_worker(single, engine):
    foreign = concurrent.futures.Future()
    total = single.submit(operator.add, foreign, engine.submit(int, 2))
    assert single.submit(int, 5).result(LIMIT) == 5
    assert not total.done()
    foreign.set_result(1)
    assert total.result(LIMIT) == 3


def test_futures_work_with_the_standard_functions(engine):
    var = weft.Var()
    with blocked(engine, writes=var):
        slow, quick = engine.submit(int, 1, reads=var), engine.submit(int, 2)
        done, pending = concurrent.futures.wait([slow, quick], return_when="FIRST_COMPLETED")
        assert (done, pending) == ({quick}, {slow})
        assert "pending" in repr(slow)
        with pytest.raises(TimeoutError):
            slow.result(0.01)
    futures = [slow, *(engine.submit(int, n) for n in range(2, 500))]
    results = [future.result() for future in concurrent.futures.as_completed(futures, LIMIT)]
    assert sorted(results) == list(range(1, 500))


def test_futures_can_be_awaited(engine):
    async def main():
        with pytest.raises(KeyError):
            await engine.submit(fail)
        return await asyncio.gather(*(engine.submit(pow, n, 2) for n in range(4)))

    assert asyncio.run(main()) == [0, 1, 4, 9]


def test_a_failing_callback_harms_nothing(engine, caplog):
    var, pushed = weft.Var(), []
    with blocked(engine, writes=var):
        future = engine.submit(int, 1, reads=var)
        future.add_done_callback(fail)
        future.add_done_callback(lambda done: engine.push(pushed.append, done))
    engine.wait_all()
    assert pushed == [1]
    assert "planted" in caplog.text


def test_the_decorator_finds_its_arrays(any_engine):
    @any_engine.task(reads="a, rest", writes=["name"])
    def add(a, name, *rest, scale=1):
        """Adds."""
        name += scale * (a + sum(rest))

    @any_engine.task(reads="x", writes="x")
    def double(x):
        x *= 2
        return x[0]

    a, b = np.ones(3), np.zeros(3)
    double(a)
    add(a, b, a, a)
    add(name=b, a=a, scale=10)
    assert double(b).result() == 52
    assert add.__doc__ == "Adds."
    assert any_engine.task(lambda: 7)().result() == 7
    with pytest.raises(TypeError, match="missing"):
        add(a)
    with pytest.raises(TypeError, match="no parameter 'y'"):
        any_engine.task(reads="y")(lambda x: None)


def test_priorities_order_ready_tasks(single):
    seen = []
    with blocked(single):
        for priority in (0, 5, -3, 9):
            single.push(seen.append, priority, priority=priority)
    single.wait_all()
    assert seen == [9, 5, 0, -3]


@pytest.mark.parametrize("type", ["ThreadedEnginePerDevice", "NaiveEngine", "ShuffleEngine"])
def test_tasks_push_and_wait_with_one_worker(type):
    def fib(n):
        if n < 2:
            return n
        left, right = engine.submit(fib, n - 1), np.zeros(1)
        engine.push(lambda: right.fill(fib(n - 2)), writes=right)
        engine.wait(right)
        return left.result() + right[0]

    with weft.Engine(1, type=type) as engine:
        assert engine.submit(fib, 10).result() == 55


def test_waits_for_the_caller_are_errors(engine):
    a = np.zeros(4)

    def take_lease():
        with engine.lease(reads=a[:1]):
            pass

    for func in (engine.wait_all, engine.shutdown, lambda: engine.wait(a[1:]), take_lease):
        assert isinstance(engine.submit(func, writes=a).exception(LIMIT), weft.DeadlockError)
    with engine.lease(writes=a):
        for func in (engine.wait_all, lambda: engine.wait(a[1:]), take_lease):
            with pytest.raises(weft.DeadlockError):
                func()


def test_waits_time_out(engine):
    a = np.zeros(4)
    with blocked(engine, writes=a):
        for timeout in (0, 0.03):
            with pytest.raises(TimeoutError):
                engine.wait(a[2:], timeout=timeout)
            with pytest.raises(TimeoutError):
                engine.wait_all(timeout)
            with pytest.raises(TimeoutError), engine.lease(writes=a, timeout=timeout):
                pass
        with pytest.raises(TypeError):
            engine.wait(a, timeout="soon")
    assert engine.submit(a.sum, reads=a).result() == 0


def test_later_pushes_do_not_prolong_a_wait(single):
    """Another thread keeps a task pending at all times, for longer than any polling would last."""
    var, is_over = weft.Var(), threading.Event()

    def keep_busy():
        future = single.submit(nothing)
        while not is_over.is_set():
            future, previous = single.submit(is_over.wait, 0.04, writes=var), future
            previous.result()

    with blocked(single):
        thread = threading.Thread(target=keep_busy)
        thread.start()
    try:
        single.wait(var, timeout=LIMIT)
        single.wait_all(LIMIT)
    finally:
        is_over.set()
        thread.join()


def test_a_lease_takes_its_place_in_the_order(any_engine):
    a, seen = np.zeros(4), []
    any_engine.push(a.fill, 1, writes=a)
    with any_engine.lease(writes=a[:2], reads=[a[2:]]):
        assert a.tolist() == [1, 1, 1, 1]
        any_engine.push(lambda: seen.append(a.sum()), reads=a)
        assert any_engine.submit(a[3:].sum, reads=a[3:]).result() == 1
        assert seen == []
        a[:2] = 5
    any_engine.wait_all()
    assert seen == [12]


def test_a_lease_needs_no_free_worker(single):
    a = np.zeros(1)
    with blocked(single):
        for _ in range(3):
            with single.lease(writes=a, timeout=LIMIT):
                a += 1
    assert a[0] == 3


def test_pushes_go_past_the_limit_behind_a_lease():
    var, seen = weft.Var(), []
    with weft.Engine(settings={"WEFT_MAX_PENDING": 16}) as engine, engine.lease(writes=var):
        for number in range(24):
            engine.push(seen.append, number, writes=var)
    assert seen == list(range(24))


@pytest.mark.parametrize("type", ["ThreadedEngine", "NaiveEngine", "ShuffleEngine"])
def test_pushes_wait_at_the_limit(type):
    a = np.zeros(2)
    with weft.Engine(type=type, settings={"WEFT_MAX_PENDING": 8}) as engine:
        futures = [engine.submit(operator.iadd, a, 1, writes=a) for _ in range(200)]
    assert a[0] == 200
    assert all(future.result() is a for future in futures)


def test_cancelling_a_future_skips_what_needs_it(single):
    a = np.zeros(1)
    with blocked(single):
        first = single.submit(a.fill, 1, writes=a)
        second = single.submit(nothing, first)
        assert first.cancel()
    assert concurrent.futures.wait([first, second], LIMIT).not_done == set()
    assert second.cancelled()
    with pytest.raises(weft.CancelledError):
        single.wait(a)
    assert a[0] == 0


def test_cancelling_a_group(single):
    group, started, seen = weft.new_group(), threading.Event(), []

    def poll():
        started.set()
        while not weft.is_cancelled():
            pass
        raise weft.CancelledError

    running = single.submit(poll, group=group)
    assert started.wait(LIMIT)
    assert running.running()
    assert not running.cancel()
    pending = single.submit(seen.append, "cancelled", group=group)
    single.push(seen.append, "other")
    single.cancel(group)
    single.wait_all()
    assert seen == ["other"]
    assert pending.cancelled()
    assert isinstance(running.exception(), weft.CancelledError)


def test_a_task_has_a_copy_of_its_pushers_context(single):
    variable = contextvars.ContextVar("variable", default="default")
    contextvars.Context().run(single.push, variable.set, "leaked")
    assert contextvars.Context().run(single.submit, variable.get).result() == "default"
    with blocked(single):
        variable.set("early")
        future = single.submit(variable.get)
        single.push(variable.set, "inside")
        variable.set("late")
    assert future.result() == "early"
    single.wait_all()
    assert variable.get() == "late"


def test_thread_locals_last_as_long_as_the_worker():
    local, made = threading.local(), []

    def use():
        if not hasattr(local, "value"):
            local.value = np.zeros(1)
            made.append(weakref.ref(local.value))

    with weft.Engine(1) as engine:
        for _ in range(100):
            engine.submit(use).result()
        assert [ref() is not None for ref in made] == [True]
    assert made[0]() is None


def test_shutdown_finishes_the_work_and_refuses_more():
    seen = []
    with weft.Engine(3, type="threadedengine") as engine:
        assert (engine.workers, engine.type) == (3, "ThreadedEngine")
        engine.push(engine.push, seen.append, 1)
    assert seen == [1]
    with pytest.raises(weft.ShutdownError):
        engine.push(nothing)
    engine.shutdown()


def test_a_dropped_engine_finishes_its_work():
    may_start, is_freed, seen = threading.Event(), threading.Event(), []

    def use():
        engine = weft.Engine(1)
        weakref.finalize(engine, is_freed.set)
        engine.push(lambda: (may_start.wait(), seen.append(1)))

    (thread := threading.Thread(target=use)).start()
    thread.join()
    may_start.set()
    assert is_freed.wait(LIMIT)
    assert seen == [1]


def test_a_trace_has_the_names(engine, tmp_path):
    var = weft.Var("total")
    with weft.trace(tmp_path / "run.json"):
        engine.push(nothing, writes=var)
        engine.push(nothing, reads=var, name="second")
        engine.wait_all()
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    tasks = [event for event in events if event.get("cat") == "op"]
    assert sorted(task["name"] for task in tasks) == ["nothing", "second"]
    assert "total" in str(tasks[0]["args"])
    with pytest.raises(OSError, match="missing"), weft.trace(tmp_path / "missing" / "run.json"):
        pass


def test_pending_tasks_are_described(engine):
    with blocked(engine, name="stuck"):
        assert "stuck" in engine.describe_pending()


def test_naive_engine_keeps_tasks_on_one_stack():
    """Two tasks that took turns on one thread would corrupt the interpreter's stack of frames."""
    with weft.Engine(type="NaiveEngine", settings={"WEFT_NESTED_WAIT_MS": "0"}) as engine:
        gate, lent, output = weft.Var(), weft.Var(), weft.Var()
        is_lent, may_return = threading.Event(), threading.Event()
        seen = []

        def borrow():
            with engine.lease(writes=lent):
                is_lent.set()
                may_return.wait(LIMIT)

        def wait_for_the_caller():
            may_return.set()
            try:
                engine.wait(output)
            except weft.DeadlockError:
                seen.append("refused")

        borrower = threading.Thread(target=borrow)
        borrower.start()
        is_lent.wait(LIMIT)
        with engine.lease(writes=gate):
            engine.push(engine.wait, lent, reads=gate, writes=output)
            engine.push(wait_for_the_caller, reads=gate)
        engine.wait_all()
        borrower.join()
        assert seen == ["refused"]
