/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "suite.hpp"

#include <numeric>

template <class Expected, class Given> constexpr bool is = std::is_same_v<Expected, Given>;

TEST (data, uses_become_typed_arguments)
{
  weft::data<int> factor (engine);
  weft::data<double[]> x (engine, 3);
  weft::data<weft::matrix<float>> product (engine, 2, 3);

  engine.push (
      [] (auto &&single, auto array) {
        static_assert (is<int &, decltype (single)> && is<weft::span<double>, decltype (array)>);
        single = 10;
        std::iota (array.begin (), array.end (), 1);
      },
      factor.overwrite (), x.overwrite ());
  engine.push (
      [] (auto array, int added, auto &&single, auto all) {
        static_assert (is<weft::span<const double>, decltype (array)> &&
                       is<const int &, decltype (single)>);
        for (std::size_t j = 0; j < all.columns (); j++) {
          all (0, j) = static_cast<float> (array[j] + added);
          all.row (1)[j] = static_cast<float> (array[j] * single);
        }
      },
      x.read (), engine.submit ([] { return 5; }), weft::name ("product"), factor.read (),
      product.overwrite ());
  engine.push ([] (int &single) { single++; }, factor.update ());
  x = {};

  CHECK (product.get () == std::vector<float>{ 6, 7, 8, 10, 20, 30 } && factor.get () == 11);
  CHECK (engine.submit ([] (weft::matrix<const float> all) { return all (1, 2); }, product.read ())
             .get () == 30);
}

TEST (data, bad_uses_are_refused)
{
  weft::data<int> x (engine), none;
  auto owning = [own = tracked ()] (const int &) { CHECK (false); };

  CHECK (FAILS_WITH (invalid_argument, "written", engine.push (owning, x.read ())));
  CHECK (FAILS_WITH (invalid_argument, "reducer", engine.push (owning, x.reduce ())));
  CHECK (FAILS_WITH (invalid_argument, "reducer",
                     engine.parallel_for (
                         0, 1, [] (int, int &) {}, x.reduce ())));
  CHECK (FAILS_WITH (invalid_argument, "empty", engine.push (owning, none.read ())));
  CHECK (FAILS_WITH (invalid_argument, "negative: -1", weft::data<int[]> bad (engine, -1)));
  CHECK (
      FAILS_WITH (invalid_argument, "address space", weft::data<int[]> bad (engine, SIZE_MAX / 2)));
  CHECK (tracked::n_alive == 1);
}

TEST (data, failures_keep_their_type)
{
  weft::data<int> x (engine), y (engine);
  auto copy = [] (int from, int &to) { to = from; };

  engine.push ([] (int &) { throw mishap{ 1 }; }, x.overwrite ());
  engine.push (copy, x.read (), y.overwrite ());
  CHECK (MISHAP_OF (static_cast<void> (y.get ())) == 1);
  engine.push (copy, x.read (), y.overwrite ());
  CHECK (FAILS_WITH (failed, "no std::exception", y.wait ()));

  engine.push ([] (int &value) { value = 2; }, x.overwrite ());
  engine.push (copy, x.read (), y.overwrite ());
  CHECK (y.get () == 2);

  y.set_reducer ([] (int, int) -> int { throw mishap{ 3 }; });
  engine.push ([] (int &) {}, y.reduce ());
  CHECK (MISHAP_OF (y.wait ()) == 3);
}

TEST (data, reductions)
{
  weft::data<int[]> least (engine, 2);

  least.set_reducer ([] (int a, int b) { return std::min (a, b); }, 1000);
  for (int i = 1; i <= 40; i++) {
    engine.push (
        [i] (weft::span<int> partial) {
          partial[0] = std::min (partial[0], 100 + i);
          partial[1] = std::min (partial[1], 100 - i);
        },
        least.reduce ());
  }
  CHECK (least.get () == std::vector{ 101, 60 });
}

TEST (data, reductions_in_loops_give_the_same_bits_everywhere)
{
  auto compute = [] (const weft::engine &on) {
    weft::data<float[]> terms (on, 10000);
    weft::data<float> sum (on);
    weft::data<bool[]> seen (on, 3);

    sum.set_reducer (std::plus<> ());
    seen.set_reducer (std::logical_or<> ());
    on.parallel_for (
        0, terms.size (),
        [] (std::size_t i, weft::span<float> all) { all[i] = 1 / static_cast<float> (i + 1); },
        terms.overwrite ());
    on.parallel_for (
        0, terms.size (),
        [] (std::size_t i, auto all, float &partial, weft::span<bool> parity) {
          partial += all[i];
          parity[i % 2] = true;
        },
        terms.read (), sum.reduce (), seen.reduce ());
    CHECK (seen.get () == std::vector{ true, true, false });
    return sum.get ();
  };
  float serial = compute (weft::engine ("NaiveEngine"));

  /* The 10,000th harmonic number is 9.787606. */
  CHECK (serial > 9.7875F && serial < 9.7877F && compute (engine) == serial);
}

TEST (data, wraps_the_programs_memory)
{
  std::vector<int> numbers = { 0, 1, 2, 3, 4, 5 };
  double single = 1;

  {
    auto tile = weft::wrap (engine, weft::matrix<int> (&numbers[1], 2, 2, 3));
    auto scale = weft::wrap (engine, single);

    engine.push ([] (weft::matrix<int> all, double &factor) { factor = all (1, 1) *= 10; },
                 tile.update (), scale.update ());
    CHECK (tile.get () == std::vector{ 1, 2, 4, 50 });
    engine.push ([] (weft::matrix<int> all) { all (1, 0) = -4; }, tile.update ());
  }
  CHECK (numbers == std::vector{ 0, 1, 2, 3, -4, 50 } && single == 50);

  weft::data<int[]> whole = weft::wrap (engine, numbers);

  engine.push ([] (weft::span<int> all) { throw mishap{ static_cast<int> (all.size ()) }; },
               whole.update ());
  CHECK (MISHAP_OF (whole.unwrap ()) == 6 && !whole);

  whole = weft::wrap (engine, weft::span (numbers.data (), 2));
  engine.push ([] (weft::span<int>) { throw std::runtime_error ("unseen"); }, whole.update ());
  g_test_expect_message ("Weft", G_LOG_LEVEL_WARNING, "*unseen*");
  whole = {};
  g_test_assert_expected_messages ();
}

TEST (data, leases)
{
  weft::data<int[]> x (engine, 2);

  {
    auto filling = x.acquire_overwrite ();

    engine.push ([] (weft::span<int> all) { all[1] += all[0]; }, x.update ());
    for (int &each : *filling)
      each = 3;
  }

  auto reading = x.acquire_read ();

  x = {};
  static_assert (is<weft::span<const int>, decltype (*reading)>);
  CHECK ((*reading)[1] == 6);
  reading.release ();
  CHECK (FAILS_WITH (invalid_argument, "empty", *reading));
}

TEST (data, in_graphs)
{
  weft::data<int> total (engine);

  engine.push ([] (int &value) { value = 1; }, total.overwrite ());

  weft::graph step = engine.capture ([&] {
    weft::data<int> temporary (engine);

    engine.push ([] (int from, int &to) { to = 2 * from; }, total.read (), temporary.overwrite ());
    engine.push ([] (weft::run_context &run, int from, int &to) { to += from + run.args<int> (); },
                 temporary.read (), total.update ());
  });

  step.push (1);
  step.push (2);
  CHECK (total.get () == 14);
}

TEST (data, wraps_an_empty_vector)
{
  std::vector<float> none;
  auto wrapped = weft::wrap (engine, none);

  CHECK (engine.submit ([] (auto in) { return in.size (); }, wrapped.read ()).get () == 0);
}

namespace application
{

struct cell {
  int value;
};

/* These have the names of private functions of Weft's. */
template <class... Args>
int
call (Args &&...)
{
  return 1;
}

template <class Queue, class Function, class... Args>
void
enqueue (Queue &&, Function &&, Args &&...)
{
  CHECK (false);
}

} // namespace application

TEST (data, keeps_private_names_out_of_lookups)
{
  using application::call;
  weft::data<application::cell> x (engine);
  weft::var a (engine);

  CHECK (call ([] (auto) {}, weft::reads (a)) + call ([] (auto) {}, x.read ()) == 2);
  engine.push_async (
      [] (weft::completion done, application::cell &out) {
        out.value = 3;
        done.finish ();
      },
      x.overwrite ());
  CHECK (x.get ().value == 3);
}
