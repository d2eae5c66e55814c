/* SPDX-License-Identifier: Apache-2.0 */

/* Asynchronous operations. */

#pragma once

#include <weft/cpp/engine.hpp>

namespace weft
{
namespace detail
{

/* One run of an asynchronous operation. Its callable may hand the completion on and then throw, or
 * drop it by throwing. So the operation ends only when both have had their say. */
struct async_run {
  WeftCompletion *done;
  std::atomic<int> n_parties{ 2 };
  GError *thrown = nullptr; /* by the callable */

  /* From the completion. */
  GError *outcome = nullptr;
  void *stream = nullptr;
  bool has_stream = false;

  static void leave (async_run *self) noexcept
  {
    if (self->n_parties.fetch_sub (1, std::memory_order_acq_rel) > 1)
      return;

    if (self->thrown != nullptr && self->outcome != nullptr)
      free_error (self->outcome);

    GError *failure = self->thrown != nullptr ? self->thrown : self->outcome;

    if (self->has_stream)
      weft_completion_finish_on_stream (self->done, self->stream, failure);
    else
      weft_completion_finish (self->done, failure);
    pool::destroy (self);
  }
};

} // namespace detail

/* The end of an operation from engine::push_async(). Move it to whoever finishes the work, on any
 * thread. If it is destroyed unfinished, the operation fails. */
class completion
{
public:
  completion () noexcept = default;

  void finish () { take (); }

  /* As in `done.fail (std::current_exception ())`. A wait throws @exception. */
  void fail (const std::exception_ptr &exception)
  {
    if (exception == nullptr)
      throw error (errc::invalid_argument, "A completion cannot fail with a null exception");

    party finishing = take ();

    finishing->outcome = detail::to_error (exception);
  }

  /* The operation ends when the work that is on a GPU's @stream has finished. The stream must last
   * until this call and the operation's callable have both returned. */
  void finish_on (void *stream)
  {
    party finishing = take ();

    finishing->stream = stream;
    finishing->has_stream = true;
  }

  bool is_cancelled () const noexcept
  {
    return state != nullptr && weft_completion_is_cancelled (state->done);
  }

  /* Whether it is still to be finished. */
  explicit operator bool () const noexcept { return state != nullptr; }

private:
  template <class Task>
  friend void detail::start_async (WeftRunContext *, WeftCompletion *, void *);

  using party = std::unique_ptr<detail::async_run, detail::calls<detail::async_run::leave>>;

  struct abandon {
    void operator() (detail::async_run *unfinished) const noexcept
    {
      party leaving (unfinished);

      leaving->outcome = g_error_new_literal (
          WEFT_ERROR, WEFT_ERROR_FAILED, "Its completion was destroyed before it was finished");
    }
  };

  explicit completion (detail::async_run *started) noexcept : state (started) {}

  party take ()
  {
    if (state == nullptr)
      throw error (errc::invalid_argument, "The completion has been finished, or moved from");
    return party (state.release ());
  }

  std::unique_ptr<detail::async_run, abandon> state;
};

namespace detail
{

template <class Task>
void
start_async (WeftRunContext *run, WeftCompletion *done, void *self)
{
  completion::party callable;

  try {
    callable.reset (pool::create ([&] { return async_run{ done }; }));
    Task::call (self, run, completion (callable.get ()));
  } catch (...) {
    GError *thrown = to_error (get_caught ());

    if (callable != nullptr)
      callable->thrown = thrown;
    else
      weft_completion_finish (done, thrown);
  }
}

template <class Function> struct async_body : plain_body<Function> {
  static constexpr bool is_async = true;
};

template <class Target, class Function, class... Args>
void
push_async (Target target, Function &&function, Args &&...args)
{
  if constexpr (check_callable<Function, Args...> ()) {
    using body = async_body<std::decay_t<Function>>;
    using caller = invoker_for<std::decay_t<Function>, inputs_of<Args...>, completion>;

    if constexpr (check_parameters<caller, Args...> ()) {
      check_no_result<caller> ();
      detail::enqueue (
          target, [&] { return body{ { detail::pass_callable<Function> (function) } }; }, args...);
    }
  }
}

} // namespace detail

template <class Function, class... Args>
void
engine::push_async (Function &&function, Args &&...args) const
{
  detail::push_async (handle, std::forward<Function> (function), std::forward<Args> (args)...);
}

} // namespace weft
