/* SPDX-License-Identifier: Apache-2.0 */

#pragma once

#include "suite.hpp"

TEST (graphs, run_the_same_callables_at_each_push)
{
  std::string log;
  std::atomic<int> n_iterations = 0;
  weft::future<int> count;
  weft::graph step;

  {
    weft::capture scope (engine, step);
    weft::var order (engine);

    count = engine.submit ([n = std::make_unique<int> (0), own = tracked ()] { return ++*n; },
                           weft::name ("count"));
    engine.push (
        [&, letter = 'a'] (weft::run_context &run, int n) mutable {
          log += letter++ + std::to_string (n * run.args<int> ());
        },
        count, weft::updates (order));
    engine.push_async (
        [&] (weft::completion done) {
          log += '.';
          done.finish ();
        },
        weft::updates (order));
    engine.parallel_for (0, 100, [&] (int) { n_iterations++; });
  }
  CHECK (log.empty () && FAILS_WITH (invalid_argument, "not been pushed", count.get ()));
  CHECK (step.to_dot ().find ("count") != std::string::npos);

  step.push (10);
  CHECK (count.get () == 1);
  step.push (100);
  step.push (1000);
  step = {};
  engine.wait_all ();
  CHECK (log == "a10.b200.c3000." && count.get () == 3 && n_iterations == 300 &&
         tracked::n_alive == 0);
}

TEST (graphs, fail_and_recover_as_pushes_do)
{
  weft::future<int> result;
  weft::graph step = engine.capture ([&] {
    auto input = engine.submit ([] (weft::run_context &run) {
      return run.args<int> () > 0 ? run.args<int> () : throw mishap{ 1 };
    });

    result = engine.submit ([] (int n) { return n + 1; }, input);
  });

  step.push (0);
  CHECK (MISHAP_OF (result.get ()) == 1);
  step.push (1);
  CHECK (result.get () == 2);
  step.push (1.0F);
  CHECK (FAILS_WITH (invalid_argument, "another type", result.get ()));
  step.push ();
  CHECK (FAILS_WITH (invalid_argument, "with an argument", result.get ()));
}

TEST (graphs, share_their_argument_with_c)
{
  double in_c = 0, in_cpp = 0, from_c = 0.25;
  weft::graph step = engine.capture ([&] {
    WeftOpDesc op{};

    op.data = &in_c;
    op.func = [] (WeftRunContext *run, gpointer to, GError **) {
      *static_cast<double *> (to) = *static_cast<const double *> (weft_run_context_get_args (run));
      return gboolean{ TRUE };
    };
    CHECK (weft_engine_push (engine.native_handle (), &op, nullptr));
    engine.push ([&] (weft::run_context &run) { in_cpp = run.args<double> (); });
  });
  weft::graph narrow = engine.capture ([&] {
    engine.push ([] (weft::run_context &run) { static_cast<void> (run.args<char> ()); });
  });

  step.push (0.5);
  engine.wait_all ();
  CHECK (in_c == 0.5 && in_cpp == 0.5);
  CHECK (weft_graph_push (step.native_handle (), &from_c, sizeof from_c, nullptr));
  engine.wait_all ();
  CHECK (in_c == 0.25 && in_cpp == 0.25);
  CHECK (weft_graph_push (narrow.native_handle (), &from_c, sizeof from_c, nullptr));
  CHECK (FAILS_WITH (invalid_argument, "another type", engine.wait_all ()));
}

TEST (graphs, leave_unwrapped_memory_alone)
{
  int count = 0;
  weft::graph step;

  {
    auto wrapped = weft::wrap (engine, count);

    step = engine.capture ([&] { engine.push ([] (int &n) { n++; }, wrapped.update ()); });
    step.push ();
  }
  CHECK (FAILS_WITH (invalid_argument, "unwrapped", step.push ()));
  engine.wait_all ();
  CHECK (count == 1);
}

TEST (graphs, a_capture_that_goes_wrong_drops_its_callables)
{
  weft::var a (engine);
  weft::graph step;
  auto record = [&] { engine.push ([own = tracked ()] { CHECK (false); }, weft::writes (a)); };

  CHECK (FAILS_WITH (invalid_argument, "empty", step.push ()));
  step = engine.capture ([&] { engine.push ([] {}, weft::writes (a)); });
  CHECK (MISHAP_OF ({
           weft::capture scope (engine, step);

           record ();
           throw mishap{ 1 };
         }) == 1);
  step.push ();

  CHECK (FAILS_WITH (capture, "", step = engine.capture ([&] {
    record ();
    CHECK (FAILS_WITH (capture, "", a.wait ()));
  })));
  {
    weft::capture scope (engine, step);

    record ();
    CHECK (FAILS_WITH (capture, "", weft::capture second (engine, step)));
  }
  CHECK (!step && FAILS_WITH (capture, "", step.push ()));
  engine.wait_all ();
  CHECK (tracked::n_alive == 0 && a.version () == 1);
}

TEST (graphs, outlive_their_engine)
{
  std::optional<weft::engine> brief ("");
  weft::graph step = brief->capture (
      [&] { brief->push ([own = tracked ()] {}, weft::writes (weft::var (*brief))); });

  step.push ();
  brief.reset ();
  CHECK (FAILS_WITH (shutdown, "", step.push ()));
}
