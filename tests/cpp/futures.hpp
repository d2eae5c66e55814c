/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "suite.hpp"

TEST (futures, are_inputs_of_later_operations)
{
  int n_done = 0;
  weft::future<int> two = engine.submit ([] { return 2; });
  weft::future<void> done = engine.submit ([&] { n_done++; });
  auto text =
      engine.submit ([] (int n) { return std::string (static_cast<std::size_t> (n), 'x'); }, two);
  auto both = engine.submit (
      [&] (weft::run_context &, const auto &a, auto &b) {
        static_assert (std::is_same_v<decltype (b), const int &>);
        return a + std::to_string (b + n_done);
      },
      text, weft::name ("join"), done, two);

  CHECK (both.get () == "xx3" && two.get () == 2 && &text.get () == &text.get ());
}

TEST (futures, in_ranges_and_in_recursion)
{
  std::function<int (int)> fibonacci = [&] (int n) {
    if (n < 2)
      return n;

    weft::future<int> smaller = engine.submit ([&, n] { return fibonacci (n - 2); });

    return fibonacci (n - 1) + smaller.get ();
  };
  std::vector<weft::future<int>> parts;

  for (int n = 10; n < 13; n++)
    parts.push_back (engine.submit ([&, n] { return fibonacci (n); }));
  CHECK (engine
             .submit (
                 [&] {
                   CHECK (!has_time_limits (engine) ||
                          (parts[0].is_ready () && parts[2].is_ready ()));
                   return parts[0].get () + parts[1].get () - parts[2].get ();
                 },
                 weft::reads (parts))
             .get () == 0);
}

TEST (futures, throw_the_cause_every_time)
{
  auto failed = engine.submit ([] () -> int { throw mishap{ 1 }; });
  auto skipped = engine.submit ([] (int) { CHECK (false); }, failed);

  CHECK (MISHAP_OF (engine.wait_all ()) == 1);
  for (int i = 0; i < 2; i++)
    CHECK (MISHAP_OF (failed.get ()) == 1 && MISHAP_OF (skipped.get ()) == 1);
  CHECK (MISHAP_OF (engine.submit ([] (int) { CHECK (false); }, failed).wait ()) == 1);
  engine.wait_all ();

  engine.stop ();
  skipped = engine.submit ([] { CHECK (false); });
  engine.cancel_all ();
  engine.start ();
  CHECK (FAILS_WITH (cancelled, "", skipped.get ()) && FAILS_WITH (cancelled, "", skipped.get ()));
}

TEST (futures, that_are_dropped_lose_nothing)
{
  bool has_run = false;

  engine.stop ();
  engine.push ([&] (const tracked &result) { has_run = result.is_intact (); },
               engine.submit ([] { return tracked (); }));
  static_cast<void> (engine.submit ([] { throw mishap{ 1 }; }));
  engine.start ();
  CHECK (MISHAP_OF (engine.wait_all ()) == 1 && has_run && tracked::n_alive == 0);
}

TEST (futures, give_up_results_that_can_only_move)
{
  auto make = [] { return std::make_unique<int> (4); };
  auto owner = engine.submit (make), copy = owner;
  int seen = 0;

  engine.push ([&] (const std::unique_ptr<int> &four) { seen = *four; }, owner);
  CHECK (*owner.take () == 4 && seen == 4);
  CHECK (FAILS_WITH (invalid_argument, "taken", copy.get ()));
  CHECK (*engine.submit (make).get () == 4);
}

TEST (futures, are_taken_after_readers_that_only_name_them)
{
  auto numbers = engine.submit ([] { return std::vector<int> (100); });
  const std::vector<int> &result = numbers.get ();
  auto size = engine.submit (
      [&] {
        g_usleep (20 * G_TIME_SPAN_MILLISECOND);
        return result.size ();
      },
      weft::reads (numbers));

  CHECK (numbers.take ().size () == 100 && size.get () == 100);
}

TEST (futures, are_taken_after_their_engine_has_ended)
{
  weft::future<std::unique_ptr<int>> owner, copy;

  {
    weft::engine brief ("");

    copy = owner = brief.submit ([] { return std::make_unique<int> (4); });
  }
  CHECK (*owner.take () == 4);
}

TEST (futures, temporaries_copy_only_what_is_shared)
{
  const int *memory = nullptr;
  auto make = [&] {
    std::vector<int> made (3);

    memory = made.data ();
    return made;
  };
  std::vector<int> moved = engine.submit (make).get ();

  CHECK (moved.data () == memory);

  auto kept = engine.submit (make);

  CHECK (weft::future (kept).get ().size () == 3 && kept.get ().data () == memory);
}

TEST (futures, wait_with_a_limit)
{
  if (!require (has_time_limits (engine)))
    return;
  engine.stop ();

  auto later = engine.submit ([] { return 1; });

  CHECK (!later.is_ready () && !later.wait_for (std::chrono::seconds (-1)));
  CHECK (!later.wait_for (std::chrono::microseconds (50)));
  engine.start ();
  later.wait ();
  CHECK (later.wait_for (std::chrono::hours::max ()) && later.wait_for (std::chrono::seconds (0)));
  CHECK (!weft::future<int> ().valid () &&
         FAILS_WITH (invalid_argument, "empty", weft::future<int> ().get ()));
}

TEST (futures, outlive_their_engine)
{
  std::optional<weft::engine> brief ("");
  auto good = brief->submit ([] { return std::string ("kept"); });
  auto bad = brief->submit ([] { throw mishap{ 1 }; });

  CHECK (MISHAP_OF (bad.wait ()) == 1);
  brief.reset ();
  CHECK (good.get () == "kept" && MISHAP_OF (bad.wait ()) == 1 && good.take () == "kept");
}
