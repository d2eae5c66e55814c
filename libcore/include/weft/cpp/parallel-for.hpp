/* SPDX-License-Identifier: Apache-2.0 */

/* Pushing a parallel loop. loop.hpp runs it. */

#pragma once

#include <weft/cpp/loop-spaces.hpp>
#include <weft/cpp/loop.hpp>

namespace weft
{
namespace detail
{

/* What a loop passes on to its helpers, and its grain. */
struct loop_options {
  void note (const name &given) { label = given.text != nullptr ? given.text : ""; }
  void note (priority given) noexcept { level = given; }
  void note (grain given) noexcept { least = given.size; }
  template <class Other> void note (const Other &) noexcept {}

  void note (context given)
  {
    if (given.is_gpu ())
      throw error (errc::invalid_argument, "parallel_for() runs on CPUs. For " +
                                               given.to_string () +
                                               ", launch a kernel from push()");
    place = given;
  }

  WeftEngine *owner;
  std::string label = "parallel_for";
  context place{};
  priority level{ 0 };
  std::size_t least = 1;
};

/* Helpers only make the loop faster, so one that is refused is no failure. They are never skipped,
 * or a cancellation that came after the loop's end would show at a wait. */
template <class Loop>
void
push_helpers (const std::shared_ptr<Loop> &running, const loop_options &options)
{
  if (!(weft_engine_get_flags (options.owner) & WEFT_ENGINE_CONCURRENT))
    return;

  auto n_workers = static_cast<std::size_t> (weft_settings_get_int (
      weft_engine_get_settings (options.owner), "MXNET_CPU_WORKER_NTHREADS"));
  auto help = [running] {
    if (running->try_enter ())
      running->work_and_leave ();
  };

  try {
    for (std::size_t i = 1; i < std::min (n_workers, running->count_chunks ()); i++)
      detail::enqueue (
          options.owner, [&] { return plain_body<decltype (help)>{ help }; }, name (options.label),
          options.place, options.level, flag::no_skip);
  } catch (const std::exception &) {
    return;
  }
}

template <class Function, class Space> struct loop_body {
  static constexpr bool is_async = true;

  template <class... Params>
  void operator() (WeftRunContext *, completion &&done, Params &&...params)
  {
    auto running = std::make_shared<loop<Function, decltype (space.view ()), Params...>> (
        function, space.view (), options.least, std::move (done), std::forward<Params> (params)...);

    push_helpers (running, options);
    running->work_and_leave ();
  }

  Function function;
  Space space;
  loop_options options;
};

template <class Function, class Element, class... Inputs>
constexpr bool
check_loop_parameters (std::tuple<Inputs...> *)
{
  constexpr bool is_valid =
      std::is_invocable_v<Function &, Element, typename Inputs::parameter &...>;

  static_assert (is_valid, "The callable of parallel_for () takes an index or an element, then one "
                           "parameter for each use of data and each future");
  if constexpr (is_valid) {
    constexpr bool is_const =
        std::is_invocable_v<const Function &, Element, typename Inputs::parameter &...>;

    static_assert (
        is_const,
        "Many threads call the callable of parallel_for () at once, so it must not be mutable");
    return is_const;
  } else {
    return false;
  }
}

template <class Space, class MakeSpace, class Function, class... Args>
void
push_loop (WeftEngine *owner, MakeSpace make_space, Function &&function, const Args &...args)
{
  using kept = std::decay_t<Function>;

  if constexpr (check_callable<Function, Args...> ()) {
    if constexpr (check_loop_parameters<kept, typename Space::element> (
                      static_cast<inputs_of<Args...> *> (nullptr))) {
      loop_options options{ owner };

      (options.note (args), ...);
      detail::enqueue (
          owner,
          [&] {
            return loop_body<kept, Space>{ detail::pass_callable<Function> (function),
                                           make_space (), std::move (options) };
          },
          argument<Args>::for_loop (args)...);
    }
  }
}

} // namespace detail

template <class First, class Last, class Function, class... Args,
          std::enable_if_t<std::is_integral_v<First>, int>>
void
engine::parallel_for (First first, Last last, Function &&function, Args &&...args) const
{
  static_assert (
      std::is_integral_v<Last>,
      "parallel_for () takes the first index, the one after the last, and then the callable");

  using index = std::common_type_t<First, Last>;
  using space = detail::indices<index>;

  if (std::is_unsigned_v<index> && (detail::is_negative (first) || detail::is_negative (last)))
    throw error (errc::invalid_argument,
                 "One bound of parallel_for() is negative, and the other's type is unsigned");
  detail::push_loop<space> (
      handle,
      [&] {
        return space{ static_cast<index> (first), static_cast<index> (last) };
      },
      std::forward<Function> (function), args...);
}

template <class Range, class Function, class... Args,
          std::enable_if_t<!std::is_integral_v<std::decay_t<Range>>, int>>
void
engine::parallel_for (Range &&range, Function &&function, Args &&...args) const
{
  constexpr bool is_valid = detail::is_random_access<Range>;

  static_assert (is_valid, "parallel_for () takes two integers, or one range with random access");
  if constexpr (is_valid) {
    using space = detail::elements<Range>;

    detail::push_loop<space> (
        handle, [&] { return space{ std::forward<Range> (range) }; },
        std::forward<Function> (function), args...);
  }
}

} // namespace weft
