/* SPDX-License-Identifier: Apache-2.0 */

/* From a callable and the arguments of a push to an operation of the C API.
 *
 * A *body* wraps the callable for one kind of push. A *task* is a body with its inputs, and is the
 * operation's data. A graph runs a task many times, so running never moves from it. */

#pragma once

#include <weft/cpp/arguments.hpp>
#include <weft/cpp/pool.hpp>

#include <cstring>
#include <functional>

namespace weft::detail
{

/* How to call a Function with Params, with or without a run context before them. */
template <class Function, class... Params> struct invoker {
  static constexpr bool is_plain = std::is_invocable_v<Function &, Params...>;
  /* Asks only if it has to, since the question may compile the body of a generic lambda. */
  static constexpr bool is_valid =
      std::disjunction_v<std::is_invocable<Function &, Params...>,
                         std::is_invocable<Function &, run_context &, Params...>>;

  static decltype (auto) call (Function &function, [[maybe_unused]] WeftRunContext *native,
                               Params... params)
  {
    if constexpr (is_plain) {
      return std::invoke (function, std::forward<Params> (params)...);
    } else {
      run_context run (native);

      return std::invoke (function, run, std::forward<Params> (params)...);
    }
  }

  static constexpr auto get_result_type ()
  {
    if constexpr (is_plain)
      return std::invoke_result<Function &, Params...> ();
    else
      return std::invoke_result<Function &, run_context &, Params...> ();
  }
};

template <class Function, class Inputs, class... Leading> struct invoker_for;

template <class Function, class... Inputs, class... Leading>
struct invoker_for<Function, std::tuple<Inputs...>, Leading...>
    : invoker<Function, Leading..., typename Inputs::parameter...> {
};

template <class Invoker> using result_of = typename decltype (Invoker::get_result_type ())::type;

template <class Function, class... Args>
constexpr bool
check_callable ()
{
  constexpr bool can_keep = std::is_constructible_v<std::decay_t<Function>, Function>;
  constexpr bool is_first = !argument<bare<Function>>::is_known;

  static_assert (is_first, "The callable comes before the other arguments of a push");
  static_assert (
      can_keep,
      "The operation keeps its callable, and cannot copy this one: pass it with std::move ()");
  if constexpr (can_keep && is_first)
    return check_arguments<Args...> ();
  else
    return false;
}

/* For push(), submit() and push_async(). */
template <class Invoker, class... Args>
constexpr bool
check_parameters ()
{
  static_assert (count_of<grain, Args...> == 0, "weft::grain is for parallel_for ()");
  static_assert (Invoker::is_valid,
                 "The callable's parameters do not match the push. They are: a weft::run_context "
                 "&, if wanted; for push_async (), a weft::completion; then one for each use of "
                 "data and each future, in order. x.read () and futures give const arguments");
  return Invoker::is_valid;
}

template <class Invoker>
constexpr bool
check_no_result ()
{
  static_assert (
      std::is_void_v<result_of<Invoker>>,
      "The callable's result would be lost: return nothing, or use submit (). To fail, throw");
  return true;
}

template <class Function, class... Args>
constexpr bool
check_push ()
{
  if constexpr (check_callable<Function, Args...> ()) {
    using caller = invoker_for<std::decay_t<Function>, inputs_of<Args...>>;

    if constexpr (check_parameters<caller, Args...> ())
      return check_no_result<caller> ();
  }
  return false;
}

/* As std::forward(), for the callable of a push. */
template <class Function>
Function &&
pass_callable (std::remove_reference_t<Function> &function)
{
  if constexpr (std::is_pointer_v<bare<Function>>) {
    if (function == nullptr)
      throw error (errc::invalid_argument, "The callable is a null pointer");
  }
  return static_cast<Function &&> (function);
}

template <class Function> struct plain_body {
  static constexpr bool is_async = false;

  template <class... Params> void operator() (WeftRunContext *run, Params &&...params)
  {
    invoker<Function, Params...>::call (function, run, std::forward<Params> (params)...);
  }

  Function function;
};

/* Inputs is a base so that it takes no space when it is empty. */
template <class Body, class Inputs> struct task : Inputs {
  /* The engine keeps a copy of the bytes of such a task, and otherwise a pointer into the pool. */
  static constexpr bool is_bytes =
      std::is_trivially_copy_constructible_v<Body> && std::is_trivially_destructible_v<Body> &&
      std::is_trivially_copy_constructible_v<Inputs> && std::is_trivially_destructible_v<Inputs> &&
      alignof (Body) <= alignof (std::max_align_t) && sizeof (Body) <= 4096;

  Body body;

  /* The C API numbers the uses of data, and futures are not among those. */
  template <std::size_t... i> static constexpr std::size_t count_uses (std::index_sequence<i...>)
  {
    return (std::tuple_element_t<i, Inputs>::n_uses + ... + 0);
  }

  template <std::size_t... i, class... Leading>
  void call_body (std::index_sequence<i...>, WeftRunContext *run, Leading &&...leading)
  {
    [[maybe_unused]] const Inputs &inputs = *this;

    body (run, std::forward<Leading> (leading)...,
          std::get<i> (inputs).get (run, count_uses (std::make_index_sequence<i> ()))...);
  }

  template <class... Leading>
  static void call (void *self, WeftRunContext *run, Leading &&...leading)
  {
    static_cast<task *> (self)->call_body (std::make_index_sequence<std::tuple_size_v<Inputs>> (),
                                           run, std::forward<Leading> (leading)...);
  }

  static gboolean run (WeftRunContext *context, void *self, GError **failure)
  {
    try {
      call (self, context);
      return TRUE;
    } catch (...) {
      *failure = to_error (get_caught ());
      return FALSE;
    }
  }

  static void destroy (void *self) { pool::destroy (static_cast<task *> (self)); }
};

/* The smallest tasks are kept in the data pointer itself. Each run gets a copy of that, so the
 * callable must not change. */
template <class Task> inline constexpr bool fits_pointer = false;

template <class Function>
inline constexpr bool fits_pointer<task<plain_body<Function>, std::tuple<>>> =
    std::conjunction_v<std::bool_constant<task<plain_body<Function>, std::tuple<>>::is_bytes &&
                                          sizeof (Function) <= sizeof (void *)>,
                       std::disjunction<std::is_invocable<const Function &>,
                                        std::is_invocable<const Function &, run_context &>>>;

template <class Task>
gboolean
run_from_pointer (WeftRunContext *run, void *bytes, GError **failure)
{
  alignas (Task) unsigned char copy[sizeof (Task)];

  std::memcpy (copy, &bytes, sizeof copy);
  return Task::run (run, copy, failure);
}

/* In completion.hpp. */
template <class Task> void start_async (WeftRunContext *run, WeftCompletion *done, void *self);

/* Always inlined, or the linker could pair a descriptor with the size of another release's. */
__attribute__ ((always_inline)) inline void
push_descriptor (WeftEngine *engine, const WeftOpDesc &desc)
{
  GError *failure = nullptr;

  if (__builtin_expect (!weft_engine_push (engine, &desc, &failure), false))
    throw_error (failure);
}

/* The task is made last, and from the push on it is the engine's to destroy, also if refused.
 * @target is an engine, or anything else for which there is a push_descriptor(). */
template <class Target, class MakeBody, class... Args>
__attribute__ ((always_inline)) inline void
enqueue (Target target, MakeBody make_body, const Args &...args)
{
  using body = decltype (make_body ());
  using work = task<body, inputs_of<Args...>>;
  using op = description<Args...>;

  WeftOpDesc desc{};
  std::remove_reference_t<decltype (op::reads)> reads;
  std::remove_reference_t<decltype (op::writes)> writes;
  std::remove_reference_t<decltype (op::commutes)> commutes;
  std::remove_reference_t<decltype (op::uses)> uses;
  [[maybe_unused]] op all{ desc, reads, writes, commutes, uses };

  (argument<Args>::apply (args, all), ...);
  desc.reads = reads.begin ();
  desc.n_reads = reads.size ();
  desc.writes = writes.begin ();
  desc.n_writes = writes.size ();
  desc.commutes = commutes.begin ();
  desc.n_commutes = commutes.size ();
  desc.uses = uses.begin ();
  desc.n_uses = uses.size ();

  /* The flag matters only for variables that are read. Managed data is always strict. */
  if (reads.size () + commutes.size () > 0)
    desc.flags = static_cast<WeftOpFlags> (desc.flags | WEFT_OP_STRICT);

  if constexpr (body::is_async)
    desc.async_func = start_async<work>;
  else
    desc.func = work::run;

  auto make_task = [&] {
    return work{ std::tuple_cat (argument<Args>::get_input (args)...), make_body () };
  };

  if constexpr (fits_pointer<work>) {
    work bytes = make_task ();

    desc.func = run_from_pointer<work>;
    if constexpr (!std::is_empty_v<decltype (bytes.body.function)>)
      std::memcpy (&desc.data, &bytes, sizeof bytes);
    push_descriptor (target, desc);
  } else if constexpr (work::is_bytes) {
    work bytes = make_task ();

    desc.data = &bytes;
    desc.data_size = sizeof bytes;
    push_descriptor (target, desc);
  } else {
    desc.data = pool::create (make_task);
    desc.destroy = work::destroy;
    push_descriptor (target, desc);
  }
}

} // namespace weft::detail
