/* SPDX-License-Identifier: Apache-2.0 */

/* Results of operations. */

#pragma once

#include <weft/cpp/var.hpp>

#include <optional>

namespace weft
{
namespace detail
{

struct nothing {
};

/* What the futures of one operation share with it, and with the operations that take its result. */
template <class Result> struct shared_result {
  explicit shared_result (const engine &producer)
      : variable (producer), owner (producer.native_handle ())
  {
  }

  var variable;
  WeftEngine *owner; /* the variable keeps its memory */
  std::optional<std::conditional_t<std::is_void_v<Result>, nothing, Result>> value;

  /* For when the engine can no longer be asked. */
  std::exception_ptr thrown;
  std::atomic<bool> has_returned{ false };

  auto &get_value ()
  {
    if (!value.has_value ())
      throw error (errc::invalid_argument, "The future has no result: that was taken, or its "
                                           "operation is in a graph that has not been pushed");
    return *value;
  }
};

/* A variable tells of its failure only once. But an operation that is never skipped can look at the
 * cause again. Its property lets the push run it, so it needs no free worker. Gives null if the
 * engine has shut down. */
inline std::exception_ptr
find_cause (WeftEngine *native, const var &stale)
{
  auto cause = std::make_shared<std::exception_ptr> ();

  try {
    engine owner (native);
    var done (owner);

    owner.push ([cause] (run_context &run) { *cause = run.failure (); }, reads (stale),
                writes (done), flag::no_skip, static_cast<property> (WEFT_PROPERTY_ASYNC),
                name ("(cause of a failure)"));
    done.wait ();
  } catch (const error &outcome) {
    /* The operation has run and passed the failure on. */
    if (outcome.code () == errc::stale)
      return *cause;
  }
  return nullptr;
}

template <class Result> struct future_input {
  using parameter = const Result &;
  static constexpr std::size_t n_uses = 0;

  parameter get (WeftRunContext *, std::size_t) const { return state->get_value (); }

  std::shared_ptr<shared_result<Result>> state;
};

template <class Function, class Result> struct producing_body {
  static constexpr bool is_async = false;

  template <class... Params> void operator() (WeftRunContext *run, Params &&...params)
  {
    using caller = invoker<Function, Params...>;

    state->has_returned.store (false, std::memory_order_relaxed);
    state->thrown = nullptr;
    try {
      if constexpr (std::is_void_v<Result>) {
        caller::call (function, run, std::forward<Params> (params)...);
        state->value.emplace ();
      } else {
        state->value.emplace (caller::call (function, run, std::forward<Params> (params)...));
      }
    } catch (...) {
      state->thrown = get_caught ();
      state->has_returned.store (true, std::memory_order_release);
      throw;
    }
    state->has_returned.store (true, std::memory_order_release);
  }

  Function function;
  std::shared_ptr<shared_result<Result>> state;
};

} // namespace detail

/* The result of an operation from engine::submit(). Copies share it. As an argument of a later push
 * it makes that operation wait, and gives its callable a `const Result &`.
 *
 * Dropping a future neither waits nor cancels, and leaves a failure to engine::wait_all(). A future
 * may outlive its engine. */
template <class Result> class future
{
public:
  future () noexcept = default;

  /* Waits for the operation. If that has failed or was skipped, it throws the cause, at each call.
   */
  void wait () const { wait_until_limit (-1); }

  /* The same with a limit. Gives false when that has passed. */
  template <class Rep, class Period>
  [[nodiscard]] bool wait_for (std::chrono::duration<Rep, Period> limit) const
  {
    return wait_until_limit (detail::to_microseconds (limit));
  }

  /* Whether the operation has ended, well or not. */
  bool is_ready () const { return checked ().variable.is_ready (); }

  /* Waits, and gives a reference that lasts as long as this future. */
  std::conditional_t<std::is_void_v<Result>, void, std::add_lvalue_reference_t<const Result>>
  get () const &
  {
    wait ();
    if constexpr (std::is_void_v<Result>)
      state->get_value ();
    else
      return state->get_value ();
  }

  /* A temporary gives a value. That is a copy only if another future or operation shares it. */
  Result get () &&
  {
    if constexpr (std::is_void_v<Result>) {
      get ();
    } else if constexpr (std::is_copy_constructible_v<Result>) {
      wait ();
      return !std::is_trivially_copyable_v<Result> && is_sole_owner ()
                 ? take ()
                 : Result (state->get_value ());
    } else {
      return take ();
    }
  }

  /* Moves the result out, after the operations that were pushed to read it. No future has it then.
   */
  Result take ()
  {
    static_assert (!std::is_void_v<Result>, "A future<void> has nothing to take: use wait ()");
    wait ();

    lease after_readers = await_readers ();
    Result taken (std::move (state->get_value ()));

    state->value.reset ();
    return taken;
  }

  /* Whether it belongs to an operation. */
  bool valid () const noexcept { return state != nullptr; }

  /* The variable that the operation writes, or null. */
  WeftVar *native_handle () const noexcept
  {
    return valid () ? state->variable.native_handle () : nullptr;
  }

private:
  friend class engine;
  friend struct detail::argument<future>;

  detail::shared_result<Result> &checked () const
  {
    if (state == nullptr)
      throw error (errc::invalid_argument, "The future is empty");
    return *state;
  }

  /* One that names the future in reads() has no share in it, so there may always be readers. */
  lease await_readers () const
  {
    GError *found = nullptr;
    lease held (weft_var_acquire (native_handle (), WEFT_ACQUIRE_WRITE, -1, &found));
    detail::owned_error failure (found);

    if (!held && !detail::has_code (found, errc::shutdown))
      detail::throw_error (failure.release ());
    return held;
  }

  bool is_sole_owner () const noexcept
  {
    if (state.use_count () > 1)
      return false;

    /* use_count() orders nothing. Dropping a copy orders this thread after the earlier owners. */
    auto copy = state;

    copy.reset ();
    return true;
  }

  bool wait_until_limit (gint64 limit) const
  {
    WeftVar *variable = checked ().variable.native_handle ();
    GError *found = nullptr;

    if (limit < 0 ? weft_var_wait (variable, &found)
                  : weft_var_wait_timeout (variable, limit, &found))
      return true;

    detail::owned_error failure (found);
    bool is_stale = detail::has_code (found, errc::stale);

    if (detail::has_code (found, errc::timed_out))
      return false;
    if (std::exception_ptr cause =
            is_stale ? detail::find_cause (state->owner, state->variable) : nullptr)
      std::rethrow_exception (cause);

    if ((is_stale || detail::has_code (found, errc::shutdown)) &&
        state->has_returned.load (std::memory_order_acquire)) {
      if (state->thrown != nullptr)
        std::rethrow_exception (state->thrown);
      if (!is_stale)
        return true;
    }
    detail::throw_error (failure.release ());
  }

  std::shared_ptr<detail::shared_result<Result>> state;
};

template <class Result> struct detail::argument<future<Result>> : any_argument {
  static constexpr std::size_t n_reads = 1;

  template <class Description> static void apply (const future<Result> &given, Description &op)
  {
    op.reads.add (given.checked ().variable.native_handle ());
  }

  static auto get_input ([[maybe_unused]] const future<Result> &given) noexcept
  {
    if constexpr (std::is_void_v<Result>)
      return std::tuple<> ();
    else
      return std::make_tuple (future_input<Result>{ given.state });
  }
};

template <class Function, class... Args>
auto
engine::submit (Function &&function, Args &&...args) const
{
  if constexpr (detail::check_callable<Function, Args...> ()) {
    using caller = detail::invoker_for<std::decay_t<Function>, detail::inputs_of<Args...>>;

    if constexpr (detail::check_parameters<caller, Args...> ()) {
      using result = std::decay_t<detail::result_of<caller>>;
      using body = detail::producing_body<std::decay_t<Function>, result>;
      future<result> made;

      made.state = std::make_shared<detail::shared_result<result>> (*this);
      detail::enqueue (
          handle,
          [&] {
            return body{ detail::pass_callable<Function> (function), made.state };
          },
          args..., writes (made.state->variable));
      return made;
    }
  }
}

} // namespace weft
